/* CUDA's device runtime: the calls of cuda_device_runtime_api.h that kernels make. */
#ifndef KERF_SOFT_DRIVER_NESTED_RUNTIME_H
#define KERF_SOFT_DRIVER_NESTED_RUNTIME_H

#include "soft/engine/supplied.h"

/* A launch whose kernel calls any of them must go through family_run(). */
exec_supplier nested_supplier;

/* The calls that are written in PTX, as one unit of weak functions. NULL if `ptx` needs none. */
const char *nested_ptx_for(const char *ptx);

#endif
