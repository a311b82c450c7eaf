/*
 * Calls while `my.stream` is being captured, in each mode, by this thread or another. The last word
 * of an answer is the result of ending the capture, and so tells whether the call spoiled it.
 */
#include <pthread.h>
#include <stdio.h>

#include "gpu/probe/calls/objects.h"

static const char *const mode_names[] = {
    [CU_STREAM_CAPTURE_MODE_GLOBAL] = "global",
    [CU_STREAM_CAPTURE_MODE_THREAD_LOCAL] = "thread-local",
    [CU_STREAM_CAPTURE_MODE_RELAXED] = "relaxed",
};

static struct {
    /* Of the capture, and of the thread that asks. */
    CUstreamCaptureMode mode, own_mode;
    bool elsewhere;
    pthread_t thread;
    pthread_barrier_t step;
    CUresult began, ended;
} capture;

static void *capture_elsewhere(void *unused)
{
    CUgraph graph;
    cuCtxSetCurrent(my.context);
    capture.began = cuStreamBeginCapture(my.stream, capture.mode);
    pthread_barrier_wait(&capture.step);
    pthread_barrier_wait(&capture.step);
    capture.ended = cuStreamEndCapture(my.stream, &graph);
    return NULL;
}

static void set_own_mode(CUstreamCaptureMode mode)
{
    MUST(cuThreadExchangeStreamCaptureMode(&mode));
}

static void begin_capture(void)
{
    objects_make();
    MUST(cuGraphInstantiate(&out.executable, my.graph, 0));
    if (capture.elsewhere) {
        pthread_create(&capture.thread, NULL, capture_elsewhere, NULL);
        pthread_barrier_wait(&capture.step);
    } else {
        capture.began = cuStreamBeginCapture(my.stream, capture.mode);
    }
    ask_must("cuStreamBeginCapture", capture.began);
    set_own_mode(capture.own_mode);
}

static void end_capture(void)
{
    set_own_mode(CU_STREAM_CAPTURE_MODE_GLOBAL);
    if (capture.elsewhere) {
        pthread_barrier_wait(&capture.step);
        pthread_join(capture.thread, NULL);
    } else {
        capture.ended = cuStreamEndCapture(my.stream, &out.graph);
    }
    ask_result(capture.ended);
}

static void on_the_captured_stream(void)
{
    ASK(launch(my.nothing, my.stream, 0));
    ASK(cuStreamQuery(my.stream));
    ASK(cuStreamSynchronize(my.stream));
    ASK(cuStreamWaitEvent(my.stream, my.recorded, 0));
    ASK(cuMemcpyHtoDAsync(my.memory, my.host, 4, my.stream));
    ASK(cuMemAllocAsync(&out.address, 16, my.stream));
    ASK(cuGraphLaunch(out.executable, my.stream));
    ASK(cuStreamEndCapture(my.stream, &out.graph));
}

static void beside_it(void)
{
    ASK(launch(my.nothing, my.other, 0));
    ASK(launch(my.nothing, NULL, 0));
    ASK(cuCtxSynchronize());
    ASK(cuStreamQuery(my.other));
    ASK(cuStreamSynchronize(my.other));
    ASK(cuStreamCreate(&out.stream, 0), cuStreamDestroy(out.stream));
    ASK(cuEventCreate(&out.event, 0), cuEventRecord(out.event, my.other),
        cuEventDestroy(out.event));
    ASK(cuEventQuery(my.recorded));
    ASK(cuEventSynchronize(my.recorded));
    ASK(cuEventElapsedTime(&out.real, my.recorded, my.recorded));
    ASK(cuMemAlloc(&out.address, 16));
    ASK(cuMemFree(my.memory));
    ASK(cuMemAllocManaged(&out.address, 16, CU_MEM_ATTACH_GLOBAL));
    ASK(cuMemAllocHost(&out.host, 16));
    ASK(cuMemFreeHost(my.pinned));
    ASK(cuMemHostRegister(my.host, SIZE, 0));
    ASK(cuMemAllocAsync(&out.address, 16, my.other));
    ASK(cuMemCreate(&out.handle, GRANULE, &on_device, 0));
    ASK(cuMemGetInfo(&out.size, &out.size));
    ASK(cuMemPoolGetAttribute(my.pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &out.size));
    ASK(cuMemPoolTrimTo(my.pool, 0));
    ASK(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &out.size));
    ASK(cuPointerGetAttribute(&out.number, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, my.memory));
    ASK(cuMemcpyDtoH(my.host, my.memory, 4));
    ASK(cuMemsetD8(my.memory, 0, 4));
    ASK(cuModuleLoadData(&out.module, objects_ptx));
    ASK(cuModuleUnload(my.module));
    ASK(cuFuncGetAttribute(&out.number, CU_FUNC_ATTRIBUTE_NUM_REGS, my.store));
    ASK(cuGraphInstantiate(&out.executable, my.graph, 0));
}

static void ask_during(CUstreamCaptureMode mode, bool elsewhere, CUstreamCaptureMode own_mode)
{
    static char prefix[80];
    snprintf(prefix, sizeof prefix, "%s, from %s %s thread: ", mode_names[mode],
             elsewhere ? "another" : "the same", mode_names[own_mode]);
    ask_frame = (struct ask_frame){prefix, begin_capture, end_capture};
    capture.mode = mode;
    capture.elsewhere = elsewhere;
    capture.own_mode = own_mode;
    on_the_captured_stream();
    beside_it();
}

void ask_captures(void)
{
    pthread_barrier_init(&capture.step, NULL, 2);
    for (CUstreamCaptureMode mode = 0; mode < ARRAY_SIZE(mode_names); mode++)
        for (int elsewhere = 0; elsewhere < 2; elsewhere++)
            ask_during(mode, elsewhere, CU_STREAM_CAPTURE_MODE_GLOBAL);
    /* How a thread, such as the governor's, keeps out of the way of a global capture. */
    for (CUstreamCaptureMode own_mode = 1; own_mode < ARRAY_SIZE(mode_names); own_mode++)
        for (int elsewhere = 0; elsewhere < 2; elsewhere++)
            ask_during(CU_STREAM_CAPTURE_MODE_GLOBAL, elsewhere, own_mode);
}
