/* Graphs, and the nodes that they are made of. */
#ifndef KERF_SOFT_DRIVER_GRAPH_GRAPH_H
#define KERF_SOFT_DRIVER_GRAPH_GRAPH_H

#include "soft/driver/queue/stream.h"

struct node {
    struct object object;
    struct graph *graph;
    uint64_t id;
    uint64_t original_id; /* in a clone: of the node that it was made from */
    struct work *work;
    struct nodes dependencies, dependents;
    size_t position;      /* in its graph's `nodes` */
    uint64_t mark;        /* for walks */
    struct node *partner; /* during an update: the node that takes over its work */
    bool disabled;        /* only in an executable graph */
    /* While its graph is being queued: its end, and its stream unless a later node has gone on in
     * it. */
    struct fence *end;
    struct stream *lane;
};

struct graph {
    struct object object;
    uint64_t id;
    const struct graph *parent; /* that of the node which owns it, or NULL */
    /* Its newest executable graph, which may be gone, and the id of that one's own graph. */
    CUgraphExec instance;
    uint64_t instance_id;
    struct nodes nodes;    /* oldest first */
    struct nodes order;    /* set by graph_sort */
    struct map copies;     /* its nodes by original_id */
    struct map users;      /* user objects, to the number of references that it holds */
    struct map conditions; /* the work that resets each, by handle */
    bool is_private;       /* part of an executable graph, so nothing in it has a handle */
    bool is_being_captured;
    bool is_unfinished; /* it was given to a capture that goes on, and so cannot be instantiated */
    bool is_chain;      /* set by graph_sort: no two of its own nodes can run side by side */
};

/* DRIVER_CALL for a call on one graph or node, which it declares as `name`. */
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here
#define GRAPH_CALL(name, handle)                                                                   \
    DRIVER_CALL();                                                                                 \
    struct graph *name = object_find(handle, OBJECT_GRAPH);                                        \
    REQUIRE(name)
#define NODE_CALL(name, handle)                                                                    \
    DRIVER_CALL();                                                                                 \
    struct node *name = object_find(handle, OBJECT_NODE);                                          \
    REQUIRE(name)
// NOLINTEND(bugprone-macro-parentheses)

CUresult graph_create(bool is_private, struct graph **graph);
/* Takes NULL. */
void graph_destroy(struct graph *graph);
CUresult graph_clone(const struct graph *graph, bool is_private, struct graph **clone);
/* Adds a node with a reference of its own to `work`. The dependencies must be of this graph. */
CUresult graph_add(struct graph *graph, struct work *work, const struct nodes *dependencies,
                   struct node **node);
void graph_remove(struct node *node);
/* `edge` may be NULL, for a plain one. */
bool graph_allows_edge(const struct node *from, const struct node *to, const CUgraphEdgeData *edge);
CUresult graph_connect(struct node *from, struct node *to, const CUgraphEdgeData *edge);
/* Reads the program's list of nodes of a graph into `nodes`, which the caller clears either way. */
CUresult graph_read_nodes(const struct graph *graph, const CUgraphNode *handles,
                          const CUgraphEdgeData *edges, size_t count, struct nodes *nodes);
/* Fills `order`, in children too. CUDA_ERROR_INVALID_VALUE where there is a cycle. */
CUresult graph_sort(struct graph *graph);
/* A node on a cycle, in a child too, or NULL. */
const struct node *graph_find_cycle(struct graph *graph);
/* Gives `old` the work of `new`, if their shapes and `rules` (enum update_rule) allow that. */
CUresult graph_update(struct graph *old, const struct graph *new, unsigned rules,
                      CUgraphExecUpdateResultInfo *info);
/* Refuses a graph that no kernel may launch, and says in `outcome` for which node and why. */
CUresult graph_check_for_device(const struct graph *graph, CUDA_GRAPH_INSTANTIATE_PARAMS *outcome);
/* Gives a sorted graph to the stream. Its branches get streams of their own, and join it again. */
CUresult graph_queue(const struct graph *graph, struct stream *stream, void *ticket);
bool graph_has_memory_nodes(const struct graph *graph);
/* With memory nodes or conditional ones, it can have no clone, and one instance at a time. */
bool graph_is_unique(const struct graph *graph);

/*
 * Marks `start` and all that they depend on, nearest first, with a new mark, until `stop` (which
 * may be NULL) is true of one. That one, or else NULL, is `*found`.
 */
CUresult graph_walk_back(const struct nodes *start, uint64_t mark,
                         bool (*stop)(const struct node *node, const void *argument),
                         const void *argument, struct node **found);

static inline CUgraphNodeType node_type(const struct node *node)
{
    return node->work->type->node_type;
}

CUgraphNodeParams node_params(const struct node *node);
/* The work for new parameters of a node. What they do not cover stays as it was. */
CUresult node_new_work(const struct node *node, const CUgraphNodeParams *params,
                       struct work **work);
/* Takes over the reference. */
void node_replace_work(struct node *node, struct work *work);
/* A whole entry point: it takes the lock. */
CUresult node_get_params(CUgraphNode handle, CUgraphNodeType type, CUgraphNodeParams *params);

/* The work of a node that holds graphs: a child graph, or the bodies of a conditional node. */
struct nest {
    struct work work;
    CUDA_CONDITIONAL_NODE_PARAMS conditional;
    size_t count;
    struct graph *graphs[];
};

/* With clones of `count` graphs, or empty ones where `graphs` is NULL. */
CUresult nest_create(const struct work_type *type, struct graph *const *graphs, size_t count,
                     bool is_private, struct nest **nest);
CUresult nest_clone(const struct nest *nest, bool is_private, struct nest **clone);
void nest_destroy(struct work *work);
/* Work that runs a clone of `graph`. */
CUresult child_work(struct graph *graph, bool is_private, struct work **work);
/* One of the graphs that a node holds, or NULL past the last. */
struct graph *node_graph(const struct node *node, size_t index);
/* Makes the node's graph the parent of those. */
void node_adopt_graphs(const struct node *node);

/* Sets params->phGraph_out. */
CUresult conditional_work(const struct graph *graph, CUDA_CONDITIONAL_NODE_PARAMS *params,
                          struct work **work);
/* Refuses a node that CUDA does not allow in a body, and says in `outcome` which and why. */
CUresult conditional_check_bodies(const struct graph *graph,
                                  CUDA_GRAPH_INSTANTIATE_PARAMS *outcome);
/* A graph's conditions: sharing them with a clone, resetting them for a launch, dropping them. */
CUresult conditions_copy(const struct graph *from, struct graph *to);
CUresult conditions_reset(const struct graph *graph, struct stream *stream);
/* Keeps them alive until the stream has run what it holds. */
CUresult conditions_hold(const struct graph *graph, struct stream *stream);
void conditions_drop(struct graph *graph);

/* A graph's references to user objects: copying them, holding them for a launch, dropping them. */
CUresult users_copy(const struct graph *from, struct graph *to);
CUresult users_hold(const struct graph *graph, struct stream *stream);
void users_drop(struct graph *graph);

#endif
