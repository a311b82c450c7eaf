/* The launch calls of CUDA 2, which set a function's block and arguments ahead of time. */
#include <stdlib.h>

#include "remote/client/functions.h"

/* Writes `size` bytes into the function's preset, and then copies all of it, if that is wanted. */
static CUresult use_preset(CUfunction handle, size_t offset, const void *bytes, size_t size,
                           struct preset *copy)
{
    CLIENT_REQUIRE(bytes && offset <= sizeof *copy && size <= sizeof *copy - offset);
    struct function *function;
    client_lock();
    CUresult result = functions_describe(handle, &function);
    if (!result && !function->preset && !(function->preset = calloc(1, sizeof *copy)))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    if (!result) {
        memcpy((char *)function->preset + offset, bytes, size);
        if (copy)
            *copy = *function->preset;
    }
    client_unlock();
    return result;
}

#define SET(handle, member, ...)                                                                   \
    use_preset(handle, offsetof(struct preset, member), (uint32_t[]){__VA_ARGS__},                 \
               sizeof((uint32_t[]){__VA_ARGS__}), NULL)

CUresult cuFuncSetBlockShape(CUfunction hfunc, int x, int y, int z)
{
    return SET(hfunc, block, x, y, z);
}

CUresult cuFuncSetSharedSize(CUfunction hfunc, unsigned int bytes)
{
    return SET(hfunc, shared, bytes);
}

CUresult cuParamSetSize(CUfunction hfunc, unsigned int numbytes)
{
    CLIENT_REQUIRE(numbytes <= PRESET_ARGUMENTS_MAX);
    return SET(hfunc, size, numbytes);
}

CUresult cuParamSetv(CUfunction hfunc, int offset, void *ptr, unsigned int numbytes)
{
    size_t start = offsetof(struct preset, arguments) + (unsigned)offset;
    return use_preset(hfunc, start, ptr, numbytes, NULL);
}

CUresult cuParamSeti(CUfunction hfunc, int offset, unsigned int value)
{
    return cuParamSetv(hfunc, offset, &value, sizeof value);
}

CUresult cuParamSetf(CUfunction hfunc, int offset, float value)
{
    return cuParamSetv(hfunc, offset, &value, sizeof value);
}

CUresult cuLaunchGridAsync(CUfunction f, int grid_width, int grid_height, CUstream hStream)
{
    struct preset set = {0};
    CUresult result = use_preset(f, 0, "", 0, &set);
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &(size_t){set.size},
                     CU_LAUNCH_PARAM_BUFFER_POINTER, set.arguments, CU_LAUNCH_PARAM_END};
    return result ? result
                  : cuLaunchKernel(f, grid_width, grid_height, 1, set.block[0], set.block[1],
                                   set.block[2], set.shared, hStream, NULL, extra);
}

CUresult cuLaunchGrid(CUfunction f, int grid_width, int grid_height)
{
    return cuLaunchGridAsync(f, grid_width, grid_height, NULL);
}

CUresult cuLaunch(CUfunction f)
{
    return cuLaunchGrid(f, 1, 1);
}
