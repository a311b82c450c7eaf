/*
 * Measures one process's work on one device. A span is a launch, or a run of brief ones, between
 * two events. It is placed on the host's clock and charged to the tenant as it runs. The meter
 * never waits for the device. One thread at a time, but for the two calls that record events.
 */
#ifndef KERF_SHARE_COMPUTE_METER_H
#define KERF_SHARE_COMPUTE_METER_H

#include "base/list.h"
#include "share/compute/forecast.h"
#include "share/compute/governor.h"
#include "share/compute/pace.h"
#include "share/compute/sampler.h"
#include "share/compute/timers.h"

/* A span that has been running for much longer than expected. */
struct overdue {
    uint64_t key, ns;
    bool waits; /* see forecast_waits */
};

struct meter {
    const struct governor_driver *driver;
    struct list contexts;
    CUcontext current;    /* in the thread that collects */
    unsigned in_flight;   /* spans from meter_begin until they have been seen to end */
    unsigned unknown;     /* those of them with no sure forecast */
    uint64_t launches;    /* in them */
    uint64_t queued_ns;   /* the time that they are expected to take from now */
    uint64_t progress_at; /* when one last ended, or began with none in flight */
    uint64_t waited_at;   /* when one last took long enough to have waited for a peer */
    uint64_t last_ns;
    uint64_t longest_ns; /* of the usual lengths */
    struct overdue overdue;
    struct pace pace;
    struct sampler sampler;
    struct forecasts forecasts;
};

struct meter_context {
    struct list link, running;
    CUcontext handle;
    unsigned open; /* spans between meter_begin and meter_submit */
    const struct governor_ending *paused_by;
    bool is_gone;
    struct timers timers;
};

struct meter_span {
    struct list link;
    struct meter *meter;
    struct meter_context *context;
    CUevent start, end;
    CUstream stream;
    uintptr_t queue; /* spans of one queue end in order */
    const void *function;
    struct bill bill;
    uint64_t launches;
    uint64_t expected_ns, left_ns;
    bool is_unknown, is_run, is_probe;
    uint64_t made_at;
    uint64_t started_at; /* 0 until it has been seen to start */
    uint64_t busy_from;  /* before this the device may have been idle, with the span begun */
    uint64_t charged_until;
};

void meter_init(struct meter *meter, const struct governor_driver *driver,
                struct tenant_device *device);

/* Takes over the bill. NULL where the driver gives no event. */
struct meter_span *meter_begin(struct meter *meter, const struct governor_launch *launch,
                               struct bill *bill, bool is_run);

/* These record an event, which may block, so other threads may use the meter meanwhile. */
bool meter_mark_start(struct meter_span *span);
bool meter_mark_end(struct meter_span *span);

/* What a run has turned out to hold. */
struct run_content {
    uint64_t launches, expected_ns;
    uint64_t sealed_at; /* no launch was begun after this */
    bool is_probe;      /* the program had no say in that moment */
};
void meter_fill_run(struct meter_span *span, const struct run_content *content);

enum span_outcome {
    SPAN_TIMED,   /* both events are recorded */
    SPAN_DRAINED, /* a run whose stream was found idle, so that it needed no second event */
    SPAN_UNTIMED, /* the driver refused an event */
    SPAN_EMPTY,   /* the driver refused the launch */
};
void meter_submit(struct meter_span *span, enum span_outcome outcome);

/* Charges what has run since the last call. Always from one thread, whose context it changes. */
void meter_collect(struct meter *meter);

/* The contexts: meter_contexts.c. */

/* NULL without memory. */
struct meter_context *meter_context_of(struct meter *meter, CUcontext handle);
/* Frees a context that is gone, once no span is open in it. */
void meter_context_release(struct meter_context *context);
/* Whether any span is in flight in a context that may end. */
bool meter_is_using(const struct meter *meter, const struct governor_ending *ending);
/* From a pause until its resume, the events that are in flight there are left alone. */
void meter_pause(struct meter *meter, const struct governor_ending *ending);
void meter_resume(struct meter *meter, const struct governor_ending *ending, bool has_ended);

/* For meter_contexts.c: charges a span up to now, and frees it without touching its events. */
void meter_abandon(struct meter_span *span);

#endif
