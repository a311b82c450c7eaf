/*
 * Pinned memory for the copies that are under way. Each stream has a share of its own, so a client
 * that queues copies faster than the device takes them is made to wait, and a stream that waits
 * takes nothing from the others.
 */
#ifndef KERF_REMOTE_WORKER_STAGING_H
#define KERF_REMOTE_WORKER_STAGING_H

#include "remote/worker/job.h"

/* The bytes in front of each buffer that its user may write too. */
#define STAGING_HEADROOM 16

/* Up to TRANSFER_PIECE bytes for the job's stream. Pauses the job until there is room. */
void *staging_take(struct job *job, size_t size);
/* The same for bytes that are used only in their turn, so that the stream needs one such buffer. */
void *staging_share(struct job *job, size_t size);
/* Any thread. */
void staging_give(void *buffer);
/* A context has ended, and with it perhaps the pinning. Call with the worker locked. */
void staging_forget_pinning(void);

#endif
