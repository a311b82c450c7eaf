/* A kernel's arguments, for launches and for the nodes of graphs. */
#include <string.h>

#include "remote/calls/layouts.h"
#include "remote/client/call.h"
#include "remote/client/functions.h"
#include "remote/client/host_memory.h"
#include "remote/client/space.h"

/* CUDA does not say which parameters are pointers, and a structure may hold some. */
static void reach_host_memory(struct call *call, uint8_t *packed, size_t size)
{
    for (size_t at = 0; at + 8 <= size; at += 8) {
        CUdeviceptr address = wire_get64(packed + at);
        const struct object *memory =
            host_memory_may_hold(address) ? objects_memory_at(&client.objects, address) : NULL;
        if (UNLIKELY(memory) && memory_is_host(memory))
            wire_put64(packed + at, call_reach_host(call, address));
    }
}

/* They live with their node. */
static void keep(struct codec *codec, const struct kernel *kernel, const uint8_t *packed,
                 struct arguments *arguments)
{
    size_t pointers = align_up(kernel->parameter_count * sizeof(void *), 16);
    uint8_t *kept = call_keep(codec->parent, pointers + kernel->arguments_size);
    if (!kept) {
        codec_fail(codec, CUDA_ERROR_OUT_OF_MEMORY);
        return;
    }
    memcpy(kept + pointers, packed, kernel->arguments_size);
    arguments->parameters = (void **)kept;
    kernel_point_at(kernel, kept + pointers, arguments->parameters);
}

void codec_arguments(struct codec *codec, struct arguments *arguments, CUfunction handle)
{
    const struct object *named = call_of(codec)->named_function;
    const struct function *function = codec->result ? NULL
                                      : named && named->id == (uint64_t)handle
                                          ? named->data
                                          : functions_known(handle);
    if (UNLIKELY(!function || !function->kernel)) {
        call_require(call_of(codec), (struct call_need){NEED_DESCRIPTION, (uint64_t)handle, 0});
        return;
    }
    const struct kernel *kernel = function->kernel;
    uint8_t *packed = layout_arguments(codec, kernel, arguments);
    if (packed && codec->writing)
        reach_host_memory(call_of(codec), packed, kernel->arguments_size);
    else if (packed)
        keep(codec, kernel, packed, arguments);
}
