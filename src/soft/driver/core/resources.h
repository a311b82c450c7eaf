/* Sets of multiprocessors, from which green contexts are made. */
#ifndef KERF_SOFT_DRIVER_CORE_RESOURCES_H
#define KERF_SOFT_DRIVER_CORE_RESOURCES_H

#include "soft/driver/core/context.h"

/* What cuDevResourceGenerateDesc makes. CUDA has no call that ends one. */
struct resources {
    struct object object;
    CUdevice device;
    unsigned multiprocessors;
};

/* Describes so many multiprocessors of a device, in a form that can be split. */
CUresult resources_describe(CUdevice device, unsigned multiprocessors, CUdevResourceType type,
                            CUdevResource *resource);

#endif
