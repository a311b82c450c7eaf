/* A list of graph nodes, each with the data of the edge that leads to it. All zero is empty. */
#ifndef KERF_SOFT_DRIVER_GRAPH_NODES_H
#define KERF_SOFT_DRIVER_GRAPH_NODES_H

#include "soft/driver/core/driver.h"

struct node;

/* Two arrays, since the API hands them out as such. */
struct nodes {
    struct node **items;
    CUgraphEdgeData *edges;
    size_t count, capacity;
};

/* `edge` may be NULL, for a plain one. */
CUresult nodes_append(struct nodes *nodes, struct node *node, const CUgraphEdgeData *edge);
/* Appends those of `more` that are not there yet. */
CUresult nodes_merge(struct nodes *nodes, const struct nodes *more);
bool nodes_contain(const struct nodes *nodes, const struct node *node);
/* The data of the edge that leads to the node, or NULL where that is not there. */
const CUgraphEdgeData *nodes_edge(const struct nodes *nodes, const struct node *node);
/* NULL stands for a plain edge. */
bool edges_match(const CUgraphEdgeData *edge, const CUgraphEdgeData *other);
bool nodes_have_plain_edges(const struct nodes *nodes);
/* Keeps the order. False where it is not there. */
bool nodes_remove(struct nodes *nodes, const struct node *node);
void nodes_clear(struct nodes *nodes);

/*
 * Answers a query in CUDA's way: with no `handles` it gives the count, and otherwise it fills
 * `*count` places, the spare ones with NULL. `edges` may be NULL.
 */
CUresult nodes_report(const struct nodes *nodes, CUgraphNode *handles, CUgraphEdgeData *edges,
                      size_t *count);

#endif
