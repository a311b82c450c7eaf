#include "remote/calls/layouts.h"

#include <remote/calls/structures.h>

#include "base/diag.h"
#include "cuda/box.h"
#include "remote/calls/codec.h"
#include "remote/calls/kernel.h"

void codec_place(struct codec *codec, struct place *place, struct extent extent)
{
    codec_handle(codec, KIND_ARRAY, &place->array, HANDLE_OPT);
    CODEC_VALUE(codec, place->x);
    CODEC_VALUE(codec, place->y);
    CODEC_VALUE(codec, place->z);
    if (place->array)
        return;
    CODEC_VALUE(codec, place->pitch);
    CODEC_VALUE(codec, place->rows);
    if (!box_fits(place, extent))
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
    codec_span(codec, &place->address, box_offset(place), box_reach(place, extent));
}

void codec_pointer_value(struct codec *codec, struct pointer_value *value)
{
    CODEC_VALUE(codec, value->attribute);
    if (value->attribute == CU_POINTER_ATTRIBUTE_CONTEXT) {
        codec_handle(codec, KIND_CONTEXT, &value->value, HANDLE_OPT);
    } else if (value->attribute == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE) {
        codec_handle(codec, KIND_POOL, &value->value, HANDLE_OPT);
    } else if (value->attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
        CUdevice device = (CUdevice)value->value;
        codec_device(codec, &device, true);
        value->value = (uint32_t)device;
    } else {
        CODEC_VALUE(codec, value->value);
    }
}

void codec_CUmemLocation(struct codec *codec, CUmemLocation *location)
{
    CODEC_VALUE(codec, location->type);
    if (location->type == CU_MEM_LOCATION_TYPE_DEVICE)
        codec_device(codec, &location->id, false);
    else
        CODEC_VALUE(codec, location->id);
}

void codec_CUlaunchAttribute(struct codec *codec, CUlaunchAttribute *attribute)
{
    CODEC_VALUE(codec, attribute->id);
    codec_CUlaunchAttributeValue(codec, &attribute->value, attribute->id);
}

static void codec_access_window(struct codec *codec, CUaccessPolicyWindow *window)
{
    CUdeviceptr base = codec->writing ? (CUdeviceptr)window->base_ptr : 0;
    CODEC_VALUE(codec, window->num_bytes);
    codec_span(codec, &base, 0, window->num_bytes != 0);
    if (!codec->writing)
        window->base_ptr = (void *)base;
    CODEC_VALUE(codec, window->hitRatio);
    CODEC_VALUE(codec, window->hitProp);
    CODEC_VALUE(codec, window->missProp);
}

void codec_CUlaunchAttributeValue(struct codec *codec, CUlaunchAttributeValue *value,
                                  CUlaunchAttributeID id)
{
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
        break;
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
        codec_access_window(codec, &value->accessPolicyWindow);
        break;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
        CODEC_VALUE(codec, value->clusterDim);
        break;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
        codec_handle(codec, KIND_EVENT, &value->programmaticEvent.event, 0);
        CODEC_VALUE(codec, value->programmaticEvent.flags);
        CODEC_VALUE(codec, value->programmaticEvent.triggerAtBlockStart);
        break;
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
        codec_handle(codec, KIND_EVENT, &value->launchCompletionEvent.event, 0);
        CODEC_VALUE(codec, value->launchCompletionEvent.flags);
        break;
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
        CODEC_VALUE(codec, value->memSyncDomainMap);
        break;
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        DIAG_ONCE("a node that kernels update is not supported on a server");
        codec_fail(codec, CUDA_ERROR_NOT_SUPPORTED);
        break;
    default:
        /* The rest are one 32-bit number. One that this build does not know could be anything. */
        if ((unsigned)id >= CU_LAUNCH_ATTRIBUTE_MAX)
            codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
        CODEC_VALUE(codec, value->priority);
    }
}

void codec_CUDA_RESOURCE_DESC(struct codec *codec, CUDA_RESOURCE_DESC *resource)
{
    CODEC_VALUE(codec, resource->resType);
    CODEC_VALUE(codec, resource->flags);
    __typeof__(resource->res.linear) *linear = &resource->res.linear;
    __typeof__(resource->res.pitch2D) *rows = &resource->res.pitch2D;
    switch (resource->resType) {
    case CU_RESOURCE_TYPE_ARRAY:
        codec_handle(codec, KIND_ARRAY, &resource->res.array.hArray, 0);
        break;
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
        codec_handle(codec, KIND_MIPMAP, &resource->res.mipmap.hMipmappedArray, 0);
        break;
    case CU_RESOURCE_TYPE_LINEAR:
        CODEC_VALUE(codec, linear->format);
        CODEC_VALUE(codec, linear->numChannels);
        CODEC_VALUE(codec, linear->sizeInBytes);
        codec_span(codec, &linear->devPtr, 0, max_u64(linear->sizeInBytes, 1));
        break;
    case CU_RESOURCE_TYPE_PITCH2D:
        CODEC_VALUE(codec, rows->format);
        CODEC_VALUE(codec, rows->numChannels);
        CODEC_VALUE(codec, rows->width);
        CODEC_VALUE(codec, rows->height);
        CODEC_VALUE(codec, rows->pitchInBytes);
        codec_span(codec, &rows->devPtr, 0,
                   max_u64(box_rows(rows->width, rows->pitchInBytes, rows->height), 1));
        break;
    default:
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
    }
}

void codec_CUDA_MEMSET_NODE_PARAMS(struct codec *codec, CUDA_MEMSET_NODE_PARAMS *params)
{
    CODEC_VALUE(codec, params->pitch);
    CODEC_VALUE(codec, params->value);
    CODEC_VALUE(codec, params->elementSize);
    CODEC_VALUE(codec, params->width);
    CODEC_VALUE(codec, params->height);
    uint64_t row = size_multiply(params->width, params->elementSize);
    codec_span(codec, &params->dst, 0, box_rows(row, params->pitch, max_u64(params->height, 1)));
}

void codec_CUstreamBatchMemOpParams(struct codec *codec, CUstreamBatchMemOpParams *operation)
{
    CODEC_VALUE(codec, operation->operation);
    size_t size = sizeof(cuuint32_t);
    switch (operation->operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        size = sizeof(cuuint64_t);
        /* fall through */
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        /* Waits and writes have the same members. */
        CODEC_VALUE(codec, operation->waitValue.flags);
        codec_bytes(codec, &operation->waitValue.value64, size);
        codec_span(codec, &operation->waitValue.address, 0, size);
        break;
    case CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES:
    case CU_STREAM_MEM_OP_BARRIER:
        CODEC_VALUE(codec, operation->memoryBarrier.flags);
        break;
    default:
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
    }
}

void layout_copy(struct codec *codec, struct place *target, struct place *source,
                 struct extent *extent)
{
    codec_extent(codec, extent);
    codec_place(codec, target, *extent);
    codec_place(codec, source, *extent);
}

void layout_kernel_node(struct codec *codec, CUDA_KERNEL_NODE_PARAMS *params)
{
    codec_handle(codec, KIND_FUNCTION, &params->func, HANDLE_OPT);
    codec_handle(codec, KIND_KERNEL, &params->kern, HANDLE_OPT);
    codec_handle(codec, KIND_CONTEXT, &params->ctx, HANDLE_OPT);
    CODEC_VALUE(codec, params->gridDimX);
    CODEC_VALUE(codec, params->gridDimY);
    CODEC_VALUE(codec, params->gridDimZ);
    CODEC_VALUE(codec, params->blockDimX);
    CODEC_VALUE(codec, params->blockDimY);
    CODEC_VALUE(codec, params->blockDimZ);
    CODEC_VALUE(codec, params->sharedMemBytes);
    CUfunction function = params->func ? params->func : (CUfunction)params->kern;
    struct arguments arguments = {params->kernelParams, params->extra};
    if (!function)
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
    codec_arguments(codec, &arguments, function);
    params->kernelParams = arguments.parameters;
}

uint8_t *layout_arguments(struct codec *codec, const struct kernel *kernel,
                          const struct arguments *arguments)
{
    uint32_t size = kernel->arguments_size;
    CODEC_VALUE(codec, size);
    uint8_t *packed = codec_advance(codec, size);
    if (size < kernel->arguments_size)
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
    if (!codec->result && codec->writing)
        codec->result = kernel_pack(kernel, arguments->parameters, arguments->extra, packed);
    return codec->result ? NULL : packed;
}

void layout_allocation_node(struct codec *codec, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    codec_CUmemPoolProps(codec, &params->poolProps);
    CODEC_VALUE(codec, params->bytesize);
    CODEC_VALUE(codec, params->dptr);
    CODEC_VALUE(codec, params->accessDescCount);
    if (!codec->writing)
        params->accessDescs = codec_alloc(codec, params->accessDescCount, sizeof(CUmemAccessDesc));
    CUmemAccessDesc *list = (CUmemAccessDesc *)params->accessDescs;
    size_t count = codec_list(codec, list, params->accessDescCount, sizeof *list);
    for (size_t i = 0; i < count; i++)
        codec_CUmemAccessDesc(codec, &list[i]);
}

void layout_batch_node(struct codec *codec, CUDA_BATCH_MEM_OP_NODE_PARAMS *params)
{
    codec_handle(codec, KIND_CONTEXT, &params->ctx, HANDLE_OPT);
    CODEC_VALUE(codec, params->flags);
    CODEC_VALUE(codec, params->count);
    if (!codec->writing)
        params->paramArray = codec_alloc(codec, params->count, sizeof *params->paramArray);
    size_t count = codec_list(codec, params->paramArray, params->count, sizeof *params->paramArray);
    for (size_t i = 0; i < count; i++)
        codec_CUstreamBatchMemOpParams(codec, &params->paramArray[i]);
}

size_t layout_pool_attribute_size(CUmemPool_attribute attribute)
{
    return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? sizeof(int) : sizeof(cuuint64_t);
}

size_t layout_pointer_attribute_size(CUpointer_attribute attribute)
{
    static const uint8_t sizes[] = {
        [CU_POINTER_ATTRIBUTE_CONTEXT] = 8,
        [CU_POINTER_ATTRIBUTE_MEMORY_TYPE] = 4,
        [CU_POINTER_ATTRIBUTE_DEVICE_POINTER] = 8,
        [CU_POINTER_ATTRIBUTE_HOST_POINTER] = 8,
        [CU_POINTER_ATTRIBUTE_SYNC_MEMOPS] = 4,
        [CU_POINTER_ATTRIBUTE_BUFFER_ID] = 8,
        [CU_POINTER_ATTRIBUTE_IS_MANAGED] = 4,
        [CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL] = 4,
        [CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE] = 4,
        [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR] = 8,
        [CU_POINTER_ATTRIBUTE_RANGE_SIZE] = 8,
        [CU_POINTER_ATTRIBUTE_MAPPED] = 4,
        [CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES] = 4,
        [CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE] = 4,
        [CU_POINTER_ATTRIBUTE_ACCESS_FLAGS] = 4,
        [CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE] = 8,
        [CU_POINTER_ATTRIBUTE_MAPPING_SIZE] = 8,
        [CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR] = 8,
        [CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID] = 8,
        [CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE] = 4,
    };
    return (unsigned)attribute < ARRAY_SIZE(sizes) ? sizes[attribute] : 0;
}

void layout_resource(struct codec *codec, CUdevResource *resource, void *handle)
{
    CODEC_VALUE(codec, resource->type);
    codec_handle(codec, KIND_RESOURCE, handle, HANDLE_OPT);
    CODEC_VALUE(codec, resource->sm);
}

int layout_host_access(const CUmemAccessDesc *changes, size_t count)
{
    while (count--) {
        if (changes[count].location.type > CU_MEM_LOCATION_TYPE_DEVICE)
            return changes[count].flags;
    }
    return -1;
}
