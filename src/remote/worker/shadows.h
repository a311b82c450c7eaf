/* The worker's half of each mirror, and the pages that it shares with a client on its own host. */
#ifndef KERF_REMOTE_WORKER_SHADOWS_H
#define KERF_REMOTE_WORKER_SHADOWS_H

#include "remote/worker/job.h"

/* The driver may unmap managed memory at any time while `owner`, which has it, is being ended. */
void shadows_mind_ending(const struct object *owner);
void shadows_finalize(struct object *object);

/* Makes the job's mirror, of a range of `memory` that the driver lets the host touch. */
CUresult shadows_add_range(struct job *job, struct object *memory, struct region range,
                           bool has_values);
/* For a mirror whose pages may be about to go. There may be none with this handle. */
void shadows_pause(uint64_t id, bool is_paused);

#endif
