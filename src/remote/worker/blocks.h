/*
 * The blocks of pools that a client divides by itself. An event marks each free of a piece, so a
 * block that comes back is free exactly when the driver would have found its pieces to be.
 */
#ifndef KERF_REMOTE_WORKER_BLOCKS_H
#define KERF_REMOTE_WORKER_BLOCKS_H

#include "remote/worker/job.h"

/* For the job's new block, which the driver may have taken from a free that is still waiting. */
CUresult blocks_mark_new(struct job *job, CUstream stream);
/* The bytes of a pool that have come back and are not free yet. */
uint64_t blocks_size_leaving(CUmemoryPool pool);
/*
 * Frees the blocks that have come back and whose streams have passed their frees. Only at
 * a wait of the program's may their pools shrink.
 */
void blocks_collect(bool may_shrink);
/* Of a pool's others, frees in the job's stream those that wait for that stream alone. */
void blocks_free_own(const struct job *job, CUmemoryPool pool, CUstream stream);
/* Makes the stream wait for one of at least `size` bytes, as a full pool may, and frees it there.
 */
bool blocks_free_another(CUmemoryPool pool, CUstream stream, uint64_t size);

#endif
