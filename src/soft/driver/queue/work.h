/*
 * Work: one checked, unchanging operation, such as a launch with its arguments. A stream's queue
 * and a graph's node hold the same thing, so capturing is only a matter of where it is put.
 */
#ifndef KERF_SOFT_DRIVER_QUEUE_WORK_H
#define KERF_SOFT_DRIVER_QUEUE_WORK_H

#include "soft/driver/core/context.h"

struct stream;
struct work;

/* What decides whether work may take the place of other work in an executable graph. */
enum update_rule {
    UPDATE_OF_ONE_NODE = 1, /* CUDA allows less there than in cuGraphExecUpdate */
    UPDATE_KEEPS_PRIORITY = 2,
};

/* Any function may be NULL, where the work has nothing to do at that point. */
struct work_type {
    CUgraphNodeType node_type;
    /* Fills the member of the union that belongs to `node_type`. Pointers lead into the work. */
    void (*describe)(struct work *work, CUgraphNodeParams *params);
    /* As work_compare, for two of this type. */
    CUgraphExecUpdateResult (*compare)(const struct work *old, const struct work *new,
                                       unsigned rules);
    /* Before a graph that holds it queues anything: whether what it names still exists. */
    CUresult (*check)(struct work *work);
    /* When a graph that holds it is launched, in place of queueing `run`. It must not wait. */
    CUresult (*launch)(struct work *work, struct stream *stream, void *ticket);
    /* In its turn. It may let go of the lock. A failure sticks to `context`, the stream's. */
    CUresult (*run)(struct work *work, struct context *context, void *ticket);
    void (*destroy)(struct work *work);
    bool runs_after_failure;
    /* It touches device memory, so the checker is told about it. */
    bool observed;
};

/* The first member of a structure of its type. */
struct work {
    const struct work_type *type;
    unsigned references;
    /* Quicker than waking a thread, so that on an idle stream the caller may as well run it. */
    bool brief;
};

/* Zeroed, with one reference. NULL where there is no memory. */
void *work_new(const struct work_type *type, size_t size);
/* Takes NULL. */
void work_release(struct work *work);

/* Whether `new` may take the place of `old` in an executable graph, or else why not. */
CUgraphExecUpdateResult work_compare(const struct work *old, const struct work *new,
                                     unsigned rules);
/* Calls its `run`. */
CUresult work_run(struct work *work, struct context *context, void *ticket);

static inline struct work *work_retain(struct work *work)
{
    work->references++;
    return work;
}

/* The work of each kind of graph node, from its parameters. A NULL context is the current one. */
CUresult copy_work(const CUgraphNodeParams *params, struct work **work);
CUresult fill_work(const CUgraphNodeParams *params, struct work **work);
CUresult host_work(const CUgraphNodeParams *params, struct work **work);
CUresult event_work(const CUgraphNodeParams *params, struct work **work);
CUresult values_work(const CUgraphNodeParams *params, struct work **work);
CUresult kernel_work(const CUgraphNodeParams *params, struct work **work);

/* Of a copy, such as "HtoD". */
const char *copy_direction(const struct work *work);
/* Whether a copy has neither an array nor pageable memory on either side. */
bool copy_suits_device_launch(const struct work *work);

#endif
