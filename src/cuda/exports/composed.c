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

/* The first item of a batch that each of some settings is for. */
static bool starts_are_sound(const size_t *starts, size_t start_count, size_t count)
{
    if (!starts || !start_count || starts[0])
        return false;
    for (size_t k = 1; k < start_count; k++)
        if (starts[k] <= starts[k - 1])
            return false;
    return starts[start_count - 1] < count;
}

static CUresult check_batch(bool is_sound, CUstream stream)
{
    unsigned flags;
    CUresult result = cuStreamGetFlags(stream, &flags);
    if (!result && (!is_sound || api_stream(stream) == CU_STREAM_LEGACY))
        return CUDA_ERROR_INVALID_VALUE;
    return result;
}

/* Outside a capture, a copy has read pageable memory by the time that it returns. */
static bool any_is_read_later(const CUdeviceptr *sources, size_t count, CUstream stream)
{
    CUstreamCaptureStatus status;
    unsigned type;
    for (size_t i = 0; i < count; i++)
        if (!cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, sources[i]))
            return true;
    return cuStreamIsCapturing(stream, &status) || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

CUresult cuMemcpyBatchAsync_v2(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                               CUmemcpyAttributes *attrs, size_t *attrsIdxs, size_t numAttrs,
                               CUstream hStream)
{
    bool is_sound = dsts && srcs && sizes && attrs && starts_are_sound(attrsIdxs, numAttrs, count);
    for (size_t k = 0; is_sound && k < numAttrs; k++)
        is_sound = attrs[k].srcAccessOrder - 1 < CU_MEMCPY_SRC_ACCESS_ORDER_ANY;
    CUresult result = check_batch(is_sound, hStream);
    for (size_t i = 0; !result && i < count; i++)
        result = cuMemcpyAsync(dsts[i], srcs[i], sizes[i], hStream);

    /* The program may reuse such a source as soon as the call returns. */
    for (size_t k = 0; !result && k < numAttrs; k++) {
        size_t end = k + 1 < numAttrs ? attrsIdxs[k + 1] : count;
        if (attrs[k].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL &&
            any_is_read_later(srcs + attrsIdxs[k], end - attrsIdxs[k], hStream))
            return cuStreamSynchronize(hStream);
    }
    return result;
}

/* Atomic operations are served alike on every path that has them at all. */
static CUresult atomic_capabilities(CUresult asked, int are_native, unsigned *capabilities,
                                    const CUatomicOperation *operations, unsigned count)
{
    const unsigned all = CU_ATOMIC_CAPABILITY_SIGNED | CU_ATOMIC_CAPABILITY_UNSIGNED |
                         CU_ATOMIC_CAPABILITY_REDUCTION | CU_ATOMIC_CAPABILITY_SCALAR_32 |
                         CU_ATOMIC_CAPABILITY_SCALAR_64;
    if (asked || !capabilities || !operations || !count)
        return asked ? asked : CUDA_ERROR_INVALID_VALUE;
    for (unsigned i = 0; i < count; i++) {
        if (operations[i] >= CU_ATOMIC_OPERATION_MAX)
            return CUDA_ERROR_INVALID_VALUE;
        capabilities[i] = are_native ? all : 0;
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetHostAtomicCapabilities(unsigned int *capabilities,
                                           const CUatomicOperation *operations, unsigned int count,
                                           CUdevice dev)
{
    int are_native = 0;
    CUresult asked =
        cuDeviceGetAttribute(&are_native, CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED, dev);
    return atomic_capabilities(asked, are_native, capabilities, operations, count);
}

CUresult cuDeviceGetP2PAtomicCapabilities(unsigned int *capabilities,
                                          const CUatomicOperation *operations, unsigned int count,
                                          CUdevice srcDevice, CUdevice dstDevice)
{
    int are_native = 0;
    CUresult asked = cuDeviceGetP2PAttribute(
        &are_native, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, srcDevice, dstDevice);
    return atomic_capabilities(asked, are_native, capabilities, operations, count);
}

CUresult cuMemPrefetchBatchAsync(CUdeviceptr *dptrs, size_t *sizes, size_t count,
                                 CUmemLocation *prefetchLocs, size_t *prefetchLocIdxs,
                                 size_t numPrefetchLocs, unsigned long long flags, CUstream hStream)
{
    CUresult result = check_batch(dptrs && sizes && prefetchLocs && !flags &&
                                      starts_are_sound(prefetchLocIdxs, numPrefetchLocs, count),
                                  hStream);
    for (size_t i = 0, k = 0; !result && i < count; i++) {
        k += k + 1 < numPrefetchLocs && prefetchLocIdxs[k + 1] == i;
        result = cuMemPrefetchAsync_v2(dptrs[i], sizes[i], prefetchLocs[k], 0, hStream);
    }
    return result;
}

/* Discarded bytes may be anything, and so they may be what they were. */
CUresult cuMemDiscardBatchAsync(CUdeviceptr *dptrs, size_t *sizes, size_t count,
                                unsigned long long flags, CUstream hStream)
{
    CUresult result = check_batch(dptrs && sizes && count && !flags, hStream);
    for (size_t i = 0; !result && i < count; i++)
        result = cuMemRangeGetAttribute(&(int){0}, sizeof(int), CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY,
                                        dptrs[i], sizes[i]);
    return result;
}

CUresult cuMemDiscardAndPrefetchBatchAsync(CUdeviceptr *dptrs, size_t *sizes, size_t count,
                                           CUmemLocation *prefetchLocs, size_t *prefetchLocIdxs,
                                           size_t numPrefetchLocs, unsigned long long flags,
                                           CUstream hStream)
{
    return cuMemPrefetchBatchAsync(dptrs, sizes, count, prefetchLocs, prefetchLocIdxs,
                                   numPrefetchLocs, flags, hStream);
}
