/* The driver's declarations, and the calls that the hook makes for itself. */
#ifndef KERF_SHARE_HOOK_DRIVER_H
#define KERF_SHARE_HOOK_DRIVER_H

#include "cuda/symbols.h"

#define DRIVER_CALLS(X)                                                                            \
    X(cuCtxFromGreenCtx)                                                                           \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetLimit)                                                                               \
    X(cuCtxPopCurrent_v2)                                                                          \
    X(cuCtxPushCurrent_v2)                                                                         \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxDestroy_v2)                                                                             \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetDefaultMemPool)                                                                   \
    X(cuDeviceGetGraphMemAttribute)                                                                \
    X(cuDeviceGetMemPool)                                                                          \
    X(cuDeviceGetUuid)                                                                             \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDeviceGraphMemTrim)                                                                        \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuDevicePrimaryCtxRelease_v2)                                                                \
    X(cuDeviceTotalMem_v2)                                                                         \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy_v2)                                                                           \
    X(cuEventElapsedTime)                                                                          \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuFuncGetAttribute)                                                                          \
    X(cuGraphChildGraphNodeGetGraph)                                                               \
    X(cuGraphGetNodes)                                                                             \
    X(cuGraphMemAllocNodeGetParams)                                                                \
    X(cuGraphMemFreeNodeGetParams)                                                                 \
    X(cuGraphNodeGetType)                                                                          \
    X(cuKernelGetAttribute)                                                                        \
    X(cuLibraryGetKernelCount)                                                                     \
    X(cuMemFree_v2)                                                                                \
    X(cuMemFreeAsync)                                                                              \
    X(cuMemGetAllocationPropertiesFromHandle)                                                      \
    X(cuMemGetInfo_v2)                                                                             \
    X(cuMemPoolGetAttribute)                                                                       \
    X(cuMemPoolTrimTo)                                                                             \
    X(cuMemRelease)                                                                                \
    X(cuPointerGetAttribute)                                                                       \
    X(cuStreamGetCtx)                                                                              \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamQuery)                                                                               \
    X(cuStreamSynchronize)                                                                         \
    X(cuThreadExchangeStreamCaptureMode)

/*
 * Ready inside any driver wrapper. These calls are neither counted nor logged, and one that the
 * driver lacks returns CUDA_ERROR_NOT_SUPPORTED.
 */
extern struct driver_calls {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `symbol` names a member
#define X(symbol) __typeof__(symbol) *symbol;
    DRIVER_CALLS(X)
#undef X
} driver;

/* The driver's own function or variable, or NULL. Takes the loader's lock. */
void *driver_symbol(const char *symbol);

#endif
