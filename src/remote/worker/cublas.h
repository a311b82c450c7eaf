/*
 * Our cuBLAS sends each operation as a launch of a marker kernel. The software device serves that
 * itself; on any other driver the worker hands it to NVIDIA's cuBLAS. Call with the worker locked.
 */
#ifndef KERF_REMOTE_WORKER_CUBLAS_H
#define KERF_REMOTE_WORKER_CUBLAS_H

#include "remote/calls/kernel.h"
#include "remote/worker/job.h"

bool cublas_takes(const struct kernel *kernel);
CUresult cublas_run(struct job *job, const void *arguments, CUstream stream);
/* Before a context ends or is emptied. */
void cublas_leave(struct object *context);

#endif
