/* Checks each handle, device and address of a request, and learns from them where it must go. */
#include <stdlib.h>

#include "base/diag.h"
#include "cuda/box.h"
#include "remote/client/blocks.h"
#include "remote/client/call.h"
#include "remote/client/mirrors.h"
#include "remote/client/space.h"

static void route_to(struct call *call, int server, uint64_t context)
{
    if (server == SERVER_ANY)
        return;
    if (UNLIKELY(call->route.server != SERVER_ANY && call->route.server != server)) {
        DIAG_ONCE("%s names things on two servers, which only copies and event waits may",
                  call_names[call->function]);
        codec_fail(&call->codec, CUDA_ERROR_NOT_SUPPORTED);
    }
    call->route.server = server;
    if (context)
        call->named_context = context;
}

/* The worker has one thread for all, so each thread's default stream is an ordinary one there. */
static uint64_t default_stream(struct call *call, CUstream stream)
{
    if (api_stream(stream) == CU_STREAM_LEGACY) {
        call->queued &= !client.objects.captures;
        call->names_legacy = true;
        return (uint64_t)CU_STREAM_LEGACY;
    }
    uint64_t id = thread_known_stream();
    if (!id)
        call_require(call, (struct call_need){.kind = NEED_OWN_STREAM});
    return id;
}

/* A green context has the primary one's code and events at hand, but not its streams. */
static bool is_at_home(const struct call *call, const struct object *object)
{
    const struct object *current = call->current_context;
    return object->context == call->current ||
           (current && object->context == current->context && object->kind != KIND_STREAM);
}

static uint64_t check(struct call *call, enum object_kind kind, uint64_t id, unsigned roles)
{
    if (kind == KIND_STREAM && id <= (uint64_t)CU_STREAM_PER_THREAD && !(roles & HANDLE_END)) {
        id = default_stream(call, (CUstream)id);
        if (id == (uint64_t)CU_STREAM_LEGACY)
            return id;
    }
    if (kind_rules[kind].verbatim || (!id && (roles & HANDLE_OPT)))
        return id;
    struct object *object = objects_get_kind(&client.objects, kind, id);
    if (!object || ((roles & HANDLE_END) && object->parent && kind_rules[kind].lent)) {
        codec_fail(&call->codec, kind_rules[kind].error);
        return 0;
    }
    object->uses++;
    /* The program may tell the other process of a record or a wait as soon as it has returned. */
    call->queued &= !object->is_shared;
    if (kind == KIND_FUNCTION)
        call->named_function = object;
    else if (kind == KIND_POOL)
        call->named_device = object->device + 1;
    route_to(call, object->server, kind == KIND_CONTEXT ? id : object->context);
    if (roles & HANDLE_END)
        call->ending = id;
    else if (object->context && !is_at_home(call, object))
        call->queued = false;
    return id;
}

/* Where the pool or the memory that a call gives lies. */
static CUdevice device_of(const struct call *call)
{
    const struct object *context =
        objects_get(&client.objects, call->named_context ? call->named_context : call->context);
    return call->named_device ? call->named_device - 1 : context ? context->device : 0;
}

static void add(struct call *call, enum object_kind kind, uint64_t id)
{
    bool everywhere = (kind == KIND_LIBRARY || kind == KIND_KERNEL) && id < HANDLE_FIRST_FOUND;
    struct object model = {.id = id, .kind = kind};
    model.server = everywhere ? SERVER_ANY : call->route.server;
    model.parent = objects_get(&client.objects, call->codec.parent);
    if (kind_rules[kind].in_context && call->context != CONTEXT_NONE)
        model.context = call->context;
    struct object *object = objects_add(&client.objects, &model);
    if (!object)
        codec_fail(&call->codec, CUDA_ERROR_OUT_OF_MEMORY);
    else if (kind == KIND_POOL || kind == KIND_GREEN)
        object->device = device_of(call);
}

static void learn(struct call *call, enum object_kind kind, uint64_t id, unsigned roles)
{
    if (id < HANDLE_FIRST_CHOSEN || kind_rules[kind].verbatim)
        return;
    struct object *object = objects_get(&client.objects, id);
    if (!object)
        add(call, kind, id);
    else if (roles & HANDLE_RETAIN)
        object->references++;
}

uint64_t end_handle(struct codec *codec, enum object_kind kind, void *handle, unsigned roles)
{
    uint64_t id = codec->writing ? check(call_of(codec), kind, wire_get64(handle), roles) : 0;
    CODEC_VALUE(codec, id);
    if (!codec->writing && !codec->result) {
        learn(call_of(codec), kind, id, roles);
        wire_put64(handle, id);
    }
    return id;
}

void end_device(struct codec *codec, CUdevice *device)
{
    struct call *call = call_of(codec);
    CUdevice ordinal = 0;
    if (codec->writing && (*device < 0 || *device >= client.device_count)) {
        codec_fail(codec, CUDA_ERROR_INVALID_DEVICE);
    } else if (codec->writing) {
        route_to(call, client.devices[*device].server, 0);
        ordinal = client.devices[*device].ordinal;
        call->named_device = *device + 1;
    }
    CODEC_VALUE(codec, ordinal);
    for (int i = 0; !codec->writing && i < client.device_count; i++) {
        if (client.devices[i].server == call->route.server && client.devices[i].ordinal == ordinal)
            *device = i;
    }
}

CUdeviceptr call_reach_host(struct call *call, CUdeviceptr address)
{
    route_to(call, call_server(call), 0);
    const struct client_mirror *mirror =
        mirrors_on(call->route.server, objects_memory_at(&client.objects, address));
    if (mirror)
        return mirrors_device_address(mirror, address);
    call_require(call, (struct call_need){NEED_HOST_MIRROR, address, 1});
    return address;
}

static CUdeviceptr locate(struct call *call, CUdeviceptr address, uint64_t offset, uint64_t size)
{
    const struct object *memory = blocks_cover(size_add(address, offset), size);
    if (!memory) {
        codec_fail(&call->codec, CUDA_ERROR_INVALID_VALUE);
        return 0;
    }
    call->touches_memory = true;
    call->touches_mirror |= memory_is_host(memory) || memory_is_mirrored(memory);
    call->queued &= memory->type != MEMORY_RESERVED && memory->type != MEMORY_GRAPH;
    if (!memory_is_host(memory)) {
        route_to(call, memory->server, memory->context);
        return address;
    }
    return call_reach_host(call, address + offset) - offset;
}

void end_span(struct codec *codec, CUdeviceptr *address, uint64_t offset, uint64_t size)
{
    if (codec->writing) {
        CUdeviceptr there = size ? locate(call_of(codec), *address, offset, size) : *address;
        CODEC_VALUE(codec, there);
    } else {
        CODEC_VALUE(codec, *address);
    }
}

void call_new(struct call *call, enum object_kind kind)
{
    if (!call->codec.result)
        call->created = call->route.handle ? call->route.handle : client.objects.next_id++;
    CODEC_VALUE(&call->codec, call->created);
}

void call_free(struct call *call, CUdeviceptr *address, enum memory_type type)
{
    struct codec *codec = &call->codec;
    const struct object *memory =
        codec->result ? NULL : objects_memory_at(&client.objects, *address);
    if (memory && !memory_is_host(memory) && memory_is_freed_as(memory, type)) {
        route_to(call, memory->server, memory->context);
        call->ending = memory->id;
    } else if (*address) {
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
    }
    bool ordinary = memory && (memory->type == MEMORY_DEVICE || memory->type == MEMORY_POOLED ||
                               memory->type == MEMORY_BLOCK);
    call->queued &= ordinary && memory->start == *address;
    CODEC_VALUE(codec, *address);
}

uint64_t call_parent_of(uint64_t id)
{
    const struct object *object = id ? objects_get(&client.objects, id) : NULL;
    return object && object->parent ? object->parent->id : 0;
}

void call_created(struct call *call, enum object_kind kind, void *handle)
{
    if (call->result)
        return;
    if (!objects_get(&client.objects, call->created))
        add(call, kind, call->created);
    wire_put64(handle, call->created);
}

void call_allocated(struct call *call, enum memory_type type, CUdeviceptr address, uint64_t size)
{
    struct object model = objects_memory_model(&client.objects, type, call->context, address, size);
    model.server = call->route.server;
    if (call->codec.result || !address || !size)
        return;
    struct object *memory = space_add_memory(&model);
    if (memory)
        memory->device = device_of(call);
    else
        codec_fail(&call->codec, CUDA_ERROR_OUT_OF_MEMORY);
}

void *call_keep(uint64_t id, size_t size)
{
    struct kept {
        size_t size;
        _Alignas(16) char bytes[];
    };
    struct object *object = objects_get(&client.objects, id);
    if (!object)
        return NULL;
    struct kept *kept = object->data;
    if (!kept || kept->size < size) {
        kept = realloc(kept, sizeof *kept + size);
        if (!kept)
            return NULL;
        kept->size = size;
        object->data = kept;
    }
    return kept->bytes;
}
