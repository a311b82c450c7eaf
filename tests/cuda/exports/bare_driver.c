#include "cuda/exports/driver.h"

/* Tells the test which stream a call meant. */
CUresult cuStreamGetId(CUstream hStream, unsigned long long *streamId)
{
    *streamId = (uintptr_t)api_stream(hStream);
    return CUDA_SUCCESS;
}
