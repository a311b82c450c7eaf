/* Giving an executable graph the parameters of another graph of the same shape. */
#include "soft/driver/graph/graph.h"

#define TOPOLOGY_CHANGED CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED

struct update {
    unsigned rules;
    CUgraphExecUpdateResultInfo *info;
    uint64_t mark; /* of the nodes that are paired, in both graphs */
};

static CUresult refuse(const struct update *update, CUgraphExecUpdateResult result,
                       const struct node *node, const struct node *dependency)
{
    *update->info =
        (CUgraphExecUpdateResultInfo){result, (CUgraphNode)node, (CUgraphNode)dependency};
    return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
}

static CUresult pair(const struct update *update, struct node *before, struct node *after,
                     struct nodes *paired)
{
    before->mark = after->mark = update->mark;
    after->partner = before;
    return nodes_append(paired, after, NULL);
}

/* The next node that nothing depends on, or NULL. `*position` starts at 0. */
static struct node *next_exit(const struct graph *graph, size_t *position)
{
    while (*position < graph->nodes.count) {
        struct node *node = graph->nodes.items[(*position)++];
        if (!node->dependents.count)
            return node;
    }
    return NULL;
}

static CUresult pair_dependencies(const struct update *update, const struct node *after,
                                  struct nodes *paired)
{
    const struct nodes *old = &after->partner->dependencies, *new = &after->dependencies;
    if (old->count != new->count)
        return refuse(update, TOPOLOGY_CHANGED, after, NULL);
    for (size_t i = 0; i < new->count; i++) {
        bool is_paired = new->items[i]->mark == update->mark;
        if (is_paired ? new->items[i]->partner != old->items[i]
                      : old->items[i]->mark == update->mark)
            return refuse(update, TOPOLOGY_CHANGED, after, new->items[i]);
        if (!is_paired)
            TRY(pair(update, old->items[i], new->items[i], paired));
    }
    return CUDA_SUCCESS;
}

/*
 * As in CUDA, the exits are paired in the order in which they were added, and the other nodes by
 * the order of the edges that lead back to them. So captured streams may have taken turns in any
 * way.
 */
static CUresult pair_nodes(const struct update *update, const struct graph *old,
                           const struct graph *new, struct nodes *paired)
{
    if (old->nodes.count != new->nodes.count)
        return refuse(update, TOPOLOGY_CHANGED, NULL, NULL);
    size_t old_position = 0, new_position = 0;
    for (struct node *after; (after = next_exit(new, &new_position));) {
        struct node *before = next_exit(old, &old_position);
        TRY(before ? pair(update, before, after, paired)
                   : refuse(update, TOPOLOGY_CHANGED, after, NULL));
    }
    for (size_t i = 0; i < paired->count; i++)
        TRY(pair_dependencies(update, paired->items[i], paired));
    return paired->count == new->nodes.count ? CUDA_SUCCESS
                                             : refuse(update, TOPOLOGY_CHANGED, NULL, NULL);
}

static CUresult check(const struct update *update, const struct graph *old, const struct graph *new)
{
    struct nodes paired = {0};
    CUresult result = pair_nodes(update, old, new, &paired);
    nodes_clear(&paired);
    TRY(result);
    for (size_t i = 0; i < new->nodes.count; i++) {
        const struct node *after = new->nodes.items[i];
        CUgraphExecUpdateResult verdict =
            work_compare(after->partner->work, after->work, update->rules);
        if (verdict != CU_GRAPH_EXEC_UPDATE_SUCCESS)
            return refuse(update, verdict, after, NULL);
        for (size_t k = 0; node_graph(after, k); k++)
            TRY(check(update, node_graph(after->partner, k), node_graph(after, k)));
    }
    return CUDA_SUCCESS;
}

static CUresult adopt(struct graph *old, const struct graph *new)
{
    for (size_t i = 0; i < new->nodes.count; i++) {
        const struct node *after = new->nodes.items[i];
        struct node *before = after->partner;
        for (size_t k = 0; node_graph(after, k); k++)
            TRY(adopt(node_graph(before, k), node_graph(after, k)));
        if (node_graph(after, 0))
            ((struct nest *)before->work)->conditional = ((struct nest *)after->work)->conditional;
        else
            node_replace_work(before, work_retain(after->work));
    }
    conditions_drop(old);
    TRY(conditions_copy(new, old));
    users_drop(old);
    return users_copy(new, old);
}

CUresult graph_update(struct graph *old, const struct graph *new, unsigned rules,
                      CUgraphExecUpdateResultInfo *info)
{
    *info = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    TRY(check(&(struct update){rules, info, driver_new_id()}, old, new));
    TRY(adopt(old, new));
    info->result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    return CUDA_SUCCESS;
}
