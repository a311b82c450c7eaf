/* The calls that make, connect and list graphs and their nodes. */
#include "soft/driver/graph/graph.h"

CUresult cuGraphCreate(CUgraph *phGraph, unsigned int flags)
{
    DRIVER_CALL();
    struct graph *graph;
    REQUIRE(phGraph && flags == 0);
    TRY(graph_create(false, &graph));
    *phGraph = (CUgraph)graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    GRAPH_CALL(graph, hGraph);
    REQUIRE(!graph->parent);
    REQUIRE_OR(!graph->is_being_captured, CUDA_ERROR_ILLEGAL_STATE);
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *phGraphClone, CUgraph originalGraph)
{
    GRAPH_CALL(graph, originalGraph);
    struct graph *clone;
    REQUIRE(phGraphClone);
    REQUIRE_OR(!graph_is_unique(graph), CUDA_ERROR_NOT_SUPPORTED);
    TRY(graph_clone(graph, false, &clone));
    *phGraphClone = (CUgraph)clone;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeFindInClone(CUgraphNode *phNode, CUgraphNode hOriginalNode,
                                CUgraph hClonedGraph)
{
    GRAPH_CALL(clone, hClonedGraph);
    const struct node *original = object_find(hOriginalNode, OBJECT_NODE);
    REQUIRE(phNode && original && map_get(&clone->copies, original->id));
    *phNode = map_get(&clone->copies, original->id);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroyNode(CUgraphNode hNode)
{
    NODE_CALL(node, hNode);
    REQUIRE_OR(!graph_has_memory_nodes(node->graph), CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE_OR(!node->graph->is_being_captured, CUDA_ERROR_ILLEGAL_STATE);
    graph_remove(node);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type)
{
    NODE_CALL(node, hNode);
    REQUIRE(type);
    *type = node_type(node);
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes)
{
    GRAPH_CALL(graph, hGraph);
    return nodes_report(&graph->nodes, nodes, NULL, numNodes);
}

CUresult cuGraphGetRootNodes(CUgraph hGraph, CUgraphNode *rootNodes, size_t *numRootNodes)
{
    GRAPH_CALL(graph, hGraph);
    struct nodes roots = {0};
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; result == CUDA_SUCCESS && i < graph->nodes.count; i++)
        if (!graph->nodes.items[i]->dependencies.count)
            result = nodes_append(&roots, graph->nodes.items[i], NULL);
    if (result == CUDA_SUCCESS)
        result = nodes_report(&roots, rootNodes, NULL, numRootNodes);
    nodes_clear(&roots);
    return result;
}

static CUresult list_edges(const struct graph *graph, struct nodes *tails, struct nodes *heads)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        for (size_t k = 0; k < node->dependencies.count; k++) {
            TRY(nodes_append(tails, node->dependencies.items[k], NULL));
            TRY(nodes_append(heads, node, &node->dependencies.edges[k]));
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges(CUgraph hGraph, CUgraphNode *from, CUgraphNode *to,
                         CUgraphEdgeData *edgeData, size_t *numEdges)
{
    GRAPH_CALL(graph, hGraph);
    REQUIRE(numEdges && !from == !to);
    struct nodes tails = {0}, heads = {0};
    size_t room = *numEdges;
    CUresult result = list_edges(graph, &tails, &heads);
    if (result == CUDA_SUCCESS)
        result = nodes_report(&tails, from, NULL, &room);
    if (result == CUDA_SUCCESS)
        result = nodes_report(&heads, to, edgeData, numEdges);
    nodes_clear(&tails);
    nodes_clear(&heads);
    return result;
}

CUresult cuGraphNodeGetDependencies(CUgraphNode hNode, CUgraphNode *dependencies,
                                    CUgraphEdgeData *edgeData, size_t *numDependencies)
{
    NODE_CALL(node, hNode);
    return nodes_report(&node->dependencies, dependencies, edgeData, numDependencies);
}

CUresult cuGraphNodeGetDependentNodes(CUgraphNode hNode, CUgraphNode *dependentNodes,
                                      CUgraphEdgeData *edgeData, size_t *numDependentNodes)
{
    NODE_CALL(node, hNode);
    return nodes_report(&node->dependents, dependentNodes, edgeData, numDependentNodes);
}

static CUresult check_edges(const struct graph *graph, const CUgraphNode *from,
                            const CUgraphNode *to, const CUgraphEdgeData *edges, size_t count,
                            bool exist)
{
    REQUIRE((from && to) || !count);
    for (size_t i = 0; i < count; i++) {
        const struct node *tail = object_find(from[i], OBJECT_NODE);
        const struct node *head = object_find(to[i], OBJECT_NODE);
        REQUIRE(tail && head && tail != head && tail->graph == graph && head->graph == graph);
        const CUgraphEdgeData *found = nodes_edge(&head->dependencies, tail);
        const CUgraphEdgeData *given = edges ? &edges[i] : NULL;
        REQUIRE(exist ? found && edges_match(found, given)
                      : !found && graph_allows_edge(tail, head, given));
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies(CUgraph hGraph, const CUgraphNode *from, const CUgraphNode *to,
                                const CUgraphEdgeData *edgeData, size_t numDependencies)
{
    GRAPH_CALL(graph, hGraph);
    TRY(check_edges(graph, from, to, edgeData, numDependencies, false));
    for (size_t i = 0; i < numDependencies; i++) {
        TRY(check_edges(graph, &from[i], &to[i], NULL, 1, false));
        TRY(graph_connect((struct node *)from[i], (struct node *)to[i],
                          edgeData ? &edgeData[i] : NULL));
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphRemoveDependencies(CUgraph hGraph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edgeData, size_t numDependencies)
{
    GRAPH_CALL(graph, hGraph);
    TRY(check_edges(graph, from, to, edgeData, numDependencies, true));
    REQUIRE_OR(!graph_has_memory_nodes(graph), CUDA_ERROR_NOT_SUPPORTED);
    for (size_t i = 0; i < numDependencies; i++) {
        struct node *tail = (struct node *)from[i], *head = (struct node *)to[i];
        nodes_remove(&tail->dependents, head);
        nodes_remove(&head->dependencies, tail);
    }
    return CUDA_SUCCESS;
}
