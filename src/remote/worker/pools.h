/* Pools, and allocation from them. */
#ifndef KERF_REMOTE_WORKER_POOLS_H
#define KERF_REMOTE_WORKER_POOLS_H

#include "remote/worker/job.h"

/* Among the flags of a pool's object. The host can touch its memory, so a client mirrors that. */
#define POOL_MIRRORED 1u
/* The driver must know each of its allocations: it can be shared, or has a limit of its own. */
#define POOL_UNDIVIDED 2u

unsigned pools_flags_for(CUmemLocation location, CUmemAllocationType type);
/* For a graph's allocation that would be POOL_MIRRORED. */
CUresult pools_refuse_graph(void);

bool pools_is_captured(CUstream stream);
/* Whether a wait would release nothing. These two take a pool that may have been destroyed. */
bool pools_keeps_all(CUmemoryPool pool);
/* Releases what the driver's pool would at a wait. */
void pools_shrink(CUmemoryPool pool);

#endif
