/*
 * Keeps a tenant's workers to their --host-memory. Most of what a worker holds is the driver's, in
 * sizes that it does not tell, so the process is measured and not each object.
 *
 * Past the limit, a request that makes an object fails. An eighth further, so does all that could
 * add to one; waits, and requests that free something, always run. A worker that goes on growing
 * at twice the limit is inside one huge call, and is ended.
 *
 * Without a budget from the server, as in a test, nothing is limited. Under the worker's lock.
 */
#ifndef KERF_REMOTE_WORKER_FOOTPRINT_H
#define KERF_REMOTE_WORKER_FOOTPRINT_H

#include "remote/worker/job.h"

void footprint_start(void);

/* Whether the job may run. It says why not. */
bool footprint_admits(const struct job *job);
/* The same for `size` bytes that the job is about to take. They are set aside until its end. */
bool footprint_reserve(uint64_t size);
/* Backs memory that the client could otherwise fill later, with no request that could fail. */
void footprint_occupy(void *memory, uint64_t size);

/* For pages that the client shares, which measuring leaves out, and which the worker may fill. */
void footprint_count_shared(int64_t change);
uint64_t footprint_limit(void);
/* Any thread. Swapped device memory stops well short of where requests would be refused. */
bool footprint_has_room_for_swap(uint64_t size);

/* After much has been given back to the system. */
void footprint_measure(void);
void footprint_end_job(const struct job *job);

#endif
