/* The calls that take any type of node, in terms of those for each type. */
#include <stdlib.h>

#include "cuda/node.h"
#include "remote/client/call.h"

CUresult cuGraphAddMemAllocNode(CUgraphNode *phGraphNode, CUgraph hGraph,
                                const CUgraphNode *dependencies, size_t numDependencies,
                                CUDA_MEM_ALLOC_NODE_PARAMS *nodeParams)
{
    CLIENT_REQUIRE(nodeParams);
    return send_remote_add_allocation_node(NULL, phGraphNode, hGraph, dependencies, numDependencies,
                                           nodeParams, &nodeParams->dptr);
}

/* The list of bodies lives with the node, and the bodies end with it. */
static CUresult add_conditional(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                size_t count, CUDA_CONDITIONAL_NODE_PARAMS *params)
{
    CUgraph *bodies = calloc(params->size + UINT64_C(1), sizeof *bodies);
    if (!bodies)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result =
        send_remote_add_conditional_node(NULL, node, graph, after, count, params->handle,
                                         params->type, params->ctx, params->size, bodies);
    if (!result) {
        client_lock();
        params->phGraph_out = call_keep((uint64_t)*node, params->size * sizeof *bodies);
        for (unsigned i = 0; params->phGraph_out && i < params->size; i++) {
            struct object *body = objects_get(&client.objects, (uint64_t)bodies[i]);
            if (body)
                objects_set_parent(body, objects_get(&client.objects, (uint64_t)*node));
            params->phGraph_out[i] = bodies[i];
        }
        client_unlock();
    }
    free(bodies);
    return result || params->phGraph_out ? result : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Each newer structure begins as the older one does, which the calls for one type take. */
union older_params {
    CUDA_KERNEL_NODE_PARAMS kernel;
    CUDA_MEMSET_NODE_PARAMS memset;
    CUDA_HOST_NODE_PARAMS host;
    CUDA_MEM_ALLOC_NODE_PARAMS alloc;
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch;
};

static union older_params older(const CUgraphNodeParams *params)
{
    union older_params copy;
    memcpy(&copy, params->reserved1, sizeof copy);
    return copy;
}

static CUresult add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                         CUgraphNodeParams *params)
{
    union older_params old = older(params);
    switch (params->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return cuGraphAddKernelNode_v2(node, graph, after, count, &old.kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return cuGraphAddMemcpyNode(node, graph, after, count, &params->memcpy.copyParams,
                                    params->memcpy.copyCtx);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return cuGraphAddMemsetNode(node, graph, after, count, &old.memset, params->memset.ctx);
    case CU_GRAPH_NODE_TYPE_HOST:
        return cuGraphAddHostNode(node, graph, after, count, &old.host);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        if (params->graph.ownership != CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE)
            return api_unsupported("moving a graph into a node, on a server");
        return cuGraphAddChildGraphNode(node, graph, after, count, params->graph.graph);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return cuGraphAddEmptyNode(node, graph, after, count);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return cuGraphAddEventWaitNode(node, graph, after, count, params->eventWait.event);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return cuGraphAddEventRecordNode(node, graph, after, count, params->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return send_remote_add_allocation_node(NULL, node, graph, after, count, &old.alloc,
                                               &params->alloc.dptr);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return cuGraphAddMemFreeNode(node, graph, after, count, params->free.dptr);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return cuGraphAddBatchMemOpNode(node, graph, after, count, &old.batch);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return add_conditional(node, graph, after, count, &params->conditional);
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
        return api_unsupported("a node for external semaphores, on a server");
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuGraphAddNode_v2(CUgraphNode *phGraphNode, CUgraph hGraph,
                           const CUgraphNode *dependencies, const CUgraphEdgeData *dependencyData,
                           size_t numDependencies, CUgraphNodeParams *nodeParams)
{
    CLIENT_REQUIRE(node_params_are_sound(nodeParams) && (dependencies || !numDependencies));
    bool has_data = false;
    for (size_t i = 0; dependencyData && i < numDependencies; i++)
        has_data |= memcmp(&dependencyData[i], &(CUgraphEdgeData){0}, sizeof *dependencyData) != 0;
    CUresult result =
        add_node(phGraphNode, hGraph, dependencies, has_data ? 0 : numDependencies, nodeParams);
    for (size_t i = 0; !result && has_data && i < numDependencies; i++) {
        result =
            cuGraphAddDependencies_v2(hGraph, &dependencies[i], phGraphNode, &dependencyData[i], 1);
        if (result)
            cuGraphDestroyNode(*phGraphNode);
    }
    return result;
}

CUresult cuGraphNodeSetParams(CUgraphNode hNode, CUgraphNodeParams *nodeParams)
{
    CLIENT_REQUIRE(node_params_are_sound(nodeParams));
    union older_params old = older(nodeParams);
    switch (nodeParams->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return cuGraphKernelNodeSetParams_v2(hNode, &old.kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return cuGraphMemcpyNodeSetParams(hNode, &nodeParams->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return cuGraphMemsetNodeSetParams(hNode, &old.memset);
    case CU_GRAPH_NODE_TYPE_HOST:
        return cuGraphHostNodeSetParams(hNode, &old.host);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return cuGraphEventWaitNodeSetEvent(hNode, nodeParams->eventWait.event);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return cuGraphEventRecordNodeSetEvent(hNode, nodeParams->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return cuGraphBatchMemOpNodeSetParams(hNode, &old.batch);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return api_unsupported("replacing a node's graph, on a server");
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuGraphExecNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                  CUgraphNodeParams *nodeParams)
{
    CLIENT_REQUIRE(node_params_are_sound(nodeParams));
    union older_params old = older(nodeParams);
    switch (nodeParams->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return cuGraphExecKernelNodeSetParams_v2(hGraphExec, hNode, &old.kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return cuGraphExecMemcpyNodeSetParams(hGraphExec, hNode, &nodeParams->memcpy.copyParams,
                                              nodeParams->memcpy.copyCtx);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return cuGraphExecMemsetNodeSetParams(hGraphExec, hNode, &old.memset,
                                              nodeParams->memset.ctx);
    case CU_GRAPH_NODE_TYPE_HOST:
        return cuGraphExecHostNodeSetParams(hGraphExec, hNode, &old.host);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return cuGraphExecChildGraphNodeSetParams(hGraphExec, hNode, nodeParams->graph.graph);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return cuGraphExecEventWaitNodeSetEvent(hGraphExec, hNode, nodeParams->eventWait.event);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return cuGraphExecEventRecordNodeSetEvent(hGraphExec, hNode, nodeParams->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return cuGraphExecBatchMemOpNodeSetParams(hGraphExec, hNode, &old.batch);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}
