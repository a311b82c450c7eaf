/* The graph nodes whose parameters the two APIs spell differently. Any thread with a context. */
#ifndef KERF_LIBS_RUNTIME_GRAPH_H
#define KERF_LIBS_RUNTIME_GRAPH_H

#include "libs/runtime/driver.h"

/* Where parameters go: into a new node, a node of a graph, or a node of an executable graph. */
struct node_target {
    enum {
        TARGET_NEW,
        TARGET_GRAPH,
        TARGET_EXEC,
    } kind;
    CUgraphNode *added;
    CUgraph graph;
    const CUgraphNode *dependencies;
    size_t count;
    CUgraphExec exec;
    CUgraphNode node;
};

static inline struct node_target new_node(CUgraphNode *added, CUgraph graph,
                                          const CUgraphNode *dependencies, size_t count)
{
    return (struct node_target){TARGET_NEW, added, graph, dependencies, .count = count};
}

static inline struct node_target in_graph(CUgraphNode node)
{
    return (struct node_target){TARGET_GRAPH, .node = node};
}

static inline struct node_target in_exec(CUgraphExec exec, CUgraphNode node)
{
    return (struct node_target){TARGET_EXEC, .exec = exec, .node = node};
}

cudaError_t graph_put_kernel(struct node_target target, const struct cudaKernelNodeParams *given);
cudaError_t graph_get_kernel(CUgraphNode node, struct cudaKernelNodeParams *described);

cudaError_t graph_put_copy(struct node_target target, const struct cudaMemcpy3DParms *given);
cudaError_t graph_put_linear(struct node_target target, void *to, const void *from, size_t count,
                             enum cudaMemcpyKind kind);
cudaError_t graph_put_to_symbol(struct node_target target, const void *shadow, const void *from,
                                size_t count, size_t offset, enum cudaMemcpyKind kind);
cudaError_t graph_put_from_symbol(struct node_target target, void *to, const void *shadow,
                                  size_t count, size_t offset, enum cudaMemcpyKind kind);
cudaError_t graph_get_copy(CUgraphNode node, struct cudaMemcpy3DParms *described);

/* Nodes of any kind. */
cudaError_t graph_add(CUgraphNode *added, CUgraph graph, const CUgraphNode *dependencies,
                      const cudaGraphEdgeData *edges, size_t count,
                      struct cudaGraphNodeParams *given);
cudaError_t graph_set(struct node_target target, const struct cudaGraphNodeParams *given);

cudaError_t graph_instantiate(CUgraphExec *exec, CUgraph graph, cudaGraphInstantiateParams *given,
                              bool per_thread);

#endif
