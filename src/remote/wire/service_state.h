/* The inside of a worker's service, for the service_*.c files. The channel's lock guards it. */
#ifndef KERF_REMOTE_WIRE_SERVICE_STATE_H
#define KERF_REMOTE_WIRE_SERVICE_STATE_H

#include "remote/wire/channel.h"
#include "remote/wire/service_host.h"

struct service {
    struct channel channel;
    const struct service_handlers *handlers;
    struct service_host host;
    int log;
    /* The session's, which every connection has. */
    uint32_t features;
    /* As in struct presence, and how long a silence must be to count as an absence. */
    uint64_t grace_ns, reconnect_ns, absent_after_ns;
    /* What the presence was last told, and the channel's `uses` at that time. */
    enum presence_state state;
    uint64_t uses;
    /* A hash of the words about absent clients, when they were last looked at. */
    uint64_t absentees_told;
    /* Fixed before the first request. */
    bool plain;
    bool started;
    /* Frames whose requests have not all started. */
    struct list backlog;
    /* Whether a thread has the turn to start requests. Spare threads wait for it. */
    bool turn_taken;
    unsigned threads, spare_threads;
    pthread_cond_t turn_free;
    /* The thread that has stepped aside, but keeps the turn until another request comes. */
    const void *turn_offered_by;
    /* How many more times to pass the turn at once, since requests did come during a wait. */
    unsigned eager_passes;
    /* Broadcast when the session fails, and when a thread ends after that. */
    pthread_cond_t over;
    unsigned refusals;
    /* What has not been added to the traffic yet: answers, and the counters past these. */
    uint64_t answers;
    struct channel_counters reported;
};

static inline struct service *service_of(struct channel *channel)
{
    return CONTAINER_OF(channel, struct service, channel);
}

/* In service_requests.c. The first three need the lock. */
enum wire_fault service_enqueue(struct service *service, const struct frame *frame);
void service_clear_backlog(struct service *service);
int service_add_thread(struct service *service);
/* Whether this thread is in `execute`, and has more requests of the same batch before it. */
bool service_has_more(void);
void service_skip_batch(void);

/* In service_presence.c, with the lock. */
void service_note_presence(struct service *service);
void service_note_attachment(struct service *service);
void service_note_drop(struct service *service);
void service_note_expiry(struct channel *channel);
void service_note_introduction(struct service *service, const void *data, size_t size);
/* Without the lock. */
void service_name_absentees(struct service *service);

/* In service_answers.c, with the lock. Tells the client of a fault, and ends the session. */
void service_abort(struct service *service, uint32_t id, enum wire_fault fault, const char *cause);

#endif
