/* What the driver keeps for each of the program's threads. */
#ifndef KERF_SOFT_DRIVER_CORE_THREAD_H
#define KERF_SOFT_DRIVER_CORE_THREAD_H

#include "soft/driver/core/context.h"

struct thread {
    struct scope **stack;
    size_t depth, capacity;
    CUstreamCaptureMode capture_mode;
    /* One of ours, inside a callback: waiting for a stream could wait for itself. */
    bool runs_callback;
};

/* Its address names the thread. */
extern _Thread_local struct thread this_thread;

static inline struct scope *thread_scope(void)
{
    return this_thread.depth ? this_thread.stack[this_thread.depth - 1] : NULL;
}

static inline struct context *thread_context(void)
{
    return this_thread.depth ? thread_scope()->context : NULL;
}

CUresult thread_push(struct scope *scope);

#endif
