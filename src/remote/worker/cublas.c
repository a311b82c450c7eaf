#include "remote/worker/cublas.h"

#include <stdlib.h>

#include "libs/blas/device/forward.h"

/* A context's `data` holds its cuBLAS handle. */
CUresult cublas_run(struct job *job, const void *arguments, CUstream stream)
{
    struct object *context = objects_get(&worker.objects, job->context);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!context->data && !(context->data = calloc(1, sizeof(void *))))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return blas_forward(arguments, stream, context->data);
}

void cublas_leave(struct object *context)
{
    void **handle = context->data;
    if (handle && *handle && !driver.cuCtxPushCurrent_v2((CUcontext)context->value)) {
        blas_forward_end(*handle);
        driver.cuCtxPopCurrent_v2(&(CUcontext){0});
    }
    if (handle)
        *handle = NULL;
}
