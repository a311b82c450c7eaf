/* The entry points that copy or fill, each put in the most general form. */
#include "remote/client/call.h"
#include "remote/client/copy.h"
#include "remote/client/space.h"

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
#define ROW(size, ...)                                                                             \
    (&(CUDA_MEMCPY3D){__VA_ARGS__, .WidthInBytes = (size), .Height = 1, .Depth = 1})

/* The members that all of CUDA's copy structures share. */
#define SHARED_MEMBERS(copy, side)                                                                 \
    .side##XInBytes = (copy)->side##XInBytes, .side##Y = (copy)->side##Y,                          \
    .side##MemoryType = (copy)->side##MemoryType, .side##Host = (copy)->side##Host,                \
    .side##Device = (copy)->side##Device, .side##Array = (copy)->side##Array,                      \
    .side##Pitch = (copy)->side##Pitch
#define BOTH_SIDES(copy)                                                                           \
    SHARED_MEMBERS(copy, src), SHARED_MEMBERS(copy, dst), .WidthInBytes = (copy)->WidthInBytes,    \
                                                          .Height = (copy)->Height

static CUresult now(const CUDA_MEMCPY3D *copy)
{
    return copy_run(copy, false, NULL);
}

static CUresult later(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    return copy_run(copy, true, stream);
}

CUresult cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount)
{
    return now(ROW(ByteCount, TO_ANY(dst), FROM_ANY(src)));
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    return later(ROW(ByteCount, TO_ANY(dst), FROM_ANY(src)), hStream);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    return now(ROW(ByteCount, TO_DEVICE(dstDevice), FROM_HOST(srcHost)));
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                              CUstream hStream)
{
    return later(ROW(ByteCount, TO_DEVICE(dstDevice), FROM_HOST(srcHost)), hStream);
}

CUresult cuMemcpyDtoH_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    return now(ROW(ByteCount, TO_HOST(dstHost), FROM_DEVICE(srcDevice)));
}

CUresult cuMemcpyDtoHAsync_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                              CUstream hStream)
{
    return later(ROW(ByteCount, TO_HOST(dstHost), FROM_DEVICE(srcDevice)), hStream);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount)
{
    return now(ROW(ByteCount, TO_DEVICE(dstDevice), FROM_DEVICE(srcDevice)));
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                              CUstream hStream)
{
    return later(ROW(ByteCount, TO_DEVICE(dstDevice), FROM_DEVICE(srcDevice)), hStream);
}

CUresult cuMemcpyAtoA_v2(CUarray dstArray, size_t dstOffset, CUarray srcArray, size_t srcOffset,
                         size_t ByteCount)
{
    return now(ROW(ByteCount, TO_ARRAY(dstArray, dstOffset), FROM_ARRAY(srcArray, srcOffset)));
}

CUresult cuMemcpyAtoD_v2(CUdeviceptr dstDevice, CUarray srcArray, size_t srcOffset,
                         size_t ByteCount)
{
    return now(ROW(ByteCount, TO_DEVICE(dstDevice), FROM_ARRAY(srcArray, srcOffset)));
}

CUresult cuMemcpyDtoA_v2(CUarray dstArray, size_t dstOffset, CUdeviceptr srcDevice,
                         size_t ByteCount)
{
    return now(ROW(ByteCount, TO_ARRAY(dstArray, dstOffset), FROM_DEVICE(srcDevice)));
}

CUresult cuMemcpyAtoH_v2(void *dstHost, CUarray srcArray, size_t srcOffset, size_t ByteCount)
{
    return now(ROW(ByteCount, TO_HOST(dstHost), FROM_ARRAY(srcArray, srcOffset)));
}

CUresult cuMemcpyAtoHAsync_v2(void *dstHost, CUarray srcArray, size_t srcOffset, size_t ByteCount,
                              CUstream hStream)
{
    return later(ROW(ByteCount, TO_HOST(dstHost), FROM_ARRAY(srcArray, srcOffset)), hStream);
}

CUresult cuMemcpyHtoA_v2(CUarray dstArray, size_t dstOffset, const void *srcHost, size_t ByteCount)
{
    return now(ROW(ByteCount, TO_ARRAY(dstArray, dstOffset), FROM_HOST(srcHost)));
}

CUresult cuMemcpyHtoAAsync_v2(CUarray dstArray, size_t dstOffset, const void *srcHost,
                              size_t ByteCount, CUstream hStream)
{
    return later(ROW(ByteCount, TO_ARRAY(dstArray, dstOffset), FROM_HOST(srcHost)), hStream);
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *pCopy)
{
    return now(pCopy ? &(CUDA_MEMCPY3D){BOTH_SIDES(pCopy), .Depth = 1} : NULL);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *pCopy, CUstream hStream)
{
    return later(pCopy ? &(CUDA_MEMCPY3D){BOTH_SIDES(pCopy), .Depth = 1} : NULL, hStream);
}

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D *pCopy)
{
    return now(pCopy);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *pCopy, CUstream hStream)
{
    return later(pCopy, hStream);
}

CUresult cuMemcpyBatchAsync_v2(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                               CUmemcpyAttributes *attrs, size_t *attrsIdxs, size_t numAttrs,
                               CUstream hStream)
{
    CLIENT_REQUIRE(dsts && srcs && sizes && count && api_stream(hStream) != CU_STREAM_LEGACY);
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; !result && i < count; i++)
        result = cuMemcpyAsync(dsts[i], srcs[i], sizes[i], hStream);
    return result;
}

static CUresult wait_for_other(CUcontext context)
{
    bool is_other = context && (uint64_t)context != this_thread.current;
    return is_other ? cuCtxSynchronize_v2(context) : CUDA_SUCCESS;
}

/* A copy between peers is in order with the work of both their contexts. */
static CUresult between_peers(const CUDA_MEMCPY3D *copy, CUcontext target, CUcontext source)
{
    CUresult result = wait_for_other(target);
    if (!result)
        result = wait_for_other(source);
    if (!result)
        result = now(copy);
    return result ? result : cuStreamSynchronize(NULL);
}

CUresult cuMemcpyPeer(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                      CUcontext srcContext, size_t ByteCount)
{
    return between_peers(ROW(ByteCount, TO_DEVICE(dstDevice), FROM_DEVICE(srcDevice)), dstContext,
                         srcContext);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
                           CUcontext srcContext, size_t ByteCount, CUstream hStream)
{
    return cuMemcpyDtoDAsync_v2(dstDevice, srcDevice, ByteCount, hStream);
}

static CUDA_MEMCPY3D from_peer(const CUDA_MEMCPY3D_PEER *copy)
{
    return (CUDA_MEMCPY3D){BOTH_SIDES(copy),
                           .srcZ = copy->srcZ,
                           .dstZ = copy->dstZ,
                           .srcHeight = copy->srcHeight,
                           .dstHeight = copy->dstHeight,
                           .Depth = copy->Depth};
}

CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER *pCopy)
{
    CLIENT_REQUIRE(pCopy);
    CUDA_MEMCPY3D copy = from_peer(pCopy);
    return between_peers(&copy, pCopy->dstContext, pCopy->srcContext);
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *pCopy, CUstream hStream)
{
    CLIENT_REQUIRE(pCopy);
    CUDA_MEMCPY3D copy = from_peer(pCopy);
    return later(&copy, hStream);
}

/* A memset waits only where the host could look at the result. */
static CUresult filled(CUdeviceptr address, CUresult result)
{
    if (result)
        return result;
    client_lock();
    const struct object *memory = objects_memory_at(&client.objects, address);
    bool is_visible = memory && (memory_is_host(memory) || memory_is_mirrored(memory));
    client_unlock();
    return is_visible ? cuStreamSynchronize(NULL) : CUDA_SUCCESS;
}

#define MEMSETS(bits, type)                                                                        \
    CUresult cuMemsetD##bits##_v2(CUdeviceptr address, type value, size_t count)                   \
    {                                                                                              \
        return filled(address, cuMemsetD##bits##Async(address, value, count, NULL));               \
    }                                                                                              \
    CUresult cuMemsetD2D##bits##_v2(CUdeviceptr address, size_t pitch, type value, size_t width,   \
                                    size_t height)                                                 \
    {                                                                                              \
        return filled(address,                                                                     \
                      cuMemsetD2D##bits##Async(address, pitch, value, width, height, NULL));       \
    }

MEMSETS(8, unsigned char)
MEMSETS(16, unsigned short)
MEMSETS(32, unsigned int)
