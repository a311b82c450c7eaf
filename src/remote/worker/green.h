/* Green contexts, and the resources from which they are made. */
#ifndef KERF_REMOTE_WORKER_GREEN_H
#define KERF_REMOTE_WORKER_GREEN_H

#include "remote/worker/job.h"

/*
 * Destroys those of a primary context that the job has retired. One that stayed would keep that
 * context's memory alive in the driver, after the worker has forgotten it. Pauses the job.
 */
void green_destroy_all(struct job *job, uint64_t primary);

#endif
