/* Graphs, capture and user objects. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cuda/copy.h"
#include "remote/calls/layouts.h"
#include "remote/worker/job.h"
#include "remote/worker/kernels.h"
#include "remote/worker/pools.h"
#include "remote/worker/tickets.h"

void codec_CUDA_MEMCPY3D(struct codec *codec, CUDA_MEMCPY3D *params)
{
    struct copy copy = codec->writing ? copy_of_3d(params) : (struct copy){0};
    layout_copy(codec, &copy.target, &copy.source, &copy.extent);
    if (codec->writing)
        return;
    struct place target = job_typed(copy.target), source = job_typed(copy.source);
    *params = copy_to_cuda(&target, &source, copy.extent);
}

void codec_CUDA_KERNEL_NODE_PARAMS(struct codec *codec, CUDA_KERNEL_NODE_PARAMS *params)
{
    if (codec->writing && !kernels_is_clients(params->func, params->kern))
        codec_fail(codec, CUDA_ERROR_NOT_PERMITTED);
    /* A driver may give the arguments in both ways. */
    if (params->kernelParams)
        params->extra = NULL;
    layout_kernel_node(codec, params);
}

/* The client's number for its callback stands in the place of the user's data. */
void codec_CUDA_HOST_NODE_PARAMS(struct codec *codec, CUDA_HOST_NODE_PARAMS *params)
{
    uint64_t callback = params->fn == tickets_call_client ? (uint64_t)params->userData : 0;
    CODEC_VALUE(codec, callback);
    *params = (CUDA_HOST_NODE_PARAMS){tickets_call_client, (void *)callback};
}

void codec_CUDA_MEM_ALLOC_NODE_PARAMS(struct codec *codec, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    layout_allocation_node(codec, params);
}

void codec_CUDA_BATCH_MEM_OP_NODE_PARAMS(struct codec *codec, CUDA_BATCH_MEM_OP_NODE_PARAMS *params)
{
    layout_batch_node(codec, params);
}

CUresult work_remote_add_allocation_node(struct job *job, CUgraphNode *node, CUgraph graph,
                                         const CUgraphNode *dependencies, size_t dependency_count,
                                         const CUDA_MEM_ALLOC_NODE_PARAMS *params,
                                         CUdeviceptr *address)
{
    if (pools_flags_for(params->poolProps.location, params->poolProps.allocType))
        return pools_refuse_graph();
    worker.has_graph_memory = true;
    CUDA_MEM_ALLOC_NODE_PARAMS copy = *params;
    CUresult result =
        driver.cuGraphAddMemAllocNode(node, graph, dependencies, dependency_count, &copy);
    *address = copy.dptr;
    return result;
}

CUresult work_remote_add_conditional_node(struct job *job, CUgraphNode *node, CUgraph graph,
                                          const CUgraphNode *dependencies, size_t dependency_count,
                                          CUgraphConditionalHandle condition, uint32_t type,
                                          CUcontext context, uint32_t body_count, CUgraph *bodies)
{
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    params.conditional = (CUDA_CONDITIONAL_NODE_PARAMS){condition, type, body_count, NULL, context};
    CUresult result =
        driver.cuGraphAddNode_v2(node, graph, dependencies, NULL, dependency_count, &params);
    if (result)
        return result;
    memcpy(bodies, params.conditional.phGraph_out, body_count * sizeof *bodies);
    /* The bodies end with the node, not with its graph. */
    struct object model = {.id = job->created, .kind = KIND_NODE, .value = (uint64_t)*node};
    model.parent = job_object(KIND_GRAPH, graph);
    if (!objects_add(&worker.objects, &model))
        return CUDA_ERROR_OUT_OF_MEMORY;
    job->codec.parent = job->created;
    job->created = 0;
    return CUDA_SUCCESS;
}

CUresult work_remote_print_graph(struct job *job, CUgraph graph, uint32_t flags, struct blob *text)
{
    int file = memfd_create("graph", MFD_CLOEXEC);
    if (file < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    CUresult result = driver.cuGraphDebugDotPrint(graph, path, flags);
    off_t size = lseek(file, 0, SEEK_END);
    void *bytes = codec_alloc(&job->codec, size, 1);
    if (bytes && pread(file, bytes, size, 0) == size)
        *text = (struct blob){bytes, size};
    close(file);
    return result;
}

/*
 * Every capture is relaxed. The other modes tie it to a thread, and a client's requests have none;
 * they would also forbid what the worker itself must do meanwhile.
 */
static CUresult began(CUstream stream, CUresult result)
{
    struct object *object = job_object(KIND_STREAM, stream);
    if (!result && object)
        objects_begin_capture(&worker.objects, object);
    return result;
}

static CUstreamCaptureMode relaxed(CUstreamCaptureMode mode)
{
    return (unsigned)mode > CU_STREAM_CAPTURE_MODE_RELAXED ? mode : CU_STREAM_CAPTURE_MODE_RELAXED;
}

CUresult work_cuStreamBeginCapture_v2(struct job *job, CUstream hStream, CUstreamCaptureMode mode)
{
    return began(hStream, driver.cuStreamBeginCapture_v2(hStream, relaxed(mode)));
}

CUresult work_cuStreamBeginCaptureToGraph(struct job *job, CUstream hStream, CUgraph hGraph,
                                          const CUgraphNode *dependencies,
                                          const CUgraphEdgeData *dependencyData,
                                          size_t numDependencies, CUstreamCaptureMode mode)
{
    return began(hStream,
                 driver.cuStreamBeginCaptureToGraph(hStream, hGraph, dependencies, dependencyData,
                                                    numDependencies, relaxed(mode)));
}

CUresult work_cuStreamEndCapture(struct job *job, CUstream hStream, CUgraph *phGraph)
{
    CUresult result = driver.cuStreamEndCapture(hStream, phGraph);
    struct object *stream = job_object(KIND_STREAM, hStream);
    if (stream)
        objects_end_capture(&worker.objects, stream, job_object(KIND_GRAPH, *phGraph), !result);
    return result;
}

CUresult work_remote_capture_info(struct job *job, CUstream stream, CUstreamCaptureStatus *status,
                                  cuuint64_t *id, CUgraph *graph, size_t *dependency_count)
{
    const CUgraphNode *nodes;
    const CUgraphEdgeData *edges;
    CUresult result = driver.cuStreamGetCaptureInfo_v3(stream, status, id, graph, &nodes, &edges,
                                                       dependency_count);
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        *graph = NULL;
        *dependency_count = 0;
    }
    return result;
}

CUresult work_remote_capture_dependencies(struct job *job, CUstream stream, CUgraph graph,
                                          size_t count, CUgraphNode *nodes, CUgraphEdgeData *edges)
{
    CUstreamCaptureStatus status;
    CUgraph captured = NULL;
    const CUgraphNode *found_nodes = NULL;
    const CUgraphEdgeData *found_edges = NULL;
    size_t found = 0;
    CUresult result = driver.cuStreamGetCaptureInfo_v3(stream, &status, NULL, &captured,
                                                       &found_nodes, &found_edges, &found);
    if (result || captured != graph || found != count || !count)
        return result ? result : CUDA_ERROR_ILLEGAL_STATE;
    memcpy(nodes, found_nodes, count * sizeof *nodes);
    if (found_edges)
        memcpy(edges, found_edges, count * sizeof *edges);
    return CUDA_SUCCESS;
}
