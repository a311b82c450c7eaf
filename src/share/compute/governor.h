/*
 * Holds a process to its tenant's share of device time (--compute, --weight). It puts events around
 * launches, and a thread for each device reads them. One for each process; any thread may call it.
 * errno is left alone.
 *
 *     if (!governor_active(governor))
 *         return launch(...);
 *     struct governor_ticket ticket = {.run = runs_join(&governor->runs, &launch)};
 *     if (!ticket.run)
 *         ticket = governor_before(governor, device, &launch);
 *     CUresult result = launch(...);
 *     governor_after(&ticket, result == CUDA_SUCCESS);
 *
 * launch_gate.h has the inline ones.
 */
#ifndef KERF_SHARE_COMPUTE_GOVERNOR_H
#define KERF_SHARE_COMPUTE_GOVERNOR_H

#include "share/compute/driver.h"
#include "share/tenant/tenant.h"

struct governor;

/* Anything that takes device time: a kernel, a graph, a copy or a memset. */
struct governor_launch {
    CUcontext context;    /* the stream's; runs_join needs it only for the legacy stream */
    CUstream stream;      /* never NULL: CU_STREAM_LEGACY or CU_STREAM_PER_THREAD stands for that */
    uint64_t key;         /* from forecast_key */
    const void *function; /* what its first launch may have to load, or NULL */
    bool is_graph;
};

/* Both pointers are NULL for a launch that is not measured. */
struct governor_ticket {
    struct run *run;
    struct meter_span *span;
    bool is_refused; /* its limit could not be enforced, as a message has said */
};

/*
 * For a tenant that has joined. Copies the table. NULL without memory. The child of a fork drops
 * its parent's governor, and creates another.
 */
struct governor *governor_create(struct tenant *tenant, const struct governor_driver *driver);

/* Once a device has a context, and so the driver is initialised. */
void governor_expect(struct governor *governor, struct tenant_device *device);

/* Waits until the tenant may launch. Not for a launch into a capture, which runs nothing. */
struct governor_ticket governor_before(struct governor *governor, struct tenant_device *device,
                                       const struct governor_launch *launch);
/* For a ticket with a span. */
void governor_submit(struct meter_span *span, bool launched);

/*
 * Before anything on a stream that is no device time, or that an event must not follow: a wait, a
 * copy to the host, the start of a capture, the stream's end. NULL stands for all streams.
 */
void governor_interrupt(struct governor *governor, CUstream stream);

/* The program's cuStreamQuery. A stream gets a moment to pass an event that has just been added. */
CUresult governor_query(const struct governor *governor, CUresult (*query)(CUstream),
                        CUstream stream);

/* A call that may end contexts. `covers` runs under a lock, and must not call the driver. */
struct governor_ending {
    bool (*covers)(const struct governor_ending *ending, const struct tenant_device *device,
                   CUcontext context);
};

/* Before the call: waits a while for their work, and lets go of their events. */
void governor_pause(struct governor *governor, const struct governor_ending *ending);
/* After it. Work that was still running in contexts that have ended is charged up to now. */
void governor_resume(struct governor *governor, const struct governor_ending *ending,
                     bool has_ended);

#endif
