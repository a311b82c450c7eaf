/*
 * Measures one process's launches on one device: a pair of events around each, placed on the host's
 * clock and charged to the tenant as they run. It never waits for the device. One thread at a time.
 */
#ifndef KERF_SHARE_COMPUTE_METER_H
#define KERF_SHARE_COMPUTE_METER_H

#include "base/list.h"
#include "share/compute/governor.h"
#include "share/compute/pace.h"

#define METER_FORECASTS 2048

struct forecast {
    uint64_t key, ns;
};

struct meter {
    const struct governor_driver *driver;
    struct tenant_device *device;
    struct list contexts;
    unsigned in_flight;   /* launches from meter_begin until they have been seen to end */
    unsigned unknown;     /* those of them with no forecast */
    uint64_t queued_ns;   /* the time that they are expected to take from now */
    uint64_t progress_at; /* when one last ended, or began with none in flight */
    uint64_t last_ns, longest_ns;
    struct forecast forecasts[METER_FORECASTS];
};

/* A launch that is about to be made. */
struct meter_launch {
    CUstream stream;
    const void *work;
    uint64_t shape;
    struct advance advance;
};

void meter_init(struct meter *meter, const struct governor_driver *driver,
                struct tenant_device *device);

/* How long the same launch took last time, or 0. */
uint64_t meter_forecast(const struct meter *meter, const struct meter_launch *launch);

/* Takes over the launch's advance. NULL where the driver gives or records no event. */
struct meter_span *meter_begin(struct meter *meter, struct meter_launch *launch);
/* Records the closing event. For the launching thread, which need not be alone. */
bool meter_mark_end(struct meter_span *span);
struct meter *meter_of(const struct meter_span *span);
void meter_submit(struct meter_span *span, bool measurable);

/* Charges what has run since the last call. It leaves the thread with no current context. */
void meter_collect(struct meter *meter);

void meter_forget_context(struct meter *meter, CUcontext handle);

#endif
