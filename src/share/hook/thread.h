/* What the hook knows about the calling thread. */
#ifndef KERF_SHARE_HOOK_THREAD_H
#define KERF_SHARE_HOOK_THREAD_H

#include <errno.h>
#include <stdbool.h>

#include "base/macros.h"

enum call_kind {
    CALL_ALLOCATE,
    CALL_FREE,
    CALL_LAUNCH,
    CALL_LOAD,
};

struct runtime_call {
    const char *name;
    enum call_kind kind;
};

struct hook_thread {
    /* The runtime's call in progress, which lends its name to the driver's call of its kind. */
    const struct runtime_call *runtime_call;
    bool logged; /* that call has its line */
    /* The recursion guard: what the driver, a layer or another interposer calls is passed on. */
    bool inside;
    struct CUctx_st *context; /* the current one, or NULL where it must be asked for */
    int *errno_at;            /* kept, since the C library takes a call to find it */
};

/* Initial-exec: the hook is loaded at start, and other models cost a call on each use. */
extern _Thread_local struct hook_thread hook_thread __attribute__((tls_model("initial-exec")));

/* Returns errno, for thread_leave to put back. */
static inline int thread_enter(void)
{
    hook_thread.inside = true;
    if (UNLIKELY(!hook_thread.errno_at))
        hook_thread.errno_at = &errno;
    return *hook_thread.errno_at;
}

static inline void thread_leave(int saved_errno)
{
    hook_thread.inside = false;
    *hook_thread.errno_at = saved_errno;
}

#endif
