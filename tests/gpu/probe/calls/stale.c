/* Handles that have ended. CUDA leaves their use undefined, so each question has a process. */
#include <stdio.h>
#include <unistd.h>

#include "gpu/probe/calls/objects.h"

static void leave(void)
{
    putchar('\n');
    _exit(ASK_AGAIN);
}

/* Each says whether a new object has the handle or the address of one that has just ended. */
static bool stream_is_reused(void)
{
    MUST(cuStreamDestroy(my.stream));
    MUST(cuStreamCreate(&out.stream, 0));
    return out.stream == my.stream;
}

static bool event_is_reused(void)
{
    MUST(cuEventDestroy(my.event));
    MUST(cuEventCreate(&out.event, 0));
    return out.event == my.event;
}

static bool address_is_reused(void)
{
    MUST(cuMemFree(my.memory));
    MUST(cuMemAlloc(&out.address, SIZE));
    return out.address == my.memory;
}

void ask_stale(void)
{
    ask_frame = (struct ask_frame){.before = objects_make, .after = leave};
    ASK_NUMBER(stream_is_reused());
    ASK_NUMBER(event_is_reused());
    ASK_NUMBER(address_is_reused());
    ASK(cuStreamDestroy(my.stream), cuStreamQuery(my.stream));
    ASK(cuStreamDestroy(my.stream), cuStreamDestroy(my.stream));
    ASK(cuEventDestroy(my.event), cuEventQuery(my.event));
    ASK(cuModuleUnload(my.module), cuModuleGetFunction(&out.function, my.module, "store"));
    ASK(cuModuleUnload(my.module), launch(my.nothing, NULL, 0));
    ASK(cuGraphDestroy(my.graph), cuGraphInstantiate(&out.executable, my.graph, 0));
    ASK(cuStreamQuery((CUstream)my.event));
    ASK(cuDevicePrimaryCtxReset(0), cuMemAlloc(&out.address, 1));
    ASK(cuDevicePrimaryCtxReset(0), cuStreamQuery(my.stream));
    ASK(cuCtxCreate(&out.context, NULL, 0, 0), cuCtxDestroy(out.context),
        cuCtxSetCurrent(out.context), cuCtxSynchronize());
}
