#include "share/compute/meter.h"

#include <pthread.h>
#include <stdlib.h>

/* What a launch with no forecast, or a young one, counts for in the queue, so that few get in. */
#define UNKNOWN_QUEUED_NS (16 * NS_PER_MS)
#define UNSURE_QUEUED_NS NS_PER_MS
/* A span is overdue at twice what is expected of it, and this much more. */
#define OVERDUE_NS (2 * NS_PER_MS)
#define OVERDUE_WAITING_NS (200 * NS_PER_US)
#define SURPRISE_NS (100 * NS_PER_US)
#define SUSPECT_NS (150 * NS_PER_US)
#define STREAMS_TRACKED 64
#define ANY_SIZE UINT64_MAX

void meter_init(struct meter *meter, const struct governor_driver *driver,
                struct tenant_device *device)
{
    meter->driver = driver;
    list_init(&meter->contexts);
    pace_init(&meter->pace, device);
    sampler_init(&meter->sampler, clock_now_ns());
}

static void expect(struct meter_span *span, uint64_t launches, uint64_t ns)
{
    span->meter->launches += span->launches = launches;
    span->meter->queued_ns += span->left_ns = ns;
}

static void retire(struct meter_span *span, enum bill_end end)
{
    struct meter *meter = span->meter;
    pace_close(&meter->pace, &span->bill, end);
    meter->in_flight--;
    meter->unknown -= span->is_unknown;
    meter->launches -= span->launches;
    meter->queued_ns -= span->left_ns;
    if (!span->context->is_gone) {
        timers_give(&span->context->timers, span->start);
        timers_give(&span->context->timers, span->end);
    }
    list_remove(&span->link);
    free(span);
}

struct meter_span *meter_begin(struct meter *meter, const struct governor_launch *launch,
                               struct bill *bill, bool is_run)
{
    struct meter_context *context = meter_context_of(meter, launch->context);
    struct meter_span *span = context ? malloc(sizeof *span) : NULL;
    if (!span) {
        pace_close(&meter->pace, bill, BILL_LOST);
        return NULL;
    }
    struct forecast forecast = forecast_of(&meter->forecasts, launch->key);
    uint64_t mean_ns = forecast.mean_ns;
    *span = (struct meter_span){.meter = meter,
                                .context = context,
                                .start = timers_take(&context->timers),
                                .end = timers_take(&context->timers),
                                .stream = launch->stream,
                                .queue = launch->stream == CU_STREAM_PER_THREAD
                                             ? (uintptr_t)pthread_self()
                                             : (uintptr_t)launch->stream,
                                .function = launch->function,
                                .bill = *bill,
                                .expected_ns = mean_ns,
                                .is_unknown = forecast.count < FORECAST_MEAN_OF,
                                .is_run = is_run,
                                .made_at = clock_now_ns()};
    list_init(&span->link);
    if (!meter->in_flight++)
        meter->progress_at = span->made_at;
    meter->unknown += span->is_unknown;
    if (!span->start || !span->end) {
        if (is_run)
            pace_extend(&meter->pace, &span->bill, mean_ns);
        retire(span, BILL_LOST);
        return NULL;
    }
    context->open++;
    uint64_t least_ns = meter->overdue.key == launch->key ? meter->overdue.ns : 0;
    if (span->is_unknown)
        least_ns = max_u64(least_ns, mean_ns ? UNSURE_QUEUED_NS : UNKNOWN_QUEUED_NS);
    if (!is_run)
        expect(span, 1, max_u64(mean_ns, least_ns));
    return span;
}

bool meter_mark_start(struct meter_span *span)
{
    return span->meter->driver->event_record(span->start, span->stream) == CUDA_SUCCESS;
}

bool meter_mark_end(struct meter_span *span)
{
    return span->meter->driver->event_record(span->end, span->stream) == CUDA_SUCCESS;
}

void meter_fill_run(struct meter_span *span, const struct run_content *content)
{
    expect(span, content->launches, content->expected_ns);
    span->expected_ns = span->bill.usual_ns = content->expected_ns;
    span->busy_from = content->sealed_at;
    span->is_probe = content->is_probe;
    sampler_count(&span->meter->sampler, content->launches, content->expected_ns);
    pace_extend(&span->meter->pace, &span->bill, content->expected_ns);
}

static void charge(struct meter_span *span, uint64_t from, uint64_t until, uint64_t most_ns)
{
    if (until <= from || !most_ns)
        return;
    pace_charge(&span->meter->pace, &span->bill, (struct usage){from, until, most_ns});
    uint64_t done = min_u64(min_u64(until - from, most_ns), span->left_ns);
    span->left_ns -= done;
    span->meter->queued_ns -= done;
}

static uint64_t surely_busy_from(const struct meter_span *span)
{
    return max_u64(span->started_at, span->busy_from);
}

static void charge_until(struct meter_span *span, uint64_t until)
{
    charge(span, max_u64(surely_busy_from(span), span->charged_until), until, UINT64_MAX);
    span->charged_until = max_u64(span->charged_until, until);
}

/* A function's first launch may compile or load it, while the device is idle. */
static void allow_for_loading(struct meter_span *span)
{
    struct forecasts *forecasts = &span->meter->forecasts;
    uint64_t key = forecast_key(span->function, ANY_SIZE), now = clock_now_ns();
    if (forecast_of(forecasts, key).mean_ns)
        return;
    span->busy_from = now;
    forecast_learn(forecasts, key, 1, now, now);
}

void meter_submit(struct meter_span *span, enum span_outcome outcome)
{
    struct meter_context *context = span->context;
    context->open--;
    if (outcome == SPAN_TIMED && !context->is_gone) {
        if (!span->expected_ns && span->function && !span->meter->driver->launches_block)
            allow_for_loading(span);
        list_append(&context->running, &span->link);
        return;
    }
    if (outcome == SPAN_DRAINED) {
        span->meter->progress_at = clock_now_ns();
        charge(span, span->made_at, span->meter->progress_at, span->expected_ns);
    }
    retire(span, outcome == SPAN_DRAINED || outcome == SPAN_EMPTY ? BILL_MEASURED : BILL_LOST);
    meter_context_release(context);
}

void meter_abandon(struct meter_span *span)
{
    if (!span->started_at)
        span->started_at = max_u64(span->made_at, span->meter->progress_at);
    charge_until(span, clock_now_ns());
    retire(span, BILL_MEASURED);
}

/* Where the driver cannot time the events, it is the most that the span can have lasted. */
static uint64_t length_of(const struct meter_span *span, uint64_t now, bool *exact)
{
    int64_t length;
    *exact = timers_between(&span->context->timers, span->start, span->end, &length) && length >= 0;
    if (*exact)
        return (uint64_t)length;
    return now -
           (span->started_at ? span->started_at : max_u64(span->made_at, span->meter->progress_at));
}

/*
 * Between a run's events the device may have waited for the host. It was surely busy after the last
 * launch, and before that for what the forecasts leave. Where they are far off, all the time
 * counts.
 */
static void finish_run(struct meter_span *span, uint64_t busy_ns)
{
    struct meter *meter = span->meter;
    bool surprised = busy_ns > 2 * span->expected_ns + SURPRISE_NS;
    uint64_t rest_ns = span->expected_ns - min_u64(span->expected_ns, busy_ns);
    charge(span, span->started_at, min_u64(span->busy_from, span->charged_until),
           surprised ? UINT64_MAX : rest_ns);
    /* A long launch in the middle of a run shows only where a probe comes while it runs. */
    uint64_t ahead_ns = span->busy_from - min_u64(span->busy_from, span->started_at);
    uint64_t behind_ns = span->expected_ns - min_u64(span->expected_ns, ahead_ns);
    bool suspect = span->is_probe && busy_ns > 2 * behind_ns + SUSPECT_NS;
    unsigned singles = surprised || suspect ? sampler_doubt(&meter->sampler, surprised) : 0;
    if (singles)
        forecast_doubt(&meter->forecasts, singles);
}

static bool may_be_a_wait(const struct forecast *forecast, uint64_t ns)
{
    return forecast->usual_ns && ns > WAITING_FACTOR * forecast->usual_ns + SURPRISE_NS;
}

/*
 * Of untimed spans that end between two looks, the first gets all the time and the rest none. Those
 * teach nothing, and nor does one that was mostly over before its function seemed loaded.
 */
static enum bill_end finish_single(struct meter_span *span, uint64_t busy_ns, bool exact)
{
    struct meter *meter = span->meter;
    uint64_t key = span->bill.overrun.key;
    sampler_count(&meter->sampler, 1, busy_ns);
    if ((!exact && busy_ns <= span->expected_ns) || span->busy_from > span->started_at + busy_ns)
        return BILL_MEASURED;
    bool by_nature =
        forecast_learn(&meter->forecasts, key, busy_ns, span->made_at, span->charged_until);
    struct forecast forecast = forecast_of(&meter->forecasts, key);
    meter->longest_ns = max_u64(meter->longest_ns, forecast.usual_ns);
    if (may_be_a_wait(&forecast, busy_ns))
        meter->waited_at = span->charged_until;
    return by_nature ? BILL_BY_NATURE : BILL_MEASURED;
}

static void finish(struct meter_span *span)
{
    struct meter *meter = span->meter;
    struct timers *timers = &span->context->timers;
    bool exact;
    uint64_t now = clock_now_ns(), length = length_of(span, now, &exact);
    /* Where a part has been charged, the rest follows on, so that the sum is the length. */
    if (!span->charged_until)
        span->started_at =
            timers_place(timers, span->start, span->made_at, now - min_u64(now, length));
    uint64_t ended_at = span->started_at + length;
    charge_until(span, ended_at);
    timers_give_placed(timers, span->end, span->charged_until);
    span->end = NULL;
    meter->last_ns = ended_at - min_u64(ended_at, surely_busy_from(span));
    meter->progress_at = now;
    if (span->is_run)
        finish_run(span, meter->last_ns);
    retire(span, span->is_run ? BILL_MEASURED : finish_single(span, meter->last_ns, exact));
}

static void note_if_overdue(const struct meter_span *span, uint64_t now)
{
    struct meter *meter = span->meter;
    struct forecast forecast = forecast_of(&meter->forecasts, span->bill.overrun.key);
    struct overdue late = {.key = span->bill.overrun.key,
                           .ns = now - min_u64(now, surely_busy_from(span)),
                           .waits = forecast_waits(&forecast)};
    if (may_be_a_wait(&forecast, late.ns))
        meter->waited_at = now;
    uint64_t limit = late.waits ? 2 * forecast.usual_ns + OVERDUE_WAITING_NS
                                : 2 * span->expected_ns + OVERDUE_NS;
    if (late.ns > limit && (late.waits || late.ns > meter->overdue.ns))
        meter->overdue = late;
}

/* Charges a span as far as it has run. True once it has ended. */
static bool follow(struct meter_span *span)
{
    const struct governor_driver *driver = span->meter->driver;
    struct timers *timers = &span->context->timers;
    uint64_t unfinished_at = clock_now_ns();
    if (driver->event_query(span->end) != CUDA_ERROR_NOT_READY) {
        finish(span);
        return true;
    }
    if (!span->started_at && driver->event_query(span->start) == CUDA_SUCCESS) {
        uint64_t now = clock_now_ns();
        /* Without an anchor, this is the first that we know of it. */
        span->started_at =
            timers->anchor ? timers_place(timers, span->start, span->made_at, now) : now;
    }
    if (span->started_at) {
        charge_until(span, max_u64(unfinished_at, span->started_at));
        note_if_overdue(span, unfinished_at);
    }
    return false;
}

static void collect_context(struct meter_context *context)
{
    uintptr_t blocked[STREAMS_TRACKED];
    size_t count = 0;
    list_for_each (span, &context->running, struct meter_span, link) {
        size_t i = 0;
        while (i < count && blocked[i] != span->queue)
            i++;
        if (i == count && !follow(span) && count < STREAMS_TRACKED)
            blocked[count++] = span->queue;
    }
}

void meter_collect(struct meter *meter)
{
    meter->overdue = (struct overdue){0};
    list_for_each (context, &meter->contexts, struct meter_context, link) {
        if (list_empty(&context->running) || context->paused_by)
            continue;
        if (meter->current != context->handle)
            meter->driver->ctx_set_current(context->handle);
        meter->current = context->handle;
        collect_context(context);
    }
}
