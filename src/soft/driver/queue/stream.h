/* Streams, and the order between them. */
#ifndef KERF_SOFT_DRIVER_QUEUE_STREAM_H
#define KERF_SOFT_DRIVER_QUEUE_STREAM_H

#include "soft/driver/graph/nodes.h"
#include "soft/driver/queue/hints.h"
#include "soft/driver/queue/scheduler.h"

#define STREAM_PRIORITY_GREATEST (-5)

struct stream {
    struct object object;
    struct context *context;
    struct scope *scope;
    struct list context_link;
    uint64_t id;
    unsigned flags;
    bool is_inner;
    struct hints hints;
    const struct thread *thread; /* whose per-thread default stream it is */

    /* The scheduler's. */
    struct list jobs;
    size_t depth;
    struct list busy_link;  /* in its context, while it has jobs */
    struct list queue_link; /* among the ready streams, or those parked at a fence */
    bool destroyed;         /* so it is freed once idle */

    /* While it is captured: what the next node will depend on. */
    struct capture *capture;
    struct list capture_link;
    struct nodes frontier;
};

/* DRIVER_CALL for a call that gives work to a stream, which it declares as `name`. Waits. */
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here
#define STREAM_CALL(name, handle)                                                                  \
    DRIVER_CALL();                                                                                 \
    struct stream *name;                                                                           \
    TRY(stream_find_for_work(handle, &name))
// NOLINTEND(bugprone-macro-parentheses)

/* A thread that finds so many jobs in a stream waits until half have run. */
static inline size_t stream_depth_max(void)
{
    return driver.hardware.strict ? 1024 : 4096;
}

static inline bool stream_is_legacy(const struct stream *stream)
{
    return stream == stream->scope->legacy_stream;
}

CUresult stream_create(struct scope *scope, unsigned flags, struct stream **stream);
/* The same, as cuStreamCreateWithPriority. */
CUresult stream_create_for_program(struct scope *scope, unsigned flags, int priority,
                                   CUstream *handle);
/* For the driver's own use: it waits for nothing that it is not told to. */
CUresult stream_create_inner(struct scope *scope, struct stream **stream);
/* The stream is freed once it has run what it holds. */
void stream_destroy(void *stream);
/* Understands the null, legacy and per-thread handles. The stream's context may have failed. */
CUresult stream_find(CUstream handle, struct stream **stream);
/* The same, for a stream that can take more work. Waits. */
CUresult stream_find_for_work(CUstream handle, struct stream **stream);
/* Ends the calling thread's per-thread streams. */
void stream_end_thread(void);

/* Applies the legacy stream's rule to whatever the stream gets next. */
CUresult stream_order(struct stream *stream);
/* A new inner stream that ends after all that the scope's streams hold, and holds none of them up.
 */
CUresult stream_gather(struct scope *scope, struct stream **gatherer);
/* Queues or captures the work, and releases it. Waits where the work is brief. */
CUresult stream_submit(struct stream *stream, struct work *work);
/* Runs the work on this thread in its turn, and releases it. Waits. */
CUresult stream_run(struct stream *stream, struct work *work);

/* These wait for the work that is queued now. Only the first gives the context's sticky error. */
CUresult stream_wait(struct stream *stream);
CUresult stream_wait_scope(struct scope *scope);
CUresult stream_wait_context(struct context *context);
CUresult stream_wait_everything(void);
/* What happens when a program has synchronised: kernels' output appears, and pools shrink. */
void stream_synchronized(void);

#endif
