#include "soft/driver/queue/shared_event.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/futex.h"
#include "soft/driver/core/thread.h"
#include "soft/driver/memory/ipc_table.h"
#include "soft/driver/queue/event.h"

/* How often a waiter looks whether the process that it waits for is still there. */
#define PATIENCE_NS (100 * NS_PER_MS)

struct shared_event {
    unsigned references;
    struct ipc_record *record;
    bool imported;
};

/* Passes, or waits for, one record of the event. */
struct step {
    struct work work;
    struct shared_event *shared;
    uint32_t count;
};

static CUresult wrap(struct ipc_record *record, bool imported, struct shared_event **shared)
{
    *shared = malloc(sizeof **shared);
    if (*shared)
        **shared = (struct shared_event){1, record, imported};
    else if (imported)
        ipc_unmap_record(record);
    else
        ipc_revoke(record);
    return *shared ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult shared_event_create(struct shared_event **shared)
{
    struct ipc_record *record;
    TRY(ipc_offer(IPC_EVENT, &record));
    return wrap(record, false, shared);
}

void shared_event_release(struct shared_event *shared)
{
    if (!shared || --shared->references)
        return;
    if (shared->imported)
        ipc_unmap_record(shared->record);
    else
        ipc_revoke(shared->record);
    free(shared);
}

static bool reached(uint32_t passed, uint32_t count)
{
    return (int32_t)(passed - count) >= 0;
}

bool shared_event_passed(const struct shared_event *shared)
{
    return reached(shared->record->passed, shared->record->recorded);
}

static CUresult run_pass(struct work *work, struct context *context, void *ticket)
{
    const struct step *step = (struct step *)work;
    _Atomic uint32_t *passed = &step->shared->record->passed;
    uint32_t seen = *passed;
    while (!reached(seen, step->count) && !atomic_compare_exchange_weak(passed, &seen, step->count))
        continue;
    futex_wake_all(passed);
    return CUDA_SUCCESS;
}

/* Not by a signal, which a server's worker may not send, nor by /proc, which may hide others. */
static bool has_ended(pid_t process)
{
    return sched_getscheduler(process) < 0 && errno == ESRCH;
}

/* A record that a process made before it died will never be passed, and holds nobody up. */
static void wait_for_count(struct ipc_record *record, uint32_t count, const struct context *context)
{
    driver_unlock();
    for (uint32_t seen; !reached(seen = record->passed, count) && !context->aborted;) {
        if (has_ended(record->recorder))
            break;
        futex_wait(&record->passed, seen, clock_now_ns() + PATIENCE_NS);
    }
    driver_lock();
}

static CUresult run_wait(struct work *work, struct context *context, void *ticket)
{
    const struct step *step = (struct step *)work;
    wait_for_count(step->shared->record, step->count, context);
    return CUDA_SUCCESS;
}

static void destroy_step(struct work *work)
{
    shared_event_release(((struct step *)work)->shared);
}

static const struct work_type passes = {
    .run = run_pass, .destroy = destroy_step, .runs_after_failure = true};
static const struct work_type waits = {.run = run_wait, .destroy = destroy_step};

static CUresult queue_step(const struct work_type *type, struct shared_event *shared,
                           struct stream *stream)
{
    struct step *step = work_new(type, sizeof *step);
    REQUIRE_MEMORY(step);
    step->shared = shared;
    shared->references++;
    CUresult result = scheduler_queue(stream, &step->work, NULL);
    /* The step cannot run before the lock is let go. */
    if (result == CUDA_SUCCESS && type == &passes) {
        shared->record->recorder = getpid();
        step->count = ++shared->record->recorded;
    } else {
        step->count = shared->record->recorded;
    }
    work_release(&step->work);
    return result;
}

CUresult shared_event_record(struct shared_event *shared, struct stream *stream)
{
    return queue_step(&passes, shared, stream);
}

CUresult shared_event_queue_wait(struct shared_event *shared, struct stream *stream)
{
    return shared_event_passed(shared) ? CUDA_SUCCESS : queue_step(&waits, shared, stream);
}

CUresult shared_event_wait(struct shared_event *shared, struct context *context)
{
    REQUIRE_OR(!this_thread.callback || shared_event_passed(shared), CUDA_ERROR_NOT_PERMITTED);
    shared->references++;
    wait_for_count(shared->record, shared->record->recorded, context);
    shared_event_release(shared);
    return CUDA_SUCCESS;
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *pHandle, CUevent event)
{
    DRIVER_CALL();
    const struct event *found = object_find(event, OBJECT_EVENT);
    REQUIRE(pHandle);
    REQUIRE_OR(found && found->shared && !found->shared->imported, CUDA_ERROR_INVALID_HANDLE);
    ipc_write_handle(found->shared->record, pHandle->reserved);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent *phEvent, CUipcEventHandle handle)
{
    CONTEXT_CALL(context);
    struct ipc_record *record;
    struct shared_event *shared;
    struct event *event;
    REQUIRE(phEvent);
    TRY(ipc_map_record(handle.reserved, &record));
    TRY(wrap(record, true, &shared));
    CUresult result = event_create(CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING, &event);
    if (result != CUDA_SUCCESS) {
        shared_event_release(shared);
        return result;
    }
    event->shared = shared;
    *phEvent = (CUevent)event;
    return CUDA_SUCCESS;
}
