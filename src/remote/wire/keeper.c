/*
 * The channel's own thread. While the session is in use it looks in once a tick, which costs the
 * other threads no system call. Then it dozes until the next heartbeat, or until it is needed.
 */

#include "base/clock.h"
#include "base/futex.h"
#include "base/thread.h"
#include "remote/wire/channel.h"

#define AWAKE_NS (20 * NS_PER_MS)
/* After this many missed heartbeats, the end that can reconnect tries a new connection. */
#define MISSED_HEARTBEATS 3

struct keeper {
    struct channel *channel;
    /* The channel's counters when last seen, and when they last moved. */
    uint64_t uses, waits;
    uint64_t used_ns, waited_ns;
    /* When it meant to wake. */
    uint64_t due_ns;
};

static void close_connection(struct channel *channel)
{
    while (channel->has_reader)
        channel_wait_for_change(channel, FUTEX_FOREVER);
    transport_close(channel->transport);
    inbox_clear(&channel->in);
    channel->transport = NULL;
    channel->broken = false;
    pthread_cond_broadcast(&channel->changed);
}

static void give_up(struct channel *channel)
{
    struct wire_error cause;
    double seconds = (double)channel->limit_ns / NS_PER_S;
    if (channel->transport || !channel->cause.text[0])
        wire_fail(&cause, 0, "nothing heard for %g s", seconds);
    else
        wire_fail(&cause, 0, "no connection for %g s (%s)", seconds, channel->cause.text);
    if (channel->ops->expiring)
        channel->ops->expiring(channel);
    channel_fail(channel, cause.text);
}

/* Does what is due, and returns when the next thing will be. */
static uint64_t mind_the_clock(struct channel *channel, uint64_t now)
{
    bool up = channel_is_up(channel);
    if (up && !channel->acks && !channel->input_ended)
        return FUTEX_FOREVER;
    uint64_t next = channel->heard_ns + channel->limit_ns;
    if (now >= next) {
        give_up(channel);
        return now;
    }
    if (!up || !channel->acks)
        return next;

    if (channel->resumable && channel->ops->reconnect &&
        now >= channel->heard_ns + MISSED_HEARTBEATS * channel->heartbeat_ns) {
        channel_drop(channel, "the connection went silent");
    } else if (now >= channel->beat_ns + channel->heartbeat_ns) {
        channel->beat_ns = now;
        /* They would pile up for hours behind what a stopped peer has not read. */
        if (!channel->stuck)
            channel_acknowledge(channel, false);
    }
    return min_u64(next, channel->beat_ns + channel->heartbeat_ns);
}

static void look_in(struct keeper *keeper)
{
    struct channel *channel = keeper->channel;
    uint64_t now = clock_now_ns();
    if (keeper->uses != channel->uses)
        keeper->used_ns = now;
    if (keeper->waits != channel->waits)
        keeper->waited_ns = now;
    keeper->uses = channel->uses;
    keeper->waits = channel->waits;
    /* If this process was stopped, the silence was its own. */
    if (now > keeper->due_ns && now - keeper->due_ns > channel->heartbeat_ns)
        channel->heard_ns = now;

    bool unattended = !channel->has_reader && now - keeper->waited_ns >= channel->tick_ns;
    if (channel_write(channel))
        pthread_cond_broadcast(&channel->changed);
    if (unattended)
        channel_read(channel);
    uint64_t next = mind_the_clock(channel, now);
    if (channel->ops->ticked)
        channel->ops->ticked(channel);
    if (channel->failed || channel->broken)
        return;

    bool watch = unattended && channel->transport;
    bool covered = watch || channel->has_reader || !channel->transport;
    channel->keeper_dozes = covered && now - keeper->used_ns >= AWAKE_NS;
    keeper->due_ns = channel->keeper_dozes ? next : min_u64(next, now + channel->tick_ns);
    channel_sleep(channel, channel->keeper_bell, watch, keeper->due_ns);
    channel->keeper_dozes = false;
}

static void *keep(void *argument)
{
    struct keeper keeper = {.channel = argument, .due_ns = FUTEX_FOREVER};
    struct channel *channel = keeper.channel;
    pthread_setname_np(pthread_self(), "kerf-keeper");
    channel_lock(channel);
    while (!channel->failed) {
        if (channel->broken) {
            close_connection(channel);
        } else if (!channel->transport && channel->ops->reconnect) {
            channel->ops->reconnect(channel);
            mind_the_clock(channel, clock_now_ns());
            keeper.due_ns = FUTEX_FOREVER;
        } else {
            look_in(&keeper);
        }
    }
    /* A process may exit without freeing its session, and a thread that ended would be a leak. */
    while (!channel->destroyed)
        channel_wait_for_change(channel, FUTEX_FOREVER);
    channel_unlock(channel);
    return NULL;
}

int channel_start_keeper(struct channel *channel)
{
    int status = thread_start(&channel->keeper, "kerf-keeper", keep, channel);
    channel->has_keeper = status == 0;
    return status;
}
