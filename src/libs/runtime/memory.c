#include "libs/runtime/memory.h"

#include <string.h>

#include "libs/runtime/registry.h"

/* The widest access that a kernel can make, which the driver wants to know for the pitch. */
#define WIDEST_ACCESS 16

cudaError_t memory_allocate_pitched(void **pointer, size_t *pitch, size_t width, size_t height)
{
    if (!width || !height)
        return cudaSuccess;
    CUdeviceptr address;
    TRY(DRIVER(cuMemAllocPitch, &address, pitch, width, height, WIDEST_ACCESS));
    *pointer = (void *)address;
    return cudaSuccess;
}

cudaError_t memory_allocate_3d(struct cudaPitchedPtr *pitched, struct cudaExtent extent)
{
    size_t rows;
    if (__builtin_mul_overflow(extent.height, extent.depth, &rows))
        return cudaErrorMemoryAllocation;
    pitched->xsize = extent.width;
    pitched->ysize = extent.height;
    return memory_allocate_pitched(&pitched->ptr, &pitched->pitch, extent.width, rows);
}

cudaError_t memory_describe(struct cudaPointerAttributes *attributes, const void *pointer)
{
    if (!attributes)
        return cudaErrorInvalidValue;
    struct cudaPointerAttributes found = {0};
    unsigned type = 0, managed = 0;
    CUpointer_attribute wanted[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER,
    };
    void *values[] = {&type, &managed, &found.device, &found.devicePointer, &found.hostPointer};
    TRY(DRIVER(cuPointerGetAttributes, ARRAY_SIZE(wanted), wanted, values, (CUdeviceptr)pointer));

    if (managed)
        found.type = cudaMemoryTypeManaged;
    else if (type == CU_MEMORYTYPE_DEVICE)
        found.type = cudaMemoryTypeDevice;
    else if (type == CU_MEMORYTYPE_HOST)
        found.type = cudaMemoryTypeHost;
    else
        found = (struct cudaPointerAttributes){.type = cudaMemoryTypeUnregistered,
                                               .device = cudaInvalidDeviceId,
                                               .hostPointer = (void *)pointer};
    memcpy(attributes, &found,
           runtime_is_12() ? offsetof(struct cudaPointerAttributes, reserved) : sizeof found);
    return cudaSuccess;
}

cudaError_t memory_symbol_address(void **pointer, const void *shadow)
{
    CUdeviceptr address;
    size_t size;
    TRY(registry_variable(shadow, &address, &size));
    *pointer = (void *)address;
    return cudaSuccess;
}

cudaError_t memory_symbol_size(size_t *size, const void *shadow)
{
    CUdeviceptr address;
    return registry_variable(shadow, &address, size);
}
