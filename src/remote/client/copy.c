#include "remote/client/copy.h"

#include <stdlib.h>

#include "remote/client/blocks.h"
#include "remote/client/call.h"
#include "remote/client/callbacks.h"
#include "remote/client/coherence.h"
#include "remote/client/host_memory.h"
#include "remote/client/mirrors.h"
#include "remote/client/pageable.h"
#include "remote/client/passing.h"
#include "remote/client/space.h"
#include "remote/client/streams.h"
#include "remote/client/transfers.h"

struct copy_side {
    struct place place;
    /* Where it is, or SERVER_ANY for the host. */
    int server;
    bool is_pinned;
    /* It is on a server and here, and here it is current only after a wait. */
    bool is_mirrored;
    /* The client has seen that the copy stays within it. */
    bool is_sure;
    /* It lies in the pool of a device, which the others may be unable to reach. */
    bool is_pooled;
    CUdevice device;
    /* For host memory, the handle of its object, and the server that could share it, or NULL. */
    uint64_t host_memory;
    struct server *sharer;
};

struct copy_plan {
    struct copy_side target, source;
    struct extent extent;
    CUstream stream;
    bool is_async;
    /* Work that is ahead of it on the target's server could be waiting for the program. */
    bool may_follow_gate;
    /* Those of a copy between peers, where the server needs them. */
    CUcontext target_context, source_context;
};

static struct region range_of(const struct copy_side *side, struct extent extent)
{
    return (struct region){box_start(&side->place), box_reach(&side->place, extent)};
}

/* With the client locked. As in CUDA, the address says more than the type that comes with it. */
static CUresult classify(struct copy_side *side, struct extent extent)
{
    CUmemorytype type = side->place.type;
    side->server = SERVER_ANY;
    if (type == CU_MEMORYTYPE_ARRAY) {
        const struct object *array =
            objects_get_kind(&client.objects, KIND_ARRAY, (uint64_t)side->place.array);
        side->server = array ? array->server : SERVER_ANY;
        return array ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    }
    if (type < CU_MEMORYTYPE_HOST || type > CU_MEMORYTYPE_UNIFIED || !side->place.address ||
        !box_fits(&side->place, extent))
        return CUDA_ERROR_INVALID_VALUE;
    struct region range = range_of(side, extent);
    const struct object *memory = blocks_cover(range.start, range.size);
    if (!memory) {
        bool is_pageable = type != CU_MEMORYTYPE_DEVICE && !space_is_claimed(range.start) &&
                           size_add(range.start, range.size) <= INT64_MAX;
        return is_pageable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    side->is_pinned = memory_is_host(memory);
    side->is_mirrored = memory_is_mirrored(memory);
    side->is_sure = true;
    side->is_pooled = memory->type == MEMORY_POOLED || memory->type == MEMORY_BLOCK;
    side->device = memory->device;
    if (memory->flags & HOST_MEMORY_SHARED)
        side->sharer = &client.servers[memory->server];
    if (side->is_pinned)
        side->host_memory = memory->id;
    else
        side->server = memory->server;
    return CUDA_SUCCESS;
}

/* Host memory that a server mirrors is copied there, in order with the kernels that use it. */
static void prefer_mirror(struct copy_side *side, int other_server)
{
    const struct object *memory = objects_get(&client.objects, side->host_memory);
    int server = memory ? mirrors_server_of(memory, other_server) : SERVER_ANY;
    if (server != SERVER_ANY && (other_server == SERVER_ANY || other_server == server)) {
        side->server = server;
        side->is_mirrored = true;
    }
}

/* With the client locked. Only the driver knows whether another device's pool is open to a stream.
 */
static bool is_in_far_pool(const struct copy_side *side, CUstream handle)
{
    if (!side->is_pooled || client.device_count == 1)
        return false;
    const struct object *stream = objects_get_kind(&client.objects, KIND_STREAM, (uint64_t)handle);
    const struct object *context =
        objects_get(&client.objects, stream ? stream->context : this_thread.current);
    return !context || context->device != side->device;
}

static void mind_pools(struct copy_plan *copy, const struct copy *given)
{
    if (!is_in_far_pool(&copy->target, copy->stream) &&
        !is_in_far_pool(&copy->source, copy->stream))
        return;
    if (given->target_context && given->source_context &&
        copy->target.server == copy->source.server) {
        copy->target_context = given->target_context;
        copy->source_context = given->source_context;
    }
    copy->target.is_sure = copy->source.is_sure = false;
}

/* With the client locked. With nothing to wait for, a blocking upload can be sent and forgotten. */
static bool is_plain_upload(const struct copy_plan *copy)
{
    const struct server *server =
        copy->target.server == SERVER_ANY ? NULL : &client.servers[copy->target.server];
    return server && !copy->is_async && server->finished_for_legacy == server->started &&
           (!copy->source.sharer || box_volume(copy->extent) <= MIRROR_SMALL);
}

/* With the client locked. */
static bool may_wait_for_program(const struct server *server)
{
    return server->is_stuck || (server->started != server->finished &&
                                (client.waits_on_values || client.named_host_count));
}

static CUresult plan(struct copy_plan *copy, const struct copy *given)
{
    client_lock();
    CUresult result = classify(&copy->target, copy->extent);
    if (!result)
        result = classify(&copy->source, copy->extent);
    struct server *sharer = copy->source.sharer ? copy->source.sharer : copy->target.sharer;
    if (!result && sharer && sharer->reach.has_unoffered) {
        client_unlock();
        result = coherence_offer(sharer);
        client_lock();
    }
    if (!result) {
        prefer_mirror(&copy->target, copy->source.server);
        if (!is_plain_upload(copy))
            prefer_mirror(&copy->source, copy->target.server);
        mind_pools(copy, given);
        copy->may_follow_gate = copy->target.server != SERVER_ANY &&
                                may_wait_for_program(&client.servers[copy->target.server]);
    }
    client_unlock();
    return result;
}

static CUresult reach_for_graph(int server, struct copy_side *side, struct extent extent)
{
    if (side->server != SERVER_ANY || side->is_pinned)
        return CUDA_SUCCESS;
    struct region range = range_of(side, extent);
    CUdeviceptr address = range.start;
    CUresult result = pageable_reach(server, &address, range.size);
    side->place.address += address - range.start;
    return result;
}

void copy_reach_for_graph(struct call *call, struct place *place, struct extent extent)
{
    struct copy_side side = {.place = *place};
    if (!box_volume(extent))
        return;
    codec_fail(&call->codec, classify(&side, extent));
    if (call->codec.result || side.server != SERVER_ANY || side.is_pinned)
        return;
    struct region range = range_of(&side, extent);
    CUdeviceptr address = range.start;
    if (pageable_translate(call_server(call), &address, range.size))
        place->address += address - range.start;
    else
        call_require(call, (struct call_need){NEED_PAGEABLE_MIRROR, range.start, range.size});
}

static CUresult copy_on_server(const struct copy_plan *copy)
{
    struct region source = range_of(&copy->source, copy->extent);
    if (copy->source.is_mirrored)
        mirrors_doubt(&client.servers[copy->source.server].mirrors, source.start, source.size);
    if (copy->target_context)
        return send_remote_copy_between(NULL, copy->stream, copy->extent, copy->target.place,
                                        copy->target_context, copy->source.place,
                                        copy->source_context);
    return send_remote_copy(NULL, copy->target.is_sure && copy->source.is_sure, copy->stream,
                            copy->extent, copy->target.place, copy->source.place);
}

static CUresult capture(struct copy_plan *copy)
{
    int server = streams_server(copy->stream);
    CUresult result = reach_for_graph(server, &copy->target, copy->extent);
    if (!result)
        result = reach_for_graph(server, &copy->source, copy->extent);
    return result ? result : copy_on_server(copy);
}

static CUresult wait_on(int server, CUstream stream)
{
    return streams_wait(&(struct route){.server = server}, stream);
}

static CUresult transfer(const struct copy_plan *copy, bool to_host)
{
    const struct copy_side *device = to_host ? &copy->source : &copy->target;
    const struct copy_side *host = to_host ? &copy->target : &copy->source;
    uint64_t id = transfers_add(&(struct transfer_plan){
        device->server, this_thread.current, copy->stream, to_host, host->place, copy->extent});
    if (!id)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = (to_host ? send_remote_push : send_remote_pull)(
        NULL, device->is_sure, copy->stream, id, copy->extent, device->place);
    if (result)
        transfers_remove(id);
    return result;
}

static bool pass(const struct copy_plan *copy, bool to_device, CUresult *result)
{
    const struct copy_side *device = to_device ? &copy->target : &copy->source;
    const struct copy_side *host = to_device ? &copy->source : &copy->target;
    return device->is_sure && box_is_contiguous(&device->place, copy->extent) &&
           box_is_contiguous(&host->place, copy->extent) &&
           passing_try(&(struct passage){device->server, copy->stream, to_device,
                                         box_start(&device->place), range_of(host, copy->extent)},
                       result);
}

static CUresult download(const struct copy_plan *copy)
{
    const struct place *host = &copy->target.place;
    if (copy->is_async && copy->target.is_pinned)
        return transfer(copy, true);
    CUresult result;
    if (pass(copy, false, &result))
        return result;
    if (box_is_contiguous(host, copy->extent)) {
        struct region range = range_of(&copy->target, copy->extent);
        return send_remote_read(NULL, copy->stream, copy->extent, copy->source.place,
                                (struct sink){(void *)range.start, range.size});
    }
    result = transfer(copy, true);
    return result ? result : transfers_wait(range_of(&copy->target, copy->extent));
}

/* Sends the bytes as they are now. Only rows that lie apart are copied on the way. */
static CUresult write_pieces(const struct copy_plan *copy)
{
    bool is_contiguous = box_is_contiguous(&copy->source.place, copy->extent);
    void *packed = is_contiguous ? NULL : malloc(WIRE_PIECE);
    CUresult result = is_contiguous || packed ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    struct route route = {.server = copy->target.server, .keeps_bulk = is_contiguous};
    for (struct piece piece = {0}; !result && box_next(copy->extent, WIRE_PIECE, &piece);) {
        struct place source = box_shift(copy->source.place, &piece);
        struct place target = box_shift(copy->target.place, &piece);
        struct blob bytes = {(void *)box_start(&source), box_volume(piece.extent)};
        if (packed) {
            box_pack(packed, &source, piece.extent);
            bytes.bytes = packed;
        }
        coherence_inspect(bytes.bytes, bytes.size, box_start(&target));
        route.must_ask = copy->is_async && client.servers[route.server].is_stuck;
        /* If any piece lies outside an array, the last one does. */
        bool sure = copy->target.is_sure || !box_is_last(copy->extent, &piece);
        result = (copy->is_async ? send_remote_write_async : send_remote_write)(
            &route, sure, copy->stream, piece.extent, target, bytes);
        route.never_waits = true;
    }
    session_settle(client.servers[copy->target.server].session);
    free(packed);
    return result;
}

static CUresult upload(const struct copy_plan *copy)
{
    bool may_change =
        callbacks_pending() || transfers_will_write(range_of(&copy->source, copy->extent));
    if ((may_change || copy->may_follow_gate) && copy->is_async && copy->source.is_pinned)
        return transfer(copy, false);
    CUresult result = CUDA_SUCCESS;
    if (may_change && !copy->is_async)
        result = wait_on(copy->target.server, copy->stream);
    if (result || (!copy->is_async && pass(copy, true, &result)))
        return result;
    return write_pieces(copy);
}

static CUresult run(const struct copy_plan *copy);

/* For two sides on the host, or on two servers: waits, and then copies through a buffer. */
static CUresult relay(const struct copy_plan *copy)
{
    CUresult result = cuStreamSynchronize(copy->stream);
    size_t size = min_u64(box_volume(copy->extent), LOAD_PIECE);
    void *buffer = result ? NULL : malloc(size);
    if (!buffer)
        return result ? result : CUDA_ERROR_OUT_OF_MEMORY;
    for (struct piece piece = {0}; !result && box_next(copy->extent, size, &piece);) {
        struct copy_side between = {box_packed(buffer, piece.extent), .server = SERVER_ANY};
        struct copy_plan in = {between, copy->source, piece.extent, .stream = CU_STREAM_LEGACY};
        struct copy_plan out = {copy->target, between, piece.extent, .stream = CU_STREAM_LEGACY};
        in.source.place = box_shift(in.source.place, &piece);
        out.target.place = box_shift(out.target.place, &piece);
        if (copy->source.server == SERVER_ANY) {
            box_pack(buffer, &in.source.place, piece.extent);
            box_unpack(&out.target.place, buffer, piece.extent);
        } else if (!(result = run(&in))) {
            result = run(&out);
        }
    }
    free(buffer);
    return result;
}

static CUresult run(const struct copy_plan *copy)
{
    int target = copy->target.server, source = copy->source.server;
    if (source != SERVER_ANY && target == SERVER_ANY)
        return download(copy);
    if (target == SERVER_ANY || (source != SERVER_ANY && source != target))
        return relay(copy);
    CUresult result = source == SERVER_ANY ? upload(copy) : copy_on_server(copy);
    if (!result && !copy->is_async &&
        (copy->target.is_mirrored || copy->source.is_mirrored || client.syncs_memops))
        result = wait_on(target, copy->stream);
    return result;
}

/* A stream orders work on its own server only, so a copy on another one waits for it here. */
static CUresult leave_stream(struct copy_plan *copy)
{
    int server = copy->target.server != SERVER_ANY ? copy->target.server : copy->source.server;
    int home = streams_server(copy->stream);
    if (server == SERVER_ANY || home == SERVER_ANY || server == home)
        return CUDA_SUCCESS;
    CUresult result = cuStreamSynchronize(copy->stream);
    copy->stream = CU_STREAM_LEGACY;
    copy->is_async = false;
    return result;
}

CUresult copy_run(const struct copy *given, bool is_async, CUstream stream)
{
    CLIENT_REQUIRE(!given->malformed);
    struct copy_plan copy = {{.place = given->target},
                             {.place = given->source},
                             given->extent,
                             stream,
                             .is_async = is_async};
    CUresult result = streams_resolve(&copy.stream);
    if (result || !box_volume(copy.extent) || (result = plan(&copy, given)))
        return result;
    if (is_async && streams_is_capturing(copy.stream))
        return capture(&copy);
    if (client.server_count > 1)
        result = leave_stream(&copy);
    return result ? result : run(&copy);
}
