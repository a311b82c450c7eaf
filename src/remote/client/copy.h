/* Every copy, whatever its entry point, and wherever its two sides are. Call unlocked. */
#ifndef KERF_REMOTE_CLIENT_COPY_H
#define KERF_REMOTE_CLIENT_COPY_H

#include "remote/client/client.h"

/* `stream` counts only where the copy is asynchronous. */
CUresult copy_run(const CUDA_MEMCPY3D *copy, bool is_async, CUstream stream);

/*
 * Makes one side of a graph's copy reachable from `server`, at each launch. Whether it is the
 * host's is decided by its address; `type` only tells whether an unknown one is an error.
 */
CUresult copy_reach_for_graph(int server, CUmemorytype type, struct place *place,
                              struct extent extent);

#endif
