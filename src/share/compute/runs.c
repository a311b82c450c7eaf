#include "share/compute/runs.h"

#include <errno.h>

#include "share/compute/lane.h"

/* What a run may be expected to take. The tenant can overdraw its share by this much. */
#define RUN_NS (2 * NS_PER_MS)
/* An event on a stream that has nothing else to do is reached within this time. */
#define PENDING_NS (250 * NS_PER_US)
#define CLOSING_POLL_NS (20 * NS_PER_US)

static uint64_t bit_of(const struct runs *runs, const struct run *run)
{
    return UINT64_C(1) << (run - runs->sets[0]);
}

struct tenant_device *runs_device_of(struct runs *runs, const struct governor_launch *launch)
{
    uintptr_t queue = runs_queue_of(launch);
    const struct run *set = runs_set_of(runs, queue);
    for (const struct run *run = set; queue && run < set + RUN_WAYS; run++) {
        const struct meter *meter =
            run->queue == queue && run->state & RUN_OPEN ? run->meter : NULL;
        if (meter && run->context == launch->context && run->queue == queue)
            return meter->pace.device;
    }
    return NULL;
}

struct run *runs_claim(struct runs *runs, const struct governor_launch *launch)
{
    uintptr_t queue = runs_queue_of(launch);
    struct run *set = runs_set_of(runs, queue);
    for (unsigned way = 0; queue && way < RUN_WAYS; way++) {
        if (atomic_compare_exchange_strong(&set[way].queue, &(uintptr_t){0}, queue)) {
            set[way].runs = runs;
            set[way].is_legacy = launch->stream == CU_STREAM_LEGACY;
            return &set[way];
        }
    }
    return NULL;
}

void run_free(struct run *run)
{
    run->runs->taken &= ~bit_of(run->runs, run);
    run->queue = 0;
}

void run_open(struct run *run, struct meter_span *span, unsigned launches)
{
    run->meter = span->meter;
    run->context = span->context->handle;
    run->span = span;
    run->launches = launches;
    run->seen = 0;
    run->state = RUN_OPEN + RUN_INSIDE + (launches - 1) * RUN_LAUNCH + RUN_NS - span->expected_ns;
    run->runs->taken |= bit_of(run->runs, run);
}

/* In the thread's own mode, the question would spoil a capture in any other stream. */
static bool is_idle(const struct governor_driver *driver, CUstream stream)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver->thread_exchange_stream_capture_mode(&mode);
    CUresult result = driver->stream_query(stream);
    if (mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        driver->thread_exchange_stream_capture_mode(&mode);
    return result == CUDA_SUCCESS;
}

/*
 * The program may have waited for the stream, and expect to find it idle. So an idle one gets no
 * event, and where it falls idle just then, cuStreamQuery is given time to see the event pass.
 */
static enum span_outcome end_late(struct run *run)
{
    struct meter_span *span = run->span;
    const struct governor_driver *driver = span->meter->driver;
    CUcontext context = span->context->handle;
    if (driver->ctx_push_current(context))
        return SPAN_UNTIMED;
    enum span_outcome outcome = SPAN_DRAINED;
    if (!is_idle(driver, span->stream)) {
        atomic_raise(&run->runs->pending_until, clock_now_ns() + 4 * PENDING_NS);
        outcome = meter_mark_end(span) ? SPAN_TIMED : SPAN_UNTIMED;
        run->runs->pending_until = clock_now_ns() + PENDING_NS;
    }
    driver->ctx_pop_current(&context);
    return outcome;
}

/* `is_launching`: this thread has just launched into the run's stream, or is about to. */
static void close_run(struct run *run, bool is_launching)
{
    int saved = errno;
    struct meter_span *span = run->span;
    uint64_t state = run->state;
    struct run_content content = {run->launches - (state & RUN_LAUNCH_MASK) / RUN_LAUNCH,
                                  RUN_NS - (state & RUN_TIME_MASK), run->sealed_at, run->is_probe};
    enum span_outcome outcome = !is_launching          ? end_late(run)
                                : meter_mark_end(span) ? SPAN_TIMED
                                                       : SPAN_UNTIMED;
    run_free(run);
    lane_submit(span, &content, outcome);
    errno = saved;
}

void run_close_after_launch(struct run *run)
{
    close_run(run, true);
}

/* True where the caller must close it. */
static bool seal(struct run *run, bool is_probe)
{
    if (!(run->state & RUN_OPEN))
        return false;
    run->sealed_at = clock_now_ns();
    run->is_probe = is_probe;
    return (atomic_fetch_and(&run->state, ~RUN_OPEN) & (RUN_OPEN | RUN_INSIDE_MASK)) == RUN_OPEN;
}

/* Gives the lowest of the runs whose bits are left, and removes that bit; or NULL. */
static struct run *next_of(struct runs *runs, uint64_t *bits)
{
    if (!*bits)
        return NULL;
    int index = __builtin_ctzll(*bits);
    *bits &= *bits - 1;
    return &runs->sets[index / RUN_WAYS][index % RUN_WAYS];
}

/* Another thread may have sealed it, and be about to record in the stream. */
static void await_closing(const struct runs *runs, const struct run *run, uintptr_t queue)
{
    while (run->queue == queue && runs->taken & bit_of(runs, run) &&
           !(run->state & (RUN_OPEN | RUN_INSIDE_MASK)))
        clock_sleep_until(clock_now_ns() + CLOSING_POLL_NS);
}

/*
 * An event in the legacy stream waits for the other streams, and they wait for it. Recorded late,
 * it would order work that the program has left unordered. So a run there is the only one.
 */
void runs_interrupt(struct runs *runs, const struct meter *meter, CUcontext context,
                    CUstream stream)
{
    uintptr_t own = runs_queue_of(&(struct governor_launch){.context = context, .stream = stream});
    uint64_t bits = runs->taken;
    for (struct run *run; (run = next_of(runs, &bits));) {
        uintptr_t queue = run->queue;
        bool conflicts = !stream || stream == CU_STREAM_LEGACY || run->is_legacy || queue == own;
        if (!queue || !conflicts || (meter && run->meter != meter))
            continue;
        if (seal(run, false))
            close_run(run, meter && run->queue == own);
        else
            await_closing(runs, run, queue);
    }
}

void runs_probe(struct runs *runs, const struct meter *meter, bool all)
{
    uint64_t bits = runs->taken;
    for (struct run *run; (run = next_of(runs, &bits));) {
        uint64_t state = run->state;
        if (run->meter == meter && (atomic_exchange(&run->seen, state) == state || all) &&
            seal(run, true))
            close_run(run, false);
    }
}
