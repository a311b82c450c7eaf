/* A kernel's arguments, for launches and for the nodes of graphs. */
#include <string.h>

#include "base/diag.h"
#include "remote/calls/layouts.h"
#include "remote/client/call.h"
#include "remote/client/coherence.h"
#include "remote/client/functions.h"
#include "remote/client/host_memory.h"
#include "remote/client/mirrors.h"
#include "remote/client/space.h"

NEVER_INLINE static void reach(struct call *call, uint64_t address)
{
    struct object *memory = objects_memory_at(&client.objects, address);
    if (!memory || !memory_is_host(memory))
        return;
    coherence_name(memory);
    if (call_reach_host(call, address) != address)
        DIAG_ONCE("a kernel's argument looks like the host's address of memory that has another on "
                  "this server; if it is a pointer, take it from cuMemHostGetDevicePointer");
}

/* CUDA does not say which parameters are pointers, and one may point just past its memory. */
static void reach_host_memory(struct call *call, const uint8_t *packed, size_t size)
{
    for (size_t at = 0; at + 8 <= size; at += 8) {
        CUdeviceptr address = wire_get64(packed + at);
        if (UNLIKELY(host_memory_may_hold(address))) {
            reach(call, address);
            reach(call, address - 1);
        }
    }
}

/* Each server has variables of its own, and the program sees the managed ones of only one. */
static void mind_managed_variables(struct call *call, CUfunction function)
{
    const struct object *owner = objects_get(&client.objects, (uint64_t)function);
    while (owner && owner->parent)
        owner = owner->parent;
    if (owner && owner->managed_home && owner->managed_home - 1 != call_server(call))
        codec_fail(&call->codec, api_unsupported(MANAGED_ON_TWO_SERVERS));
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
    if (UNLIKELY(client.server_count > 1) && codec->writing)
        mind_managed_variables(call_of(codec), handle);
    uint8_t *packed = layout_arguments(codec, kernel, arguments);
    if (packed && codec->writing)
        reach_host_memory(call_of(codec), packed, kernel->arguments_size);
    else if (packed)
        keep(codec, kernel, packed, arguments);
}
