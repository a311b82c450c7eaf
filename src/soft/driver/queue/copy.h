/* Copies. Every form of the call becomes a CUDA_MEMCPY3D. */
#ifndef KERF_SOFT_DRIVER_QUEUE_COPY_H
#define KERF_SOFT_DRIVER_QUEUE_COPY_H

#include "soft/driver/core/driver.h"

enum copy_call {
    COPY_BLOCKING,
    COPY_ASYNC,
};

/* A whole entry point: it takes the lock. A blocking call passes the null stream. */
CUresult copy_submit(const CUDA_MEMCPY3D *params, CUstream stream, enum copy_call call);

#endif
