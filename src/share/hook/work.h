/* The way of all device work through the governor. For driver wrappers, any thread. */
#ifndef KERF_SHARE_HOOK_WORK_H
#define KERF_SHARE_HOOK_WORK_H

#include "share/compute/launch_gate.h"
#include "share/hook/state.h"
#include "share/hook/wrap.h"

/* Whether anything is measured. A call that is no launch skips its wrapper until then. */
static inline bool work_is_watched(void)
{
    const struct governor *governor = hook.governor;
    return governor && governor_active(governor);
}

/* The current context, which mostly needs no call to the driver. */
static inline CUcontext work_context(void)
{
    if (UNLIKELY(!hook_thread.context))
        driver.cuCtxGetCurrent(&hook_thread.context);
    return hook_thread.context;
}

CUresult work_admit(struct governor_launch *launch, struct governor_ticket *ticket);

/*
 * While work is watched. Waits until the work may start, or returns what to give the program. The
 * launch needs no context. Once the driver has been called, give the ticket to governor_after.
 */
static ALWAYS_INLINE CUresult work_begin(struct governor_launch *launch,
                                         struct governor_ticket *ticket)
{
    if (launch->stream == CU_STREAM_LEGACY)
        launch->context = work_context();
    ticket->run = launch->is_graph ? NULL : runs_join(&hook.governor->runs, launch);
    return LIKELY(ticket->run) ? CUDA_SUCCESS : work_admit(launch, ticket);
}

/* See governor_interrupt. */
static inline void work_interrupt(CUstream stream)
{
    if (work_is_watched())
        governor_interrupt(hook.governor, stream);
}

#endif
