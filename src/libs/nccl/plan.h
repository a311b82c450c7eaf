/*
 * A plan is what a stream's host function does for one communicator: the tasks of one group. The
 * driver knows it by a number, so a function that runs late finds nothing freed. Any thread.
 */
#ifndef KERF_LIBS_NCCL_PLAN_H
#define KERF_LIBS_NCCL_PLAN_H

#include "libs/nccl/comm.h"

/* Where a stream's work goes. All zero where it is not being captured. */
struct capture {
    CUgraph graph;
    cuuint64_t id;
};

/* Copies the tasks, and queues their exchange. `id` names the plan for as long as it lives. */
CUresult plan_queue(struct comm *comm, const struct task *tasks, size_t count, CUstream stream,
                    struct capture capture, uint64_t *id);

/* The node with which a captured plan's operation ends. */
void plan_set_end(uint64_t id, CUgraphNode node);
/* That of the communicator's latest plan in the capture, or NULL. */
CUgraphNode plans_end_in(struct comm *comm, struct capture capture);

/* With the lock. */
void plans_drop_queued(struct comm *comm);

#endif
