/* The course of a request. */
#include "remote/client/call.h"

#include <errno.h>
#include <stdlib.h>

#include "base/diag.h"
#include "remote/client/cache.h"
#include "remote/client/callbacks.h"
#include "remote/client/coherence.h"
#include "remote/client/functions.h"
#include "remote/client/mirrors.h"
#include "remote/client/output.h"
#include "remote/client/pageable.h"
#include "remote/client/pool_returns.h"
#include "remote/client/stats.h"
#include "remote/client/transfers.h"

/* Below this, copying bulk data costs less than keeping track of it. */
#define BULK_MIN (8 * KIB)

static void take_current(struct call *call)
{
    uint64_t id = call->route.context ? call->route.context : this_thread.current;
    const struct object *context = objects_get(&client.objects, id);
    if (context) {
        call->current = id;
        call->current_context = context;
        call->current_server = context->server;
        call->queued &= !context->inactive;
    }
}

void call_begin(struct call *call, const struct route *route, uint32_t function, unsigned flags,
                bool queued)
{
    struct thread *thread = &this_thread;
    memset(call, 0, offsetof(struct call, codec));
    call->function = function;
    call->flags = flags;
    call->route = route ? *route : (struct route){.server = SERVER_ANY};
    call->queued = queued && !call->route.must_ask;

    struct codec *codec = &call->codec;
    codec_init(codec);
    codec->copies_blobs = true;
    codec_start_writing(codec);
    /* The context comes first, and is known last. */
    codec_advance(codec, sizeof call->context);
    if (!call->route.while_starting)
        codec->result = thread->in_callback ? CUDA_ERROR_NOT_PERMITTED : client.state;
    if (UNLIKELY(codec->result))
        return;
    if (UNLIKELY(!thread->counted))
        thread_count();
    client_lock();
    call->locked = true;
    take_current(call);
}

void call_bulk(struct call *call, struct blob bytes)
{
    uint32_t size = bytes.size;
    if (bytes.size < BULK_MIN) {
        codec_blob(&call->codec, &bytes);
    } else {
        CODEC_VALUE(&call->codec, size);
        call->bulk = bytes;
    }
}

/*
 * A queued request that waits on the server holds up all behind it. That is how it would be on a
 * local device too, unless another thread, or a callback, has work for the meantime.
 */
static bool others_could_be_held_up(void)
{
    return client.threads > 1 || client.waits_on_values || callbacks_pending() ||
           transfers_pending();
}

/* Whether a call that waits may have to show the program what a device has written to its memory.
 */
static bool has_writes_to_show(const struct call *call, const struct server *server)
{
    uint64_t finished = call->names_legacy ? server->finished_for_legacy : server->finished;
    return server->reach.count && finished != server->started;
}

/*
 * Whether the server may have no room for the call, which must then fail itself and not at a later
 * wait. A client that only queued would never hear of a shortage, so growth asks now and then.
 */
static bool may_lack_room(const struct call *call, const struct server *server)
{
    uint32_t shortage = atomic_load_explicit(&server->shortage, memory_order_relaxed);
    if (LIKELY(!call->created))
        return shortage >= SHORTAGE_PAST;
    size_t count = client.objects.by_id.count;
    if (count < client.checkpoint)
        return shortage != SHORTAGE_NONE;
    client.checkpoint =
        min_u64(count + CLIENT_CHECKPOINT_STEP, WORKER_HANDLES_MAX - CLIENT_CHECKPOINT_STEP);
    return true;
}

static void decide(struct call *call, struct server *server)
{
    bool at_home = call->current && &client.servers[call->current_server] == server;
    uint64_t elsewhere = call->named_context ? call->named_context : server->any_context;
    call->context = at_home ? call->current : call->current ? elsewhere : 0;
    if (!at_home && !objects_get(&client.objects, call->context))
        call->context = CONTEXT_NONE;
    wire_put64(call->codec.start, call->context);

    client.waits_on_values |= (call->flags & CALL_HOLDS) != 0;
    bool waits = (call->flags & CALL_WAITS) && !call->route.never_waits;
    /* During a capture, whether a call is allowed depends on more than the client knows. */
    bool capturing = client.objects.captures && !(call->flags & CALL_CAPTURABLE);
    if (call->context == CONTEXT_NONE || capturing || may_lack_room(call, server) ||
        atomic_load_explicit(&server->in_doubt, memory_order_relaxed) ||
        (waits && (has_writes_to_show(call, server) || others_could_be_held_up())))
        call->queued = false;
    server->started += (call->flags & (CALL_STARTS | CALL_HOLDS)) || call->touches_mirror;
}

static CUresult result_of_link(const struct server *server, int status, enum wire_fault fault)
{
    if (status == -EPROTO) {
        diag("%s refused a request: %s; is it an older kerf?", server->address,
             wire_fault_text(fault));
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return status == -ENOMEM     ? CUDA_ERROR_OUT_OF_MEMORY
           : status == -EMSGSIZE ? CUDA_ERROR_INVALID_VALUE
                                 : client_refuse(CUDA_ERROR_DEVICE_UNAVAILABLE);
}

static CUresult queue(struct call *call, struct server *server)
{
    struct codec *codec = &call->codec;
    int status;
    if (call->bulk.size) {
        status = session_queue_bulk(server->session, call->function, codec->start,
                                    codec_size(codec), call->bulk.bytes, call->bulk.size);
        if (!status && !call->route.keeps_bulk)
            status = session_settle(server->session);
    } else {
        status = session_queue(server->session, call->function, codec->start, codec_size(codec));
    }
    return status ? result_of_link(server, status, WIRE_OK) : CUDA_SUCCESS;
}

static CUresult ask(struct call *call, struct server *server, struct blob *reply)
{
    /* A short read is the answer itself, and a long one comes ahead of it. */
    bool answers_into_sink = call->sink.size && call->sink.size <= WIRE_PIECE;
    struct session_call request = {
        .function = call->function,
        .params = call->codec.start,
        .params_size = codec_size(&call->codec),
        .bulk = call->bulk.bytes,
        .bulk_size = call->bulk.size,
        .reply = answers_into_sink ? call->sink.bytes : call->reply,
        .reply_capacity = answers_into_sink ? call->sink.size : sizeof call->reply,
        .sink = call->sink.bytes,
        .sink_capacity = call->sink.size,
    };
    stats_count(call->function);
    int status = session_call(server->session, &request);
    output_deliver();
    if (request.reply_allocated)
        call->allocated_reply = request.reply;
    if (status == -EPROTO && call->route.may_be_unknown)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (status)
        return result_of_link(server, status, request.fault);
    *reply = (struct blob){request.reply, request.reply_size};
    if ((call->flags & CALL_SYNCS) && request.result != CUDA_ERROR_NOT_READY)
        server->in_doubt = request.result != CUDA_SUCCESS;
    return call->flags & CALL_SYNCS ? coherence_judge(server, request.result) : request.result;
}

/*
 * Whatever gives a stream work may also release a kernel that waits, which then reads host memory.
 * A wait only hurries what the watcher would send.
 */
NEVER_INLINE static CUresult publish(const struct call *call, struct server *server)
{
    bool gives_work = (call->flags & CALL_STARTS) || call->touches_memory;
    bool hurries = (call->flags & (CALL_WAITS | CALL_SYNCS)) && !gives_work &&
                   (!server->mirrors.is_ordered || mirrors_have_flag(&server->mirrors));
    if (call->route.never_waits || !(gives_work || hurries))
        return CUDA_SUCCESS;
    CUresult result = call->flags & CALL_STARTS ? coherence_offer(server) : CUDA_SUCCESS;
    return result ? result
                  : coherence_publish(server, call->flags & CALL_REPLAYS ? PUBLISH_FOR_GRAPHS : 0);
}

/* Another thread's request may be counted and still be sent after this one. */
static void note_finished(const struct call *call, struct server *server, uint64_t started)
{
    if (client.threads > 1 || client.objects.counts[KIND_CONTEXT] > 1 || call->route.never_waits)
        return;
    if (call->flags & CALL_DRAINS)
        server->finished = started;
    if ((call->flags & CALL_DRAINS) || call->names_legacy)
        server->finished_for_legacy = started;
}

/* Leaves the client unlocked where nothing is left to do. */
static struct blob exchange(struct call *call, struct server *server)
{
    struct blob reply = {0};
    uint64_t generation = client.generation, started = server->started;
    call->current_context = call->named_function = NULL;
    client_unlock();
    bool minds_pools = (call->flags & (CALL_SYNCS | CALL_RECLAIMS)) && client.idle_blocks;
    if (UNLIKELY(minds_pools))
        pools_before_call(call->flags);
    if (UNLIKELY(coherence_is_needed(server)))
        call->result = publish(call, server);
    if (!call->result)
        call->result = call->queued ? queue(call, server) : ask(call, server, &reply);
    if (call->flags & (CALL_SYNCS | CALL_RECLAIMS))
        ++*(call->flags & CALL_RECLAIMS ? &client.reclaims : &client.waits);
    if (call->flags & CALL_RECLAIMS)
        client.takings++;
    if (UNLIKELY(minds_pools) && (call->flags & CALL_SYNCS) && !call->result)
        pools_after_wait();
    call->locked = !call->queued || (call->flags & CALL_EFFECTS);
    if (!call->locked)
        return reply;

    client_lock();
    if ((call->flags & CALL_WAITS) && !call->queued && !call->result)
        note_finished(call, server, started);
    if (call->flags & CALL_FORGETS) {
        cache_forget();
        client.shared_limits_changed |= (call->flags & CALL_RELIMITS) != 0;
        generation++;
    }
    if ((call->flags & CALL_CACHED) && !call->result && generation == client.generation)
        cache_store(call, reply);
    return reply;
}

bool call_send(struct call *call)
{
    struct codec *codec = &call->codec;
    if (codec->result)
        return false;
    call->route.server = call_server(call);
    struct server *server = &client.servers[call->route.server];
    decide(call, server);

    struct blob reply = {0};
    if (!(call->flags & CALL_CACHED) || server->in_doubt || !cache_find(call, &reply))
        reply = exchange(call, server);
    codec_start_reading(codec, reply.bytes, reply.size);
    return !call->result || ((call->flags & CALL_ALWAYS) && reply.size);
}

NEVER_INLINE static CUresult satisfy(struct call_need need, int server)
{
    switch (need.kind) {
    case NEED_OWN_STREAM:
        return thread_own_stream(&(uint64_t){0});
    case NEED_DESCRIPTION:
        return functions_fetch((CUfunction)need.subject);
    case NEED_HOST_MIRROR:
        return mirrors_reach_host(server, &(CUdeviceptr){need.subject});
    default:
        return pageable_reach(server, &(CUdeviceptr){need.subject}, need.size);
    }
}

bool call_end(struct call *call)
{
    CUresult result = call->result ? call->result : call->codec.result;
    if (call->locked) {
        struct object *ended = result ? NULL : objects_get(&client.objects, call->ending);
        if (ended && !call->route.keeps_object)
            objects_end(&client.objects, ended);
        client_unlock();
    }
    if (UNLIKELY(result == CUDA_ERROR_INVALID_CONTEXT) && this_thread.current && !call->current)
        result = CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (call->allocated_reply)
        free(call->allocated_reply);
    codec_release(&call->codec);
    call->result = UNLIKELY(call->need.kind) ? satisfy(call->need, call_server(call)) : result;
    return !call->need.kind || call->result;
}
