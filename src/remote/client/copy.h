/* Every copy, whatever its entry point, and wherever its two sides are. */
#ifndef KERF_REMOTE_CLIENT_COPY_H
#define KERF_REMOTE_CLIENT_COPY_H

#include "cuda/copy.h"
#include "remote/client/call.h"

/* `stream` is NULL unless the copy is asynchronous. Call unlocked. */
CUresult copy_run(const struct copy *copy, bool is_async, CUstream stream);

/*
 * While `call` is encoded: makes one side of a graph's copy reachable from the server, at each
 * launch. Its address decides whether it is the host's; its type only tells whether an unknown
 * address is an error.
 */
void copy_reach_for_graph(struct call *call, struct place *place, struct extent extent);

#endif
