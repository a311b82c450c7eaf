/*
 * A batch is one communicator's part of a group. On its stream it becomes copies of the inputs to
 * the host, a host function that talks to the other ranks, and copies of the results back. So it
 * keeps stream order and can be captured on any driver, and a rank that waits takes no device time.
 */
#ifndef KERF_LIBS_NCCL_BATCH_H
#define KERF_LIBS_NCCL_BATCH_H

#include "libs/nccl/plan.h"

/* All zero but for `comm`, of which it holds a reference, is empty. */
struct batch {
    struct comm *comm;
    struct task *tasks;
    size_t count, capacity;
    /* The work goes to the first, which waits for the others, and they for it. */
    CUstream *streams;
    size_t stream_count, stream_capacity;

    /* While it is queued. */
    bool has_flag;
    struct capture capture;
    uint64_t plan;
};

ncclResult_t batch_add(struct batch *batch, const struct task *task, CUstream stream);
ncclResult_t batches_queue(struct batch *batches, size_t count);
void batch_free(struct batch *batch);

#endif
