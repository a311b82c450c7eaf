/*
 * Our cuBLAS sends each operation as a launch of a marker kernel. The worker hands it to the cuBLAS
 * that it finds: NVIDIA's on a GPU, ours on the software device. Call with the worker locked.
 */
#ifndef KERF_REMOTE_WORKER_CUBLAS_H
#define KERF_REMOTE_WORKER_CUBLAS_H

#include "remote/worker/job.h"

CUresult cublas_run(struct job *job, const void *arguments, CUstream stream);
/* Before a context ends or is emptied. */
void cublas_leave(struct object *context);

#endif
