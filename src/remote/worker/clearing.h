/*
 * Fresh memory never shows another client's bytes. CUDA promises nothing of the kind, so the worker
 * zeroes it before the client hears of it. It does so on a stream of its own, so as neither to wait
 * for the client's work nor to be captured with it. These pause the job.
 */
#ifndef KERF_REMOTE_WORKER_CLEARING_H
#define KERF_REMOTE_WORKER_CLEARING_H

#include "remote/worker/job.h"

/* In the job's context. */
CUresult clear_range(struct job *job, CUdeviceptr address, size_t size);
CUresult clear_array(struct job *job, CUarray array);

/* With any context current, or none. */
CUresult clear_physical(struct job *job, CUmemGenericAllocationHandle handle, size_t size,
                        CUdevice device);
/* A range of the driver's that need not lie in one allocation. It is of whole 16-byte units. */
CUresult clear_block(struct job *job, struct region block, CUdevice device);

#endif
