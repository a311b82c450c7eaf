/* What a client sends, and when it leaves. */
#include <errno.h>

#include "base/clock.h"
#include "base/futex.h"
#include "remote/wire/session_state.h"

/* A write costs as much as dozens of requests, so a busy connection is written to this often at
 * most. */
#define BUSY_NS (100 * NS_PER_US)
#define WRITE_SIZE (64 * KIB)
/* A low estimate of memcpy into memory that is not in the cache. */
#define COPIED_BYTES_PER_NS 2
#define HEADERS (FRAME_HEADER_SIZE + BATCH_PREFIX + ENTRY_PREFIX)

/* Locks the session, unless it fails, once `size` bytes of parameters fit in the window. */
static int enter(struct session *session, size_t size, size_t bulk_size)
{
    if (UNLIKELY(session->forked))
        return -ECHILD;
    if (UNLIKELY(size > WIRE_DATA_MAX || bulk_size > WIRE_DATA_MAX - size))
        return -EMSGSIZE;
    channel_lock(&session->channel);
    int status = channel_wait_for_room(&session->channel, HEADERS + size + bulk_size);
    if (UNLIKELY(status))
        channel_unlock(&session->channel);
    return status;
}

static int leave(struct session *session, int status)
{
    channel_touch(&session->channel);
    if (!status && session->channel.failed)
        status = -ENOTCONN;
    channel_unlock(&session->channel);
    return status;
}

/*
 * The first request after a pause leaves at once. On a busy connection, requests leave when a
 * threshold's worth is waiting and the last write is not too recent. The keeper sends what stays
 * behind.
 */
static void send_if_due(struct session *session)
{
    struct channel *channel = &session->channel;
    struct outbox *out = &channel->out;
    session->stats.requests++;
    if (out->batch_count >= session->options.batch_most)
        outbox_close_batch(out);
    if (session->queued_after != channel->counters.writes) {
        session->queued_after = channel->counters.writes;
        session->queued = 0;
    }
    bool first = session->queued++ == 0;
    bool full = out->end + out->batch_size - out->written >= WRITE_SIZE && !channel->stuck;
    if (!first && !full && session->queued % session->options.batch_threshold)
        return;
    /* Just after an answer, the program is likely to be making another short run of calls. */
    if (full || clock_now_ns() >= max_u64(session->flushed_ns, channel->heard_ns) + BUSY_NS) {
        channel_write(channel);
        session->flushed_ns = clock_now_ns();
    }
}

int session_queue(struct session *session, uint32_t function, const void *params, size_t size)
{
    int status = enter(session, size, 0);
    if (status)
        return status;
    uint8_t *room = outbox_add_entry(&session->channel.out, function, 0, size);
    if (!room)
        return leave(session, -ENOMEM);
    if (size)
        memcpy(room, params, size);
    send_if_due(session);
    return leave(session, 0);
}

static size_t copied_size(const struct session_call *call)
{
    return call->params_size + (call->bulk_size < OUTBOX_COPY_BELOW ? call->bulk_size : 0);
}

static void copy_params(uint8_t *to, const struct session_call *call)
{
    if (call->params_size)
        memcpy(to, call->params, call->params_size);
    if (copied_size(call) > call->params_size)
        memcpy(to + call->params_size, call->bulk, call->bulk_size);
}

/* Adds a frame that holds this request alone: a batch of one, or a request frame. */
static int add_frame(struct session *session, struct session_call *call, bool as_batch)
{
    struct outbox *out = &session->channel.out;
    size_t prefix = as_batch ? BATCH_PREFIX + ENTRY_PREFIX : REQUEST_PREFIX;
    size_t copied = copied_size(call), size = call->params_size + call->bulk_size;
    uint8_t *payload = outbox_begin(out, prefix + copied);
    if (!payload)
        return -ENOMEM;
    uint32_t type = request_type(call->function), id = call->id;
    if (as_batch) {
        wire_put32(payload, 1);
        entry_put_prefix(payload + BATCH_PREFIX, call->function, call->id, size);
        type = WIRE_BATCH;
        id = ++out->batches;
    } else {
        request_put_prefix(payload, call->function);
    }
    copy_params(payload + prefix, call);
    int status = outbox_finish(out, type, id, prefix + copied, call->bulk, size - copied);
    call->end = out->end;
    session->stats.requests++;
    return status;
}

/* The call may be complete, and gone, when this returns 0. */
static int add_queued(struct session *session, struct session_call *call)
{
    struct channel *channel = &session->channel;
    if (call->bulk_size >= OUTBOX_COPY_BELOW) {
        int status = add_frame(session, call, true);
        /* Now, while the checksum has left the data in the cache. */
        if (!status) {
            channel_drain(channel, FUTEX_FOREVER);
            channel_yield(channel);
        }
        return status;
    }
    uint8_t *params = outbox_add_entry(&channel->out, call->function, call->id, copied_size(call));
    if (!params)
        return -ENOMEM;
    copy_params(params, call);
    send_if_due(session);
    return 0;
}

int session_queue_bulk(struct session *session, uint32_t function, const void *params, size_t size,
                       const void *bulk, size_t bulk_size)
{
    struct session_call request = {function, params, size, bulk, .bulk_size = bulk_size};
    int status = enter(session, size, bulk_size);
    return status ? status : leave(session, add_queued(session, &request));
}

/* Waiting for as long as a copy would take costs at most twice the better of the two choices. */
static void let_go(struct session *session)
{
    struct channel *channel = &session->channel;
    struct outbox *out = &channel->out;
    uint64_t end = out->borrowed_end;
    channel_acknowledge(channel, true);
    while (channel_read(channel) && out->released < end)
        continue;
    uint64_t deadline = clock_now_ns() + out->borrowed / COPIED_BYTES_PER_NS;
    while (out->borrowed && out->released < end && clock_now_ns() < deadline)
        channel_wait(channel, deadline);
    if (out->released >= end)
        session->stats.receipt_waits++;
    else if (outbox_copy_borrowed(out))
        channel_fail(channel, "out of memory");
}

int session_settle(struct session *session)
{
    if (session->forked)
        return -ECHILD;
    channel_lock(&session->channel);
    if (session->channel.out.borrowed)
        let_go(session);
    return leave(session, 0);
}

int session_flush(struct session *session)
{
    int status = enter(session, 0, 0);
    if (status)
        return status;
    channel_write(&session->channel);
    return leave(session, 0);
}

/* Enters the session with the call registered, unless it fails. */
static int enter_with(struct session *session, struct session_call *call)
{
    call->complete = call->reply_allocated = false;
    call->end = call->reply_size = call->sink_size = 0;
    call->fault = WIRE_OK;
    if ((call->status = enter(session, call->params_size, call->bulk_size)))
        return call->status;
    do
        call->id = ++session->last_id;
    while (!call->id || map_get(&session->calls, call->id));
    if (map_put(&session->calls, call->id, call))
        call->status = leave(session, -ENOMEM);
    return call->status;
}

int session_call(struct session *session, struct session_call *call)
{
    struct channel *channel = &session->channel;
    call->done = NULL;
    if (enter_with(session, call))
        return call->status;
    if ((call->status = add_frame(session, call, false))) {
        map_remove(&session->calls, call->id);
        return leave(session, call->status);
    }
    session->stats.round_trips++;
    channel_write(channel);
    channel_touch(channel);
    while (!call->complete)
        channel_wait(channel, FUTEX_FOREVER);
    leave(session, 0);
    return call->status;
}

int session_start(struct session *session, struct session_call *call)
{
    if (enter_with(session, call))
        return call->status;
    int status = add_queued(session, call);
    if (status)
        map_remove(&session->calls, call->id);
    leave(session, 0);
    return status;
}

int session_await(struct session *session, bool (*is_over)(void *context), void *context)
{
    struct channel *channel = &session->channel;
    if (session->forked)
        return -ECHILD;
    channel_lock(channel);
    while (!is_over(context) && !channel->failed)
        channel_wait(channel, FUTEX_FOREVER);
    return leave(session, 0);
}

int session_notify(struct session *session, uint32_t kind, const void *data, size_t size)
{
    struct channel *channel = &session->channel;
    if (session->forked)
        return -ECHILD;
    if (size > CLIENT_NOTICE_MAX)
        return -EMSGSIZE;
    channel_lock(channel);
    /* Outside the window, it is the connection's own pace that keeps notices from piling up. */
    if (channel->stuck)
        channel_drain(channel, FUTEX_FOREVER);
    return leave(session, channel_notify(channel, kind, data, size));
}
