/* The front end's use of the driver. Any thread. */
#ifndef KERF_LIBS_BLAS_FRONT_SUBMIT_H
#define KERF_LIBS_BLAS_FRONT_SUBMIT_H

#include <cuda.h>

#include "cuda/open.h"
#include "libs/blas/task.h"

#define DRIVER_CALLS(X)                                                                            \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxSetCurrent)                                                                             \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuInit)                                                                                      \
    X(cuLaunchKernel)                                                                              \
    X(cuLibraryGetKernel)                                                                          \
    X(cuLibraryLoadData)                                                                           \
    X(cuMemAlloc_v2)                                                                               \
    X(cuMemFree_v2)                                                                                \
    X(cuMemcpy2DAsync_v2)                                                                          \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleLoadData)                                                                            \
    X(cuStreamCreate)                                                                              \
    X(cuStreamSynchronize)

extern struct blas_driver {
    DRIVER_CALLS(CUDA_MEMBER)
} blas_driver;

/* Loads the driver, and gives a thread without a context the first device's, as the runtime does.
 */
enum blas_status blas_start(void);

/* Checks the task, gives it the scalars that its flags say `alpha` and `beta` are, and queues it.
 */
enum blas_status blas_submit(struct blas_task *task, const void *alpha, const void *beta,
                             CUstream stream);

#endif
