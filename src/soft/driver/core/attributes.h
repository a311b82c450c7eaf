/* The device's limits, which the calls that they bound check against. */
#ifndef KERF_SOFT_DRIVER_CORE_ATTRIBUTES_H
#define KERF_SOFT_DRIVER_CORE_ATTRIBUTES_H

#include "soft/driver/core/driver.h"

/* What all devices share, such as DEVICE_LIMIT(WARP_SIZE). Needs no lock. */
#define DEVICE_LIMIT(name) ((unsigned)attribute_value(CU_DEVICE_ATTRIBUTE_##name))

int attribute_value(CUdevice_attribute attribute);
/* Also those that tell devices apart. Needs no lock. */
int attribute_of_device(CUdevice_attribute attribute, CUdevice device);

#endif
