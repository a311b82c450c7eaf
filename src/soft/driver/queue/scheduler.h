/*
 * Runs what streams have queued, on threads that start as streams need them. A stream that waits
 * for another takes no thread.
 */
#ifndef KERF_SOFT_DRIVER_QUEUE_SCHEDULER_H
#define KERF_SOFT_DRIVER_QUEUE_SCHEDULER_H

#include "soft/driver/queue/work.h"

/* A point in a stream. Everywhere, NULL stands for one that has been passed. */
struct fence {
    unsigned references;
    bool passed;
    bool awaited;         /* by a thread */
    uint64_t time_ns;     /* once passed */
    uint64_t last_waiter; /* the id of the stream that was last made to wait for it */
    struct list parked;   /* streams */
};

static inline bool fence_passed(const struct fence *fence)
{
    return !fence || fence->passed;
}

static inline struct fence *fence_retain(struct fence *fence)
{
    if (fence)
        fence->references++;
    return fence;
}

void fence_release(struct fence *fence);
/* Points `*holder`, which owns a reference, at another fence. */
void fence_replace(struct fence **holder, struct fence *fence);
/* Waits. Refuses inside a callback. */
CUresult fence_wait(struct fence *fence);

/* Makes sure that there is a thread, so that queued work always runs. */
CUresult scheduler_start(void);
/* Adds `work`, with a reference of its own, to the end of the stream. */
CUresult scheduler_queue(struct stream *stream, struct work *work, void *ticket);
/* Has what the stream gets from now on wait for the fence. */
CUresult scheduler_queue_wait(struct stream *stream, struct fence *fence);
/* Keeps a reference to the work, if any, without running it, until all that the stream holds has
 * run. */
CUresult scheduler_hold(struct stream *stream, struct work *work);
/* Has the ticket dropped once all that the stream holds has run. */
void scheduler_drop_ticket(struct stream *stream, void *ticket);
/* The end of what the stream holds, or NULL where it is idle. Borrowed. */
struct fence *scheduler_tail(const struct stream *stream);
/* Around work that queues more, and waits for it: another thread may take its place. */
void scheduler_lend_thread(bool is_lent);
/* Runs work on this thread, which has seen to the order. Waits. */
CUresult scheduler_run_here(struct context *context, struct work *work);

/* Waits until some stream has become idle or a job of a full one has ended, or for no reason. */
void scheduler_sleep(void);
void scheduler_wake_sleepers(void);

#endif
