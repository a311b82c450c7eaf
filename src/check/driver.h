/* The driver's own entry points, and how the checker wraps them. Filled once; any thread. */
#ifndef KERF_CHECK_DRIVER_H
#define KERF_CHECK_DRIVER_H

#include <stdbool.h>

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <cuda/transfers.h>

#include "base/macros.h"

// clang-format off
/* ONE(symbol), or TWO(symbol, the suffix of its per-thread-stream variant, ...). */
#define DRIVER_WRAPPED(ONE, TWO)                                                                   \
    ONE(cuMemAlloc_v2) ONE(cuMemAllocPitch_v2) ONE(cuMemAllocManaged) ONE(cuMemFree_v2)            \
    ONE(cuMemGetInfo_v2) ONE(cuMemGetAddressRange_v2)                                              \
    ONE(cuPointerGetAttribute) ONE(cuPointerGetAttributes)                                         \
    TWO(cuMemAllocAsync, _ptsz) TWO(cuMemAllocFromPoolAsync, _ptsz) TWO(cuMemFreeAsync, _ptsz)     \
    ONE(cuMemPoolGetAttribute) ONE(cuMemPoolExportPointer) ONE(cuMemPoolImportPointer)             \
    ONE(cuGraphAddMemAllocNode) ONE(cuGraphAddNode_v2)                                             \
    ONE(cuMemAllocHost_v2) ONE(cuMemHostAlloc) ONE(cuMemFreeHost)                                  \
    ONE(cuMemHostRegister_v2) ONE(cuMemHostUnregister) ONE(cuMemMap) ONE(cuMemUnmap)               \
    ONE(cuIpcGetMemHandle) ONE(cuIpcOpenMemHandle_v2) ONE(cuIpcCloseMemHandle)                     \
    CUDA_COPIES(TWO) CUDA_FILLS(TWO) TWO(cuMemcpyBatchAsync_v2, _ptsz)                             \
    TWO(cuLaunchKernel, _ptsz) TWO(cuLaunchKernelEx, _ptsz)                                        \
    TWO(cuLaunchCooperativeKernel, _ptsz) TWO(cuGraphLaunch, _ptsz)                                \
    ONE(cuLaunch) ONE(cuLaunchGrid) ONE(cuLaunchGridAsync)                                         \
    ONE(cuModuleLoad) ONE(cuModuleLoadData) ONE(cuModuleLoadDataEx) ONE(cuModuleLoadFatBinary)     \
    ONE(cuModuleUnload) ONE(cuModuleGetGlobal_v2)                                                  \
    ONE(cuLibraryLoadData) ONE(cuLibraryLoadFromFile) ONE(cuLibraryUnload)                         \
    ONE(cuLibraryGetGlobal) ONE(cuLibraryGetManaged)                                               \
    ONE(cuCtxDestroy_v2) ONE(cuDevicePrimaryCtxRetain) ONE(cuDevicePrimaryCtxRelease_v2)           \
    ONE(cuDevicePrimaryCtxReset_v2) ONE(cuCtxSynchronize) ONE(cuCtxSynchronize_v2)                 \
    TWO(cuStreamSynchronize, _ptsz) ONE(cuEventSynchronize)

/* What the checker only calls. */
#define DRIVER_CALLED(ONE)                                                                         \
    ONE(cuCtxGetCurrent) ONE(cuCtxPushCurrent_v2) ONE(cuCtxPopCurrent_v2) ONE(cuCtxGetDevice)      \
    ONE(cuDeviceGetAttribute) ONE(cuDeviceGetMemPool)                                              \
    ONE(cuStreamCreate) ONE(cuStreamIsCapturing) ONE(cuThreadExchangeStreamCaptureMode)            \
    ONE(cuEventCreate) ONE(cuEventRecord) ONE(cuEventQuery) ONE(cuEventDestroy_v2)                 \
    ONE(cuLaunchHostFunc) ONE(cuFuncGetName) ONE(cuFuncGetParamInfo) ONE(cuFuncGetModule)          \
    ONE(cuKernelGetName) ONE(cuKernelGetParamInfo) ONE(cuKernelGetFunction)                        \
    ONE(cuLibraryGetModule) ONE(cuLibraryGetKernelCount)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): these declare members and functions
#define DRIVER_MEMBER(symbol) __typeof__(symbol) *symbol;
#define DRIVER_MEMBERS(symbol, suffix, ...) __typeof__(symbol) *symbol, *symbol##suffix;
struct driver {
    DRIVER_WRAPPED(DRIVER_MEMBER, DRIVER_MEMBERS)
    DRIVER_CALLED(DRIVER_MEMBER)
};

extern struct driver driver;

/* Calls the driver. A member is NULL before the hook attaches, or where the driver lacks it. */
#define DRIVER(symbol, ...)                                                                        \
    (driver.symbol ? driver.symbol(__VA_ARGS__) : CUDA_ERROR_NOT_INITIALIZED)

#define DRIVER_SPREAD(...) __VA_ARGS__

#define WRAP_VARIANT(symbol, variant, is_per_thread, parameters, arguments)                        \
    EXPORT CUresult variant parameters                                                             \
    {                                                                                              \
        if (!driver.variant)                                                                       \
            return CUDA_ERROR_NOT_INITIALIZED;                                                     \
        return checked_##symbol(driver.variant, is_per_thread, DRIVER_SPREAD arguments);           \
    }

/*
 * Defines an entry point and its per-thread-stream variant. The body that follows sees `real`, the
 * driver's function, and `per_thread`.
 */
#define WRAP_STREAMED(symbol, suffix, parameters, arguments)                                       \
    static CUresult checked_##symbol(__typeof__(symbol) *real, bool per_thread,                    \
                                     DRIVER_SPREAD parameters);                                    \
    WRAP_VARIANT(symbol, symbol, false, parameters, arguments)                                     \
    WRAP_VARIANT(symbol, symbol##suffix, true, parameters, arguments)                              \
    static CUresult checked_##symbol(__typeof__(symbol) *real, bool per_thread,                    \
                                     DRIVER_SPREAD parameters)
// NOLINTEND(bugprone-macro-parentheses)

/* The stream that a call means, in a form that the plain entry points take. */
static inline CUstream driver_stream(CUstream stream, bool per_thread)
{
    return !stream && per_thread ? CU_STREAM_PER_THREAD : stream;
}

/* Work that is given to a capturing stream does not run now. */
static inline bool driver_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return DRIVER(cuStreamIsCapturing, stream, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static inline CUcontext driver_current_context(void)
{
    CUcontext context = NULL;
    return DRIVER(cuCtxGetCurrent, &context) ? NULL : context;
}

#endif
