/* The captures that are open. Memory cannot move until they end: see door.h. */
#include <sched.h>
#include <stdlib.h>

#include "share/swap/contexts.h"

struct capture {
    struct list link;
    CUstream stream; /* where it began */
    CUcontext context;
    CUdevice device;
    pthread_t thread;
};

CUstreamCaptureMode captures_relax(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    real.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void captures_restore(CUstreamCaptureMode mode)
{
    if (mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        real.cuThreadExchangeStreamCaptureMode(&mode);
}

/* Reading a pool's attribute falls under the same rule, and changes nothing. */
CUresult captures_forbid_unsafe_call(CUdevice device)
{
    CUmemoryPool pool;
    if (LIKELY(!door.captures) || real.cuDeviceGetDefaultMemPool(&pool, device))
        return CUDA_SUCCESS;
    return real.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){0});
}

bool captures_have(CUstream stream)
{
    CUstreamCaptureStatus status;
    return door.captures &&
           (real.cuStreamIsCapturing(stream, &status) || status != CU_STREAM_CAPTURE_STATUS_NONE);
}

bool captures_has_own(void)
{
    list_for_each (capture, &swap.captures, struct capture, link) {
        if (pthread_equal(capture->thread, pthread_self()))
            return true;
    }
    return false;
}

static void end(struct capture *capture)
{
    list_remove(&capture->link);
    free(capture);
    door_count_captures(-1);
}

void captures_end_with(const struct ending_context *ending)
{
    list_for_each (capture, &swap.captures, struct capture, link) {
        if (ending_covers(ending, capture->context, capture->device))
            end(capture);
    }
}

/* Before the driver's call. Afterwards, give the capture to `conclude`. */
static CUresult begin_capture(CUstream stream, struct capture **capture)
{
    pthread_mutex_lock(&swap.lock);
    bool has_own = captures_has_own();
    pthread_mutex_unlock(&swap.lock);
    CUresult result = has_own ? CUDA_SUCCESS : door_yield();
    if (result)
        return result;
    if (!(*capture = calloc(1, sizeof **capture)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    **capture = (struct capture){.stream = stream, .thread = pthread_self()};
    context_of_stream(stream, &(*capture)->context, &(*capture)->device);
    door_count_captures(1);
    while (swap.recordings)
        sched_yield();
    return CUDA_SUCCESS;
}

static void conclude(struct capture *capture, bool is_open)
{
    pthread_mutex_lock(&swap.lock);
    list_append(&swap.captures, &capture->link);
    if (!is_open)
        end(capture);
    pthread_mutex_unlock(&swap.lock);
}

static CUresult begin(CUstream stream, CUstreamCaptureMode mode)
{
    struct capture *capture;
    CUresult result = begin_capture(stream, &capture);
    if (result)
        return result;
    result = real.cuStreamBeginCapture_v2(stream, mode);
    conclude(capture, !result);
    return result;
}

static CUresult begin_in_graph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                               const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode)
{
    struct capture *capture;
    CUresult result = begin_capture(stream, &capture);
    if (result)
        return result;
    result = real.cuStreamBeginCaptureToGraph(stream, graph, after, edges, count, mode);
    conclude(capture, !result);
    return result;
}

/* Each thread has a default stream of its own in each context, all with one handle. */
static struct capture *take_out(CUstream stream)
{
    CUcontext current = NULL;
    struct capture *found = NULL;
    real.cuCtxGetCurrent(&current);
    pthread_mutex_lock(&swap.lock);
    list_for_each (capture, &swap.captures, struct capture, link) {
        if (capture->stream == stream &&
            (stream != CU_STREAM_PER_THREAD ||
             (capture->context == current && pthread_equal(capture->thread, pthread_self()))))
            found = capture;
    }
    if (found)
        list_remove(&found->link);
    pthread_mutex_unlock(&swap.lock);
    return found;
}

/* A capture that was spoiled ends with an error, and one in the wrong thread goes on with one. */
static CUresult finish(CUstream stream, CUgraph *graph)
{
    struct capture *capture = take_out(stream);
    CUresult result = real.cuStreamEndCapture(stream, graph);
    CUstreamCaptureStatus status;
    bool goes_on = capture && result && !real.cuStreamIsCapturing(stream, &status) &&
                   status != CU_STREAM_CAPTURE_STATUS_NONE;
    if (capture)
        conclude(capture, goes_on);
    return result;
}

static CUresult destroy_stream(CUstream stream)
{
    struct capture *capture = door.captures ? take_out(stream) : NULL;
    CUresult result = real.cuStreamDestroy_v2(stream);
    if (capture)
        conclude(capture, result != CUDA_SUCCESS);
    return result;
}

static CUresult begin_globally(CUstream stream)
{
    return begin(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static CUresult begin_globally_ptsz(CUstream stream)
{
    return begin_globally(per_thread(stream));
}

static CUresult begin_ptsz(CUstream stream, CUstreamCaptureMode mode)
{
    return begin(per_thread(stream), mode);
}

static CUresult begin_in_graph_ptsz(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                    const CUgraphEdgeData *edges, size_t count,
                                    CUstreamCaptureMode mode)
{
    return begin_in_graph(per_thread(stream), graph, after, edges, count, mode);
}

static CUresult finish_ptsz(CUstream stream, CUgraph *graph)
{
    return finish(per_thread(stream), graph);
}

const struct service capture_services[] = {
    SERVES(cuStreamBeginCapture, begin_globally),
    SERVES(cuStreamBeginCapture_ptsz, begin_globally_ptsz),
    SERVES(cuStreamBeginCapture_v2, begin),
    SERVES(cuStreamBeginCapture_v2_ptsz, begin_ptsz),
    SERVES(cuStreamBeginCaptureToGraph, begin_in_graph),
    SERVES(cuStreamBeginCaptureToGraph_ptsz, begin_in_graph_ptsz),
    SERVES(cuStreamEndCapture, finish),
    SERVES(cuStreamEndCapture_ptsz, finish_ptsz),
    SERVES(cuStreamDestroy, destroy_stream),
    SERVES(cuStreamDestroy_v2, destroy_stream),
    {0},
};
