/* Executable graphs: private, sorted clones. */
#include "cuda/node.h"
#include "soft/driver/core/extension.h"
#include "soft/driver/graph/capture.h"
#include "soft/driver/graph/graph.h"
#include "soft/driver/graph/memory.h"

struct executable {
    struct object object;
    struct graph *graph;
    uint64_t flags;
    struct fence *last_launch;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here
#define FIND_EXECUTABLE(name, handle)                                                              \
    struct executable *name = object_find(handle, OBJECT_EXECUTABLE);                              \
    REQUIRE(name)
// NOLINTEND(bugprone-macro-parentheses)

static void executable_destroy(struct executable *executable)
{
    graph_destroy(executable->graph);
    fence_release(executable->last_launch);
    object_delete(executable);
}

static bool has_instance(const struct graph *graph)
{
    const struct executable *instance = object_find(graph->instance, OBJECT_EXECUTABLE);
    return instance && instance->graph->id == graph->instance_id;
}

static CUresult check_source(const struct graph *graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    REQUIRE(params->flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY &&
            !graph->is_unfinished);
    if (params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) {
        REQUIRE(!(params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
        TRY(graph_check_for_device(graph, params));
    }
    REQUIRE_OR(!has_instance(graph) || !graph_is_unique(graph), CUDA_ERROR_NOT_SUPPORTED);
    return conditional_check_bodies(graph, params);
}

static CUresult instantiate(CUgraphExec *handle, CUgraph source,
                            CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    params->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    params->hErrNode_out = NULL;
    GRAPH_CALL(graph, source);
    REQUIRE(handle);
    TRY(check_source(graph, params));
    struct executable *executable = object_new(sizeof *executable, OBJECT_EXECUTABLE);
    REQUIRE_MEMORY(executable);
    executable->flags = params->flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    CUresult result = graph_clone(graph, true, &executable->graph);
    if (result == CUDA_SUCCESS &&
        (result = graph_sort(executable->graph)) == CUDA_ERROR_INVALID_VALUE) {
        params->result_out = CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE;
        params->hErrNode_out = (CUgraphNode)graph_find_cycle(graph);
    }
    if (result != CUDA_SUCCESS) {
        executable_destroy(executable);
        return result;
    }
    params->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    *handle = graph->instance = (CUgraphExec)executable;
    graph->instance_id = executable->graph->id;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    REQUIRE(!(flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD));
    return instantiate(phGraphExec, hGraph, &(CUDA_GRAPH_INSTANTIATE_PARAMS){.flags = flags});
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *phGraphExec, CUgraph hGraph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *instantiateParams)
{
    REQUIRE(instantiateParams);
    TRY(instantiate(phGraphExec, hGraph, instantiateParams));
    if (!(instantiateParams->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD))
        return CUDA_SUCCESS;
    CUresult result = cuGraphUpload(*phGraphExec, instantiateParams->hUploadStream);
    if (result != CUDA_SUCCESS) {
        instantiateParams->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
        cuGraphExecDestroy(*phGraphExec);
    }
    return result;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    DRIVER_CALL();
    FIND_EXECUTABLE(executable, hGraphExec);
    executable_destroy(executable);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecGetFlags(CUgraphExec hGraphExec, cuuint64_t *flags)
{
    DRIVER_CALL();
    FIND_EXECUTABLE(executable, hGraphExec);
    REQUIRE(flags);
    *flags = executable->flags;
    return CUDA_SUCCESS;
}

static CUresult check_nodes(const struct graph *graph)
{
    for (size_t i = 0; i < graph->order.count; i++) {
        const struct node *node = graph->order.items[i];
        for (size_t k = 0; node_graph(node, k); k++)
            TRY(check_nodes(node_graph(node, k)));
        if (node->work->type->check && !node->disabled)
            TRY(node->work->type->check(node->work));
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec hGraphExec, CUstream hStream)
{
    STREAM_CALL(stream, hStream);
    FIND_EXECUTABLE(executable, hGraphExec);
    TRY(capture_forbid_in_stream(stream));
    TRY(stream_order(stream));
    TRY(scheduler_queue_wait(stream, executable->last_launch));
    return graph_memory_back(executable->graph);
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    STREAM_CALL(stream, hStream);
    FIND_EXECUTABLE(executable, hGraphExec);
    TRY(capture_forbid_in_stream(stream));
    TRY(check_nodes(executable->graph));
    if (!(executable->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH))
        REQUIRE(graph_memory_is_free(executable->graph));
    TRY(graph_memory_back(executable->graph));
    TRY(stream_order(stream));
    /* Launches of one executable graph never overlap. */
    TRY(scheduler_queue_wait(stream, executable->last_launch));

    TRY(conditions_reset(executable->graph, stream));
    void *ticket = observer_take_ticket();
    CUresult result = graph_queue(executable->graph, stream, ticket);
    scheduler_drop_ticket(stream, ticket);
    fence_replace(&executable->last_launch, scheduler_tail(stream));
    return result;
}

static struct node *copy_of(const struct graph *graph, uint64_t original_id)
{
    struct node *node = map_get(&graph->copies, original_id);
    for (size_t i = 0; !node && i < graph->nodes.count; i++)
        for (size_t k = 0; !node && node_graph(graph->nodes.items[i], k); k++)
            node = copy_of(node_graph(graph->nodes.items[i], k), original_id);
    return node;
}

static CUresult find_node(CUgraphExec handle, CUgraphNode original_handle, struct node **node)
{
    FIND_EXECUTABLE(executable, handle);
    const struct node *original = object_find(original_handle, OBJECT_NODE);
    REQUIRE(original);
    *node = copy_of(executable->graph, original->id);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static unsigned rules_of(const struct executable *executable)
{
    return executable->flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY ? UPDATE_KEEPS_PRIORITY
                                                                             : 0;
}

CUresult cuGraphExecUpdate(CUgraphExec hGraphExec, CUgraph hGraph,
                           CUgraphExecUpdateResultInfo *resultInfo)
{
    if (resultInfo)
        *resultInfo = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    GRAPH_CALL(graph, hGraph);
    FIND_EXECUTABLE(executable, hGraphExec);
    REQUIRE(resultInfo);
    return graph_update(executable->graph, graph, rules_of(executable), resultInfo);
}

static CUresult update_child(const struct executable *executable, struct node *node, CUgraph handle)
{
    CUgraphExecUpdateResultInfo info;
    const struct graph *child = object_find(handle, OBJECT_GRAPH);
    REQUIRE(child);
    CUresult result = graph_update(node_graph(node, 0), child, rules_of(executable), &info);
    return result == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE ? CUDA_ERROR_INVALID_VALUE : result;
}

CUresult cuGraphExecNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                  CUgraphNodeParams *nodeParams)
{
    DRIVER_CALL();
    struct node *node;
    struct work *work;
    TRY(find_node(hGraphExec, hNode, &node));
    REQUIRE(node_params_are_sound(nodeParams) && nodeParams->type == node_type(node));
    if (node_type(node) == CU_GRAPH_NODE_TYPE_GRAPH)
        return update_child((struct executable *)hGraphExec, node, nodeParams->graph.graph);
    TRY(node_new_work(node, nodeParams, &work));
    if (work_compare(node->work, work, UPDATE_OF_ONE_NODE) != CU_GRAPH_EXEC_UPDATE_SUCCESS) {
        work_release(work);
        return CUDA_ERROR_INVALID_VALUE;
    }
    node_replace_work(node, work);
    return CUDA_SUCCESS;
}

static CUresult find_switchable(CUgraphExec handle, CUgraphNode original, struct node **node)
{
    TRY(find_node(handle, original, node));
    REQUIRE(node_type(*node) <= CU_GRAPH_NODE_TYPE_MEMSET);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec hGraphExec, CUgraphNode hNode, unsigned int isEnabled)
{
    DRIVER_CALL();
    struct node *node;
    TRY(find_switchable(hGraphExec, hNode, &node));
    node->disabled = !isEnabled;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetEnabled(CUgraphExec hGraphExec, CUgraphNode hNode, unsigned int *isEnabled)
{
    DRIVER_CALL();
    struct node *node;
    REQUIRE(isEnabled);
    TRY(find_switchable(hGraphExec, hNode, &node));
    *isEnabled = !node->disabled;
    return CUDA_SUCCESS;
}
