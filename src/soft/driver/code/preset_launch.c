/* The oldest way to launch: the block and the arguments are set on the function beforehand. */
#include <stdlib.h>
#include <string.h>

#include "soft/driver/code/module.h"

/* The limit of the time from which these calls come. */
#define ARGUMENTS_MAX 4096

struct preset {
    unsigned block[3], shared_bytes;
    size_t size;
    char arguments[ARGUMENTS_MAX];
};

static CUresult find(CUfunction handle, struct preset **preset)
{
    struct function *function = object_find(handle, OBJECT_FUNCTION);
    REQUIRE_OR(function, CUDA_ERROR_INVALID_HANDLE);
    if (!function->preset)
        function->preset = calloc(1, sizeof *function->preset);
    *preset = function->preset;
    return *preset ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult store(CUfunction handle, size_t offset, const void *value, size_t size)
{
    DRIVER_CALL();
    struct preset *preset;
    TRY(find(handle, &preset));
    memcpy((char *)preset + offset, value, size);
    return CUDA_SUCCESS;
}

CUresult cuFuncSetBlockShape(CUfunction hfunc, int x, int y, int z)
{
    const int block[] = {x, y, z};
    return store(hfunc, offsetof(struct preset, block), block, sizeof block);
}

CUresult cuFuncSetSharedSize(CUfunction hfunc, unsigned int bytes)
{
    return store(hfunc, offsetof(struct preset, shared_bytes), &bytes, sizeof bytes);
}

CUresult cuParamSetSize(CUfunction hfunc, unsigned int numbytes)
{
    size_t size = numbytes;
    REQUIRE(size <= ARGUMENTS_MAX);
    return store(hfunc, offsetof(struct preset, size), &size, sizeof size);
}

CUresult cuParamSetv(CUfunction hfunc, int offset, void *ptr, unsigned int numbytes)
{
    REQUIRE(ptr && offset >= 0 && (size_t)offset + numbytes <= ARGUMENTS_MAX);
    return store(hfunc, offsetof(struct preset, arguments) + offset, ptr, numbytes);
}

CUresult cuParamSeti(CUfunction hfunc, int offset, unsigned int value)
{
    return cuParamSetv(hfunc, offset, &value, sizeof value);
}

CUresult cuParamSetf(CUfunction hfunc, int offset, float value)
{
    return cuParamSetv(hfunc, offset, &value, sizeof value);
}

static CUresult fetch(CUfunction handle, struct preset *copy)
{
    DRIVER_CALL();
    struct preset *preset;
    TRY(find(handle, &preset));
    *copy = *preset;
    return CUDA_SUCCESS;
}

CUresult cuLaunchGridAsync(CUfunction f, int grid_width, int grid_height, CUstream hStream)
{
    struct preset preset;
    TRY(fetch(f, &preset));
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, preset.arguments, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &preset.size, CU_LAUNCH_PARAM_END};
    return cuLaunchKernel(f, grid_width, grid_height, 1, preset.block[0], preset.block[1],
                          preset.block[2], preset.shared_bytes, hStream, NULL, extra);
}

CUresult cuLaunchGrid(CUfunction f, int grid_width, int grid_height)
{
    return cuLaunchGridAsync(f, grid_width, grid_height, NULL);
}

CUresult cuLaunch(CUfunction f)
{
    return cuLaunchGridAsync(f, 1, 1, NULL);
}
