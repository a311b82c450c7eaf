/* cudaDeviceProp, in the layout of this library's release. Any thread, after driver_init. */
#ifndef KERF_LIBS_RUNTIME_PROPERTIES_H
#define KERF_LIBS_RUNTIME_PROPERTIES_H

#include "libs/runtime/driver.h"

cudaError_t properties_get(struct cudaDeviceProp *properties, int device);
/* The part that CUDA 11 had, which is all that CUDA 12's first version of the call may write. */
cudaError_t properties_get_short(struct cudaDeviceProp *properties, int device);
/* The first device that meets the most of the numbers that are set in `wanted`. */
cudaError_t properties_choose(int *device, const struct cudaDeviceProp *wanted);

#endif
