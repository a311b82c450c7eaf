/* Allocations and addresses that need more than one driver call. Any thread that has a context. */
#ifndef KERF_LIBS_RUNTIME_MEMORY_H
#define KERF_LIBS_RUNTIME_MEMORY_H

#include "libs/runtime/driver.h"

/* An empty shape allocates nothing, and leaves the outputs as they are. */
cudaError_t memory_allocate_pitched(void **pointer, size_t *pitch, size_t width, size_t height);
cudaError_t memory_allocate_3d(struct cudaPitchedPtr *pitched, struct cudaExtent extent);

cudaError_t memory_describe(struct cudaPointerAttributes *attributes, const void *pointer);
cudaError_t memory_symbol_address(void **pointer, const void *shadow);
cudaError_t memory_symbol_size(size_t *size, const void *shadow);

/* What a device number of CUDA 12, or cudaCpuDeviceId, means. */
static inline CUmemLocation memory_location(int device)
{
    if (device == cudaCpuDeviceId)
        return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST};
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}

#endif
