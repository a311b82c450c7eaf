/* What a client receives: answers, their pieces, and notices. */
#include <errno.h>
#include <stdlib.h>

#include "remote/wire/session_state.h"

static void complete(struct session_call *call, int status)
{
    call->status = status;
    call->complete = true;
    if (call->done)
        call->done(call);
}

static int by_id(const void *a, const void *b)
{
    uint64_t left = ((const struct map_slot *)a)->key, right = ((const struct map_slot *)b)->key;
    return (left > right) - (left < right);
}

/* In the order of their start, as their answers would mostly have come. */
void session_fail_calls(struct session *session)
{
    struct map calls = session->calls;
    session->calls = (struct map){0};
    if (calls.count)
        qsort(calls.slots, calls.capacity, sizeof *calls.slots, by_id);
    map_for_each (slot, &calls)
        complete(slot->value, -ENOTCONN);
    map_clear(&calls);
}

static bool sink_takes(const struct session_call *call, size_t size)
{
    return size <= call->sink_capacity - call->sink_size;
}

/*
 * The frame is not yet checked. But a damaged one can only reach room that a waiting call has given
 * us, and which the right frame will fill again.
 */
void session_divert(struct channel *channel, const struct frame *frame)
{
    struct session_call *call = map_get(&session_of(channel)->calls, frame->id);
    if (!call)
        return;
    if (frame->type == WIRE_DATA && sink_takes(call, frame->size))
        inbox_divert(&channel->in, 0, (uint8_t *)call->sink + call->sink_size);
    else if (frame->type == WIRE_RESPONSE && frame->size - RESPONSE_PREFIX <= call->reply_capacity)
        inbox_divert(&channel->in, RESPONSE_PREFIX, call->reply);
}

static enum wire_fault take_piece(struct session_call *call, const struct frame *frame,
                                  bool diverted)
{
    if (!sink_takes(call, frame->size))
        return WIRE_TOO_LARGE;
    if (!diverted && frame->size)
        memcpy((uint8_t *)call->sink + call->sink_size, frame->payload, frame->size);
    call->sink_size += frame->size;
    return WIRE_OK;
}

static int copy_reply(struct session_call *call, const struct response *response)
{
    if (response->size > call->reply_capacity) {
        void *larger = malloc(response->size);
        if (!larger)
            return -ENOMEM;
        call->reply = larger;
        call->reply_allocated = true;
    }
    if (response->size)
        memcpy(call->reply, response->data, response->size);
    return 0;
}

static enum wire_fault take_answer(struct session *session, struct session_call *call,
                                   const struct frame *frame, bool diverted)
{
    struct channel *channel = &session->channel;
    struct response response;
    if (response_decode(frame, &response) || call->end > channel->out.written)
        return WIRE_MALFORMED;
    /* An answer is a receipt for its request and all before it, borrowed bytes included. */
    channel->peer_received = max_u64(channel->peer_received, call->end);
    outbox_release(&channel->out, call->end);

    int status = response.fault ? -EPROTO : diverted ? 0 : copy_reply(call, &response);
    call->fault = response.fault;
    call->result = response.result;
    call->reply_size = status ? 0 : response.size;
    map_remove(&session->calls, call->id);
    complete(call, status);
    return WIRE_OK;
}

static enum wire_fault take_notice(struct session *session, const struct frame *frame)
{
    if (frame->size < NOTICE_PREFIX)
        return WIRE_MALFORMED;
    const struct session_options *options = &session->options;
    const uint8_t *data = frame->payload + NOTICE_PREFIX;
    size_t size = frame->size - NOTICE_PREFIX;
    uint32_t kind = wire_get32(frame->payload);
    if (kind == WIRE_NOTICE_ENDED) {
        struct wire_error cause;
        wire_fail(&cause, 0, "the session was ended: %.*s", (int)size, data);
        wire_make_plain(cause.text);
        session->dismissed = true;
        channel_fail(&session->channel, cause.text);
    } else if (kind == WIRE_NOTICE_DRAINING) {
        if (options->on_drain && size >= sizeof(uint32_t))
            options->on_drain(options->user, wire_get32(data));
    } else if (options->on_notice) {
        options->on_notice(options->user, kind, data, size);
    }
    return WIRE_OK;
}

enum wire_fault session_deliver(struct channel *channel, const struct frame *frame, bool diverted)
{
    struct session *session = session_of(channel);
    if (frame->type == WIRE_NOTICE)
        return take_notice(session, frame);
    struct session_call *call = map_get(&session->calls, frame->id);
    if (call && frame->type == WIRE_DATA)
        return take_piece(call, frame, diverted);
    if (call && frame->type == WIRE_RESPONSE)
        return take_answer(session, call, frame, diverted);
    /* The worker's last word, about a request that wanted no answer. */
    struct response response;
    if (frame->type == WIRE_RESPONSE && !response_decode(frame, &response) && response.fault)
        return response.fault;
    return WIRE_UNKNOWN;
}
