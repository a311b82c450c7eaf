/*
 * Which graphs may be instantiated for a launch from the device. The host can launch those too. A
 * kernel that would launch one does not load.
 */
#include "soft/driver/code/launch.h"
#include "soft/driver/graph/graph.h"

struct survey {
    const struct context *context; /* of the kernels so far */
    bool has_work;
};

static CUgraphInstantiateResult judge(const struct node *node, struct survey *survey)
{
    CUgraphNodeType type = node_type(node);
    bool suits = type == CU_GRAPH_NODE_TYPE_MEMSET || type == CU_GRAPH_NODE_TYPE_EMPTY ||
                 type == CU_GRAPH_NODE_TYPE_GRAPH;
    survey->has_work |= type <= CU_GRAPH_NODE_TYPE_MEMSET;
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY)
        suits = copy_suits_device_launch(node->work);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
        if (survey->context && survey->context != launch_context_of(node->work))
            return CUDA_GRAPH_INSTANTIATE_MULTIPLE_CTXS_NOT_SUPPORTED;
        survey->context = launch_context_of(node->work);
        suits = !(launch_function_of(node->work)->resources.services & EXEC_SERVICE_LAUNCH);
    }
    return suits ? CUDA_GRAPH_INSTANTIATE_SUCCESS
                 : CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED;
}

static CUresult check(const struct graph *graph, struct survey *survey,
                      CUDA_GRAPH_INSTANTIATE_PARAMS *outcome)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        CUgraphInstantiateResult verdict = judge(node, survey);
        if (verdict != CUDA_GRAPH_INSTANTIATE_SUCCESS) {
            outcome->result_out = verdict;
            outcome->hErrNode_out = (CUgraphNode)node;
            return CUDA_ERROR_INVALID_VALUE;
        }
        if (node_graph(node, 0))
            TRY(check(node_graph(node, 0), survey, outcome));
    }
    return CUDA_SUCCESS;
}

CUresult graph_check_for_device(const struct graph *graph, CUDA_GRAPH_INSTANTIATE_PARAMS *outcome)
{
    struct survey survey = {0};
    TRY(check(graph, &survey, outcome));
    return survey.has_work ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
