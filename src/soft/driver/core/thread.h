/* What the driver keeps for each of the program's threads. */
#ifndef KERF_SOFT_DRIVER_CORE_THREAD_H
#define KERF_SOFT_DRIVER_CORE_THREAD_H

#include "soft/driver/core/context.h"

/* CUDA refuses every call in a stream's callback, and only may do so in the other kinds. */
enum callback_rule {
    CALLBACK_NONE,
    CALLBACK_MAY_NOT_WAIT, /* waiting for a stream could wait for itself */
    CALLBACK_MAY_NOT_CALL,
};

struct thread {
    struct scope **stack;
    size_t depth, capacity;
    CUstreamCaptureMode capture_mode;
    enum callback_rule callback; /* while the driver runs the program's code on it */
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
