/* The CUDA driver's calls that the callbacks use. Looked up, so that linking needs no driver. */
#ifndef KERF_VERBS_CUDA_DRIVER_H
#define KERF_VERBS_CUDA_DRIVER_H

#include <cuda.h>

#include "cuda/open.h"

#define CUDA_CALLS(X)                                                                              \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxPopCurrent_v2)                                                                          \
    X(cuCtxPushCurrent_v2)                                                                         \
    X(cuMemAllocAsync)                                                                             \
    X(cuMemAllocHost_v2)                                                                           \
    X(cuMemFreeAsync)                                                                              \
    X(cuMemFreeHost)                                                                               \
    X(cuMemHostGetDevicePointer_v2)                                                                \
    X(cuMemHostRegister_v2)                                                                        \
    X(cuMemHostUnregister)                                                                         \
    X(cuMemcpyAsync)                                                                               \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy_v2)                                                                          \
    X(cuStreamSynchronize)                                                                         \
    X(cuThreadExchangeStreamCaptureMode)

struct cuda_driver {
    CUDA_CALLS(CUDA_MEMBER)
};

#endif
