/*
 * Holds a process to its tenant's share of device time (--compute, --weight). It brackets launches
 * with events, and a thread of its own reads them. One for each process; any thread may call it.
 * errno is left alone.
 *
 *     if (!governor_active(governor))
 *         return launch(...);
 *     struct meter_span *span = governor_before(governor, device, stream, function, shape);
 *     CUresult result = launch(...);
 *     governor_after(governor, span, result == CUDA_SUCCESS);
 */
#ifndef KERF_SHARE_COMPUTE_GOVERNOR_H
#define KERF_SHARE_COMPUTE_GOVERNOR_H

#include <cuda.h>

#include "share/tenant/tenant.h"

/* The real driver's functions. The last two may be NULL. */
struct governor_driver {
    CUresult (*ctx_get_current)(CUcontext *);
    CUresult (*ctx_set_current)(CUcontext);
    CUresult (*event_create)(CUevent *, unsigned);
    CUresult (*event_destroy)(CUevent);
    CUresult (*event_record)(CUevent, CUstream);
    CUresult (*event_query)(CUevent);
    CUresult (*event_elapsed_time)(float *, CUevent, CUevent);
    CUresult (*stream_is_capturing)(CUstream, CUstreamCaptureStatus *);
    CUresult (*thread_exchange_stream_capture_mode)(CUstreamCaptureMode *);
};

struct governor;
struct meter_span;

/*
 * For a tenant that has joined. Copies the table, and may start the thread. NULL without memory.
 * The child of a fork drops its parent's governor, and creates another.
 */
struct governor *governor_create(struct tenant *tenant, const struct governor_driver *driver);

/* Whether launches need the calls below. One load. It can turn true in a tenant with no limit. */
bool governor_active(const struct governor *governor);

/*
 * Waits until the tenant may launch. `stream` is CU_STREAM_PER_THREAD where a null stream means
 * that. `work` is the function or graph, and `shape` any number that changes with its grid:
 * together they predict its length. NULL where the launch is not measured, as in a capture.
 */
struct meter_span *governor_before(struct governor *governor, struct tenant_device *device,
                                   CUstream stream, const void *work, uint64_t shape);
/* `span` may be NULL. */
void governor_after(struct governor *governor, struct meter_span *span, bool launched);

/* Before a context is destroyed, reset or released: drops the events that it owns. */
void governor_forget_context(struct governor *governor, CUcontext context);

#endif
