#include "soft/driver/graph/nodes.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

static const CUgraphEdgeData plain_edge;

CUresult nodes_append(struct nodes *nodes, struct node *node, const CUgraphEdgeData *edge)
{
    size_t edge_capacity = nodes->capacity;
    REQUIRE_MEMORY(ARRAY_RESERVE(nodes->edges, edge_capacity, nodes->count + 1) == 0);
    REQUIRE_MEMORY(ARRAY_RESERVE(nodes->items, nodes->capacity, nodes->count + 1) == 0);
    nodes->capacity = min_u64(nodes->capacity, edge_capacity);
    nodes->edges[nodes->count] = edge ? *edge : plain_edge;
    nodes->items[nodes->count++] = node;
    return CUDA_SUCCESS;
}

static size_t position_of(const struct nodes *nodes, const struct node *node)
{
    size_t position = 0;
    while (position < nodes->count && nodes->items[position] != node)
        position++;
    return position;
}

bool nodes_contain(const struct nodes *nodes, const struct node *node)
{
    return position_of(nodes, node) < nodes->count;
}

const CUgraphEdgeData *nodes_edge(const struct nodes *nodes, const struct node *node)
{
    size_t position = position_of(nodes, node);
    return position < nodes->count ? &nodes->edges[position] : NULL;
}

bool edges_match(const CUgraphEdgeData *edge, const CUgraphEdgeData *other)
{
    return memcmp(edge, other ? other : &plain_edge, sizeof *edge) == 0;
}

bool nodes_have_plain_edges(const struct nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (!edges_match(&nodes->edges[i], NULL))
            return false;
    return true;
}

CUresult nodes_merge(struct nodes *nodes, const struct nodes *more)
{
    for (size_t i = 0; i < more->count; i++)
        if (!nodes_contain(nodes, more->items[i]))
            TRY(nodes_append(nodes, more->items[i], &more->edges[i]));
    return CUDA_SUCCESS;
}

bool nodes_remove(struct nodes *nodes, const struct node *node)
{
    size_t at = position_of(nodes, node);
    if (at == nodes->count)
        return false;
    size_t behind = --nodes->count - at;
    memmove(&nodes->items[at], &nodes->items[at + 1], behind * sizeof *nodes->items);
    memmove(&nodes->edges[at], &nodes->edges[at + 1], behind * sizeof *nodes->edges);
    return true;
}

void nodes_clear(struct nodes *nodes)
{
    free(nodes->items);
    free(nodes->edges);
    *nodes = (struct nodes){0};
}

CUresult nodes_report(const struct nodes *nodes, CUgraphNode *handles, CUgraphEdgeData *edges,
                      size_t *count)
{
    REQUIRE(count && (handles || !edges));
    for (size_t i = 0; handles && i < *count; i++) {
        const CUgraphEdgeData *edge = i < nodes->count ? &nodes->edges[i] : &plain_edge;
        REQUIRE_OR(edges || edges_match(edge, NULL), CUDA_ERROR_LOSSY_QUERY);
        handles[i] = i < nodes->count ? (CUgraphNode)nodes->items[i] : NULL;
        if (edges)
            edges[i] = *edge;
    }
    *count = handles ? min_u64(*count, nodes->count) : nodes->count;
    return CUDA_SUCCESS;
}
