/* Questions about an address. */
#include "remote/calls/layouts.h"
#include "remote/worker/job.h"

CUresult work_remote_pointer_attributes(struct job *job, CUdeviceptr address, uint32_t strict,
                                        uint32_t count, const CUpointer_attribute *attributes,
                                        struct pointer_value *values)
{
    /* Or the answers would tell where the worker's own memory lies. */
    if (!objects_memory_at(&worker.objects, address))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = CUDA_SUCCESS;
    for (uint32_t i = 0; !result && i < count; i++) {
        CUpointer_attribute attribute = values[i].attribute = attributes[i];
        void *value = &values[i].value;
        if (!layout_pointer_attribute_size(attribute))
            result = CUDA_ERROR_INVALID_VALUE;
        else if (strict)
            result = driver.cuPointerGetAttribute(value, attribute, address);
        else
            result = driver.cuPointerGetAttributes(1, &attribute, &value, address);
    }
    return result;
}

CUresult work_remote_retain_allocation(struct job *job, CUmemGenericAllocationHandle *allocation,
                                       CUdeviceptr address)
{
    return driver.cuMemRetainAllocationHandle(allocation, (void *)address);
}
