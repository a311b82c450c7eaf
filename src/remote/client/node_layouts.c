/* The client's codecs for those parameters of graph nodes that point into the program. */
#include <stdlib.h>

#include "remote/calls/box.h"
#include "remote/calls/layouts.h"
#include "remote/client/call.h"
#include "remote/client/callbacks.h"
#include "remote/client/copy.h"
#include "remote/client/functions.h"
#include "remote/client/launch.h"
#include "remote/client/mirrors.h"

static void write_copy(struct call *call, const CUDA_MEMCPY3D *copy)
{
    struct place target, source;
    struct extent extent;
    box_from_cuda(copy, &target, &source, &extent);
    client_unlock();
    CUresult result = copy_reach_for_graph(call_server(call), copy->dstMemoryType, &target, extent);
    if (!result)
        result = copy_reach_for_graph(call_server(call), copy->srcMemoryType, &source, extent);
    client_lock();
    codec_fail(&call->codec, result);
    layout_copy(&call->codec, &target, &source, &extent);
}

/* Where a place is a mirror, the program's address for it. */
static void *host_address(const struct call *call, const struct place *place)
{
    uint64_t offset = box_offset(place);
    uint64_t host = mirrors_host_address(call_server(call), place->address + offset);
    return host && !place->array ? (void *)(host - offset) : NULL;
}

static void read_copy(struct call *call, CUDA_MEMCPY3D *copy)
{
    struct place target = {0}, source = {0};
    struct extent extent = {0};
    layout_copy(&call->codec, &target, &source, &extent);
    *copy = box_to_cuda(&target, &source, extent);
    if ((copy->dstHost = host_address(call, &target))) {
        copy->dstMemoryType = CU_MEMORYTYPE_HOST;
        copy->dstDevice = 0;
    }
    if ((copy->srcHost = host_address(call, &source))) {
        copy->srcMemoryType = CU_MEMORYTYPE_HOST;
        copy->srcDevice = 0;
    }
}

void codec_CUDA_MEMCPY3D(struct codec *codec, CUDA_MEMCPY3D *copy)
{
    if (!codec->result && codec->writing)
        write_copy(call_of(codec), copy);
    else if (!codec->result)
        read_copy(call_of(codec), copy);
}

static const struct kernel *kernel_of(struct codec *codec, const CUDA_KERNEL_NODE_PARAMS *params)
{
    struct function *function = NULL;
    CUfunction handle = params->func ? params->func : (CUfunction)params->kern;
    if (!codec->result)
        codec->result = handle ? functions_describe(handle, &function) : CUDA_ERROR_INVALID_VALUE;
    return codec->result || !function ? NULL : function->kernel;
}

static void write_kernel_node(struct codec *codec, CUDA_KERNEL_NODE_PARAMS params)
{
    const struct kernel *kernel = kernel_of(codec, &params);
    uint8_t *packed = kernel ? codec_alloc(codec, kernel->arguments_size, 1) : NULL;
    if (!packed)
        return;
    struct blob arguments = {packed, kernel->arguments_size};
    codec_fail(codec, kernel_pack(kernel, params.kernelParams, params.extra, packed));
    client_unlock();
    codec_fail(codec,
               launch_reach_host_memory(call_server(call_of(codec)), packed, arguments.size));
    client_lock();
    /* These count only without a function, and programs leave them unset. */
    if (params.func) {
        params.kern = NULL;
        params.ctx = NULL;
    }
    layout_kernel_node(codec, &params, &arguments);
}

static void read_kernel_node(struct codec *codec, CUDA_KERNEL_NODE_PARAMS *params)
{
    struct blob arguments = {0};
    *params = (CUDA_KERNEL_NODE_PARAMS){0};
    layout_kernel_node(codec, params, &arguments);
    const struct kernel *kernel = kernel_of(codec, params);
    size_t pointers = kernel ? align_up(kernel->parameter_count * sizeof(void *), 16) : 0;
    uint8_t *kept = kernel ? call_keep(codec->parent, pointers + kernel->arguments_size) : NULL;
    if (kept && arguments.size == kernel->arguments_size) {
        if (arguments.size)
            memcpy(kept + pointers, arguments.bytes, arguments.size);
        params->kernelParams = (void **)kept;
        kernel_point_at(kernel, kept + pointers, params->kernelParams);
    } else {
        codec_fail(codec, CUDA_ERROR_OUT_OF_MEMORY);
    }
    free((void *)arguments.bytes);
}

void codec_CUDA_KERNEL_NODE_PARAMS(struct codec *codec, CUDA_KERNEL_NODE_PARAMS *params)
{
    if (codec->writing)
        write_kernel_node(codec, *params);
    else
        read_kernel_node(codec, params);
}

void codec_CUDA_HOST_NODE_PARAMS(struct codec *codec, CUDA_HOST_NODE_PARAMS *params)
{
    uint64_t callback = 0;
    if (codec->writing && !params->fn)
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
    if (codec->writing && !codec->result && !(callback = callbacks_add_to_graph(*params)))
        codec_fail(codec, CUDA_ERROR_OUT_OF_MEMORY);
    CODEC_VALUE(codec, callback);
    if (!codec->writing)
        *params = callbacks_in_graph(callback);
}

/* Moves a list that was just read to where it lives as long as its node. */
static void *keep_list(struct codec *codec, const void *items, size_t size)
{
    void *kept = codec->result ? NULL : call_keep(codec->parent, size);
    if (kept)
        return memcpy(kept, items, size);
    codec_fail(codec, CUDA_ERROR_OUT_OF_MEMORY);
    return NULL;
}

void codec_CUDA_MEM_ALLOC_NODE_PARAMS(struct codec *codec, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    layout_allocation_node(codec, params);
    if (!codec->writing)
        params->accessDescs = keep_list(codec, params->accessDescs,
                                        params->accessDescCount * sizeof *params->accessDescs);
}

void codec_CUDA_BATCH_MEM_OP_NODE_PARAMS(struct codec *codec, CUDA_BATCH_MEM_OP_NODE_PARAMS *params)
{
    layout_batch_node(codec, params);
    if (!codec->writing)
        params->paramArray =
            keep_list(codec, params->paramArray, params->count * sizeof *params->paramArray);
}
