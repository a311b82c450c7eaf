#include "soft/driver/graph/capture.h"

#include <stdlib.h>

#include "soft/driver/core/thread.h"
#include "soft/driver/graph/graph.h"
#include "soft/driver/queue/event.h"

struct capture {
    struct list link;
    uint64_t id;
    struct graph *graph;
    bool owns_graph;
    CUstreamCaptureMode mode;
    const struct thread *thread;
    struct stream *origin;
    struct list streams;
    struct nodes
        dropped; /* what the program took out of a stream's dependencies, and need not join */
    bool spoilt;
};

static struct list captures = LIST_EMPTY_INIT(captures);

static CUresult spoil(struct capture *capture, CUresult error)
{
    capture->spoilt = true;
    return error;
}

static struct capture *capture_with_id(uint64_t id)
{
    list_for_each (capture, &captures, struct capture, link) {
        if (capture->id == id)
            return capture;
    }
    return NULL;
}

/* A capture that using this stream would wait for, because it is the legacy stream. */
static struct capture *implied_capture(const struct stream *stream)
{
    if (!stream_is_legacy(stream))
        return NULL;
    list_for_each (capture, &captures, struct capture, link) {
        list_for_each (member, &capture->streams, struct stream, capture_link) {
            if (member->scope == stream->scope && !(member->flags & CU_STREAM_NON_BLOCKING))
                return capture;
        }
    }
    return NULL;
}

CUresult capture_check_stream(struct stream *stream)
{
    REQUIRE_OR(!stream->capture || !stream->capture->spoilt, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    struct capture *implied = implied_capture(stream);
    return implied ? spoil(implied, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

CUresult capture_forbid_in_stream(struct stream *stream)
{
    return stream->capture ? spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
                           : CUDA_SUCCESS;
}

CUresult capture_forbid_in_scope(const struct scope *scope)
{
    CUresult result = CUDA_SUCCESS;
    list_for_each (capture, &captures, struct capture, link) {
        list_for_each (member, &capture->streams, struct stream, capture_link) {
            if (scope_covers(scope, member->scope))
                result = spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
    }
    return result;
}

CUresult capture_forbid_event(const struct event *event)
{
    struct capture *capture = capture_with_id(event->capture_id);
    return capture ? spoil(capture, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_INVALID_VALUE;
}

CUresult capture_forbid_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    CUstreamCaptureMode mode = this_thread.capture_mode;
    list_for_each (capture, &captures, struct capture, link) {
        bool own = capture->thread == &this_thread;
        if (own ? mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                      capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                : mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                      capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
            result = spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return result;
}

struct graph *capture_graph(const struct stream *stream)
{
    return stream->capture->graph;
}

CUresult capture_add(struct stream *stream, struct work *work)
{
    struct node *node;
    TRY(graph_add(stream->capture->graph, work, &stream->frontier, &node));
    stream->frontier.count = 0;
    return nodes_append(&stream->frontier, node, NULL);
}

CUresult capture_record_event(struct stream *stream, struct event *event)
{
    event->capture_id = stream->capture->id;
    event->frontier.count = 0;
    return nodes_merge(&event->frontier, &stream->frontier);
}

static void join(struct capture *capture, struct stream *stream)
{
    stream->capture = capture;
    list_append(&capture->streams, &stream->capture_link);
}

static void leave(struct stream *stream)
{
    stream->capture = NULL;
    list_remove(&stream->capture_link);
    nodes_clear(&stream->frontier);
}

CUresult capture_wait_event(struct stream *stream, const struct event *event)
{
    if (!event->capture_id)
        return event_passed(event) ? CUDA_SUCCESS
                                   : spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    struct capture *capture = capture_with_id(event->capture_id);
    REQUIRE(capture);
    if (stream_is_legacy(stream))
        return spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture)
        return spoil(capture, spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    if (!stream->capture)
        join(capture, stream);
    return nodes_merge(&stream->frontier, &event->frontier);
}

static void end(struct capture *capture, bool keep_graph)
{
    list_for_each (stream, &capture->streams, struct stream, capture_link)
        leave(stream);
    capture->graph->is_being_captured = capture->graph->is_unfinished = false;
    nodes_clear(&capture->dropped);
    if (!keep_graph && capture->owns_graph)
        graph_destroy(capture->graph);
    list_remove(&capture->link);
    free(capture);
}

void capture_abandon(struct stream *stream)
{
    if (stream->capture && stream->capture->origin == stream)
        end(stream->capture, false);
    else if (stream->capture)
        leave(stream);
}

void capture_abandon_graph(const struct graph *graph)
{
    list_for_each (capture, &captures, struct capture, link) {
        if (capture->graph == graph)
            end(capture, true);
    }
}

/* Into `graph`, or where that is NULL into a new one. */
static CUresult begin(struct stream *stream, struct graph *graph, CUstreamCaptureMode mode)
{
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    REQUIRE_OR(!stream_is_legacy(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE_OR(!stream->capture && !(graph && graph->is_being_captured), CUDA_ERROR_ILLEGAL_STATE);
    struct capture *capture = malloc(sizeof *capture);
    REQUIRE_MEMORY(capture);
    *capture = (struct capture){.id = driver_new_id(),
                                .graph = graph,
                                .owns_graph = !graph,
                                .mode = mode,
                                .thread = &this_thread,
                                .origin = stream};
    if (!graph && graph_create(false, &capture->graph) != CUDA_SUCCESS) {
        free(capture);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    capture->graph->is_being_captured = true;
    capture->graph->is_unfinished = graph;
    list_init(&capture->streams);
    list_append(&captures, &capture->link);
    join(capture, stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    STREAM_CALL(stream, hStream);
    return begin(stream, NULL, mode);
}

CUresult cuStreamBeginCaptureToGraph(CUstream hStream, CUgraph hGraph,
                                     const CUgraphNode *dependencies,
                                     const CUgraphEdgeData *dependencyData, size_t numDependencies,
                                     CUstreamCaptureMode mode)
{
    STREAM_CALL(stream, hStream);
    struct graph *graph = object_find(hGraph, OBJECT_GRAPH);
    struct nodes frontier = {0};
    REQUIRE(graph);
    CUresult result =
        graph_read_nodes(graph, dependencies, dependencyData, numDependencies, &frontier);
    if (result == CUDA_SUCCESS)
        result = begin(stream, graph, mode);
    if (result == CUDA_SUCCESS)
        stream->frontier = frontier;
    else
        nodes_clear(&frontier);
    return result;
}

/* The origin must have waited for all that the other streams were given. */
static CUresult check_joined(const struct capture *capture)
{
    uint64_t mark = driver_new_id();
    struct node *unused;
    TRY(graph_walk_back(&capture->origin->frontier, mark, NULL, NULL, &unused));
    TRY(graph_walk_back(&capture->dropped, mark, NULL, NULL, &unused));
    list_for_each (stream, &capture->streams, struct stream, capture_link) {
        for (size_t i = 0; i < stream->frontier.count; i++)
            REQUIRE_OR(stream->frontier.items[i]->mark == mark, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    DRIVER_CALL();
    struct stream *stream;
    TRY(stream_find(hStream, &stream));
    struct capture *capture = stream->capture;
    if (phGraph)
        *phGraph = NULL;
    REQUIRE_OR(capture, CUDA_ERROR_ILLEGAL_STATE);
    if (capture->origin != stream)
        return spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    REQUIRE_OR(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == &this_thread,
               CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    CUresult result =
        capture->spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : check_joined(capture);
    if (result == CUDA_SUCCESS && phGraph)
        *phGraph = (CUgraph)capture->graph;
    end(capture, result == CUDA_SUCCESS && phGraph);
    return result;
}

CUresult cuStreamGetCaptureInfo(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                cuuint64_t *id_out, CUgraph *graph_out,
                                const CUgraphNode **dependencies_out,
                                const CUgraphEdgeData **edgeData_out, size_t *numDependencies_out)
{
    DRIVER_CALL();
    struct stream *stream;
    REQUIRE(captureStatus_out && (dependencies_out || !edgeData_out));
    TRY(stream_find(hStream, &stream));
    REQUIRE_OR(!implied_capture(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    REQUIRE_OR(!dependencies_out || edgeData_out || nodes_have_plain_edges(&stream->frontier),
               CUDA_ERROR_LOSSY_QUERY);
    const struct capture *capture = stream->capture;
    if (!capture)
        *captureStatus_out = CU_STREAM_CAPTURE_STATUS_NONE;
    else
        *captureStatus_out = capture->spoilt ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                             : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id_out)
        *id_out = capture ? capture->id : 0;
    if (graph_out)
        *graph_out = capture ? (CUgraph)capture->graph : NULL;
    if (dependencies_out)
        *dependencies_out = (const CUgraphNode *)stream->frontier.items;
    if (edgeData_out)
        *edgeData_out = stream->frontier.edges;
    if (numDependencies_out)
        *numDependencies_out = stream->frontier.count;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    return cuStreamGetCaptureInfo(hStream, captureStatus, NULL, NULL, NULL, NULL, NULL);
}

static CUresult drop_frontier(struct stream *stream)
{
    for (size_t i = 0; i < stream->frontier.count; i++)
        TRY(nodes_append(&stream->capture->dropped, stream->frontier.items[i], NULL));
    stream->frontier.count = 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamUpdateCaptureDependencies(CUstream hStream, CUgraphNode *dependencies,
                                           const CUgraphEdgeData *dependencyData,
                                           size_t numDependencies, unsigned int flags)
{
    STREAM_CALL(stream, hStream);
    struct nodes given = {0};
    REQUIRE(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    REQUIRE_OR(stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    CUresult result = graph_read_nodes(stream->capture->graph, dependencies, dependencyData,
                                       numDependencies, &given);
    if (result == CUDA_SUCCESS && flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        result = drop_frontier(stream);
    if (result == CUDA_SUCCESS)
        result = nodes_merge(&stream->frontier, &given);
    nodes_clear(&given);
    return result;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    REQUIRE_READY();
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode before = this_thread.capture_mode;
    this_thread.capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
