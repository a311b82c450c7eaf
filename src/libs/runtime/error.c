#include "libs/runtime/error.h"

static _Thread_local cudaError_t last_error;

cudaError_t error_record(cudaError_t error)
{
    if (error != cudaErrorNotReady)
        last_error = error;
    return error;
}

cudaError_t error_peek(void)
{
    return last_error;
}

cudaError_t error_take(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}
