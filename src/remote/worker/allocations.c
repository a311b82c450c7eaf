/*
 * Fresh memory never shows another client's bytes. The software device sees to that itself; CUDA
 * promises nothing of the kind, so on any other driver each allocation is zeroed here.
 */
#include <stdlib.h>

#include "base/diag.h"
#include "cuda/array.h"
#include "cuda/copy.h"
#include "remote/worker/job.h"

/* On a stream of its own, so as not to wait for the client's work, or be captured with it. */
static CUresult zero(struct job *job, CUdeviceptr address, size_t size)
{
    CUstream stream;
    CUresult result = driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (result)
        return result;
    job_pause(job);
    result = driver.cuMemsetD8Async(address, 0, size, stream);
    if (!result)
        result = driver.cuStreamSynchronize(stream);
    job_resume(job);
    driver.cuStreamDestroy_v2(stream);
    return result;
}

static CUresult zero_or_free(struct job *job, CUdeviceptr address, size_t size)
{
    CUresult result = driver.is_software || !size ? CUDA_SUCCESS : zero(job, address, size);
    if (result)
        driver.cuMemFree_v2(address);
    return result;
}

CUresult work_cuMemAlloc_v2(struct job *job, CUdeviceptr *dptr, size_t bytesize)
{
    CUresult result = driver.cuMemAlloc_v2(dptr, bytesize);
    return result ? result : zero_or_free(job, *dptr, bytesize);
}

CUresult work_cuMemAllocManaged(struct job *job, CUdeviceptr *dptr, size_t bytesize,
                                unsigned int flags)
{
    CUresult result = driver.cuMemAllocManaged(dptr, bytesize, flags);
    return result ? result : zero_or_free(job, *dptr, bytesize);
}

CUresult work_cuMemAllocPitch_v2(struct job *job, CUdeviceptr *dptr, size_t *pPitch,
                                 size_t WidthInBytes, size_t Height, unsigned int ElementSizeBytes)
{
    CUresult result =
        driver.cuMemAllocPitch_v2(dptr, pPitch, WidthInBytes, Height, ElementSizeBytes);
    return result ? result : zero_or_free(job, *dptr, *pPitch * Height);
}

/* Outside a capture this waits, or the client could read the memory on another stream first. */
static CUresult zero_in_stream(struct job *job, CUdeviceptr address, size_t size, CUstream stream)
{
    if (driver.is_software || !size)
        return CUDA_SUCCESS;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (worker.objects.captures)
        driver.cuStreamIsCapturing(stream, &status);
    job_pause(job);
    CUresult result = driver.cuMemsetD8Async(address, 0, size, stream);
    if (!result && status == CU_STREAM_CAPTURE_STATUS_NONE)
        result = driver.cuStreamSynchronize(stream);
    job_resume(job);
    if (result)
        driver.cuMemFreeAsync(address, stream);
    return result;
}

CUresult work_cuMemAllocAsync(struct job *job, CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    CUresult result = driver.cuMemAllocAsync(dptr, bytesize, hStream);
    return result ? result : zero_in_stream(job, *dptr, bytesize, hStream);
}

CUresult work_cuMemAllocFromPoolAsync(struct job *job, CUdeviceptr *dptr, size_t bytesize,
                                      CUmemoryPool pool, CUstream hStream)
{
    CUresult result = driver.cuMemAllocFromPoolAsync(dptr, bytesize, pool, hStream);
    return result ? result : zero_in_stream(job, *dptr, bytesize, hStream);
}

static CUresult zero_mapped(struct job *job, CUmemGenericAllocationHandle handle, size_t size,
                            CUdevice device)
{
    CUdeviceptr address;
    CUresult result = driver.cuMemAddressReserve(&address, size, 0, 0, 0);
    if (result)
        return result;
    result = driver.cuMemMap(address, size, 0, handle, 0);
    if (!result) {
        CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                                  CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        result = driver.cuMemSetAccess(address, size, &access, 1);
        if (!result)
            result = zero(job, address, size);
        driver.cuMemUnmap(address, size);
    }
    driver.cuMemAddressFree(address, size);
    return result;
}

/* The request may have no context, or one on another device. */
static CUresult zero_physical(struct job *job, CUmemGenericAllocationHandle handle, size_t size,
                              CUdevice device)
{
    CUcontext context;
    CUresult result = driver.cuDevicePrimaryCtxRetain(&context, device);
    if (result)
        return result;
    result = driver.cuCtxPushCurrent_v2(context);
    if (!result) {
        result = zero_mapped(job, handle, size, device);
        driver.cuCtxPopCurrent_v2(&context);
    }
    driver.cuDevicePrimaryCtxRelease_v2(device);
    return result;
}

/* The server's own memory is under no quota, and the client could not reach it anyway. */
static CUresult check_on_device(CUmemLocation location, CUmemAllocationType type)
{
    if (location.type <= CU_MEM_LOCATION_TYPE_DEVICE && type != CU_MEM_ALLOCATION_TYPE_MANAGED)
        return CUDA_SUCCESS;
    DIAG_ONCE("on a server, pools and virtual memory must be plain device memory");
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult work_cuMemPoolCreate(struct job *job, CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    CUresult result = check_on_device(poolProps->location, poolProps->allocType);
    return result ? result : driver.cuMemPoolCreate(pool, poolProps);
}

CUresult work_cuMemGetDefaultMemPool(struct job *job, CUmemoryPool *pool_out,
                                     CUmemLocation *location, CUmemAllocationType type)
{
    CUresult result = check_on_device(*location, type);
    return result ? result : driver.cuMemGetDefaultMemPool(pool_out, location, type);
}

CUresult work_cuMemGetMemPool(struct job *job, CUmemoryPool *pool, CUmemLocation *location,
                              CUmemAllocationType type)
{
    CUresult result = check_on_device(*location, type);
    return result ? result : driver.cuMemGetMemPool(pool, location, type);
}

CUresult work_cuMemCreate(struct job *job, CUmemGenericAllocationHandle *handle, size_t size,
                          const CUmemAllocationProp *prop, unsigned long long flags)
{
    CUresult result = check_on_device(prop->location, prop->type);
    if (!result)
        result = driver.cuMemCreate(handle, size, prop, flags);
    if (result || driver.is_software)
        return result;
    result = zero_physical(job, *handle, size, prop->location.id);
    if (result)
        driver.cuMemRelease(*handle);
    return result;
}

static CUresult zero_array(struct job *job, CUarray array)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;
    CUresult result = driver.cuArray3DGetDescriptor_v2(&shape, array);
    if (result)
        return result;
    const struct array_format *format = array_format_of(shape.Format);
    if (!format || format->kind == ARRAY_VIDEO) {
        DIAG_ONCE("arrays of format %#x are refused, since the server cannot clear them",
                  shape.Format);
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    struct extent whole = array_extent(&shape);
    void *zeros = calloc(1, TRANSFER_PIECE);
    if (!zeros)
        return CUDA_ERROR_OUT_OF_MEMORY;
    job_pause(job);
    for (struct piece piece = {0}; !result && box_next(whole, TRANSFER_PIECE, &piece);) {
        struct place target = box_shift((struct place){.array = array}, &piece);
        struct place source = box_packed(zeros, piece.extent);
        CUDA_MEMCPY3D copy = copy_to_cuda(&target, &source, piece.extent);
        result = driver.cuMemcpy3D_v2(&copy);
    }
    if (!result)
        result = driver.cuStreamSynchronize(CU_STREAM_LEGACY);
    job_resume(job);
    free(zeros);
    return result;
}

static CUresult zero_or_destroy(struct job *job, CUarray array)
{
    CUresult result = driver.is_software ? CUDA_SUCCESS : zero_array(job, array);
    if (result)
        driver.cuArrayDestroy(array);
    return result;
}

CUresult work_cuArrayCreate_v2(struct job *job, CUarray *pHandle,
                               const CUDA_ARRAY_DESCRIPTOR *pAllocateArray)
{
    CUresult result = driver.cuArrayCreate_v2(pHandle, pAllocateArray);
    return result ? result : zero_or_destroy(job, *pHandle);
}

CUresult work_cuArray3DCreate_v2(struct job *job, CUarray *pHandle,
                                 const CUDA_ARRAY3D_DESCRIPTOR *pAllocateArray)
{
    CUresult result = driver.cuArray3DCreate_v2(pHandle, pAllocateArray);
    return result ? result : zero_or_destroy(job, *pHandle);
}

CUresult work_cuMipmappedArrayCreate(struct job *job, CUmipmappedArray *pHandle,
                                     const CUDA_ARRAY3D_DESCRIPTOR *pMipmappedArrayDesc,
                                     unsigned int numMipmapLevels)
{
    CUresult result = driver.cuMipmappedArrayCreate(pHandle, pMipmappedArrayDesc, numMipmapLevels);
    if (result || driver.is_software)
        return result;
    /* The driver clamps the number of levels. */
    CUarray level;
    for (unsigned i = 0; !result && !driver.cuMipmappedArrayGetLevel(&level, *pHandle, i); i++)
        result = zero_array(job, level);
    if (result)
        driver.cuMipmappedArrayDestroy(*pHandle);
    return result;
}
