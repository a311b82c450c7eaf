/*
 * What a libcuda.so.1 of ours includes in place of cuda.h.
 *
 * A driver defines each call that it serves under its own name, as cuda.h declares it. Generated
 * weak definitions stand in for the rest: they name the call once on stderr and return
 * CUDA_ERROR_NOT_SUPPORTED. This folder supplies cuGetProcAddress, cuGetErrorName,
 * cuGetErrorString, cuGetExportTable, cuDriverGetVersion, the log, the per-thread-stream variants,
 * and the older versions of each call, so a driver defines only the newest.
 */
#ifndef KERF_CUDA_EXPORTS_DRIVER_H
#define KERF_CUDA_EXPORTS_DRIVER_H

#include <stdbool.h>

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

/* A driver that has state supplies this: whether cuInit has succeeded. */
bool api_is_initialized(void);

/*
 * It supplies this too, which calls `listener` and refuses this thread's calls meanwhile. A message
 * may be written under any of the driver's locks, so such a call could wait for itself.
 */
void api_call_listener(CUlogsCallback listener, void *data, char *message, size_t length);

/* Set while this thread is inside a _ptsz or _ptds variant, which calls the plain entry point. */
extern _Thread_local bool api_per_thread_stream;

/* Turns the null stream into the default stream that the current call means. */
static inline CUstream api_stream(CUstream stream)
{
    if (stream)
        return stream;
    return api_per_thread_stream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

/*
 * Says once on stderr that `what` (a call, or a use of one) is not supported, and returns
 * CUDA_ERROR_NOT_SUPPORTED. `what` must live for ever: a literal.
 */
CUresult api_unsupported(const char *what);

#endif
