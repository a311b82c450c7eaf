/* Moving frames in and out, receipts, and changes of connection. */
#include "remote/wire/channel.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

#define ACK_SIZE 20
#define ACK_ASKS 1
#define ACK_EVERY MIB
#define HEARTBEATS_PER_LIMIT 8
#define HEARTBEAT_MIN_NS (10 * NS_PER_MS)
#define FRUITLESS_MAX 50
/* Only a peer that asks for receipts and gives none can make us keep this much. */
#define OUTBOX_MAX (3 * WIRE_WINDOW)

int channel_init(struct channel *channel, const struct channel_ops *ops, uint32_t limit_ms)
{
    *channel = (struct channel){
        .ops = ops,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .limit_ns = limit_ms * NS_PER_MS,
        .heartbeat_ns = max_u64(limit_ms * NS_PER_MS / HEARTBEATS_PER_LIMIT, HEARTBEAT_MIN_NS),
        .tick_ns = NS_PER_MS,
        .heard_ns = clock_now_ns(),
        .reader_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .keeper_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    int status = channel->reader_bell < 0 || channel->keeper_bell < 0 ? -errno : 0;
    outbox_init(&channel->out);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&channel->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return status;
}

void channel_destroy(struct channel *channel)
{
    channel_lock(channel);
    channel_fail(channel, "the session was closed");
    channel->destroyed = true;
    pthread_cond_broadcast(&channel->changed);
    channel_unlock(channel);
    if (channel->has_keeper)
        pthread_join(channel->keeper, NULL);
    transport_close(channel->transport);
    outbox_clear(&channel->out);
    inbox_clear(&channel->in);
    close(channel->reader_bell);
    close(channel->keeper_bell);
    pthread_cond_destroy(&channel->changed);
    pthread_mutex_destroy(&channel->lock);
}

void channel_ring(int bell)
{
    eventfd_write(bell, 1);
}

static void wake_everyone(struct channel *channel)
{
    channel_ring(channel->reader_bell);
    channel_ring(channel->keeper_bell);
    pthread_cond_broadcast(&channel->changed);
}

void channel_fail(struct channel *channel, const char *cause)
{
    if (channel->failed)
        return;
    wire_fail(&channel->cause, 0, "%s", cause);
    channel->failed = true;
    outbox_clear(&channel->out);
    channel->ops->failed(channel);
    wake_everyone(channel);
}

void channel_drop(struct channel *channel, const char *cause)
{
    if (!channel->resumable)
        channel_fail(channel, cause);
    if (!channel_is_up(channel))
        return;
    wire_fail(&channel->cause, 0, "%s", cause);
    channel->broken = true;
    channel->ops->dropped(channel);
    wake_everyone(channel);
}

/* Goes back to the peer's position in our stream. Returns what is wrong, or NULL. */
static const char *rewind_to(struct channel *channel, uint64_t position)
{
    struct outbox *out = &channel->out;
    if (position < out->released || position > out->end)
        return "the peer resumed at an impossible position";
    uint64_t progress = position + channel->received;
    channel->fruitless = progress == channel->attached_at ? channel->fruitless + 1 : 0;
    channel->attached_at = progress;
    if (channel->fruitless > FRUITLESS_MAX)
        return "the connection breaks again before a frame gets through";
    out->written = channel->peer_received = position;
    outbox_release(out, position);
    return NULL;
}

int channel_attach(struct channel *channel, struct transport *transport, uint32_t features,
                   const struct patience *patience, struct wire_error *error)
{
    struct attachment ours = {channel->received, .heartbeat_ms = channel->heartbeat_ns / NS_PER_MS};
    struct attachment theirs = {0};
    channel_unlock(channel);
    int status = handshake_attach(transport, &ours, &theirs, patience, error);
    channel_lock(channel);
    const char *problem = status || channel->failed ? NULL : rewind_to(channel, theirs.received);
    if (problem)
        channel_fail(channel, problem);
    if (channel->failed)
        status = wire_fail(error, -ESRCH, "%s", channel->cause.text);
    if (status) {
        transport_close(transport);
        return status;
    }

    if (!channel->counters.connections++) {
        channel->acks = features & WIRE_FEATURE_ACKS;
        /* Rings break only when a process dies, so there is nothing to keep copies for. */
        channel->resumable =
            (features & WIRE_FEATURE_RESUME) && !transport_is_shared_memory(transport);
    }
    if (theirs.heartbeat_ms)
        channel->heartbeat_ns = min_u64(channel->heartbeat_ns,
                                        max_u64(theirs.heartbeat_ms * NS_PER_MS, HEARTBEAT_MIN_NS));
    channel->transport = transport;
    channel->heard_ns = channel->beat_ns = clock_now_ns();
    channel_write(channel);
    wake_everyone(channel);
    return 0;
}

bool channel_write(struct channel *channel)
{
    struct outbox *out = &channel->out;
    outbox_close_batch(out);
    uint64_t before = out->written;
    while (channel_is_up(channel) && out->written < out->end) {
        struct iovec parts[16];
        int count = outbox_unwritten(out, parts, ARRAY_SIZE(parts));
        ssize_t sent = channel->transport->ops->send(channel->transport, parts, count);
        if (sent == -EAGAIN)
            break;
        if (sent < 0) {
            channel_drop(channel, strerror(-sent));
            return true;
        }
        out->written += sent;
        channel->counters.bytes_sent += sent;
        channel->counters.writes++;
    }
    channel->stuck = out->written < out->end;
    if (channel->stuck && channel->has_reader && !(channel->reader_events & POLLOUT)) {
        channel->reader_events |= POLLOUT;
        channel_ring(channel->reader_bell);
    }
    if (out->written == before)
        return false;
    /* A peer that has no more to say shows that it is there by reading. */
    if (channel->input_ended)
        channel->heard_ns = clock_now_ns();
    outbox_release(out, channel->resumable ? channel->peer_received : out->written);
    /* A reader that sleeps until this is written would not be woken by the transport now. */
    if (channel->has_reader && (channel->reader_events & POLLOUT) && !channel->stuck)
        channel_ring(channel->reader_bell);
    return true;
}

void channel_acknowledge(struct channel *channel, bool ask)
{
    if (!channel->acks || channel->failed)
        return;
    if (channel->out.pool.live > OUTBOX_MAX) {
        channel_fail(channel, "the peer does not acknowledge what it is sent");
        return;
    }
    uint8_t *payload = outbox_begin(&channel->out, ACK_SIZE);
    if (!payload) {
        channel_fail(channel, "out of memory");
        return;
    }
    channel->reported_used = channel->received - channel->held;
    wire_put64(payload, channel->received);
    wire_put64(payload + 8, channel->reported_used);
    wire_put32(payload + 16, ask ? ACK_ASKS : 0);
    outbox_finish(&channel->out, WIRE_ACK, 0, ACK_SIZE, NULL, 0);
    channel_write(channel);
}

static void acknowledge_if_due(struct channel *channel)
{
    if (channel->received - channel->held - channel->reported_used >= ACK_EVERY)
        channel_acknowledge(channel, false);
}

void channel_hold(struct channel *channel, const struct frame *frame)
{
    channel->held += FRAME_HEADER_SIZE + frame->size;
}

void channel_release(struct channel *channel, const struct frame *frame)
{
    channel->held -= FRAME_HEADER_SIZE + frame->size;
    acknowledge_if_due(channel);
}

static enum wire_fault take_receipt(struct channel *channel, const struct frame *frame)
{
    if (frame->size < ACK_SIZE)
        return WIRE_MALFORMED;
    uint64_t received = wire_get64(frame->payload), used = wire_get64(frame->payload + 8);
    if (used > received || received > channel->out.end)
        return WIRE_MALFORMED;
    /* A receipt that is sent again after a drop is older than the ATTACH before it. */
    channel->peer_received = max_u64(channel->peer_received, received);
    channel->peer_used = max_u64(channel->peer_used, used);
    outbox_release(&channel->out, received);
    if (wire_get32(frame->payload + 16) & ACK_ASKS)
        channel_acknowledge(channel, false);
    return WIRE_OK;
}

static void end_input(struct channel *channel, enum wire_fault fault)
{
    if (channel->answers_to_the_end && !channel->acks) {
        channel->input_ended = true;
        channel->input_fault = fault;
        channel_touch(channel);
    } else {
        channel_drop(channel, fault ? wire_fault_text(fault) : "the connection was closed");
    }
}

static void deliver_frames(struct channel *channel)
{
    while (channel_is_up(channel)) {
        struct frame frame;
        bool diverted;
        enum wire_fault fault = inbox_next(&channel->in, &frame, &diverted);
        if (fault == WIRE_TOO_SHORT) {
            const struct frame *large = inbox_divertible(&channel->in);
            if (large && channel->ops->divert)
                channel->ops->divert(channel, large);
            return;
        }
        if (fault) {
            end_input(channel, fault);
            return;
        }
        channel->received += FRAME_HEADER_SIZE + frame.size;
        fault = frame.type == WIRE_ACK && channel->acks
                    ? take_receipt(channel, &frame)
                    : channel->ops->deliver(channel, &frame, diverted);
        if (fault)
            channel_fail(channel, wire_fault_text(fault));
    }
}

/* A peer that keeps to the window never makes us hold this much. Others are made to wait. */
static bool takes_input(const struct channel *channel)
{
    return !channel->input_ended && channel->held <= WIRE_WINDOW + MIB;
}

int channel_events(const struct channel *channel)
{
    return (takes_input(channel) ? POLLIN : 0) | (channel->stuck ? POLLOUT : 0);
}

bool channel_read(struct channel *channel)
{
    if (channel->has_reader || !channel_is_up(channel) || !takes_input(channel))
        return false;
    ssize_t count = inbox_fill(&channel->in, channel->transport);
    if (count == -EAGAIN)
        return false;
    if (count > 0) {
        channel->counters.bytes_received += count;
        channel->heard_ns = clock_now_ns();
        deliver_frames(channel);
        acknowledge_if_due(channel);
    } else if (count == 0) {
        end_input(channel, inbox_buffered(&channel->in) ? WIRE_TOO_SHORT : WIRE_OK);
    } else {
        channel_drop(channel, count == -EBADMSG ? "a TLS record is damaged" : strerror(-count));
    }
    pthread_cond_broadcast(&channel->changed);
    return true;
}

int channel_notify(struct channel *channel, uint32_t kind, const void *data, size_t size)
{
    if (channel->failed)
        return -ENOTCONN;
    uint8_t *payload = outbox_begin(&channel->out, NOTICE_PREFIX + size);
    if (!payload)
        return -ENOMEM;
    wire_put32(payload, kind);
    if (size)
        memcpy(payload + NOTICE_PREFIX, data, size);
    outbox_finish(&channel->out, WIRE_NOTICE, 0, NOTICE_PREFIX + size, NULL, 0);
    channel_write(channel);
    return 0;
}
