/* How threads wait on a channel: one of them as the reader, the others for its word. */
#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/futex.h"
#include "remote/wire/channel.h"

/* Long enough for a sleeping peer to wake and answer. */
#define SPIN_NS (100 * NS_PER_US)
#define TIME_SLICE_NS NS_PER_MS
#define PAUSE_PER_LOSS 32
/* Blocks are seldom full, so what they take is limited apart from the window. */
#define OUTBOX_MEMORY (WIRE_WINDOW + 8 * MIB)

void channel_wait_for_change(struct channel *channel, uint64_t deadline_ns)
{
    struct timespec deadline = clock_timespec(deadline_ns);
    if (deadline_ns == FUTEX_FOREVER)
        pthread_cond_wait(&channel->changed, &channel->lock);
    else
        pthread_cond_timedwait(&channel->changed, &channel->lock, &deadline);
}

void channel_sleep(struct channel *channel, int bell, bool watch, uint64_t deadline_ns)
{
    struct pollfd fds[] = {{bell, POLLIN, 0}, {-1, 0, 0}};
    struct transport *transport = channel->transport;
    int events = channel_events(channel);
    if (watch) {
        int armed = transport_arm(transport, events);
        if (armed == TRANSPORT_READY)
            deadline_ns = 0;
        else
            fds[1] = (struct pollfd){transport->fd, armed, 0};
    }
    channel_unlock(channel);
    poll_until(fds, ARRAY_SIZE(fds), deadline_ns);
    if (fds[0].revents)
        eventfd_read(bell, &(eventfd_t){0});
    channel_lock(channel);

    /* The keeper must not take the wake-up that a reader is waiting for. */
    if (!fds[1].revents || (channel->has_reader && bell != channel->reader_bell))
        return;
    transport_woken(transport);
    if ((fds[1].revents & (POLLHUP | POLLERR)) && !(events & POLLIN))
        channel_drop(channel, "the connection was closed");
}

static bool read_as_reader(struct channel *channel)
{
    channel->has_reader = false;
    bool got = channel_read(channel);
    channel->has_reader = !got;
    return got;
}

/*
 * Polls for a moment, since sleeping and waking cost more than a near peer takes to answer. It
 * yields all along: a peer on this core then runs at once, and has answered when we are back.
 * Returns whether something was read, or may be now.
 */
static bool spin(struct channel *channel, uint64_t until_ns)
{
    struct transport *transport = channel->transport;
    channel_unlock(channel);
    sched_yield();
    channel_lock(channel);
    if (read_as_reader(channel))
        return true;
    int events = channel->reader_events;
    channel_unlock(channel);
    bool ready;
    while (!(ready = transport->ops->ready(transport, events)) && clock_now_ns() < until_ns)
        sched_yield();
    channel_lock(channel);
    return ready;
}

/*
 * Polling is wasted on a far peer, and a yield to a busy neighbour loses a whole time slice. So
 * each such loss doubles a pause in which we only sleep, up to a multiple of what was lost.
 */
static void judge_yielding(struct channel *channel, uint64_t start_ns, bool paid)
{
    uint64_t end = clock_now_ns(), spent = end - start_ns, pause = channel->spin_pause_ns;
    if (spent < (paid ? TIME_SLICE_NS : SPIN_NS)) {
        channel->spin_pause_ns -= pause / 16;
    } else {
        uint64_t most = min_u64(spent, 4 * TIME_SLICE_NS) * PAUSE_PER_LOSS;
        channel->spin_pause_ns = min_u64(2 * pause + spent, most);
        channel->spin_again_ns = end + pause;
    }
}

static bool spin_if_it_pays(struct channel *channel, uint64_t deadline_ns)
{
    uint64_t start = clock_now_ns();
    if (start < channel->spin_again_ns)
        return false;
    bool ready = spin(channel, min_u64(start + SPIN_NS, deadline_ns));
    judge_yielding(channel, start, ready);
    return ready;
}

void channel_yield(struct channel *channel)
{
    uint64_t start = clock_now_ns();
    if (start < channel->spin_again_ns)
        return;
    channel_unlock(channel);
    sched_yield();
    channel_lock(channel);
    judge_yielding(channel, start, true);
}

static void wait_as_reader(struct channel *channel, uint64_t deadline_ns)
{
    channel->has_reader = true;
    channel->reader_events = channel_events(channel);
    if (!spin_if_it_pays(channel, deadline_ns) && channel_is_up(channel))
        channel_sleep(channel, channel->reader_bell, true, deadline_ns);
    if (channel->has_reader && !read_as_reader(channel)) {
        channel->has_reader = false;
        pthread_cond_broadcast(&channel->changed);
    }
}

void channel_wait(struct channel *channel, uint64_t deadline_ns)
{
    channel->waits++;
    bool wrote = channel_write(channel);
    if (wrote)
        pthread_cond_broadcast(&channel->changed);
    /* Right after a read that took all there was, another would be a wasted system call. */
    if ((!channel->in.drained && channel_read(channel)) || wrote || channel->failed)
        return;
    if (channel->has_reader || !channel_is_up(channel))
        channel_wait_for_change(channel, deadline_ns);
    else
        wait_as_reader(channel, deadline_ns);
}

void channel_drain(struct channel *channel, uint64_t deadline_ns)
{
    channel_write(channel);
    uint64_t end = channel->out.end;
    while (!channel->failed && channel->out.written < end && clock_now_ns() < deadline_ns)
        channel_wait(channel, deadline_ns);
}

static bool has_room(const struct channel *channel, size_t size)
{
    const struct outbox *out = &channel->out;
    uint64_t used = channel->acks ? channel->peer_used : out->written;
    return out->end + out->batch_size - used + size <= WIRE_WINDOW &&
           out->pool.live + size <= OUTBOX_MEMORY;
}

int channel_wait_for_room(struct channel *channel, size_t size)
{
    if (UNLIKELY(!has_room(channel, size))) {
        channel_acknowledge(channel, true);
        while (!channel->failed && !has_room(channel, size))
            channel_wait(channel, FUTEX_FOREVER);
    }
    return channel->failed ? -ENOTCONN : 0;
}
