/* Kernels that only stand for an operation, which the device does in native code. */
#ifndef KERF_SOFT_DRIVER_CODE_NATIVE_H
#define KERF_SOFT_DRIVER_CODE_NATIVE_H

#include "cuda/native.h"
#include "soft/driver/core/context.h"

native_binder native_bind;

/* Runs a launch of a library that is bound, and lets go of the lock meanwhile. */
CUresult native_run(native_function *function, const void *arguments, struct context *context,
                    void *ticket);

#endif
