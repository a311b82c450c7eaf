/* The calls that make memory, other than in stream order. */
#include "base/diag.h"
#include "remote/worker/clearing.h"

static CUresult clear_or_free(struct job *job, CUdeviceptr address, size_t size)
{
    CUresult result = clear_range(job, address, size);
    if (result)
        driver.cuMemFree_v2(address);
    return result;
}

CUresult work_cuMemAlloc_v2(struct job *job, CUdeviceptr *dptr, size_t bytesize)
{
    CUresult result = driver.cuMemAlloc_v2(dptr, bytesize);
    return result ? result : clear_or_free(job, *dptr, bytesize);
}

CUresult work_cuMemAllocManaged(struct job *job, CUdeviceptr *dptr, size_t bytesize,
                                unsigned int flags)
{
    CUresult result = driver.cuMemAllocManaged(dptr, bytesize, flags);
    return result ? result : clear_or_free(job, *dptr, bytesize);
}

CUresult work_cuMemAllocPitch_v2(struct job *job, CUdeviceptr *dptr, size_t *pPitch,
                                 size_t WidthInBytes, size_t Height, unsigned int ElementSizeBytes)
{
    CUresult result =
        driver.cuMemAllocPitch_v2(dptr, pPitch, WidthInBytes, Height, ElementSizeBytes);
    return result ? result : clear_or_free(job, *dptr, *pPitch * Height);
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
    if (result)
        return result;
    result = clear_physical(job, *handle, size, prop->location.id);
    if (result)
        driver.cuMemRelease(*handle);
    return result;
}

static CUresult clear_or_destroy(struct job *job, CUarray array)
{
    CUresult result = clear_array(job, array);
    if (result)
        driver.cuArrayDestroy(array);
    return result;
}

CUresult work_cuArrayCreate_v2(struct job *job, CUarray *pHandle,
                               const CUDA_ARRAY_DESCRIPTOR *pAllocateArray)
{
    CUresult result = driver.cuArrayCreate_v2(pHandle, pAllocateArray);
    return result ? result : clear_or_destroy(job, *pHandle);
}

CUresult work_cuArray3DCreate_v2(struct job *job, CUarray *pHandle,
                                 const CUDA_ARRAY3D_DESCRIPTOR *pAllocateArray)
{
    CUresult result = driver.cuArray3DCreate_v2(pHandle, pAllocateArray);
    return result ? result : clear_or_destroy(job, *pHandle);
}

CUresult work_cuMipmappedArrayCreate(struct job *job, CUmipmappedArray *pHandle,
                                     const CUDA_ARRAY3D_DESCRIPTOR *pMipmappedArrayDesc,
                                     unsigned int numMipmapLevels)
{
    CUresult result = driver.cuMipmappedArrayCreate(pHandle, pMipmappedArrayDesc, numMipmapLevels);
    if (result)
        return result;
    /* The driver clamps the number of levels. */
    CUarray level;
    for (unsigned i = 0; !result && !driver.cuMipmappedArrayGetLevel(&level, *pHandle, i); i++)
        result = clear_array(job, level);
    if (result)
        driver.cuMipmappedArrayDestroy(*pHandle);
    return result;
}
