/* The worker's half of each mirror, and the pages that it shares with a client on its own host. */
#ifndef KERF_REMOTE_WORKER_SHADOWS_H
#define KERF_REMOTE_WORKER_SHADOWS_H

#include "remote/worker/job.h"

/* The driver may unmap managed memory at any time while `owner`, which has it, is being ended. */
void shadows_mind_ending(const struct object *owner);
void shadows_finalize(struct object *object);

#endif
