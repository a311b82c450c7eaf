/* Turning a graph into the work of streams. */
#include "soft/driver/graph/graph.h"

static CUresult queue_node(const struct node *node, struct stream *stream, void *ticket)
{
    const struct work_type *type = node->work->type;
    if (type->node_type == CU_GRAPH_NODE_TYPE_GRAPH)
        return graph_queue(node_graph(node, 0), stream, ticket);
    if (type->launch)
        return type->launch(node->work, stream, ticket);
    return type->run && !node->disabled ? scheduler_queue(stream, node->work, ticket)
                                        : CUDA_SUCCESS;
}

/* A node goes on in the stream that one of its dependencies ends, so nothing else holds it up. */
static CUresult find_lane(struct node *node, struct scope *scope, struct fence *start)
{
    for (size_t i = 0; !node->lane && i < node->dependencies.count; i++) {
        node->lane = node->dependencies.items[i]->lane;
        node->dependencies.items[i]->lane = NULL;
    }
    if (node->lane)
        return CUDA_SUCCESS;
    TRY(stream_create_inner(scope, &node->lane));
    return scheduler_queue_wait(node->lane, start);
}

static CUresult queue_in_lane(struct node *node, struct scope *scope, struct fence *start,
                              void *ticket)
{
    TRY(find_lane(node, scope, start));
    for (size_t i = 0; i < node->dependencies.count; i++)
        TRY(scheduler_queue_wait(node->lane, node->dependencies.items[i]->end));
    TRY(queue_node(node, node->lane, ticket));
    node->end = fence_retain(scheduler_tail(node->lane));
    return CUDA_SUCCESS;
}

static CUresult join(struct node *node, struct stream *stream)
{
    struct stream *lane = node->lane;
    fence_replace(&node->end, NULL);
    node->lane = NULL;
    if (!lane || lane == stream)
        return CUDA_SUCCESS;
    CUresult result = scheduler_queue_wait(stream, scheduler_tail(lane));
    stream_destroy(lane);
    return result;
}

static CUresult queue_branches(const struct graph *graph, struct stream *stream, void *ticket)
{
    struct fence *start = fence_retain(scheduler_tail(stream));
    CUresult result = CUDA_SUCCESS;
    graph->order.items[0]->lane = stream;
    for (size_t i = 0; result == CUDA_SUCCESS && i < graph->order.count; i++)
        result = queue_in_lane(graph->order.items[i], stream->scope, start, ticket);
    for (size_t i = 0; i < graph->order.count; i++) {
        CUresult joined = join(graph->order.items[i], stream);
        result = result == CUDA_SUCCESS ? joined : result;
    }
    fence_release(start);
    return result;
}

CUresult graph_queue(const struct graph *graph, struct stream *stream, void *ticket)
{
    if (!graph->is_chain)
        TRY(queue_branches(graph, stream, ticket));
    for (size_t i = 0; graph->is_chain && i < graph->order.count; i++)
        TRY(queue_node(graph->order.items[i], stream, ticket));
    TRY(conditions_hold(graph, stream));
    return users_hold(graph, stream);
}
