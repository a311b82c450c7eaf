/*
 * Keeps opened memory under the tenant's quota. The worker that made it pays for it. Once that one
 * has freed it or has ended, the memory lives on in those that have it open, and each of them pays.
 * Any thread.
 */
#ifndef KERF_REMOTE_WORKER_LEASES_H
#define KERF_REMOTE_WORKER_LEASES_H

#include "remote/worker/offers.h"

struct lease;

/*
 * For memory that has been opened from `goods`, which stay the caller's, or for an event that came
 * with a file. NULL on failure.
 */
struct lease *lease_begin(const struct goods *goods);
/* Makes it last until one more lease_end. */
struct lease *lease_extend(struct lease *lease);
/* Once that memory is closed. */
void lease_end(struct lease *lease);

#endif
