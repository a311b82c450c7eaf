/* The calls that make memory, other than in stream order. */
#include "remote/worker/clearing.h"
#include "remote/worker/footprint.h"
#include "remote/worker/host_mappings.h"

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

CUresult work_cuMemCreate(struct job *job, CUmemGenericAllocationHandle *handle, size_t size,
                          const CUmemAllocationProp *prop, unsigned long long flags)
{
    bool is_on_host = prop->location.type > CU_MEM_LOCATION_TYPE_DEVICE;
    CUdevice device = is_on_host ? 0 : prop->location.id;
    if (is_on_host && !footprint_reserve(size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = driver.cuMemCreate(handle, size, prop, flags);
    if (result)
        return result;
    if (is_on_host) {
        driver.cuCtxGetDevice(&device);
        result = host_mappings_add(*handle, size) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (!result)
        result = clear_physical(job, *handle, size, device);
    if (result) {
        host_mappings_release(*handle);
        driver.cuMemRelease(*handle);
    }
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
