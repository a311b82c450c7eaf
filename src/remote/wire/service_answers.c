/* What a worker sends: answers, their pieces, and notices. */
#include "base/clock.h"
#include "base/futex.h"
#include "remote/wire/service_state.h"

/* Room in front of a buffer for the headers, which leaves the buffer well aligned. */
#define HEADROOM 96
/* CUDA's code. */
#define OUT_OF_MEMORY 2
#define LOGGED_REFUSALS 10
#define LAST_WORD_NS NS_PER_S

static void leave(struct channel *channel)
{
    channel_touch(channel);
    channel_unlock(channel);
}

/* An answer that cannot be sent would leave the client waiting, so that ends the session. */
static uint8_t *begin(struct channel *channel, size_t size)
{
    uint8_t *payload = channel->failed ? NULL : outbox_begin(&channel->out, size);
    if (!payload)
        channel_fail(channel, "out of memory");
    return payload;
}

static void add_response(struct channel *channel, uint32_t id, const struct response *response)
{
    uint8_t *payload = begin(channel, RESPONSE_PREFIX + response->size);
    if (!payload)
        return;
    response_put_prefix(payload, response->fault, response->result, response->size);
    if (response->size)
        memcpy(payload + RESPONSE_PREFIX, response->data, response->size);
    outbox_finish(&channel->out, WIRE_RESPONSE, id, RESPONSE_PREFIX + response->size, NULL, 0);
}

static void respond(struct service *service, uint32_t id, const struct response *response)
{
    struct channel *channel = &service->channel;
    channel_lock(channel);
    channel_wait_for_room(channel, FRAME_HEADER_SIZE + RESPONSE_PREFIX + response->size);
    add_response(channel, id, response);
    service->answers++;
    /* The answers to one batch share a write. If a later request is slow, the keeper sends them. */
    if (!service_has_more())
        channel_write(channel);
    leave(channel);
}

void service_answer(struct service *service, const struct service_request *request, uint32_t result,
                    const void *data, size_t size)
{
    if (!request->wants_answer)
        return;
    if (UNLIKELY(result == OUT_OF_MEMORY))
        service_name_absentees(service);
    if (size > WIRE_DATA_MAX)
        service_refuse(service, request, WIRE_TOO_LARGE);
    else
        respond(service, request->id, &(struct response){WIRE_OK, result, data, size});
}

void service_abort(struct service *service, uint32_t id, enum wire_fault fault, const char *cause)
{
    struct channel *channel = &service->channel;
    add_response(channel, id, &(struct response){.fault = fault});
    channel_drain(channel, clock_now_ns() + LAST_WORD_NS);
    channel_fail(channel, cause);
}

void service_refuse(struct service *service, const struct service_request *request,
                    enum wire_fault fault)
{
    struct wire_error cause;
    wire_fail(&cause, 0, "refused request %u: %s", request->function, wire_fault_text(fault));
    channel_lock(&service->channel);
    bool logged = request->wants_answer && service->refusals < LOGGED_REFUSALS;
    service->refusals += logged;
    if (!request->wants_answer) {
        service_skip_batch();
        service_abort(service, 0, fault, cause.text);
    }
    channel_unlock(&service->channel);
    if (logged)
        service_log(service, "bad request", cause.text);
    if (request->wants_answer)
        respond(service, request->id, &(struct response){.fault = fault});
}

void *service_buffer(struct service *service, size_t size)
{
    struct channel *channel = &service->channel;
    if (size > WIRE_DATA_MAX)
        return NULL;
    channel_lock(channel);
    /*
     * Running ahead of the connection would only push the data out of the cache. Receipts are read
     * here for the same reason: they free the blocks that are still in it.
     */
    if (channel->stuck)
        channel_drain(channel, FUTEX_FOREVER);
    if (channel->out.end - channel->out.released > MIB) {
        channel->waits++;
        channel_read(channel);
    }
    struct block *block = channel_wait_for_room(channel, HEADROOM + size)
                              ? NULL
                              : block_new(&channel->out.pool, HEADROOM + size);
    leave(channel);
    return block ? block->bytes + HEADROOM : NULL;
}

static struct block *block_of(void *buffer)
{
    return CONTAINER_OF((uint8_t *)buffer - HEADROOM, struct block, bytes);
}

void service_drop_buffer(struct service *service, void *buffer)
{
    channel_lock(&service->channel);
    block_release(block_of(buffer));
    channel_unlock(&service->channel);
}

/* Sends the payload that starts `prefix_size` bytes in front of the buffer. */
static void send_buffer(struct service *service, uint32_t type, uint32_t id, void *buffer,
                        size_t prefix_size, size_t size)
{
    struct channel *channel = &service->channel;
    uint8_t *payload = (uint8_t *)buffer - prefix_size, *frame = payload - FRAME_HEADER_SIZE;
    size += prefix_size;
    bool small = size < OUTBOX_COPY_BELOW;
    if (!small)
        frame_seal(frame, type, id, size, NULL, 0);

    channel_lock(channel);
    uint8_t *copy = small ? begin(channel, size) : NULL;
    if (copy) {
        memcpy(copy, payload, size);
        outbox_finish(&channel->out, type, id, size, NULL, 0);
    } else if (!channel->failed &&
               outbox_add_block(&channel->out, block_of(buffer), frame, FRAME_HEADER_SIZE + size)) {
        channel_fail(channel, "out of memory");
    }
    block_release(block_of(buffer));
    service->answers += type == WIRE_RESPONSE;
    /* A small piece is the last one, and leaves with the answer. */
    if (!small || type == WIRE_RESPONSE)
        channel_write(channel);
    if (!small)
        channel_yield(channel);
    leave(channel);
}

void service_send_piece(struct service *service, const struct service_request *request,
                        void *buffer, size_t size)
{
    if (request->wants_answer)
        send_buffer(service, WIRE_DATA, request->id, buffer, 0, size);
    else
        service_drop_buffer(service, buffer);
}

void service_answer_buffer(struct service *service, const struct service_request *request,
                           uint32_t result, void *buffer, size_t size)
{
    response_put_prefix((uint8_t *)buffer - RESPONSE_PREFIX, WIRE_OK, result, size);
    if (request->wants_answer)
        send_buffer(service, WIRE_RESPONSE, request->id, buffer, RESPONSE_PREFIX, size);
    else
        service_drop_buffer(service, buffer);
}

bool service_notify(struct service *service, uint32_t kind, const void *data, size_t size)
{
    struct channel *channel = &service->channel;
    if (service->plain || size > WIRE_DATA_MAX)
        return false;
    channel_lock(channel);
    bool sent = !channel_wait_for_room(channel, FRAME_HEADER_SIZE + NOTICE_PREFIX + size) &&
                !channel_notify(channel, kind, data, size);
    leave(channel);
    return sent;
}
