/* What CUDA keeps for each thread. It lives on the client, and each request names its context. */
#ifndef KERF_REMOTE_CLIENT_THREAD_H
#define KERF_REMOTE_CLIENT_THREAD_H

#include <stdbool.h>

#include "base/map.h"
#include "remote/calls/requests.h"

/* What hand-written code can decide about the next request of its thread. */
struct route {
    /* SERVER_ANY lets the arguments and the current context decide. */
    int server;
    /* In place of the current context, or 0. */
    uint64_t context;
    /* The handle to make, where that is chosen already. */
    uint64_t handle;
    bool must_ask;
    /* It does not wait for the device, since the request before it has. */
    bool never_waits;
    /* The caller lets go of the bulk data, with session_settle. */
    bool keeps_bulk;
    /* The object that it ends lives on, on another server. */
    bool keeps_object;
    /* cuInit has not returned yet. */
    bool while_starting;
};

struct thread {
    /* The top of the context stack, or 0, and what lies under it. */
    uint64_t current;
    uint64_t *under;
    size_t depth, capacity;
    struct route route;
    bool has_route;
    bool counted;
    bool in_callback;
    /* From a context to this thread's default stream in it. */
    struct map streams;
    CUstreamCaptureMode capture_mode;
};

extern _Thread_local struct thread this_thread;

/* Counts this thread among the client's, and sees to it that its state is freed when it ends. */
void thread_count(void);
/* This thread's default stream in the current context, made at first use. Call unlocked. */
CUresult thread_own_stream(uint64_t *stream);

#endif
