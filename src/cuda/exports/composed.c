#include "cuda/exports/composed.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

struct preset_change {
    size_t offset;
    const void *bytes;
    size_t size;
    /* Unless NULL, this gets the whole preset. */
    struct preset *copy;
};

static CUresult apply(struct preset **kept, void *context)
{
    const struct preset_change *change = context;
    if (!change->bytes || change->offset > sizeof **kept ||
        change->size > sizeof **kept - change->offset)
        return CUDA_ERROR_INVALID_VALUE;
    if (!*kept && !(*kept = calloc(1, sizeof **kept)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    memcpy((char *)*kept + change->offset, change->bytes, change->size);
    if (change->copy)
        *change->copy = **kept;
    return CUDA_SUCCESS;
}

static CUresult store(CUfunction function, size_t offset, const void *bytes, size_t size)
{
    return api_with_preset(function, apply, &(struct preset_change){offset, bytes, size, NULL});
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
    bool fits = size <= sizeof((struct preset *)NULL)->arguments;
    return store(hfunc, offsetof(struct preset, size), fits ? &size : NULL, sizeof size);
}

CUresult cuParamSetv(CUfunction hfunc, int offset, void *ptr, unsigned int numbytes)
{
    return store(hfunc, offsetof(struct preset, arguments) + (unsigned)offset, ptr, numbytes);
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
    CUresult result = api_with_preset(f, apply, &(struct preset_change){0, "", 0, &set});
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, set.arguments, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &set.size, CU_LAUNCH_PARAM_END};
    return result ? result
                  : cuLaunchKernel(f, grid_width, grid_height, 1, set.block[0], set.block[1],
                                   set.block[2], set.shared_bytes, hStream, NULL, extra);
}

CUresult cuLaunchGrid(CUfunction f, int grid_width, int grid_height)
{
    return cuLaunchGridAsync(f, grid_width, grid_height, NULL);
}

CUresult cuLaunch(CUfunction f)
{
    return cuLaunchGridAsync(f, 1, 1, NULL);
}

CUresult cuMemcpyBatchAsync_v2(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                               CUmemcpyAttributes *attrs, size_t *attrsIdxs, size_t numAttrs,
                               CUstream hStream)
{
    CUresult result = cuDeviceGetCount(&(int){0});
    if (result)
        return result;
    if (!dsts || !srcs || !sizes || !count || !attrs || !attrsIdxs || !numAttrs || attrsIdxs[0] ||
        api_stream(hStream) == CU_STREAM_LEGACY)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; !result && i < count; i++)
        result = cuMemcpyAsync(dsts[i], srcs[i], sizes[i], hStream);

    /* The program may reuse such a source as soon as the call returns. */
    for (size_t i = 0; !result && i < numAttrs; i++)
        if (attrs[i].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL)
            return cuStreamSynchronize(hStream);
    return result;
}
