/* Executable graphs: private, sorted clones. */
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

static CUresult instantiate(CUgraphExec *handle, CUgraph source, uint64_t flags,
                            CUgraphInstantiateResult *outcome)
{
    *outcome = CUDA_GRAPH_INSTANTIATE_ERROR;
    GRAPH_CALL(graph, source);
    REQUIRE(handle && flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
    if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
        return unsupported("launching a graph from a kernel");
    struct executable *executable = object_new(sizeof *executable, OBJECT_EXECUTABLE);
    REQUIRE_MEMORY(executable);
    executable->flags = flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    CUresult result = graph_clone(graph, true, &executable->graph);
    if (result == CUDA_SUCCESS &&
        (result = graph_sort(executable->graph)) == CUDA_ERROR_INVALID_VALUE)
        *outcome = CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE;
    if (result == CUDA_SUCCESS && !conditional_bodies_are_valid(executable->graph, false)) {
        *outcome = CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED;
        result = CUDA_ERROR_NOT_SUPPORTED;
    }
    if (result != CUDA_SUCCESS) {
        executable_destroy(executable);
        return result;
    }
    *outcome = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    *handle = (CUgraphExec)executable;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags)
{
    CUgraphInstantiateResult outcome;
    REQUIRE(!(flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD));
    return instantiate(phGraphExec, hGraph, flags, &outcome);
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *phGraphExec, CUgraph hGraph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *instantiateParams)
{
    REQUIRE(instantiateParams);
    instantiateParams->hErrNode_out = NULL;
    TRY(instantiate(phGraphExec, hGraph, instantiateParams->flags, &instantiateParams->result_out));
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

static bool differs(CUgraphExecUpdateResultInfo *info, CUgraphExecUpdateResult result,
                    const struct node *node, const struct node *dependency)
{
    *info = (CUgraphExecUpdateResultInfo){result, (CUgraphNode)node, (CUgraphNode)dependency};
    return true;
}

/* Nodes are paired in the order in which they were added. */
static bool shape_differs(const struct graph *old, const struct graph *new,
                          CUgraphExecUpdateResultInfo *info)
{
    if (old->nodes.count != new->nodes.count)
        return differs(info, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, NULL, NULL);
    for (size_t i = 0; i < new->nodes.count; i++) {
        const struct node *before = old->nodes.items[i], *after = new->nodes.items[i];
        if (before->dependencies.count != after->dependencies.count)
            return differs(info, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, after, NULL);
        for (size_t k = 0; k < after->dependencies.count; k++) {
            const struct node *dependency = after->dependencies.items[k];
            if (before->dependencies.items[k]->position != dependency->position)
                return differs(info, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, after,
                               dependency);
        }
        if (node_type(before) != node_type(after))
            return differs(info, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, after, NULL);
        for (size_t k = 0; node_graph(before, k) || node_graph(after, k); k++) {
            if (!node_graph(before, k) || !node_graph(after, k))
                return differs(info, CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, after, NULL);
            if (shape_differs(node_graph(before, k), node_graph(after, k), info))
                return true;
        }
    }
    return false;
}

static CUresult adopt_work(struct graph *old, const struct graph *new)
{
    for (size_t i = 0; i < new->nodes.count; i++) {
        const struct node *after = new->nodes.items[i];
        struct node *before = old->nodes.items[i];
        for (size_t k = 0; node_graph(after, k); k++)
            TRY(adopt_work(node_graph(before, k), node_graph(after, k)));
        if (node_graph(after, 0))
            ((struct nest *)before->work)->conditional = ((struct nest *)after->work)->conditional;
        else
            node_replace_work(before, work_retain(after->work));
    }
    conditions_drop(old);
    TRY(conditions_copy(new, old));
    users_drop(old);
    return users_copy(new, old);
}

CUresult cuGraphExecUpdate(CUgraphExec hGraphExec, CUgraph hGraph,
                           CUgraphExecUpdateResultInfo *resultInfo)
{
    GRAPH_CALL(graph, hGraph);
    FIND_EXECUTABLE(executable, hGraphExec);
    REQUIRE(resultInfo);
    *resultInfo = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_SUCCESS};
    REQUIRE_OR(!shape_differs(executable->graph, graph, resultInfo),
               CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    return adopt_work(executable->graph, graph);
}

CUresult cuGraphExecNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                  CUgraphNodeParams *nodeParams)
{
    DRIVER_CALL();
    struct node *node;
    struct work *work;
    TRY(find_node(hGraphExec, hNode, &node));
    if (node_type(node) == CU_GRAPH_NODE_TYPE_GRAPH && nodeParams &&
        nodeParams->type == node_type(node)) {
        CUgraphExecUpdateResultInfo info;
        const struct graph *child = object_find(nodeParams->graph.graph, OBJECT_GRAPH);
        REQUIRE(child && !shape_differs(node_graph(node, 0), child, &info));
        return adopt_work(node_graph(node, 0), child);
    }
    TRY(node_new_work(node, nodeParams, &work));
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
