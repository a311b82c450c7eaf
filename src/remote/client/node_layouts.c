/* The client's codecs for those parameters of graph nodes that point into the program. */
#include <stdlib.h>

#include "remote/calls/layouts.h"
#include "remote/client/call.h"
#include "remote/client/callbacks.h"
#include "remote/client/copy.h"
#include "remote/client/mirrors.h"

static void write_copy(struct call *call, const CUDA_MEMCPY3D *params)
{
    struct copy copy = copy_of_3d(params);
    if (copy.malformed)
        codec_fail(&call->codec, CUDA_ERROR_INVALID_VALUE);
    copy_reach_for_graph(call, &copy.target, copy.extent);
    copy_reach_for_graph(call, &copy.source, copy.extent);
    layout_copy(&call->codec, &copy.target, &copy.source, &copy.extent);
}

/* Where a place is a mirror, gives it the program's address. */
static void bring_home(struct place *place)
{
    uint64_t host = place->array ? 0 : mirrors_host_address(box_start(place));
    if (host) {
        place->address = host - box_offset(place);
        place->type = CU_MEMORYTYPE_HOST;
    }
}

static void read_copy(struct call *call, CUDA_MEMCPY3D *params)
{
    struct copy copy = {0};
    layout_copy(&call->codec, &copy.target, &copy.source, &copy.extent);
    bring_home(&copy.target);
    bring_home(&copy.source);
    *params = copy_to_cuda(&copy.target, &copy.source, copy.extent);
}

void codec_CUDA_MEMCPY3D(struct codec *codec, CUDA_MEMCPY3D *copy)
{
    if (!codec->result && codec->writing)
        write_copy(call_of(codec), copy);
    else if (!codec->result)
        read_copy(call_of(codec), copy);
}

void codec_CUDA_KERNEL_NODE_PARAMS(struct codec *codec, CUDA_KERNEL_NODE_PARAMS *params)
{
    CUDA_KERNEL_NODE_PARAMS own = codec->writing ? *params : (CUDA_KERNEL_NODE_PARAMS){0};
    /* These count only without a function, and programs leave them unset. */
    if (own.func) {
        own.kern = NULL;
        own.ctx = NULL;
    }
    layout_kernel_node(codec, &own);
    if (!codec->writing)
        *params = own;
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
