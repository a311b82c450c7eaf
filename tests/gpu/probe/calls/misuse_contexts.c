/* Misuse of devices and contexts, and calls in the wrong context or none. */
#include "gpu/probe/calls/objects.h"

#define NO_DEVICE 999

static void devices_and_contexts(void)
{
    ASK(cuInit(1));
    ASK(cuDriverGetVersion(NULL));
    ASK(cuDeviceGet(&out.number, -1));
    ASK(cuDeviceGet(&out.number, NO_DEVICE));
    ASK(cuDeviceGet(NULL, 0));
    ASK(cuDeviceGetCount(NULL));
    ASK(cuDeviceGetName(out.text, 0, 0));
    ASK(cuDeviceGetName(NULL, 16, 0));
    ASK(cuDeviceGetName(out.text, 16, NO_DEVICE));
    ASK(cuDeviceGetAttribute(&out.number, 0, 0));
    ASK(cuDeviceGetAttribute(&out.number, 9999, 0));
    ASK(cuDeviceGetAttribute(&out.number, 1, NO_DEVICE));
    ASK(cuDeviceTotalMem(&out.size, NO_DEVICE));
    ASK(cuDeviceCanAccessPeer(&out.number, 0, 0));
    ASK(cuDeviceGetByPCIBusId(&out.number, "nonsense"));
    ASK(cuDevicePrimaryCtxRetain(&out.context, NO_DEVICE));
    ASK(cuDevicePrimaryCtxSetFlags(0, BAD_FLAGS));
    ASK(cuCtxCreate(&out.context, NULL, BAD_FLAGS, 0));
    ASK(cuCtxCreate(&out.context, NULL, 0, NO_DEVICE));
    ASK(cuCtxDestroy(NULL));
    ASK(cuCtxPushCurrent(NULL));
    ASK(cuCtxGetLimit(&out.size, 99));
    ASK(cuCtxSetLimit(99, 1));
    ASK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1ULL << 40));
    ASK(cuCtxSetCacheConfig(99));
    ASK(cuCtxEnablePeerAccess(my.context, 0));
    ASK(cuCtxDisablePeerAccess(my.context));
}

static void without_a_context(void)
{
    ASK(cuCtxSetCurrent(NULL), cuCtxPopCurrent(&out.context));
    ASK(cuCtxSetCurrent(NULL), cuCtxSynchronize());
    ASK(cuCtxSetCurrent(NULL), cuCtxGetDevice(&out.number));
    ASK(cuCtxSetCurrent(NULL), cuMemAlloc(&out.address, 1));
    ASK(cuCtxSetCurrent(NULL), cuMemFree(my.memory));
    ASK(cuCtxSetCurrent(NULL), cuMemGetInfo(&out.size, &out.size));
    ASK(cuCtxSetCurrent(NULL), cuMemAllocHost(&out.host, 1));
    ASK(cuCtxSetCurrent(NULL), cuMemcpyDtoH(my.host, my.memory, 4));
    ASK(cuCtxSetCurrent(NULL), cuMemsetD8Async(my.memory, 0, 4, my.stream));
    ASK(cuCtxSetCurrent(NULL), cuMemAllocAsync(&out.address, 1, my.stream));
    ASK(cuCtxSetCurrent(NULL), cuStreamCreate(&out.stream, 0));
    ASK(cuCtxSetCurrent(NULL), cuStreamSynchronize(NULL));
    ASK(cuCtxSetCurrent(NULL), cuStreamSynchronize(my.stream));
    ASK(cuCtxSetCurrent(NULL), cuEventCreate(&out.event, 0));
    ASK(cuCtxSetCurrent(NULL), cuEventRecord(my.event, my.stream));
    ASK(cuCtxSetCurrent(NULL), cuModuleLoadData(&out.module, objects_ptx));
    ASK(cuCtxSetCurrent(NULL), launch(my.nothing, NULL, 0));
    ASK(cuCtxSetCurrent(NULL), launch(my.nothing, my.stream, 0));
    ASK(cuCtxSetCurrent(NULL), cuGraphCreate(&out.graph, 0));
}

static CUresult second_context(void)
{
    return cuCtxCreate(&out.context, NULL, 0, 0);
}

static void across_contexts(void)
{
    ASK(second_context(), launch(my.nothing, NULL, 0), cuCtxDestroy(out.context));
    ASK(second_context(), cuEventRecord(my.event, NULL), cuCtxDestroy(out.context));
    ASK(second_context(), cuStreamWaitEvent(NULL, my.recorded, 0), cuCtxDestroy(out.context));
    ASK(second_context(), cuMemFree(my.memory), cuCtxDestroy(out.context));
}

void ask_misuse_of_contexts(void)
{
    devices_and_contexts();
    without_a_context();
    across_contexts();
}
