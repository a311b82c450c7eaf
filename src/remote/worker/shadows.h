/* The worker's half of each mirror. */
#ifndef KERF_REMOTE_WORKER_SHADOWS_H
#define KERF_REMOTE_WORKER_SHADOWS_H

#include "remote/worker/worker.h"

/* Finalizes an object of KIND_MIRROR. */
void shadows_finalize(struct object *object);

#endif
