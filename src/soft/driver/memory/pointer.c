/* What the driver knows about an address. */
#include <string.h>

#include "soft/driver/core/thread.h"
#include "soft/driver/memory/ipc.h"
#include "soft/driver/memory/pool.h"
#include "soft/driver/memory/virtual.h"
#include "soft/driver/queue/stream.h"
#include "soft/engine/exec.h"

/* The size of each attribute's value. 0: not served. */
static const uint8_t value_sizes[] = {
    [CU_POINTER_ATTRIBUTE_CONTEXT] = sizeof(CUcontext),
    [CU_POINTER_ATTRIBUTE_MEMORY_TYPE] = sizeof(unsigned),
    [CU_POINTER_ATTRIBUTE_DEVICE_POINTER] = sizeof(CUdeviceptr),
    [CU_POINTER_ATTRIBUTE_HOST_POINTER] = sizeof(void *),
    [CU_POINTER_ATTRIBUTE_SYNC_MEMOPS] = sizeof(bool),
    [CU_POINTER_ATTRIBUTE_BUFFER_ID] = sizeof(unsigned long long),
    [CU_POINTER_ATTRIBUTE_IS_MANAGED] = sizeof(unsigned),
    [CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL] = sizeof(int),
    [CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE] = sizeof(bool),
    [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR] = sizeof(CUdeviceptr),
    [CU_POINTER_ATTRIBUTE_RANGE_SIZE] = sizeof(size_t),
    [CU_POINTER_ATTRIBUTE_MAPPED] = sizeof(bool),
    [CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES] = sizeof(unsigned),
    [CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE] = sizeof(bool),
    [CU_POINTER_ATTRIBUTE_ACCESS_FLAGS] = sizeof(unsigned),
    [CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE] = sizeof(CUmemoryPool),
    [CU_POINTER_ATTRIBUTE_MAPPING_SIZE] = sizeof(size_t),
    [CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR] = sizeof(CUdeviceptr),
    [CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID] = sizeof(unsigned long long),
    [CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE] = sizeof(bool),
};

static struct pool *any_pool_of(const struct allocation *allocation)
{
    return pool_of(allocation) ? pool_of(allocation) : ipc_pool_of(allocation);
}

static uint64_t access_of(const struct allocation *allocation, const struct context *context)
{
    if (context && (mapping_permissions(allocation->mapping, context) & EXEC_WRITE))
        return CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
    return access_flags(&allocation->mapping->access,
                        context ? context->device : allocation->device);
}

static uint64_t handle_types(const struct allocation *allocation)
{
    if (allocation->kind == ALLOCATION_VIRTUAL)
        return virtual_handle_types(allocation);
    const struct pool *pool = any_pool_of(allocation);
    return pool ? pool->properties.handleTypes : CU_MEM_HANDLE_TYPE_NONE;
}

static uint64_t value_of(const struct allocation *allocation, CUpointer_attribute attribute,
                         CUdeviceptr address)
{
    const struct context *current = thread_context();
    uint64_t start = allocation->address, size = allocation->size;
    if (allocation->kind == ALLOCATION_VIRTUAL)
        virtual_reservation(allocation, &start, &size);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return (uintptr_t)allocation->context;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return allocation->on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return address;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return allocation->on_host || allocation->managed ? address : 0;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return allocation->sync_memops || allocation->managed;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return allocation->id;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return allocation->managed;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return allocation->device;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return allocation->kind == ALLOCATION_PLAIN && !allocation->managed;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return start;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return size;
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return true;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return handle_types(allocation);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return access_of(allocation, current);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return (uintptr_t)any_pool_of(allocation);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return allocation->mapping->size;
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return allocation->mapping->address;
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        return allocation->mapping->id;
    default:
        return 0;
    }
}

static uint64_t value_of_unknown(CUpointer_attribute attribute, CUdeviceptr address)
{
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        return CU_DEVICE_INVALID;
    return attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER ? address : 0;
}

static CUresult get(const struct allocation *allocation, CUpointer_attribute attribute,
                    CUdeviceptr address, void *data)
{
    if (attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS)
        return unsupported("CU_POINTER_ATTRIBUTE_P2P_TOKENS");
    REQUIRE(data && attribute < ARRAY_SIZE(value_sizes) && value_sizes[attribute]);
    uint64_t value = allocation ? value_of(allocation, attribute, address)
                                : value_of_unknown(attribute, address);
    memcpy(data, &value, value_sizes[attribute]);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    DRIVER_CALL();
    const struct allocation *allocation = allocation_holding(ptr);
    REQUIRE(allocation);
    REQUIRE(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || value_of(allocation, attribute, ptr));
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) {
        struct context *context;
        TRY(context_find(NULL, &context));
        REQUIRE(mapping_permissions(allocation->mapping, context));
    }
    return get(allocation, attribute, ptr, data);
}

/* Unlike the call above, this one answers for any address. */
CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    DRIVER_CALL();
    REQUIRE(numAttributes && attributes && data);
    const struct allocation *allocation = allocation_holding(ptr);
    for (unsigned i = 0; i < numAttributes; i++)
        TRY(get(allocation, attributes[i], ptr, data[i]));
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    DRIVER_CALL();
    struct allocation *allocation = allocation_holding(ptr);
    REQUIRE(value && allocation && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    bool is_new = *(const uint8_t *)value && !allocation->sync_memops;
    allocation->sync_memops = *(const uint8_t *)value;
    /* The blocking copies and memsets that are still under way are in the legacy stream. */
    struct context *owner = allocation->context;
    return is_new && owner ? fence_wait(scheduler_tail(owner->whole.legacy_stream)) : CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    DRIVER_CALL();
    const struct allocation *allocation = allocation_holding(dptr);
    REQUIRE_OR(allocation, CUDA_ERROR_NOT_FOUND);
    if (pbase)
        *pbase = allocation->address;
    if (psize)
        *psize = allocation->size;
    return CUDA_SUCCESS;
}
