/*
 * Graph allocations. The driver backs them when a graph is launched or uploaded, from a pool that
 * each device keeps for graphs, so that is when they are charged. For driver wrappers, any thread.
 */
#ifndef KERF_SHARE_HOOK_GRAPHS_H
#define KERF_SHARE_HOOK_GRAPHS_H

#include "share/hook/wrap.h"

struct device;

/* Asks the driver only in a process that has ever begun a capture. */
bool graph_is_capturing(CUstream stream);

/* Before an allocation node is made. Refuses at once one that is larger than the whole quota. */
CUresult graph_admit_allocation(const struct wrapped *entry, struct device *device, uint64_t bytes);

/* Calls `entry`'s next, a cuGraphLaunch, if the graph's allocations fit. */
CUresult graph_launch(const struct wrapped *entry, CUgraphExec graph, CUstream stream);

#endif
