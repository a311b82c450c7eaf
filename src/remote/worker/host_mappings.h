/*
 * Virtual memory whose pages are the host's. They count against the tenant's host-memory, and a
 * mapping that is open to the host is mirrored.
 */
#ifndef KERF_REMOTE_WORKER_HOST_MAPPINGS_H
#define KERF_REMOTE_WORKER_HOST_MAPPINGS_H

#include "remote/worker/job.h"

/* Counts a new allocation, for which room was reserved. False where memory is short. */
bool host_mappings_add(CUmemGenericAllocationHandle handle, uint64_t size);
bool host_mappings_has(CUmemGenericAllocationHandle handle);
/* The client no longer has this handle, which may be of any allocation. */
void host_mappings_release(CUmemGenericAllocationHandle handle);

#endif
