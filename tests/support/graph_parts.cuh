/* Graphs and nodes for the programs that test what may be done with them. */
#ifndef KERF_TESTS_SUPPORT_GRAPH_PARTS_CUH
#define KERF_TESTS_SUPPORT_GRAPH_PARTS_CUH

#include <initializer_list>

#include "support/cuda_check.cuh"

using Nodes = std::initializer_list<cudaGraphNode_t>;

/* Writes a decimal digit after those of the number, which thereby tells the order. */
static __global__ void append(int *number, int digit)
{
    *number = *number * 10 + digit;
}

struct Graph {
    cudaGraph_t handle;

    Graph()
    {
        CHECK(cudaGraphCreate(&handle, 0));
    }

    Graph(const Graph &) = delete;

    ~Graph()
    {
        CHECK(cudaGraphDestroy(handle));
    }

    operator cudaGraph_t() const
    {
        return handle;
    }
};

struct Instance {
    cudaGraphExec_t handle;

    explicit Instance(cudaGraph_t graph, unsigned long long flags = 0)
    {
        CHECK(cudaGraphInstantiate(&handle, graph, flags));
    }

    Instance(const Instance &) = delete;

    ~Instance()
    {
        CHECK(cudaGraphExecDestroy(handle));
    }

    operator cudaGraphExec_t() const
    {
        return handle;
    }
};

inline cudaGraphNode_t add_append(cudaGraph_t graph, int *number, int digit, Nodes after = {})
{
    void *arguments[] = {&number, &digit};
    cudaKernelNodeParams params = {(void *)append, 1, 1, 0, arguments, nullptr};
    cudaGraphNode_t node;
    CHECK(cudaGraphAddKernelNode(&node, graph, after.begin(), after.size(), &params));
    return node;
}

inline cudaGraphNode_t add_empty(cudaGraph_t graph, Nodes after = {})
{
    cudaGraphNode_t node;
    CHECK(cudaGraphAddEmptyNode(&node, graph, after.begin(), after.size()));
    return node;
}

inline cudaError_t add_conditional(cudaGraph_t graph, cudaGraphConditionalHandle condition,
                                   cudaGraphConditionalNodeType type, cudaGraph_t *body = nullptr)
{
    cudaGraphNodeParams params = {cudaGraphNodeTypeConditional};
    cudaGraphNode_t node;
    params.conditional = {condition, type, 1};
    cudaError_t error = cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &params);
    if (!error && body)
        *body = params.conditional.phGraph_out[0];
    return error;
}

inline cudaGraphConditionalHandle new_condition(cudaGraph_t graph, unsigned value = 0)
{
    cudaGraphConditionalHandle condition;
    CHECK(cudaGraphConditionalHandleCreate(&condition, graph, value, cudaGraphCondAssignDefault));
    return condition;
}

#endif
