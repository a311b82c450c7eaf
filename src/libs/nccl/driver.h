/* The driver under NCCL, which may be any: only its public calls are used. Any thread. */
#ifndef KERF_LIBS_NCCL_DRIVER_H
#define KERF_LIBS_NCCL_DRIVER_H

#include <stdbool.h>

#include "cuda/open.h"
#include "libs/nccl/abi.h"

// clang-format off
#define NCCL_DRIVER_CALLS(X)                                                                       \
    X(cuCtxGetCurrent) X(cuCtxGetDevice) X(cuCtxPopCurrent_v2) X(cuCtxPushCurrent_v2)              \
    X(cuCtxSetCurrent) X(cuDevicePrimaryCtxRelease_v2) X(cuDevicePrimaryCtxRetain)                 \
    X(cuEventCreate) X(cuEventDestroy_v2) X(cuEventQuery) X(cuEventRecordWithFlags)                \
    X(cuEventSynchronize) X(cuGetErrorName) X(cuGraphRetainUserObject) X(cuInit)                   \
    X(cuLaunchHostFunc) X(cuLaunchKernel) X(cuMemAlloc_v2) X(cuMemAllocHost_v2) X(cuMemFree_v2)    \
    X(cuMemFreeHost) X(cuMemGetAddressRange_v2) X(cuMemcpyDtoHAsync_v2) X(cuMemcpyHtoDAsync_v2)    \
    X(cuModuleGetFunction) X(cuModuleLoadData) X(cuStreamCreate) X(cuStreamDestroy_v2)             \
    X(cuStreamGetCaptureInfo_v3) X(cuStreamSynchronize)                                            \
    X(cuStreamUpdateCaptureDependencies_v2) X(cuStreamWaitEvent)                                   \
    X(cuThreadExchangeStreamCaptureMode) X(cuUserObjectCreate) X(cuUserObjectRelease)
// clang-format on

extern struct nccl_driver {
    NCCL_DRIVER_CALLS(CUDA_MEMBER)
} driver;

/* Before any other use. */
ncclResult_t driver_start(void);
/* Starts it, and gives a thread without a context the first device's, as the runtime does. */
ncclResult_t driver_current(CUcontext *context);

/* Our own calls in a context. They spoil no capture, as they would in the global mode. */
struct visit {
    CUstreamCaptureMode mode;
    CUresult status;
};

struct visit driver_enter(CUcontext context);
void driver_leave(struct visit visit);

/* Gives the context a sticky error, and says whether it has one now. Also in a host function. */
bool driver_fail_context(CUcontext context);

#endif
