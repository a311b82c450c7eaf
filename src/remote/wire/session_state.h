/* The inside of a client's session, for the session_*.c files. The channel's lock guards it. */
#ifndef KERF_REMOTE_WIRE_SESSION_STATE_H
#define KERF_REMOTE_WIRE_SESSION_STATE_H

#include "base/map.h"
#include "remote/wire/channel.h"
#include "remote/wire/session.h"

#define SESSION_TIMEOUT_MS 30000
#define SESSION_BATCH_THRESHOLD 8
#define SESSION_BATCH_MOST 64
#define SESSION_BATCH_TIMEOUT_MS 10

struct session {
    struct channel channel;
    struct session_options options;
    struct dialer dialer;
    /* In the list of all sessions, which a fork goes through. */
    struct list link;
    /* Set in a forked child, before it has a second thread. */
    bool forked;
    bool ending;
    /* The server has said that the session is over. */
    bool dismissed;
    /* From witness_start. */
    int witness;
    unsigned redials;
    struct wire_error failure;

    /* The calls that wait for an answer, by id. */
    struct map calls;
    uint32_t last_id;

    /* Requests that were queued since the last write, and that write's number. */
    uint32_t queued;
    uint64_t queued_after;
    /* When a queued request last caused a write. */
    uint64_t flushed_ns;

    struct session_stats stats;
};

static inline struct session *session_of(struct channel *channel)
{
    return CONTAINER_OF(channel, struct session, channel);
}

/* The channel's operations that concern calls, in session_answers.c. */
enum wire_fault session_deliver(struct channel *channel, const struct frame *frame, bool diverted);
void session_divert(struct channel *channel, const struct frame *frame);
void session_fail_calls(struct session *session);

#endif
