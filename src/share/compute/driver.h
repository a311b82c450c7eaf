/* What the governor needs from below it. */
#ifndef KERF_SHARE_COMPUTE_DRIVER_H
#define KERF_SHARE_COMPUTE_DRIVER_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

struct governor_driver {
    /* The real driver's functions. One that it lacks returns CUDA_ERROR_NOT_SUPPORTED. */
    CUresult (*ctx_set_current)(CUcontext);
    CUresult (*ctx_push_current)(CUcontext);
    CUresult (*ctx_pop_current)(CUcontext *);
    CUresult (*event_create)(CUevent *, unsigned);
    CUresult (*event_destroy)(CUevent);
    CUresult (*event_record)(CUevent, CUstream);
    CUresult (*event_query)(CUevent);
    CUresult (*event_elapsed_time)(float *, CUevent, CUevent);
    CUresult (*stream_query)(CUstream);
    CUresult (*thread_exchange_stream_capture_mode)(CUstreamCaptureMode *);

    /* How busy all processes together keep the device with that UUID, in per cent, or -1. */
    int (*utilisation)(const uint8_t *uuid);
    /* The devices are a server's, whose worker takes the turns for this process. */
    bool is_remote;
    /* A launch returns only once its kernel has ended, so its time cannot be told from loading. */
    bool launches_block;
};

#endif
