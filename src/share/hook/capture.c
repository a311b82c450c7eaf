/* The calls that put work or allocations into a graph. Those that are never made cost nothing. */
#include "share/hook/account.h"
#include "share/hook/graphs.h"
#include "share/hook/stacks.h"
#include "share/hook/work.h"

bool graph_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status;
    return hook.has_captured && !driver.cuStreamIsCapturing(stream, &status) &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

#define WRAP_CAPTURE(name, parameters, arguments)                                                  \
    WRAP_BOTH(name, _ptsz, parameters, arguments)                                                  \
    {                                                                                              \
        hook.has_captured = true;                                                                  \
        work_interrupt(entry_stream(entry, stream));                                               \
        return next arguments;                                                                     \
    }

WRAP_CAPTURE(cuStreamBeginCapture, (CUstream stream), (stream))
WRAP_CAPTURE(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode), (stream, mode))
WRAP_CAPTURE(cuStreamBeginCaptureToGraph,
             (CUstream stream, CUgraph graph, const CUgraphNode *after,
              const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode),
             (stream, graph, after, edges, count, mode))

CUresult graph_admit_allocation(const struct wrapped *entry, struct device *device, uint64_t bytes)
{
    hook.graphs.may_allocate = true;
    if (bytes <= tenant_memory_limit(device->budget))
        return CUDA_SUCCESS;
    return account_refuse(entry, CALL_ALLOCATE, device, bytes);
}

/* What is wrong with the parameters is for the driver to say. */
static CUresult admit_node(const struct wrapped *entry, const CUmemPoolProps *pool, uint64_t bytes)
{
    struct device *device;
    if (pool->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        device_get(pool->location.id, &device))
        return CUDA_SUCCESS;
    return graph_admit_allocation(entry, device, bytes);
}

static CUresult admit_any_node(const struct wrapped *entry, const CUgraphNodeParams *params)
{
    if (!params || params->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        return stacks_admit_node(entry, params);
    return admit_node(entry, &params->alloc.poolProps, params->alloc.bytesize);
}

WRAP(cuGraphAddMemAllocNode,
     (CUgraphNode * node, CUgraph graph, const CUgraphNode *after, size_t count,
      CUDA_MEM_ALLOC_NODE_PARAMS *params),
     (node, graph, after, count, params))
{
    CUresult result =
        params ? admit_node(entry, &params->poolProps, params->bytesize) : CUDA_SUCCESS;
    return result ? result : next(node, graph, after, count, params);
}

WRAP(cuGraphAddNode,
     (CUgraphNode * node, CUgraph graph, const CUgraphNode *after, size_t count,
      CUgraphNodeParams *params),
     (node, graph, after, count, params))
{
    CUresult result = admit_any_node(entry, params);
    return result ? result : next(node, graph, after, count, params);
}

WRAP(cuGraphAddNode_v2,
     (CUgraphNode * node, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,
      size_t count, CUgraphNodeParams *params),
     (node, graph, after, edges, count, params))
{
    CUresult result = admit_any_node(entry, params);
    return result ? result : next(node, graph, after, edges, count, params);
}
