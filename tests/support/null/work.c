/* Modules, streams, events and launches. */
#include "null.h"

ANSWER(cuModuleLoadData, null_handle(), CUmodule *out, const void *image)
ANSWER(cuModuleLoadFatBinary, null_handle(), CUmodule *out, const void *image)
ANSWER(cuModuleGetFunction, null_handle(), CUfunction *out, CUmodule module, const char *name)
ANSWER(cuFuncGetAttribute, which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0, int *out,
       CUfunction_attribute which, CUfunction function)
NOTHING(cuModuleUnload, CUmodule module)

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    static const size_t sizes[] = {sizeof(void *), sizeof(int)};
    if (index >= ARRAY_SIZE(sizes))
        return CUDA_ERROR_INVALID_VALUE;
    *offset = index * sizeof(void *);
    if (size)
        *size = sizes[index];
    return CUDA_SUCCESS;
}

ANSWER(cuStreamCreate, null_handle(), CUstream *out, unsigned flags)
ANSWER(cuStreamCreateWithPriority, null_handle(), CUstream *out, unsigned flags, int priority)
ANSWER(cuStreamIsCapturing, CU_STREAM_CAPTURE_STATUS_NONE, CUstream stream,
       CUstreamCaptureStatus *out)
NOTHING(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode *mode)
NOTHING(cuStreamDestroy, CUstream stream)
NOTHING(cuStreamQuery, CUstream stream)
NOTHING(cuStreamSynchronize, CUstream stream)
NOTHING(cuStreamWaitEvent, CUstream stream, CUevent event, unsigned flags)

ANSWER(cuEventCreate, null_handle(), CUevent *out, unsigned flags)
ANSWER(cuEventElapsedTime, 0, float *out, CUevent start, CUevent end)
NOTHING(cuEventDestroy, CUevent event)
NOTHING(cuEventRecord, CUevent event, CUstream stream)
NOTHING(cuEventQuery, CUevent event)
NOTHING(cuEventSynchronize, CUevent event)

NOTHING(cuLaunchKernel, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
        CUstream stream, void **arguments, void **extra)
NOTHING(cuLaunchCooperativeKernel, CUfunction function, unsigned grid_x, unsigned grid_y,
        unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
        unsigned shared_bytes, CUstream stream, void **arguments)
NOTHING(cuLaunchGrid, CUfunction function, int width, int height)
NOTHING(cuLaunchGridAsync, CUfunction function, int width, int height, CUstream stream)
NOTHING(cuLaunch, CUfunction function)
NOTHING(cuGraphLaunch, CUgraphExec graph, CUstream stream)

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    function(data);
    return CUDA_SUCCESS;
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback function, void *data, unsigned flags)
{
    function(stream, CUDA_SUCCESS, data);
    return CUDA_SUCCESS;
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    return cuFuncGetParamInfo((CUfunction)kernel, index, offset, size);
}

ANSWER(cuLibraryLoadData, null_handle(), CUlibrary *out, const void *image, CUjit_option *jit,
       void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,
       unsigned count)
ANSWER(cuLibraryGetKernel, null_handle(), CUkernel *out, CUlibrary library, const char *name)
ANSWER(cuKernelGetFunction, (CUfunction)kernel, CUfunction *out, CUkernel kernel)
NOTHING(cuLibraryUnload, CUlibrary library)

ANSWER(cuModuleLoadDataEx, null_handle(), CUmodule *out, const void *image, unsigned count,
       CUjit_option *options, void **values)
ANSWER(cuModuleGetFunctionCount, 0, unsigned *out, CUmodule module)
ANSWER(cuLibraryGetKernelCount, 0, unsigned *out, CUlibrary library)
ANSWER(cuFuncGetName, "null", const char **out, CUfunction function)
ANSWER(cuKernelGetName, "null", const char **out, CUkernel kernel)
