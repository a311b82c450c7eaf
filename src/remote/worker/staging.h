/*
 * Pinned memory for the copies that are under way. There is a fixed amount of it, so a client that
 * queues copies faster than the device takes them is made to wait.
 */
#ifndef KERF_REMOTE_WORKER_STAGING_H
#define KERF_REMOTE_WORKER_STAGING_H

#include "remote/worker/job.h"

/* Up to TRANSFER_PIECE bytes and a little more. Pauses the job until there is room. */
void *staging_take(struct job *job, size_t size);
/* Any thread. */
void staging_give(void *buffer);
/* A context has ended, and with it perhaps the pinning. Call with the worker locked. */
void staging_forget_pinning(void);

#endif
