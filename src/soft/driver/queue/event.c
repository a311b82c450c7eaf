#include "soft/driver/queue/event.h"

#include <stdlib.h>

#include "base/clock.h"
#include "soft/driver/code/output.h"
#include "soft/driver/core/thread.h"
#include "soft/driver/graph/capture.h"
#include "soft/driver/queue/shared_event.h"

/* A graph's node that records or waits. The id tells whether the handle is still that event. */
struct event_node {
    struct work work;
    CUevent handle;
    uint64_t id;
};

void event_destroy(void *object)
{
    struct event *event = object;
    fence_release(event->fence);
    nodes_clear(&event->frontier);
    shared_event_release(event->shared);
    object_delete(event);
}

CUresult event_create(unsigned flags, struct event **event)
{
    struct context *context = thread_context();
    *event = object_new(sizeof **event, OBJECT_EVENT);
    REQUIRE_MEMORY(*event);
    (*event)->context = context;
    (*event)->scope = thread_scope();
    (*event)->id = driver_new_id();
    (*event)->flags = flags;
    context_adopt(context, &(*event)->object, event_destroy);
    return CUDA_SUCCESS;
}

static CUresult find(CUevent handle, struct event **event)
{
    *event = object_find(handle, OBJECT_EVENT);
    REQUIRE_OR(*event, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE_OR(!(*event)->scope->has_ended, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    return context_status((*event)->context);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags)
{
    CONTEXT_CALL(context);
    struct event *event;
    REQUIRE(phEvent &&
            !(Flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS)));
    REQUIRE(!(Flags & CU_EVENT_INTERPROCESS) || (Flags & CU_EVENT_DISABLE_TIMING));
    TRY(event_create(Flags, &event));
    CUresult result =
        Flags & CU_EVENT_INTERPROCESS ? shared_event_create(&event->shared) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        *phEvent = (CUevent)event;
    else
        event_destroy(event);
    return result;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    DRIVER_CALL();
    struct event *event = object_find(hEvent, OBJECT_EVENT);
    REQUIRE_OR(event, CUDA_ERROR_INVALID_HANDLE);
    event_destroy(event);
    return CUDA_SUCCESS;
}

bool event_passed(const struct event *event)
{
    return event->shared ? shared_event_passed(event->shared) : fence_passed(event->fence);
}

static CUresult mark(struct event *event, struct stream *stream)
{
    if (event->shared)
        TRY(shared_event_record(event->shared, stream));
    fence_replace(&event->fence, scheduler_tail(stream));
    event->time_ns = clock_now_ns();
    event->capture_id = 0;
    return CUDA_SUCCESS;
}

static CUresult await(const struct event *event, struct stream *stream)
{
    return event->shared ? shared_event_queue_wait(event->shared, stream)
                         : scheduler_queue_wait(stream, event->fence);
}

static void describe_node(struct work *work, CUgraphNodeParams *params)
{
    params->eventRecord.event = ((struct event_node *)work)->handle;
}

static CUresult check_node(struct work *work)
{
    const struct event_node *node = (struct event_node *)work;
    const struct event *event = object_find(node->handle, OBJECT_EVENT);
    return event && event->id == node->id ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult launch_node(struct work *work, struct stream *stream, void *ticket)
{
    struct event *event = (struct event *)((struct event_node *)work)->handle;
    return work->type->node_type == CU_GRAPH_NODE_TYPE_EVENT_RECORD ? mark(event, stream)
                                                                    : await(event, stream);
}

CUresult event_work(const CUgraphNodeParams *params, struct work **work)
{
    static const struct work_type records = {.node_type = CU_GRAPH_NODE_TYPE_EVENT_RECORD,
                                             .describe = describe_node,
                                             .check = check_node,
                                             .launch = launch_node};
    static const struct work_type waits = {.node_type = CU_GRAPH_NODE_TYPE_WAIT_EVENT,
                                           .describe = describe_node,
                                           .check = check_node,
                                           .launch = launch_node};
    const struct event *event = object_find(params->eventRecord.event, OBJECT_EVENT);
    REQUIRE(event);
    struct event_node *node =
        work_new(params->type == records.node_type ? &records : &waits, sizeof *node);
    REQUIRE_MEMORY(node);
    node->handle = params->eventRecord.event;
    node->id = event->id;
    *work = &node->work;
    return CUDA_SUCCESS;
}

/* The "external" flags: the captured graph gets a node that uses the real event. */
static CUresult capture_node(struct stream *stream, CUgraphNodeType type, CUevent event)
{
    struct work *work;
    REQUIRE_OR(stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    TRY(event_work(&(CUgraphNodeParams){.type = type, .eventRecord.event = event}, &work));
    return stream_submit(stream, work);
}

CUresult event_record(struct event *event, struct stream *stream)
{
    REQUIRE_OR(event->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    if (stream->capture)
        return capture_record_event(stream, event);
    TRY(stream_order(stream));
    /* On a GPU a record takes a place in the queue. */
    if (driver.hardware.strict)
        TRY(scheduler_hold(stream, NULL));
    return mark(event, stream);
}

CUresult cuEventRecordWithFlags(CUevent hEvent, CUstream hStream, unsigned int flags)
{
    STREAM_CALL(stream, hStream);
    struct event *event;
    REQUIRE(!(flags & ~CU_EVENT_RECORD_EXTERNAL));
    TRY(find(hEvent, &event));
    return flags ? capture_node(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD, hEvent)
                 : event_record(event, stream);
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    return cuEventRecordWithFlags(hEvent, hStream, 0);
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags)
{
    STREAM_CALL(stream, hStream);
    struct event *event;
    REQUIRE(!(Flags & ~CU_EVENT_WAIT_EXTERNAL));
    TRY(find(hEvent, &event));
    if (Flags)
        return capture_node(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT, hEvent);
    if (event->capture_id || stream->capture)
        return capture_wait_event(stream, event);
    /* A wait counts as work for the legacy stream's rule, even for an event that has passed. */
    TRY(stream_order(stream));
    return await(event, stream);
}

/* An event that stands for a point in a graph says nothing about time. */
static CUresult find_real(CUevent handle, struct event **event)
{
    TRY(find(handle, event));
    return (*event)->capture_id ? capture_forbid_event(*event) : CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    DRIVER_CALL();
    struct event *event;
    TRY(find_real(hEvent, &event));
    TRY(capture_forbid_unsafe_call());
    REQUIRE_OR(event_passed(event), CUDA_ERROR_NOT_READY);
    output_flush();
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent hEvent)
{
    DRIVER_CALL();
    struct event *event;
    TRY(find_real(hEvent, &event));
    TRY(capture_forbid_unsafe_call());
    struct context *context = event->context;
    TRY(event->shared ? shared_event_wait(event->shared, context) : fence_wait(event->fence));
    stream_synchronized();
    return context_status(context);
}

static CUresult find_timed(CUevent handle, struct event **event)
{
    TRY(find_real(handle, event));
    REQUIRE_OR((*event)->time_ns && !((*event)->flags & CU_EVENT_DISABLE_TIMING),
               CUDA_ERROR_INVALID_HANDLE);
    return CUDA_SUCCESS;
}

static uint64_t time_of(const struct event *event)
{
    return event->fence ? event->fence->time_ns : event->time_ns;
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    DRIVER_CALL();
    struct event *start, *end;
    REQUIRE(pMilliseconds);
    TRY(find_timed(hStart, &start));
    TRY(find_timed(hEnd, &end));
    REQUIRE_OR(event_passed(start) && event_passed(end), CUDA_ERROR_NOT_READY);
    *pMilliseconds = (float)((double)(int64_t)(time_of(end) - time_of(start)) / NS_PER_MS);
    return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent)
{
    DRIVER_CALL();
    struct scope *scope;
    struct event *event;
    struct stream *gatherer;
    TRY(scope_find(hCtx, &scope));
    TRY(find(hEvent, &event));
    TRY(capture_forbid_in_scope(scope));
    REQUIRE_OR(event->context == scope->context, CUDA_ERROR_INVALID_HANDLE);
    TRY(stream_gather(scope, &gatherer));
    CUresult result = mark(event, gatherer);
    stream_destroy(gatherer);
    return result;
}

/* A new stream waits for the old gate, so its end can be the next one. */
static CUresult move_gate(struct scope *scope, const struct event *event)
{
    struct stream *keeper;
    TRY(stream_create(scope, CU_STREAM_NON_BLOCKING, &keeper));
    CUresult result = await(event, keeper);
    fence_replace(&scope->gate, scheduler_tail(keeper));
    stream_destroy(keeper);
    return result;
}

CUresult cuCtxWaitEvent(CUcontext hCtx, CUevent hEvent)
{
    DRIVER_CALL();
    struct scope *scope;
    struct event *event;
    TRY(scope_find(hCtx, &scope));
    TRY(find(hEvent, &event));
    TRY(capture_forbid_in_scope(scope));
    if (event->capture_id) {
        capture_forbid_event(event);
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    TRY(move_gate(scope, event));
    list_for_each (stream, &scope->context->streams, struct stream, context_link) {
        if (scope_covers(scope, stream->scope) && !stream->is_inner)
            TRY(scheduler_queue_wait(stream, scope->gate));
    }
    return CUDA_SUCCESS;
}
