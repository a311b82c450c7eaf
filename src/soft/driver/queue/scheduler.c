#include "soft/driver/queue/scheduler.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "soft/driver/core/extension.h"
#include "soft/driver/core/thread.h"
#include "soft/driver/queue/stream.h"

/* So many streams run side by side. More wait their turn, as on a GPU's hardware queues. */
#define WORKERS_MAX 64

struct job {
    struct fence end; /* first: the job lives as long as this is held */
    struct list link;
    struct fence *after;
    struct work *work;
    void *ticket, *dropped_ticket;
    bool runs, drops_ticket;
};

static struct {
    struct list ready; /* streams whose first job can run */
    unsigned ready_count;
    unsigned workers;
    unsigned lent;    /* workers that wait for other streams, and so do not count */
    unsigned looking; /* workers that are about to look at `ready` */
    unsigned resting, wake_ups;
    unsigned sleepers;
    pthread_cond_t work_arrived, progress;
} scheduler = {
    .ready = LIST_EMPTY_INIT(scheduler.ready),
    .work_arrived = PTHREAD_COND_INITIALIZER,
    .progress = PTHREAD_COND_INITIALIZER,
};

static void advance(struct stream *stream);

// NOLINTBEGIN(clang-analyzer-unix.Malloc): it cannot see that list_remove changes a list's head

void fence_release(struct fence *fence)
{
    if (fence && --fence->references == 0)
        free(fence);
}

void fence_replace(struct fence **holder, struct fence *fence)
{
    fence_retain(fence);
    fence_release(*holder);
    *holder = fence;
}

CUresult fence_wait(struct fence *fence)
{
    if (fence_passed(fence))
        return CUDA_SUCCESS;
    REQUIRE_OR(!this_thread.callback, CUDA_ERROR_NOT_PERMITTED);
    fence_retain(fence)->awaited = true;
    while (!fence->passed)
        pthread_cond_wait(&scheduler.progress, &driver.lock);
    fence_release(fence);
    return CUDA_SUCCESS;
}

void scheduler_sleep(void)
{
    scheduler.sleepers++;
    pthread_cond_wait(&scheduler.progress, &driver.lock);
    scheduler.sleepers--;
}

void scheduler_wake_sleepers(void)
{
    if (scheduler.sleepers)
        pthread_cond_broadcast(&scheduler.progress);
}

static struct job *first_job(const struct stream *stream)
{
    return list_member(&stream->jobs, stream->jobs.next, offsetof(struct job, link));
}

static struct job *last_job(const struct stream *stream)
{
    return list_member(&stream->jobs, stream->jobs.prev, offsetof(struct job, link));
}

struct fence *scheduler_tail(const struct stream *stream)
{
    struct job *job = last_job(stream);
    return job ? &job->end : NULL;
}

static CUresult run(struct context *context, struct work *work, void *ticket)
{
    if (context->sticky == CUDA_SUCCESS || work->type->runs_after_failure) {
        CUresult result = work_run(work, context, ticket);
        if (result != CUDA_SUCCESS)
            context_fail(context, result);
    }
    return context->sticky;
}

CUresult scheduler_run_here(struct context *context, struct work *work)
{
    void *ticket = observer_take_ticket();
    CUresult result = run(context, work, ticket);
    observer_drop_ticket(ticket);
    return result;
}

static void finish(struct stream *stream, struct job *job)
{
    job->end.passed = true;
    job->end.time_ns = clock_now_ns();
    list_remove(&job->link);
    if (--stream->depth == stream_depth_max() / 2)
        scheduler_wake_sleepers();
    if (job->drops_ticket)
        observer_drop_ticket(job->dropped_ticket);
    work_release(job->work);
    fence_release(job->after);
    if (job->end.awaited)
        pthread_cond_broadcast(&scheduler.progress);
    list_for_each (parked, &job->end.parked, struct stream, queue_link) {
        list_remove(&parked->queue_link);
        advance(parked);
    }
    fence_release(&job->end);
}

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "kerf-stream");
    driver_lock();
    for (;;) {
        scheduler.looking--;
        if (list_empty(&scheduler.ready)) {
            scheduler.resting++;
            while (!scheduler.wake_ups)
                pthread_cond_wait(&scheduler.work_arrived, &driver.lock);
            scheduler.wake_ups--;
            continue;
        }
        struct stream *stream = CONTAINER_OF(scheduler.ready.next, struct stream, queue_link);
        struct job *job = first_job(stream);
        list_remove(&stream->queue_link);
        scheduler.ready_count--;
        run(stream->context, job->work, job->ticket);
        scheduler.looking++;
        finish(stream, job);
        advance(stream);
    }
    return NULL;
}

/* With all signals blocked, so that the program's handlers stay on the program's threads. */
static bool start_worker(void)
{
    bool started = !thread_start(NULL, "kerf-streams", serve, NULL);
    if (started) {
        scheduler.workers++;
        scheduler.looking++;
    }
    return started;
}

CUresult scheduler_start(void)
{
    return scheduler.workers || start_worker() ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

void scheduler_lend_thread(bool is_lent)
{
    scheduler.lent += is_lent ? 1 : -1;
}

static void make_ready(struct stream *stream)
{
    list_append(&scheduler.ready, &stream->queue_link);
    if (++scheduler.ready_count <= scheduler.looking)
        return;
    if (scheduler.resting) {
        scheduler.resting--;
        scheduler.looking++;
        scheduler.wake_ups++;
        pthread_cond_signal(&scheduler.work_arrived);
    } else if (scheduler.workers < WORKERS_MAX + scheduler.lent) {
        start_worker();
    }
}

/* Moves a stream that is neither running, ready nor parked on to one of those, or to idle. */
static void advance(struct stream *stream)
{
    for (struct job *job; (job = first_job(stream)); finish(stream, job)) {
        if (!fence_passed(job->after)) {
            list_append(&job->after->parked, &stream->queue_link);
            return;
        }
        if (job->runs) {
            make_ready(stream);
            return;
        }
    }
    list_remove(&stream->busy_link);
    scheduler_wake_sleepers();
    if (stream->destroyed)
        object_free(stream);
}

static CUresult append(struct stream *stream, struct job wanted)
{
    struct job *job = malloc(sizeof *job);
    REQUIRE_MEMORY(job);
    *job = wanted;
    job->end.references = 1;
    fence_retain(job->after);
    if (job->work)
        work_retain(job->work);
    list_init(&job->end.parked);
    list_append(&stream->jobs, &job->link);
    if (stream->depth++ == 0) {
        list_append(&stream->context->busy_streams, &stream->busy_link);
        advance(stream);
    }
    return CUDA_SUCCESS;
}

CUresult scheduler_queue(struct stream *stream, struct work *work, void *ticket)
{
    return append(stream, (struct job){.work = work, .runs = true, .ticket = ticket});
}

CUresult scheduler_hold(struct stream *stream, struct work *work)
{
    return append(stream, (struct job){.work = work});
}

CUresult scheduler_queue_wait(struct stream *stream, struct fence *fence)
{
    if (fence_passed(fence) || fence->last_waiter == stream->id || fence == scheduler_tail(stream))
        return CUDA_SUCCESS;
    TRY(append(stream, (struct job){.after = fence}));
    fence->last_waiter = stream->id;
    return CUDA_SUCCESS;
}

void scheduler_drop_ticket(struct stream *stream, void *ticket)
{
    struct job *job = last_job(stream);
    /* A last job that already has this duty is older than the ticket, which nothing then uses. */
    if (!job || job->drops_ticket) {
        observer_drop_ticket(ticket);
        return;
    }
    job->dropped_ticket = ticket;
    job->drops_ticket = true;
}
// NOLINTEND(clang-analyzer-unix.Malloc)
