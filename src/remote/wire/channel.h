/*
 * What the two ends of a session have in common: a stream of frames in each direction that outlives
 * its connections, with receipts, a window and heartbeats.
 *
 * One lock guards everything, the transport included, which never blocks. No thread is set aside
 * for reading: whoever waits reads, so an answer reaches its caller without a change of threads.
 * The keeper thread does what nobody else happens to: it sends what has lingered, reads while all
 * others are busy, and minds the clock. Unless they say otherwise, functions need the lock.
 */
#ifndef KERF_REMOTE_WIRE_CHANNEL_H
#define KERF_REMOTE_WIRE_CHANNEL_H

#include <pthread.h>

#include "remote/wire/handshake.h"
#include "remote/wire/inbox.h"
#include "remote/wire/outbox.h"

struct channel;

struct channel_ops {
    /* Takes a frame other than a receipt. A fault ends the session. */
    enum wire_fault (*deliver)(struct channel *channel, const struct frame *frame, bool diverted);
    /* May call inbox_divert for a large frame that is arriving. May be NULL. */
    void (*divert)(struct channel *channel, const struct frame *frame);
    /* Tries to attach a new connection, on the keeper's thread. NULL where the peer does that. */
    void (*reconnect)(struct channel *channel);
    /* The keeper has looked in. May be NULL. */
    void (*ticked)(struct channel *channel);
    /* The connection has broken, for channel->cause, and the session waits for another. */
    void (*dropped)(struct channel *channel);
    /* The peer has stayed away for `limit_ns`, and the session is about to fail. May be NULL. */
    void (*expiring)(struct channel *channel);
    /* The session is over, for channel->cause. */
    void (*failed)(struct channel *channel);
};

struct channel_counters {
    uint64_t writes, bytes_sent, bytes_received, connections;
};

struct channel {
    const struct channel_ops *ops;
    pthread_mutex_t lock;
    /* Broadcast when bytes have moved, the reader has left, or the connection has changed. */
    pthread_cond_t changed;
    struct outbox out;
    struct inbox in;
    struct channel_counters counters;

    /* Settings. The session ends when the peer has been silent for `limit_ns`. */
    uint64_t limit_ns, heartbeat_ns, tick_ns;
    bool acks, resumable;
    /* After the peer's last or first damaged frame, those before it are still answered. */
    bool answers_to_the_end;

    /* NULL between connections. A broken one stays until no thread polls it. */
    struct transport *transport;
    bool broken, failed, input_ended;
    enum wire_fault input_fault;
    struct wire_error cause;
    /* Connections in a row on which the streams did not advance, and where they stood. */
    unsigned fruitless;
    uint64_t attached_at;

    /* Of the peer's stream: what has arrived, what of it is not yet used, and what we reported. */
    uint64_t received, held, reported_used;
    /* Of our stream, as the peer reported. */
    uint64_t peer_received, peer_used;
    uint64_t heard_ns, beat_ns;
    /* The transport did not take all that it was offered. */
    bool stuck;

    /* Whether a thread is waiting on the transport for all, and for which events. */
    bool has_reader;
    int reader_events, reader_bell;
    uint64_t spin_again_ns, spin_pause_ns;

    pthread_t keeper;
    bool has_keeper, keeper_dozes, destroyed;
    int keeper_bell;
    /* Counters by which the keeper tells what the other threads are doing. */
    uint64_t uses, waits;
};

/* These three are called without the lock. The channel starts without a connection. */
int channel_init(struct channel *channel, const struct channel_ops *ops, uint32_t limit_ms);
int channel_start_keeper(struct channel *channel);
void channel_destroy(struct channel *channel);

static inline void channel_lock(struct channel *channel)
{
    pthread_mutex_lock(&channel->lock);
}

static inline void channel_unlock(struct channel *channel)
{
    pthread_mutex_unlock(&channel->lock);
}

static inline bool channel_is_up(const struct channel *channel)
{
    return channel->transport && !channel->broken && !channel->failed;
}

/* Gives up the connection, and with it the session unless that can resume. */
void channel_drop(struct channel *channel, const char *cause);
void channel_fail(struct channel *channel, const char *cause);
/*
 * Swaps ATTACH messages, without the lock for a while, and goes on over `transport` from where the
 * peer stands. There must be no connection. Takes the transport, also on failure.
 */
int channel_attach(struct channel *channel, struct transport *transport, uint32_t features,
                   const struct patience *patience, struct wire_error *error);

/* Sends as much as the transport takes now. Returns whether it took any. */
bool channel_write(struct channel *channel);
/* Reads once and delivers, unless another thread is the reader. Returns whether anything came. */
bool channel_read(struct channel *channel);
/* Sends a receipt, which may ask for one in return. */
void channel_acknowledge(struct channel *channel, bool ask);
/* Sends a notice, whatever the window. 0, -ENOMEM or -ENOTCONN. */
int channel_notify(struct channel *channel, uint32_t kind, const void *data, size_t size);
/* For `deliver` to keep a frame for later, and to say when it has been used. */
void channel_hold(struct channel *channel, const struct frame *frame);
void channel_release(struct channel *channel, const struct frame *frame);

/* Sends and reads, and sleeps if neither moves. Call it in a loop that tests what is waited for. */
void channel_wait(struct channel *channel, uint64_t deadline_ns);
/* Waits until the transport has taken all that is queued now, or the session fails. */
void channel_drain(struct channel *channel, uint64_t deadline_ns);
/* After sending a piece: lets a peer on this core take it while it is in the cache. */
void channel_yield(struct channel *channel);
/* Waits until `size` more bytes fit in the window. 0 or -ENOTCONN. */
int channel_wait_for_room(struct channel *channel, size_t size);

/* For keeper.c and waiting.c. */
void channel_ring(int bell);
int channel_events(const struct channel *channel);
/* Sleeps without the lock until the bell rings or, with `watch`, the transport is ready. */
void channel_sleep(struct channel *channel, int bell, bool watch, uint64_t deadline_ns);
void channel_wait_for_change(struct channel *channel, uint64_t deadline_ns);

/* Tells the keeper that the session is in use, so that it looks in every tick for a while. */
static inline void channel_touch(struct channel *channel)
{
    channel->uses++;
    if (UNLIKELY(channel->keeper_dozes)) {
        channel->keeper_dozes = false;
        channel_ring(channel->keeper_bell);
    }
}

#endif
