#include "share/compute/meter.h"

#include <pthread.h>
#include <stdlib.h>

/* What a launch with no forecast counts for in the queue, so that only a few get in. */
#define UNKNOWN_QUEUED_NS (16 * NS_PER_MS)
/* Elapsed times are floats, and lose precision with distance. */
#define ANCHOR_LIFE_NS (200 * NS_PER_MS)
#define STREAMS_TRACKED 64
#define ANY_SHAPE UINT64_MAX

struct context {
    struct list link, running, spare;
    CUcontext handle;
    unsigned open; /* spans between meter_begin and meter_submit */
    bool forgotten;
    /* A finished event, and our best idea of when it happened on the host's clock. */
    CUevent anchor;
    int64_t anchor_ns;
};

struct meter_span {
    struct list link;
    struct meter *meter;
    struct context *context;
    CUevent start, end;
    struct meter_launch launch;
    uintptr_t queue; /* spans of one queue end in order */
    uint64_t submitted_at;
    uint64_t started_at; /* 0 until it has been seen to start */
    uint64_t not_before, charged_until;
    uint64_t left_ns;
    bool unknown;
};

static uint64_t key_of(const void *work, uint64_t shape)
{
    uint64_t key =
        ((uintptr_t)work + shape * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xbf58476d1ce4e5b9);
    return key ^ key >> 32;
}

static uint64_t look_up(const struct meter *meter, const void *work, uint64_t shape)
{
    uint64_t key = key_of(work, shape);
    const struct forecast *forecast = &meter->forecasts[key % METER_FORECASTS];
    return forecast->key == key ? forecast->ns : 0;
}

static void remember(struct meter *meter, const void *work, uint64_t shape, uint64_t ns)
{
    uint64_t key = key_of(work, shape);
    meter->forecasts[key % METER_FORECASTS] = (struct forecast){key, max_u64(ns, 1)};
}

void meter_init(struct meter *meter, const struct governor_driver *driver,
                struct tenant_device *device)
{
    meter->driver = driver;
    meter->device = device;
    list_init(&meter->contexts);
}

uint64_t meter_forecast(const struct meter *meter, const struct meter_launch *launch)
{
    return look_up(meter, launch->work, launch->shape);
}

static struct context *find_context(struct meter *meter, CUcontext handle)
{
    list_for_each (context, &meter->contexts, struct context, link)
        if (context->handle == handle)
            return context;
    return NULL;
}

static struct context *current_context(struct meter *meter)
{
    CUcontext handle = NULL;
    if (meter->driver->ctx_get_current(&handle) || !handle)
        return NULL;
    struct context *context = find_context(meter, handle);
    if (context)
        return context;
    context = calloc(1, sizeof *context);
    if (context) {
        context->handle = handle;
        list_init(&context->running);
        list_init(&context->spare);
        list_append(&meter->contexts, &context->link);
    }
    return context;
}

static void destroy_span(const struct meter *meter, struct meter_span *span)
{
    list_remove(&span->link);
    if (span->start)
        meter->driver->event_destroy(span->start);
    if (span->end)
        meter->driver->event_destroy(span->end);
    free(span);
}

/* A spare span, or a new one. It may lack an event, which became the context's anchor. */
static struct meter_span *take_span(struct meter *meter, struct context *context)
{
    struct meter_span *span =
        list_member(&context->spare, context->spare.prev, offsetof(struct meter_span, link));
    if (!span && (span = calloc(1, sizeof *span)))
        list_init(&span->link);
    if (!span)
        return NULL;
    list_remove(&span->link);
    if ((span->start || !meter->driver->event_create(&span->start, CU_EVENT_DEFAULT)) &&
        (span->end || !meter->driver->event_create(&span->end, CU_EVENT_DEFAULT)))
        return span;
    destroy_span(meter, span);
    return NULL;
}

struct meter_span *meter_begin(struct meter *meter, struct meter_launch *launch)
{
    struct context *context = current_context(meter);
    struct meter_span *span = context ? take_span(meter, context) : NULL;
    uint64_t now = clock_now_ns(), forecast = meter_forecast(meter, launch);
    if (span && meter->driver->event_record(span->start, launch->stream)) {
        destroy_span(meter, span);
        span = NULL;
    }
    if (!span)
        return NULL;

    span->meter = meter;
    span->context = context;
    span->launch = *launch;
    span->queue = launch->stream == CU_STREAM_PER_THREAD ? (uintptr_t)pthread_self()
                                                         : (uintptr_t)launch->stream;
    span->submitted_at = now;
    span->started_at = span->not_before = span->charged_until = 0;
    span->unknown = !forecast;
    span->left_ns = forecast ? forecast : UNKNOWN_QUEUED_NS;
    context->open++;
    if (!meter->in_flight++)
        meter->progress_at = now;
    meter->unknown += span->unknown;
    meter->queued_ns += span->left_ns;
    return span;
}

bool meter_mark_end(struct meter_span *span)
{
    return span->meter->driver->event_record(span->end, span->launch.stream) == CUDA_SUCCESS;
}

struct meter *meter_of(const struct meter_span *span)
{
    return span->meter;
}

static void retire(struct meter_span *span)
{
    struct meter *meter = span->meter;
    meter->in_flight--;
    meter->unknown -= span->unknown;
    meter->queued_ns -= span->left_ns;
    list_remove(&span->link);
    list_append(&span->context->spare, &span->link);
}

static void destroy_context(const struct meter *meter, struct context *context)
{
    list_for_each (span, &context->spare, struct meter_span, link)
        destroy_span(meter, span);
    if (context->anchor)
        meter->driver->event_destroy(context->anchor);
    free(context);
}

void meter_submit(struct meter_span *span, bool measurable)
{
    struct meter *meter = span->meter;
    struct context *context = span->context;
    context->open--;
    if (measurable && !context->forgotten) {
        /* A function's first launch may compile or load it, while the device is idle. */
        if (span->unknown && !look_up(meter, span->launch.work, ANY_SHAPE)) {
            span->not_before = clock_now_ns();
            remember(meter, span->launch.work, ANY_SHAPE, 1);
        }
        list_append(&context->running, &span->link);
        return;
    }
    pace_refund(meter->device, &span->launch.advance);
    retire(span);
    if (context->forgotten && !context->open)
        destroy_context(meter, context);
}

static bool elapsed_ns(const struct meter *meter, CUevent from, CUevent to, int64_t *ns)
{
    float ms = 0;
    bool known = meter->driver->event_elapsed_time(&ms, from, to) == CUDA_SUCCESS;
    *ns = (int64_t)((double)ms * 1e6);
    return known;
}

/* An event cannot precede its recording, or follow the moment when it is seen to be done. */
static void place_start(struct meter_span *span, uint64_t length, uint64_t now)
{
    struct context *context = span->context;
    int64_t offset = 0;
    bool anchored =
        context->anchor && elapsed_ns(span->meter, context->anchor, span->start, &offset);
    int64_t guess = anchored ? context->anchor_ns + offset : 0;
    span->started_at = max_u64(guess > 0 ? (uint64_t)guess : 0, span->submitted_at);
    span->started_at = min_u64(span->started_at, now - min_u64(now, length));
    if (anchored)
        context->anchor_ns = (int64_t)span->started_at - offset;
}

static void charge_until(struct meter_span *span, uint64_t until)
{
    uint64_t from = max_u64(max_u64(span->started_at, span->not_before), span->charged_until);
    if (until <= from)
        return;
    pace_charge(span->meter->device, from, until, &span->launch.advance);
    span->charged_until = until;
    uint64_t done = span->unknown ? 0 : min_u64(until - from, span->left_ns);
    span->left_ns -= done;
    span->meter->queued_ns -= done;
}

static void renew_anchor(struct meter_span *span, uint64_t ended_at)
{
    struct context *context = span->context;
    if (context->anchor && (int64_t)ended_at - context->anchor_ns < (int64_t)ANCHOR_LIFE_NS)
        return;
    CUevent old = context->anchor;
    context->anchor = span->end;
    context->anchor_ns = (int64_t)ended_at;
    span->end = old;
}

/* Where the driver cannot time the events, it is the most that the span can have lasted. */
static uint64_t length_of(const struct meter_span *span, uint64_t now, bool *exact)
{
    int64_t length;
    *exact = elapsed_ns(span->meter, span->start, span->end, &length) && length >= 0;
    if (*exact)
        return (uint64_t)length;
    return now - (span->started_at ? span->started_at
                                   : max_u64(span->submitted_at, span->meter->progress_at));
}

static void finish(struct meter_span *span)
{
    struct meter *meter = span->meter;
    bool exact;
    uint64_t now = clock_now_ns(), length = length_of(span, now, &exact);
    /* Where a part has been charged, the rest follows on, so that the sum is the length. */
    if (!span->charged_until)
        place_start(span, length, now);
    uint64_t ended_at = span->started_at + length;
    charge_until(span, ended_at);
    renew_anchor(span, ended_at);
    meter->last_ns = ended_at - min_u64(ended_at, max_u64(span->started_at, span->not_before));
    meter->longest_ns = max_u64(meter->longest_ns, meter->last_ns);
    /* Of untimed spans that end between two looks, the first gets all the time and the rest none.
     */
    if (exact || meter->last_ns > meter_forecast(meter, &span->launch))
        remember(meter, span->launch.work, span->launch.shape, meter->last_ns);
    meter->progress_at = now;
    pace_refund(meter->device, &span->launch.advance);
    retire(span);
}

/* Charges a span as far as it has run. True once it has ended. */
static bool follow(struct meter_span *span)
{
    const struct governor_driver *driver = span->meter->driver;
    uint64_t unfinished_at = clock_now_ns();
    if (driver->event_query(span->end) != CUDA_ERROR_NOT_READY) {
        finish(span);
        return true;
    }
    if (!span->started_at && driver->event_query(span->start) == CUDA_SUCCESS) {
        /* Without an anchor, this is the first that we know of it. */
        if (span->context->anchor)
            place_start(span, 0, clock_now_ns());
        else
            span->started_at = clock_now_ns();
    }
    if (span->started_at)
        charge_until(span, unfinished_at);
    return false;
}

static void collect_context(struct context *context)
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
    list_for_each (context, &meter->contexts, struct context, link) {
        if (list_empty(&context->running))
            continue;
        meter->driver->ctx_set_current(context->handle);
        collect_context(context);
        meter->driver->ctx_set_current(NULL);
    }
}

void meter_forget_context(struct meter *meter, CUcontext handle)
{
    struct context *context = find_context(meter, handle);
    if (!context)
        return;
    /* What cannot be followed any longer keeps its advance as its charge. */
    list_for_each (span, &context->running, struct meter_span, link)
        retire(span);
    list_remove(&context->link);
    context->forgotten = true;
    if (!context->open)
        destroy_context(meter, context);
}
