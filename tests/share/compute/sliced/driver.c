/*
 * The driver of the simulated device, with only what the workload and the hook call. A kernel's
 * first parameter is its length in nanoseconds, and a memset takes one for each byte. The kernel
 * "meet" is a collective, with the parameters of the workload's. A capture fails, as on a GPU,
 * where an event is recorded into it and then read, or where a thread that is not in relaxed mode
 * queries an event meanwhile.
 */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cuda/exports/driver.h"
#include "share/compute/sliced/device.h"

/* Above the handles of the default streams. */
#define STREAM_BASE 0x100
#define MEETING_NS (5 * NS_PER_US)

struct CUevent_st {
    struct sliced_context *context;
    unsigned number;
};

struct CUgraph_st {
    uint64_t length_ns;
};

static struct sliced_context *primaries[SLICED_DEVICES];
static _Thread_local struct sliced_context *current, *pushed_over;
static _Thread_local CUstreamCaptureMode capture_mode;
static atomic_uint streams_made, events_made;
static _Atomic uint64_t calls;

static struct {
    _Atomic(CUstream) stream;
    atomic_bool spoilt;
    uint64_t length_ns;
} capture;

static CUdevice current_device(void)
{
    CUdevice device = SLICED_DEVICES - 1;
    while (device && primaries[device] != current)
        device--;
    return device;
}

/* Defines a call that stores `value` through its parameter `out`. */
#define GIVES(name, value, ...)                                                                    \
    CUresult name(__VA_ARGS__)                                                                     \
    {                                                                                              \
        calls++;                                                                                   \
        *out = (value);                                                                            \
        return CUDA_SUCCESS;                                                                       \
    }

GIVES(cuDeviceGetCount, SLICED_DEVICES, int *out)
GIVES(cuDeviceGet, ordinal, CUdevice *out, int ordinal)
GIVES(cuDeviceTotalMem, 16 * GIB, size_t *out, CUdevice device)
GIVES(cuDeviceGetUuid, ((CUuuid){{'s', 'l', (char)device}}), CUuuid *out, CUdevice device)
GIVES(cuCtxGetCurrent, (CUcontext)current, CUcontext *out)
GIVES(cuStreamGetCtx, (CUcontext)current, CUstream stream, CUcontext *out)
GIVES(cuCtxGetDevice, current_device(), CUdevice *out)
GIVES(cuFuncGetAttribute, 0, int *out, CUfunction_attribute attribute, CUfunction function)
GIVES(cuModuleLoadData, (CUmodule)&capture, CUmodule *out, const void *image)
GIVES(cuModuleGetFunction, (CUfunction)name, CUfunction *out, CUmodule module, const char *name)
GIVES(cuStreamCreate, (CUstream)(uintptr_t)(STREAM_BASE + ++streams_made), CUstream *out,
      unsigned flags)
GIVES(cuGraphInstantiate, (CUgraphExec)graph, CUgraphExec *out, CUgraph graph,
      unsigned long long flags)
GIVES(cuGraphGetNodes, 0, CUgraph graph, CUgraphNode *nodes, size_t *out)
GIVES(cuDevicePrimaryCtxGetState, primaries[(unsigned)device % SLICED_DEVICES] != NULL,
      CUdevice device, unsigned *flags, int *out)

static bool is_captured(CUstream stream)
{
    return stream && stream == capture.stream;
}

GIVES(cuStreamIsCapturing,
      is_captured(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE,
      CUstream stream, CUstreamCaptureStatus *out)

static unsigned stream_number(CUstream stream)
{
    return (uintptr_t)stream < STREAM_BASE ? 0 : (uintptr_t)stream % SLICED_STREAMS;
}

CUresult cuInit(unsigned flags)
{
    return getenv("SLICED_DEVICE_FILE") ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if ((unsigned)device >= SLICED_DEVICES)
        return CUDA_ERROR_INVALID_DEVICE;
    if (!primaries[device])
        primaries[device] = sliced_open((unsigned)device);
    *context = (CUcontext)primaries[device];
    return *context ? CUDA_SUCCESS : CUDA_ERROR_DEVICE_UNAVAILABLE;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    calls++;
    current = (struct sliced_context *)context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    pushed_over = current;
    return cuCtxSetCurrent(context);
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    *context = (CUcontext)current;
    return cuCtxSetCurrent((CUcontext)pushed_over);
}

CUresult cuStreamQuery(CUstream stream)
{
    calls++;
    return sliced_is_idle(current, stream_number(stream)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuCtxSynchronize(void)
{
    sliced_drain(current);
    return CUDA_SUCCESS;
}

static CUresult run(CUstream stream, uint64_t ns)
{
    if (is_captured(stream))
        capture.length_ns += ns;
    else
        sliced_run(current, stream_number(stream), ns, (struct sliced_meeting){0});
    return ns > NS_PER_MS && getenv("CUDA_LAUNCH_BLOCKING") ? cuCtxSynchronize() : CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **values, void **extra)
{
    if (strcmp((const char *)function, "meet") != 0)
        return run(stream, *(const uint64_t *)values[0]);
    uint32_t *const *numbers = (uint32_t *const *)values;
    sliced_run(current, stream_number(stream), MEETING_NS,
               (struct sliced_meeting){.step = *numbers[1],
                                       .group = (uint8_t)*numbers[4],
                                       .rank = (uint8_t)*numbers[2],
                                       .ranks = (uint8_t)*numbers[3]});
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream)
{
    return run(stream, bytes);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **values)
{
    return run(stream, *(const uint64_t *)values[0]);
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream)
{
    return run(stream, ((CUgraph)graph)->length_ns);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    capture.length_ns = 0;
    capture.spoilt = false;
    capture.stream = stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    capture.stream = NULL;
    if (capture.spoilt)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    *graph = malloc(sizeof **graph);
    if (!*graph)
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*graph)->length_ns = capture.length_ns;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    calls++;
    CUstreamCaptureMode old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    static struct CUevent_st events[SLICED_EVENTS];
    unsigned number = events_made++;
    calls++;
    if (number >= SLICED_EVENTS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    events[number] = (struct CUevent_st){current, number};
    *event = &events[number];
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    calls++;
    if (is_captured(stream))
        capture.spoilt = true;
    else
        sliced_record(event->context, stream_number(stream), event->number);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    calls++;
    if (capture.stream && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
        capture.spoilt = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    return sliced_event_time(event->context, event->number) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end)
{
    calls++;
    uint64_t from = sliced_event_time(start->context, start->number);
    uint64_t to = sliced_event_time(end->context, end->number);
    *ms = (float)((double)(int64_t)(to - from) / (double)NS_PER_MS);
    return from && to ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

uint64_t sliced_busy_ns(uint64_t time_ns)
{
    return sliced_busy(current, time_ns);
}

uint64_t sliced_calls(void)
{
    return calls;
}
