#include "remote/client/streams.h"

#include "base/clock.h"
#include "remote/client/call.h"

/* How long a successful wait vouches that no other stream has failed, and that the connection is
 * up. */
#define SETTLED_NS NS_PER_MS

CUresult streams_resolve(CUstream *stream)
{
    *stream = api_stream(*stream);
    if (client.state || *stream != CU_STREAM_PER_THREAD)
        return client.state;
    uint64_t own = 0;
    CUresult result = thread_own_stream(&own);
    *stream = (CUstream)own;
    return result;
}

static int server_of(uint64_t id)
{
    client_lock();
    const struct object *object = objects_get(&client.objects, id);
    int server = object ? object->server : SERVER_ANY;
    client_unlock();
    return server;
}

int streams_server(CUstream stream)
{
    return server_of(stream == CU_STREAM_LEGACY ? this_thread.current : (uint64_t)stream);
}

/* Servers do not talk to each other, so between two of them this thread does the waiting. */
CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags)
{
    CUresult result = streams_resolve(&hStream);
    if (result)
        return result;
    if (client.server_count > 1) {
        int here = streams_server(hStream), there = server_of((uint64_t)hEvent);
        bool is_apart = here != there && here != SERVER_ANY && there != SERVER_ANY;
        if (is_apart && (Flags || streams_is_capturing(hStream)))
            return api_unsupported("a graph that waits for another server's event");
        if (is_apart)
            return cuEventSynchronize(hEvent);
    }
    /* The legacy stream may now be behind work that its last wait did not cover. */
    client_lock();
    for (int i = 0; i < client.server_count; i++)
        client.servers[i].finished_for_legacy = client.servers[i].finished;
    client_unlock();
    return send_cuStreamWaitEvent(NULL, hStream, hEvent, Flags);
}

static bool is_settled(const struct object *stream)
{
    const struct server *server = &client.servers[stream->server];
    return stream->uses == stream->settled_uses && !client.objects.captures && !server->in_doubt &&
           !this_thread.in_callback && clock_now_ns() - server->settled_ns < SETTLED_NS;
}

/* llama.cpp, for one, waits many times in a row for a stream that has been given nothing new. */
CUresult streams_wait(const struct route *route, CUstream hStream)
{
    CUresult result = streams_resolve(&hStream);
    if (result)
        return result;
    client_lock();
    struct object *stream = objects_get_kind(&client.objects, KIND_STREAM, (uint64_t)hStream);
    bool settled = stream && is_settled(stream);
    /* Another thread's request may be counted and still be sent after this one. */
    uint64_t covered = stream && this_thread.counted && client.threads == 1 ? stream->uses + 1 : 0;
    client_unlock();
    if (settled)
        return CUDA_SUCCESS;

    result = send_cuStreamSynchronize(route, hStream);
    if (result || !covered)
        return result;
    client_lock();
    if ((stream = objects_get_kind(&client.objects, KIND_STREAM, (uint64_t)hStream))) {
        stream->settled_uses = covered;
        client.servers[stream->server].settled_ns = clock_now_ns();
    }
    client_unlock();
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    return streams_wait(NULL, hStream);
}

CUresult cuStreamGetCtx_v2(CUstream hStream, CUcontext *pCtx, CUgreenCtx *pGreenCtx)
{
    CUcontext own;
    CUresult result = cuStreamGetCtx(hStream, &own);
    if (result)
        return result;
    client_lock();
    const struct object *context = objects_get(&client.objects, (uint64_t)own);
    bool is_green = context && context_is_green(context);
    if (pCtx)
        *pCtx = is_green ? (CUcontext)context->context : own;
    if (pGreenCtx)
        *pGreenCtx = is_green ? (CUgreenCtx)context->parent->id : NULL;
    client_unlock();
    return CUDA_SUCCESS;
}

CUresult cuStreamGetGreenCtx(CUstream hStream, CUgreenCtx *phCtx)
{
    CLIENT_REQUIRE(phCtx);
    return cuStreamGetCtx_v2(hStream, NULL, phCtx);
}

/* Whether the stream is known to be valid and not capturing, without asking. */
static bool is_surely_idle(CUstream stream)
{
    if (client.state)
        return false;
    client_lock();
    uint64_t id = stream <= CU_STREAM_PER_THREAD ? this_thread.current : (uint64_t)stream;
    enum object_kind kind = stream <= CU_STREAM_PER_THREAD ? KIND_CONTEXT : KIND_STREAM;
    bool idle = !client.objects.captures && objects_get_kind(&client.objects, kind, id);
    client_unlock();
    return idle;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    if (!captureStatus || !is_surely_idle(hStream))
        return send_cuStreamIsCapturing(NULL, hStream, captureStatus);
    *captureStatus = CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

bool streams_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status;
    return api_stream(stream) != CU_STREAM_LEGACY && !cuStreamIsCapturing(stream, &status) &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUresult began(CUstream stream, CUresult result)
{
    if (result)
        return result;
    client_lock();
    struct object *object = objects_get(&client.objects, (uint64_t)stream);
    if (object)
        objects_begin_capture(&client.objects, object);
    client_unlock();
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode mode)
{
    CUresult result = streams_resolve(&hStream);
    return result ? result : began(hStream, send_cuStreamBeginCapture_v2(NULL, hStream, mode));
}

CUresult cuStreamBeginCaptureToGraph(CUstream hStream, CUgraph hGraph,
                                     const CUgraphNode *dependencies,
                                     const CUgraphEdgeData *dependencyData, size_t numDependencies,
                                     CUstreamCaptureMode mode)
{
    CUresult result = streams_resolve(&hStream);
    return result ? result
                  : began(hStream,
                          send_cuStreamBeginCaptureToGraph(NULL, hStream, hGraph, dependencies,
                                                           dependencyData, numDependencies, mode));
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    CUgraph graph = NULL;
    CUresult result = streams_resolve(&hStream);
    if (result)
        return result;
    result = send_cuStreamEndCapture(NULL, hStream, &graph);
    if (phGraph)
        *phGraph = graph;
    client_lock();
    struct object *stream = objects_get_kind(&client.objects, KIND_STREAM, (uint64_t)hStream);
    if (stream)
        objects_end_capture(&client.objects, stream, objects_get(&client.objects, (uint64_t)graph),
                            !result);
    client_unlock();
    return result;
}

/* The two lists live with the stream. */
static CUresult fetch_dependencies(CUstream stream, CUgraph graph, size_t count,
                                   CUgraphNode **nodes, CUgraphEdgeData **edges)
{
    client_lock();
    if (count <= CODEC_LIST_MAX)
        *nodes = call_keep((uint64_t)stream, count * (sizeof **nodes + sizeof **edges));
    client_unlock();
    if (!*nodes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *edges = memset(*nodes + count, 0, count * sizeof **edges);
    return send_remote_capture_dependencies(NULL, stream, graph, count, *nodes, *edges);
}

CUresult cuStreamGetCaptureInfo_v3(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                   cuuint64_t *id_out, CUgraph *graph_out,
                                   const CUgraphNode **dependencies_out,
                                   const CUgraphEdgeData **edgeData_out,
                                   size_t *numDependencies_out)
{
    CLIENT_REQUIRE(captureStatus_out && (dependencies_out || !edgeData_out));
    if (is_surely_idle(hStream))
        return cuStreamIsCapturing(hStream, captureStatus_out);
    cuuint64_t id = 0;
    CUgraph graph = NULL;
    CUgraphNode *nodes = NULL;
    CUgraphEdgeData *edges = NULL;
    size_t count = 0;
    CUresult result = streams_resolve(&hStream);
    if (!result)
        result = send_remote_capture_info(NULL, hStream, captureStatus_out, &id, &graph, &count);
    if (!result && count && dependencies_out)
        result = fetch_dependencies(hStream, graph, count, &nodes, &edges);
    for (size_t i = 0; !result && edges && !edgeData_out && i < count; i++) {
        if (memcmp(&edges[i], &(CUgraphEdgeData){0}, sizeof *edges) != 0)
            result = CUDA_ERROR_LOSSY_QUERY;
    }
    if (result || !graph)
        return result;
    if (id_out)
        *id_out = id;
    if (graph_out)
        *graph_out = graph;
    if (dependencies_out)
        *dependencies_out = nodes;
    if (edgeData_out)
        *edgeData_out = edges;
    if (numDependencies_out)
        *numDependencies_out = count;
    return CUDA_SUCCESS;
}

/* Captures on a server are all relaxed, so the mode is only kept. */
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CLIENT_REQUIRE(mode && (unsigned)*mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode old = this_thread.capture_mode;
    this_thread.capture_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}
