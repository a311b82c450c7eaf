/* The many spellings of a copy. */
#include <string.h>

#include "soft/driver/queue/copy.h"

#define FROM_HOST(pointer) .srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = (pointer)
#define FROM_DEVICE(address) .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = (address)
#define FROM_ANY(address) .srcMemoryType = CU_MEMORYTYPE_UNIFIED, .srcDevice = (address)
#define FROM_ARRAY(array, x)                                                                       \
    .srcMemoryType = CU_MEMORYTYPE_ARRAY, .srcArray = (array), .srcXInBytes = (x)
#define TO_HOST(pointer) .dstMemoryType = CU_MEMORYTYPE_HOST, .dstHost = (pointer)
#define TO_DEVICE(address) .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = (address)
#define TO_ANY(address) .dstMemoryType = CU_MEMORYTYPE_UNIFIED, .dstDevice = (address)
#define TO_ARRAY(array, x)                                                                         \
    .dstMemoryType = CU_MEMORYTYPE_ARRAY, .dstArray = (array), .dstXInBytes = (x)

#define LINEAR(size, ...)                                                                          \
    &(CUDA_MEMCPY3D)                                                                               \
    {                                                                                              \
        .WidthInBytes = (size), .Height = 1, .Depth = 1, __VA_ARGS__                               \
    }
#define BLOCKING(...) copy_submit(LINEAR(__VA_ARGS__), NULL, COPY_BLOCKING)
#define ASYNC(stream, ...) copy_submit(LINEAR(__VA_ARGS__), stream, COPY_ASYNC)

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
    return BLOCKING(ByteCount, TO_ANY(dst), FROM_ANY(src));
}

CUresult cuMemcpyPeer(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                      CUcontext srcContext, size_t ByteCount)
{
    return BLOCKING(ByteCount, TO_DEVICE(dstDevice), FROM_DEVICE(srcDevice));
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    return BLOCKING(ByteCount, TO_DEVICE(dstDevice), FROM_HOST(srcHost));
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    return BLOCKING(ByteCount, TO_HOST(dstHost), FROM_DEVICE(srcDevice));
}

CUresult cuMemcpyDtoD(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount)
{
    return BLOCKING(ByteCount, TO_DEVICE(dstDevice), FROM_DEVICE(srcDevice));
}

CUresult cuMemcpyHtoA(CUarray dstArray, size_t dstOffset, const void *srcHost, size_t ByteCount)
{
    return BLOCKING(ByteCount, TO_ARRAY(dstArray, dstOffset), FROM_HOST(srcHost));
}

CUresult cuMemcpyAtoH(void *dstHost, CUarray srcArray, size_t srcOffset, size_t ByteCount)
{
    return BLOCKING(ByteCount, TO_HOST(dstHost), FROM_ARRAY(srcArray, srcOffset));
}

CUresult cuMemcpyDtoA(CUarray dstArray, size_t dstOffset, CUdeviceptr srcDevice, size_t ByteCount)
{
    return BLOCKING(ByteCount, TO_ARRAY(dstArray, dstOffset), FROM_DEVICE(srcDevice));
}

CUresult cuMemcpyAtoD(CUdeviceptr dstDevice, CUarray srcArray, size_t srcOffset, size_t ByteCount)
{
    return BLOCKING(ByteCount, TO_DEVICE(dstDevice), FROM_ARRAY(srcArray, srcOffset));
}

CUresult cuMemcpyAtoA(CUarray dstArray, size_t dstOffset, CUarray srcArray, size_t srcOffset,
                      size_t ByteCount)
{
    return BLOCKING(ByteCount, TO_ARRAY(dstArray, dstOffset), FROM_ARRAY(srcArray, srcOffset));
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    return ASYNC(hStream, ByteCount, TO_ANY(dst), FROM_ANY(src));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                           CUcontext srcContext, size_t ByteCount, CUstream hStream)
{
    return ASYNC(hStream, ByteCount, TO_DEVICE(dstDevice), FROM_DEVICE(srcDevice));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream)
{
    return ASYNC(hStream, ByteCount, TO_DEVICE(dstDevice), FROM_HOST(srcHost));
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    return ASYNC(hStream, ByteCount, TO_HOST(dstHost), FROM_DEVICE(srcDevice));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream)
{
    return ASYNC(hStream, ByteCount, TO_DEVICE(dstDevice), FROM_DEVICE(srcDevice));
}

CUresult cuMemcpyHtoAAsync(CUarray dstArray, size_t dstOffset, const void *srcHost,
                           size_t ByteCount, CUstream hStream)
{
    return ASYNC(hStream, ByteCount, TO_ARRAY(dstArray, dstOffset), FROM_HOST(srcHost));
}

CUresult cuMemcpyAtoHAsync(void *dstHost, CUarray srcArray, size_t srcOffset, size_t ByteCount,
                           CUstream hStream)
{
    return ASYNC(hStream, ByteCount, TO_HOST(dstHost), FROM_ARRAY(srcArray, srcOffset));
}

#define SAME(field) .field = from->field
#define SAME_SIDE(side)                                                                            \
    SAME(side##XInBytes), SAME(side##Y), SAME(side##MemoryType), SAME(side##Host),                 \
        SAME(side##Device), SAME(side##Array), SAME(side##Pitch)

static CUresult copy_2d(const CUDA_MEMCPY2D *from, CUstream stream, enum copy_call call)
{
    REQUIRE(from);
    /* A pitch of 0 is "no gaps" only in three dimensions. */
    REQUIRE(from->Height <= 1 || !from->WidthInBytes ||
            ((from->srcPitch || from->srcMemoryType == CU_MEMORYTYPE_ARRAY) &&
             (from->dstPitch || from->dstMemoryType == CU_MEMORYTYPE_ARRAY)));
    CUDA_MEMCPY3D params = {SAME_SIDE(src), SAME_SIDE(dst), SAME(WidthInBytes), SAME(Height),
                            .Depth = 1};
    return copy_submit(&params, stream, call);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *pCopy)
{
    return copy_2d(pCopy, NULL, COPY_BLOCKING);
}

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D *pCopy)
{
    return copy_2d(pCopy, NULL, COPY_BLOCKING);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *pCopy, CUstream hStream)
{
    return copy_2d(pCopy, hStream, COPY_ASYNC);
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D *pCopy)
{
    return copy_submit(pCopy, NULL, COPY_BLOCKING);
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D *pCopy, CUstream hStream)
{
    return copy_submit(pCopy, hStream, COPY_ASYNC);
}

/* Addresses are unified, so the contexts, which lie where the plain form has spare fields, add
 * nothing. */
static CUresult copy_3d_peer(const CUDA_MEMCPY3D_PEER *from, CUstream stream, enum copy_call call)
{
    CUDA_MEMCPY3D params;
    _Static_assert(sizeof params == sizeof *from, "the two forms have one layout");
    REQUIRE(from);
    memcpy(&params, from, sizeof params);
    params.reserved0 = params.reserved1 = NULL;
    return copy_submit(&params, stream, call);
}

CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER *pCopy)
{
    return copy_3d_peer(pCopy, NULL, COPY_BLOCKING);
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *pCopy, CUstream hStream)
{
    return copy_3d_peer(pCopy, hStream, COPY_ASYNC);
}

CUresult cuMemcpyBatchAsync(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attrs, size_t *attrsIdxs, size_t numAttrs,
                            CUstream hStream)
{
    REQUIRE(dsts && srcs && sizes && count && attrs && attrsIdxs && numAttrs && attrsIdxs[0] == 0);
    REQUIRE(api_stream(hStream) != CU_STREAM_LEGACY);
    for (size_t i = 0; i < count; i++)
        TRY(cuMemcpyAsync(dsts[i], srcs[i], sizes[i], hStream));
    /* The program may reuse such a source as soon as the call returns. */
    for (size_t i = 0; i < numAttrs; i++)
        if (attrs[i].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL)
            return cuStreamSynchronize(hStream);
    return CUDA_SUCCESS;
}
