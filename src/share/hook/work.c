/* Admitting work, and the calls on streams and contexts that the governor must know of. */
#include "share/hook/work.h"

#include "share/hook/stacks.h"

/* Launches into a capture do not run. Where the driver cannot tell, the launch will fail too. */
static bool runs_now(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = driver.cuStreamIsCapturing(stream, &status);
    return result == CUDA_ERROR_NOT_SUPPORTED ||
           (result == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult work_admit(struct governor_launch *launch, struct governor_ticket *ticket)
{
    launch->context = work_context();
    struct tenant_device *budget = runs_device_of(&hook.governor->runs, launch);
    if (budget) {
        *ticket = governor_before(hook.governor, budget, launch);
        return CUDA_SUCCESS;
    }
    struct device *device;
    if (!runs_now(launch->stream))
        return CUDA_SUCCESS;
    /* A library's kernel runs in the context of its stream, whichever one is current. */
    bool entered = stream_enter(launch->stream, &launch->context);
    if (launch->context && !device_current(&device))
        *ticket = governor_before(hook.governor, device->budget, launch);
    stream_leave(entered);
    return ticket->is_refused ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

/* True, so that a wrapper can go straight on to the driver. */
static bool forget_context(void)
{
    hook_thread.context = NULL;
    return true;
}

#define WRAP_SWITCH(name, parameters, arguments)                                                   \
    WRAP_IN(CUresult, driver_library, name, forget_context(), parameters, arguments)               \
    {                                                                                              \
        forget_context();                                                                          \
        return next arguments;                                                                     \
    }

WRAP_SWITCH(cuCtxSetCurrent, (CUcontext context), (context))
WRAP_SWITCH(cuCtxPushCurrent, (CUcontext context), (context))
WRAP_SWITCH(cuCtxPushCurrent_v2, (CUcontext context), (context))
WRAP_SWITCH(cuCtxPopCurrent, (CUcontext * context), (context))
WRAP_SWITCH(cuCtxPopCurrent_v2, (CUcontext * context), (context))

/* A stream that waits takes no device time, so the wait must not fall between a run's events. */
#define WRAP_WAIT(name, parameters, arguments)                                                     \
    WRAP_BOTH_UNLESS(!work_is_watched(), name, _ptsz, parameters, arguments)                       \
    {                                                                                              \
        work_interrupt(entry_stream(entry, stream));                                               \
        return next arguments;                                                                     \
    }

#define WRAP_WAIT_VERSIONS(name, parameters, arguments)                                            \
    WRAP_WAIT(name, parameters, arguments)                                                         \
    WRAP_WAIT(name##_v2, parameters, arguments)

WRAP_WAIT(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
          (stream, event, flags))
WRAP_WAIT_VERSIONS(cuStreamWaitValue32,
                   (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),
                   (stream, address, value, flags))
WRAP_WAIT_VERSIONS(cuStreamWaitValue64,
                   (CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags),
                   (stream, address, value, flags))
WRAP_WAIT_VERSIONS(cuStreamBatchMemOp,
                   (CUstream stream, unsigned count, CUstreamBatchMemOpParams *steps,
                    unsigned flags),
                   (stream, count, steps, flags))
WRAP_WAIT(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *data),
          (stream, function, data))
WRAP_WAIT(cuStreamAddCallback,
          (CUstream stream, CUstreamCallback function, void *data, unsigned flags),
          (stream, function, data, flags))
WRAP_WAIT(cuWaitExternalSemaphoresAsync,
          (const CUexternalSemaphore *semaphores, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *values,
           unsigned count, CUstream stream),
          (semaphores, values, count, stream))

WRAP(cuCtxWaitEvent, (CUcontext context, CUevent event), (context, event))
{
    work_interrupt(NULL);
    return next(context, event);
}

WRAP(cuGreenCtxWaitEvent, (CUgreenCtx context, CUevent event), (context, event))
{
    work_interrupt(NULL);
    return next(context, event);
}

WRAP_BOTH(cuStreamDestroy, _v2, (CUstream stream), (stream))
{
    work_interrupt(stream);
    stacks_forget_stream();
    return next(stream);
}

WRAP_BOTH_UNLESS(!work_is_watched(), cuStreamQuery, _ptsz, (CUstream stream), (stream))
{
    return hook.governor ? governor_query(hook.governor, next, stream) : next(stream);
}
