/* What CUDA keeps for each thread. It lives on the client, and each request names its context. */
#ifndef KERF_REMOTE_CLIENT_THREAD_H
#define KERF_REMOTE_CLIENT_THREAD_H

#include <stdbool.h>

#include "base/map.h"
#include "remote/calls/requests.h"

struct thread {
    /* The top of the context stack, or 0, and what lies under it. */
    uint64_t current;
    uint64_t *under;
    size_t depth, capacity;
    bool counted;
    bool in_callback;
    /* The callback is the log's, so this thread may hold any of the client's locks. */
    bool in_listener;
    /* From a context to this thread's default stream in it. */
    struct map streams;
    CUstreamCaptureMode capture_mode;
};

extern _Thread_local struct thread this_thread;

/* Counts this thread among the client's, and sees to it that its state is freed when it ends. */
void thread_count(void);
/* This thread's default stream in the current context, made at first use. Call unlocked. */
CUresult thread_own_stream(uint64_t *stream);
/* The same if it has been made, and else 0. Call locked. */
uint64_t thread_known_stream(void);

#endif
