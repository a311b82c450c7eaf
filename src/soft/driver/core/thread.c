/* Each thread's stack of current contexts. */
#include "soft/driver/core/thread.h"

#include <stdlib.h>

#include "base/array.h"
#include "soft/driver/queue/stream.h"

_Thread_local struct thread this_thread;

static pthread_key_t exit_key;
static bool has_exit_key;

static void thread_exit(void *unused)
{
    free(this_thread.stack);
    this_thread = (struct thread){0};
    if (driver_enter() != CUDA_SUCCESS)
        return;
    stream_end_thread();
    driver_unlock();
}

/* Sees to it that this thread's stack and per-thread streams go when it ends. */
static void watch_exit(void)
{
    if (!has_exit_key)
        has_exit_key = pthread_key_create(&exit_key, thread_exit) == 0;
    if (has_exit_key)
        pthread_setspecific(exit_key, &this_thread);
}

CUresult thread_push(struct scope *scope)
{
    if (!this_thread.capacity)
        watch_exit();
    REQUIRE_MEMORY(ARRAY_RESERVE(this_thread.stack, this_thread.capacity, this_thread.depth + 1) ==
                   0);
    this_thread.stack[this_thread.depth++] = scope;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    DRIVER_CALL();
    REQUIRE(ctx);
    struct scope *scope = object_find(ctx, OBJECT_CONTEXT);
    return scope ? thread_push(scope) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    DRIVER_CALL();
    if (pctx)
        *pctx = (CUcontext)thread_scope();
    REQUIRE_OR(this_thread.depth, CUDA_ERROR_INVALID_CONTEXT);
    this_thread.depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    DRIVER_CALL();
    struct scope *scope = object_find(ctx, OBJECT_CONTEXT);
    REQUIRE_OR(scope || !ctx, CUDA_ERROR_INVALID_CONTEXT);
    if (this_thread.depth)
        this_thread.depth--;
    return scope ? thread_push(scope) : CUDA_SUCCESS;
}

/* Runtimes ask this before every call, and the answer is the thread's own, so it takes no lock. */
CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    REQUIRE_READY();
    REQUIRE(pctx);
    *pctx = (CUcontext)thread_scope();
    return CUDA_SUCCESS;
}
