/* Nodes and their parameters, in the general form that every other spelling becomes. */
#include "cuda/node.h"
#include "soft/driver/code/launch.h"
#include "soft/driver/graph/graph.h"
#include "soft/driver/graph/memory.h"

static CUresult empty_work(const CUgraphNodeParams *params, struct work **work)
{
    static const struct work_type type = {.node_type = CU_GRAPH_NODE_TYPE_EMPTY};
    *work = work_new(&type, sizeof **work);
    return *work ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult make_work(const CUgraphNodeParams *params, bool is_private, struct work **work)
{
    static CUresult (*const makers[])(const CUgraphNodeParams *, struct work **) = {
        [CU_GRAPH_NODE_TYPE_KERNEL] = kernel_work,
        [CU_GRAPH_NODE_TYPE_MEMCPY] = copy_work,
        [CU_GRAPH_NODE_TYPE_MEMSET] = fill_work,
        [CU_GRAPH_NODE_TYPE_HOST] = host_work,
        [CU_GRAPH_NODE_TYPE_EMPTY] = empty_work,
        [CU_GRAPH_NODE_TYPE_WAIT_EVENT] = event_work,
        [CU_GRAPH_NODE_TYPE_EVENT_RECORD] = event_work,
        [CU_GRAPH_NODE_TYPE_BATCH_MEM_OP] = values_work,
    };
    if (params->type == CU_GRAPH_NODE_TYPE_GRAPH) {
        struct graph *child = object_find(params->graph.graph, OBJECT_GRAPH);
        REQUIRE(child);
        if (params->graph.ownership != CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE)
            return unsupported("moving a graph into a node");
        REQUIRE_OR(!graph_is_unique(child), CUDA_ERROR_NOT_SUPPORTED);
        return child_work(child, is_private, work);
    }
    REQUIRE(params->type < ARRAY_SIZE(makers));
    return makers[params->type] ? makers[params->type](params, work)
                                : unsupported("a node for external semaphores");
}

static CUresult add(struct graph *graph, const struct nodes *dependencies,
                    CUgraphNodeParams *params, CUgraphNode *handle)
{
    struct work *work;
    struct node *node;
    if (params->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        TRY(graph_memory_allocation_work(graph, &params->alloc, dependencies, &work));
    else if (params->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        TRY(graph_memory_free_work(graph, params->free.dptr, &work));
    else if (params->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        TRY(conditional_work(graph, &params->conditional, &work));
    else
        TRY(make_work(params, false, &work));
    CUresult result = graph_add(graph, work, dependencies, &node);
    work_release(work);
    if (result == CUDA_SUCCESS)
        *handle = (CUgraphNode)node;
    return result;
}

CUresult cuGraphAddNode(CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *dependencies,
                        const CUgraphEdgeData *dependencyData, size_t numDependencies,
                        CUgraphNodeParams *nodeParams)
{
    GRAPH_CALL(graph, hGraph);
    REQUIRE(phGraphNode && node_params_are_sound(nodeParams));
    struct nodes nodes = {0};
    CUresult result =
        graph_read_nodes(graph, dependencies, dependencyData, numDependencies, &nodes);
    if (result == CUDA_SUCCESS)
        result = add(graph, &nodes, nodeParams, phGraphNode);
    nodes_clear(&nodes);
    return result;
}

CUgraphNodeParams node_params(const struct node *node)
{
    CUgraphNodeParams params = {.type = node_type(node), .reserved1 = {0}};
    if (node->work->type->describe)
        node->work->type->describe(node->work, &params);
    return params;
}

CUresult node_get_params(CUgraphNode handle, CUgraphNodeType type, CUgraphNodeParams *params)
{
    NODE_CALL(node, handle);
    REQUIRE(node_type(node) == type);
    *params = node_params(node);
    return CUDA_SUCCESS;
}

CUresult node_new_work(const struct node *node, const CUgraphNodeParams *params, struct work **work)
{
    REQUIRE(node_params_are_sound(params) && params->type == node_type(node));
    REQUIRE(params->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
            params->type != CU_GRAPH_NODE_TYPE_MEM_FREE);
    if (params->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return make_work(params, node->graph->is_private, work);
    REQUIRE(!params->kernel.extra || !launch_options_of(node->work)->cooperative);
    return launch_work(&params->kernel, launch_options_of(node->work), work);
}

void node_replace_work(struct node *node, struct work *work)
{
    work_release(node->work);
    node->work = work;
    node_adopt_graphs(node);
}

CUresult cuGraphNodeSetParams(CUgraphNode hNode, CUgraphNodeParams *nodeParams)
{
    NODE_CALL(node, hNode);
    struct work *work;
    TRY(node_new_work(node, nodeParams, &work));
    node_replace_work(node, work);
    return CUDA_SUCCESS;
}

static CUresult set_options(struct node *node, const struct launch_options *options)
{
    struct work *work;
    CUgraphNodeParams params = node_params(node);
    REQUIRE(!params.kernel.extra || !options->cooperative);
    TRY(launch_work(&params.kernel, options, &work));
    node_replace_work(node, work);
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode hNode, CUkernelNodeAttrID attr,
                                       CUkernelNodeAttrValue *value_out)
{
    NODE_CALL(node, hNode);
    REQUIRE(node_type(node) == CU_GRAPH_NODE_TYPE_KERNEL);
    return launch_option_get(launch_options_of(node->work), attr, value_out);
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode hNode, CUkernelNodeAttrID attr,
                                       const CUkernelNodeAttrValue *value)
{
    NODE_CALL(node, hNode);
    REQUIRE(node_type(node) == CU_GRAPH_NODE_TYPE_KERNEL);
    struct launch_options options = *launch_options_of(node->work);
    TRY(launch_option_set(&options, HINTS_OF_NODE, attr, value));
    return set_options(node, &options);
}

CUresult cuGraphKernelNodeCopyAttributes(CUgraphNode dst, CUgraphNode src)
{
    NODE_CALL(node, dst);
    const struct node *source = object_find(src, OBJECT_NODE);
    REQUIRE(source && node_type(source) == CU_GRAPH_NODE_TYPE_KERNEL &&
            node_type(node) == CU_GRAPH_NODE_TYPE_KERNEL);
    REQUIRE_OR(launch_context_of(source->work) == launch_context_of(node->work),
               CUDA_ERROR_INVALID_CONTEXT);
    return set_options(node, launch_options_of(source->work));
}
