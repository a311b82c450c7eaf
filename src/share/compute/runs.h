/*
 * Runs: brief launches in one stream that share a pair of events, since an event costs as much as
 * such a kernel. A launch joins an open run with no lock and no call to the driver. Anybody may
 * seal a run, after which none joins, and whoever finds it sealed with no launch under way closes
 * it: records the second event, and hands the span to the meter. Any thread, with no lock held.
 */
#ifndef KERF_SHARE_COMPUTE_RUNS_H
#define KERF_SHARE_COMPUTE_RUNS_H

#include "share/compute/meter.h"

#define RUN_SETS 16
#define RUN_WAYS 4

/* A run's state: what is left of its time and of its launches, the launches under way, a flag. */
#define RUN_TIME_MASK ((UINT64_C(1) << 24) - 1)
#define RUN_LAUNCH (UINT64_C(1) << 24)
#define RUN_LAUNCH_MASK (UINT64_C(0xffff) << 24)
#define RUN_INSIDE (UINT64_C(1) << 40)
#define RUN_INSIDE_MASK (UINT64_C(0xffff) << 40)
#define RUN_OPEN (UINT64_C(1) << 56)

struct run {
    alignas(CACHE_LINE) _Atomic uintptr_t queue; /* 0 while it is free */
    _Atomic uint64_t state;
    struct meter *_Atomic meter;
    _Atomic(CUcontext) context;
    _Atomic uint64_t sealed_at;
    atomic_bool is_legacy, is_probe;
    /* For whoever is inside it, or closes it. */
    struct runs *runs;
    struct meter_span *span;
    uint64_t launches;     /* that it could hold */
    _Atomic uint64_t seen; /* its state at the monitor's last look */
};

struct runs {
    struct run sets[RUN_SETS][RUN_WAYS];
    _Atomic uint64_t taken;         /* a bit for each that is not free */
    _Atomic uint64_t pending_until; /* see governor_query */
};

/* Each context has a legacy stream of its own. No other thread can reach a per-thread stream. */
static inline uintptr_t runs_queue_of(const struct governor_launch *launch)
{
    if (launch->stream == CU_STREAM_LEGACY)
        return ~(uintptr_t)launch->context;
    return launch->stream == CU_STREAM_PER_THREAD ? 0 : (uintptr_t)launch->stream;
}

static inline struct run *runs_set_of(struct runs *runs, uintptr_t queue)
{
    return runs->sets[queue * UINT64_C(0x9e3779b97f4a7c15) >> 60];
}

/* For the last launch out of a sealed run. */
void run_close_after_launch(struct run *run);

static inline void run_leave(struct run *run)
{
    uint64_t before = atomic_fetch_sub(&run->state, RUN_INSIDE);
    if (UNLIKELY((before & (RUN_OPEN | RUN_INSIDE_MASK)) == RUN_INSIDE))
        run_close_after_launch(run);
}

static inline bool run_enter(struct run *run, uint64_t key)
{
    uint64_t state = run->state;
    /* The meter is set before a run first opens, and never cleared. */
    uint64_t ns = state & RUN_OPEN ? forecast_brief(&run->meter->forecasts, key) : 0;
    while (ns && state & RUN_OPEN && state & RUN_LAUNCH_MASK && (state & RUN_TIME_MASK) >= ns)
        if (atomic_compare_exchange_weak(&run->state, &state, state + RUN_INSIDE - RUN_LAUNCH - ns))
            return true;
    return false;
}

/* The run that the launch has joined, and must leave once it is made; or NULL. */
static inline struct run *runs_join(struct runs *runs, const struct governor_launch *launch)
{
    uintptr_t queue = runs_queue_of(launch);
    struct run *run = runs_set_of(runs, queue), *end = run + RUN_WAYS;
    for (; queue && run < end; run++) {
        if (run->queue != queue || !run_enter(run, launch->key))
            continue;
        /* It may have been closed and opened for another stream in between. */
        if (LIKELY(run->queue == queue))
            return run;
        run_leave(run);
    }
    return NULL;
}

/*
 * The device, where the launch's stream has an open run in the launch's context, and so is not
 * capturing; or NULL. It spares a launch that finds that run full its questions to the driver.
 */
struct tenant_device *runs_device_of(struct runs *runs, const struct governor_launch *launch);

/* Takes a place for a run of the launch's stream, or gives NULL. */
struct run *runs_claim(struct runs *runs, const struct governor_launch *launch);
void run_free(struct run *run);
/* Opens it for `launches`, with the first inside. The span's first event is recorded. */
void run_open(struct run *run, struct meter_span *span, unsigned launches);

/*
 * Ends the runs that must not go on beside other work in that stream, or with no stream all runs.
 * With a meter, only those of its device.
 */
void runs_interrupt(struct runs *runs, const struct meter *meter, CUcontext context,
                    CUstream stream);

/* For a meter's monitor: seals its runs that nothing has joined since the last call, or `all`. */
void runs_probe(struct runs *runs, const struct meter *meter, bool all);

#endif
