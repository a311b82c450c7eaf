/* The structure of graphs. */
#include "soft/driver/graph/graph.h"

#include <stdlib.h>

#include "soft/driver/graph/capture.h"

CUresult graph_create(bool is_private, struct graph **graph)
{
    *graph = is_private ? calloc(1, sizeof **graph) : object_new(sizeof **graph, OBJECT_GRAPH);
    REQUIRE_MEMORY(*graph);
    (*graph)->id = driver_new_id();
    (*graph)->is_private = is_private;
    return CUDA_SUCCESS;
}

static void node_free(struct node *node)
{
    work_release(node->work);
    nodes_clear(&node->dependencies);
    nodes_clear(&node->dependents);
    object_delete(node);
}

void graph_destroy(struct graph *graph)
{
    if (!graph)
        return;
    if (graph->is_being_captured)
        capture_abandon_graph(graph);
    for (size_t i = 0; i < graph->nodes.count; i++)
        node_free(graph->nodes.items[i]);
    nodes_clear(&graph->nodes);
    nodes_clear(&graph->order);
    map_clear(&graph->copies);
    conditions_drop(graph);
    users_drop(graph);
    object_delete(graph);
}

void graph_remove(struct node *node)
{
    struct graph *graph = node->graph;
    for (size_t i = 0; i < node->dependencies.count; i++)
        nodes_remove(&node->dependencies.items[i]->dependents, node);
    for (size_t i = 0; i < node->dependents.count; i++)
        nodes_remove(&node->dependents.items[i]->dependencies, node);
    nodes_remove(&graph->nodes, node);
    for (size_t i = node->position; i < graph->nodes.count; i++)
        graph->nodes.items[i]->position = i;
    if (node->original_id)
        map_remove(&graph->copies, node->original_id);
    node_free(node);
}

bool graph_allows_edge(const struct node *from, const struct node *to, const CUgraphEdgeData *edge)
{
    if (!edge)
        return true;
    if (!edges_match(edge, &(CUgraphEdgeData){.from_port = edge->from_port, .type = edge->type}))
        return false;
    if (edge->type == CU_GRAPH_DEPENDENCY_TYPE_DEFAULT && !edge->from_port)
        return true;
    if (node_type(from) != CU_GRAPH_NODE_TYPE_KERNEL)
        return false;
    if (edge->type == CU_GRAPH_DEPENDENCY_TYPE_DEFAULT)
        return edge->from_port == CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER;
    /* The programming guide also has such an edge leave the default port. */
    return edge->type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC &&
           edge->from_port <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER &&
           node_type(to) == CU_GRAPH_NODE_TYPE_KERNEL;
}

CUresult graph_connect(struct node *from, struct node *to, const CUgraphEdgeData *edge)
{
    REQUIRE(graph_allows_edge(from, to, edge));
    TRY(nodes_append(&to->dependencies, from, edge));
    CUresult result = nodes_append(&from->dependents, to, edge);
    if (result != CUDA_SUCCESS)
        to->dependencies.count--;
    return result;
}

CUresult graph_add(struct graph *graph, struct work *work, const struct nodes *dependencies,
                   struct node **added)
{
    struct node *node =
        graph->is_private ? calloc(1, sizeof *node) : object_new(sizeof *node, OBJECT_NODE);
    REQUIRE_MEMORY(node);
    node->graph = graph;
    node->id = driver_new_id();
    node->work = work_retain(work);
    node->position = graph->nodes.count;
    node_adopt_graphs(node);
    CUresult result = nodes_append(&graph->nodes, node, NULL);
    for (size_t i = 0; result == CUDA_SUCCESS && i < dependencies->count; i++)
        result = graph_connect(dependencies->items[i], node, &dependencies->edges[i]);
    if (result == CUDA_SUCCESS)
        *added = node;
    else
        graph_remove(node);
    return result;
}

CUresult graph_read_nodes(const struct graph *graph, const CUgraphNode *handles,
                          const CUgraphEdgeData *edges, size_t count, struct nodes *nodes)
{
    uint64_t mark = driver_new_id();
    REQUIRE(handles || !count);
    for (size_t i = 0; i < count; i++) {
        struct node *node = object_find(handles[i], OBJECT_NODE);
        REQUIRE(node && node->graph == graph && node->mark != mark);
        node->mark = mark;
        TRY(nodes_append(nodes, node, edges ? &edges[i] : NULL));
    }
    return CUDA_SUCCESS;
}

void nest_destroy(struct work *work)
{
    struct nest *nest = (struct nest *)work;
    for (size_t i = 0; i < nest->count; i++)
        graph_destroy(nest->graphs[i]);
}

CUresult nest_create(const struct work_type *type, struct graph *const *graphs, size_t count,
                     bool is_private, struct nest **created)
{
    struct nest *nest = work_new(type, sizeof *nest + count * sizeof *nest->graphs);
    REQUIRE_MEMORY(nest);
    for (; nest->count < count; nest->count++) {
        struct graph **graph = &nest->graphs[nest->count];
        CUresult result = graphs ? graph_clone(graphs[nest->count], is_private, graph)
                                 : graph_create(is_private, graph);
        if (result != CUDA_SUCCESS) {
            work_release(&nest->work);
            return result;
        }
    }
    *created = nest;
    return CUDA_SUCCESS;
}

CUresult nest_clone(const struct nest *nest, bool is_private, struct nest **clone)
{
    TRY(nest_create(nest->work.type, nest->graphs, nest->count, is_private, clone));
    (*clone)->conditional = nest->conditional;
    return CUDA_SUCCESS;
}

static void describe_child(struct work *work, CUgraphNodeParams *params)
{
    params->graph.graph = (CUgraph)((struct nest *)work)->graphs[0];
}

CUresult child_work(struct graph *graph, bool is_private, struct work **work)
{
    static const struct work_type type = {
        .node_type = CU_GRAPH_NODE_TYPE_GRAPH, .describe = describe_child, .destroy = nest_destroy};
    struct nest *nest;
    TRY(nest_create(&type, &graph, 1, is_private, &nest));
    *work = &nest->work;
    return CUDA_SUCCESS;
}

struct graph *node_graph(const struct node *node, size_t index)
{
    const struct nest *nest = (struct nest *)node->work;
    return node->work->type->destroy == nest_destroy && index < nest->count ? nest->graphs[index]
                                                                            : NULL;
}

void node_adopt_graphs(const struct node *node)
{
    for (size_t k = 0; node_graph(node, k); k++)
        node_graph(node, k)->parent = node->graph;
}

/* Work never changes, so a copy shares it; but a child graph can be edited, so that is copied. */
static CUresult copy_node(const struct node *original, struct graph *clone)
{
    struct nest *nest = NULL;
    struct node *node;
    if (node_graph(original, 0))
        TRY(nest_clone((struct nest *)original->work, clone->is_private, &nest));
    CUresult result =
        graph_add(clone, nest ? &nest->work : original->work, &(struct nodes){0}, &node);
    if (nest)
        work_release(&nest->work);
    TRY(result);
    node->disabled = original->disabled;
    node->original_id = original->id;
    REQUIRE_MEMORY(map_put(&clone->copies, original->id, node) == 0);
    return CUDA_SUCCESS;
}

static CUresult copy_contents(const struct graph *graph, struct graph *clone)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        TRY(copy_node(graph->nodes.items[i], clone));
    struct node **copies = clone->nodes.items;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct nodes *dependencies = &graph->nodes.items[i]->dependencies;
        for (size_t k = 0; k < dependencies->count; k++)
            TRY(graph_connect(copies[dependencies->items[k]->position], copies[i],
                              &dependencies->edges[k]));
    }
    TRY(conditions_copy(graph, clone));
    return users_copy(graph, clone);
}

CUresult graph_clone(const struct graph *graph, bool is_private, struct graph **cloned)
{
    struct graph *clone;
    TRY(graph_create(is_private, &clone));
    CUresult result = copy_contents(graph, clone);
    if (result == CUDA_SUCCESS)
        *cloned = clone;
    else
        graph_destroy(clone);
    return result;
}

/* Kahn's algorithm, with each node's mark counting the dependencies that are not yet placed. */
CUresult graph_sort(struct graph *graph)
{
    struct nodes *order = &graph->order;
    order->count = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct node *node = graph->nodes.items[i];
        node->mark = node->dependencies.count;
        if (!node->mark)
            TRY(nodes_append(order, node, NULL));
        for (size_t k = 0; node_graph(node, k); k++)
            TRY(graph_sort(node_graph(node, k)));
    }
    graph->is_chain = true;
    for (size_t placed = 0; placed < order->count; placed++) {
        graph->is_chain &= order->count == placed + 1;
        const struct nodes *dependents = &order->items[placed]->dependents;
        for (size_t i = 0; i < dependents->count; i++)
            if (--dependents->items[i]->mark == 0)
                TRY(nodes_append(order, dependents->items[i], NULL));
    }
    REQUIRE(order->count == graph->nodes.count);
    return CUDA_SUCCESS;
}

/* After a sort has failed, a node that it could not place has a dependency of the same kind. */
static const struct node *unplaced_among(const struct nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i]->mark)
            return nodes->items[i];
    return NULL;
}

const struct node *graph_find_cycle(struct graph *graph)
{
    const struct node *node = NULL;
    for (size_t i = 0; i < graph->nodes.count; i++)
        for (size_t k = 0; !node && node_graph(graph->nodes.items[i], k); k++)
            node = graph_find_cycle(node_graph(graph->nodes.items[i], k));
    if (node || graph_sort(graph) != CUDA_ERROR_INVALID_VALUE)
        return node;
    /* So many steps back end on the cycle, and not merely behind it. */
    node = unplaced_among(&graph->nodes);
    for (size_t i = 0; node && i < graph->nodes.count; i++)
        node = unplaced_among(&node->dependencies);
    return node;
}

static bool has_node_of(const struct graph *graph, CUgraphNodeType type)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (node_type(graph->nodes.items[i]) == type)
            return true;
    return false;
}

bool graph_has_memory_nodes(const struct graph *graph)
{
    return has_node_of(graph, CU_GRAPH_NODE_TYPE_MEM_ALLOC) ||
           has_node_of(graph, CU_GRAPH_NODE_TYPE_MEM_FREE);
}

bool graph_is_unique(const struct graph *graph)
{
    return graph_has_memory_nodes(graph) || has_node_of(graph, CU_GRAPH_NODE_TYPE_CONDITIONAL);
}

static CUresult enqueue_unmarked(struct nodes *queue, const struct nodes *nodes, uint64_t mark)
{
    for (size_t i = 0; i < nodes->count; i++) {
        if (nodes->items[i]->mark != mark)
            TRY(nodes_append(queue, nodes->items[i], NULL));
        nodes->items[i]->mark = mark;
    }
    return CUDA_SUCCESS;
}

CUresult graph_walk_back(const struct nodes *start, uint64_t mark,
                         bool (*stop)(const struct node *node, const void *argument),
                         const void *argument, struct node **found)
{
    struct nodes queue = {0};
    CUresult result = enqueue_unmarked(&queue, start, mark);
    *found = NULL;
    for (size_t i = 0; result == CUDA_SUCCESS && !*found && i < queue.count; i++) {
        if (stop && stop(queue.items[i], argument))
            *found = queue.items[i];
        else
            result = enqueue_unmarked(&queue, &queue.items[i]->dependencies, mark);
    }
    nodes_clear(&queue);
    return result;
}
