/* What one launch of a graph does to memory, read from its nodes. Plain data. */
#ifndef KERF_SHARE_HOOK_GRAPH_PLAN_H
#define KERF_SHARE_HOOK_GRAPH_PLAN_H

#include <stdatomic.h>
#include <stdint.h>

#include "share/hook/devices.h"

/* An allocation that outlives the launch, or with no device, the free of an earlier one. */
struct graph_effect {
    CUdeviceptr address;
    uint64_t bytes;
    struct device *device;
};

struct graph_plan {
    atomic_uint references;
    /* The most that is live at once, were the nodes to run in the order of their making. */
    uint64_t peak[DEVICES_MAX];
    struct graph_effect *effects;
    size_t effect_count, effect_capacity;
};

/* Gives a plan with one reference, or NULL for a graph with no memory nodes. */
CUresult graph_plan_read(CUgraph graph, struct graph_plan **plan);

/* `plan` may be NULL. */
void graph_plan_drop(struct graph_plan *plan);

#endif
