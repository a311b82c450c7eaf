/* Questions about an address. */
#include "remote/calls/layouts.h"
#include "remote/client/blocks.h"
#include "remote/client/call.h"
#include "remote/client/mirrors.h"
#include "remote/client/space.h"

#define ATTRIBUTES_MAX 64

/*
 * Copies the object of the memory at `address`. A shadow stands for the memory that it mirrors. For
 * a block, the copy has the range of the piece, and its serial as the value.
 */
static bool find(CUdeviceptr *address, struct object *memory)
{
    client_lock();
    const struct object *found = objects_memory_at(&client.objects, *address);
    if (found && found->type == MEMORY_SHADOW) {
        *address = mirrors_host_address(*address);
        found = objects_memory_at(&client.objects, *address);
    }
    struct piece_range piece;
    if (found && memory_is_block(found) && !blocks_find(*address, &piece))
        found = NULL;
    if (found)
        *memory = *found;
    if (found && memory_is_block(found)) {
        memory->start = piece.range.start;
        memory->size = piece.range.size;
        memory->value = piece.serial;
    }
    client_unlock();
    return found;
}

/* The device pointer of pinned memory is its own address, so asking for it mirrors nothing. */
static void host_attribute(const struct object *memory, CUdeviceptr address,
                           struct pointer_value *out)
{
    const uint64_t values[] = {
        [CU_POINTER_ATTRIBUTE_CONTEXT] = memory->context,
        [CU_POINTER_ATTRIBUTE_MEMORY_TYPE] = CU_MEMORYTYPE_HOST,
        [CU_POINTER_ATTRIBUTE_DEVICE_POINTER] = address,
        [CU_POINTER_ATTRIBUTE_HOST_POINTER] = address,
        [CU_POINTER_ATTRIBUTE_BUFFER_ID] = memory->id | HANDLE_FIRST_FOUND,
        [CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL] = memory->device,
        [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR] = memory->start,
        [CU_POINTER_ATTRIBUTE_RANGE_SIZE] = memory->size,
        [CU_POINTER_ATTRIBUTE_MAPPED] = true,
        [CU_POINTER_ATTRIBUTE_ACCESS_FLAGS] = memory->flags & CU_MEMHOSTREGISTER_READ_ONLY
                                                  ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ
                                                  : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE,
        [CU_POINTER_ATTRIBUTE_MAPPING_SIZE] = memory->size,
        [CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR] = memory->start,
    };
    out->value = out->attribute < ARRAY_SIZE(values) ? values[out->attribute] : 0;
}

/* The driver has answered for the whole block. */
static void narrow_to_piece(const struct object *piece, struct pointer_value *out)
{
    if (out->attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        out->value = piece->start;
    else if (out->attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        out->value = piece->size;
    else if (out->attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID)
        out->value = piece->value | HANDLE_FIRST_FOUND >> 1;
}

/* Unless `strict`, an unknown address has attributes too: all zero, and no device. */
static CUresult get_attributes(CUdeviceptr address, bool strict, unsigned count,
                               const CUpointer_attribute *attributes, void **data)
{
    CLIENT_REQUIRE(attributes && data && count && count <= ATTRIBUTES_MAX);
    struct pointer_value values[ATTRIBUTES_MAX];
    for (unsigned i = 0; i < count; i++) {
        CLIENT_REQUIRE(data[i] && layout_pointer_attribute_size(attributes[i]));
        bool is_device = attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        values[i] = (struct pointer_value){attributes[i], is_device ? CU_DEVICE_INVALID : 0};
    }
    struct object memory;
    bool known = find(&address, &memory);
    CUresult result = !known && strict ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    if (known && memory_is_host(&memory)) {
        for (unsigned i = 0; i < count; i++)
            host_attribute(&memory, address, &values[i]);
    } else if (known) {
        struct route route = {.server = memory.server};
        result = send_remote_pointer_attributes(&route, address, strict, count, attributes, values);
        for (unsigned i = 0; memory_is_block(&memory) && i < count; i++)
            narrow_to_piece(&memory, &values[i]);
    }
    for (unsigned i = 0; !result && i < count; i++)
        memcpy(data[i], &values[i].value, layout_pointer_attribute_size(attributes[i]));
    return result;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    CUresult result = attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER
                          ? cuCtxGetDevice(&(CUdevice){0})
                          : CUDA_SUCCESS;
    return result ? result : get_attributes(ptr, true, 1, &attribute, &data);
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    CUresult result = send_cuPointerSetAttribute(NULL, value, attribute, ptr);
    if (!result && *(const unsigned *)value)
        client.syncs_memops = true;
    return result;
}

CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    return get_attributes(ptr, false, numAttributes, attributes, data);
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    CLIENT_REQUIRE(true);
    struct object memory;
    CUdeviceptr address = dptr;
    if (!find(&address, &memory))
        return CUDA_ERROR_NOT_FOUND;
    CUdeviceptr start = memory.start + (dptr - address);
    size_t size = memory.size;
    /* The client does not know how these are divided. */
    if (memory.type == MEMORY_RESERVED || memory.type == MEMORY_GRAPH) {
        CUresult result = send_cuMemGetAddressRange_v2(NULL, &start, &size, dptr);
        if (result)
            return result;
    }
    if (pbase)
        *pbase = start;
    if (psize)
        *psize = size;
    return CUDA_SUCCESS;
}

/* A length must be that of the whole allocation, which for the driver is a piece's block. */
CUresult cuStreamAttachMemAsync(CUstream hStream, CUdeviceptr dptr, size_t length,
                                unsigned int flags)
{
    struct object memory;
    bool is_piece =
        !client.state && find(&(CUdeviceptr){dptr}, &memory) && memory_is_block(&memory);
    return send_cuStreamAttachMemAsync(NULL, hStream, dptr,
                                       is_piece && length == memory.size ? 0 : length, flags);
}

CUresult cuMemRangeGetAttributes(void **data, size_t *dataSizes, CUmem_range_attribute *attributes,
                                 size_t numAttributes, CUdeviceptr devPtr, size_t count)
{
    CLIENT_REQUIRE(data && dataSizes && attributes && numAttributes);
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; !result && i < numAttributes; i++)
        result = cuMemRangeGetAttribute(data[i], dataSizes[i], attributes[i], devPtr, count);
    return result;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr)
{
    return send_remote_retain_allocation(NULL, handle, (CUdeviceptr)addr);
}
