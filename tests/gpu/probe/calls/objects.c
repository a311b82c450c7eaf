/* Makes the objects that questions name. None is destroyed, since a question may have done that. */
#include "gpu/probe/calls/objects.h"

#include <stdlib.h>

struct objects my;
struct results out;

const char objects_ptx[] = PTX_HEAD ".visible .global .u32 variable;\n"
                                    ".visible .entry nothing() { ret; }\n"
                                    ".visible .entry store(.param .u64 to) {\n"
                                    "  .reg .u64 %to;\n"
                                    "  ld.param.u64 %to, [to];\n"
                                    "  st.global.u32 [%to], 1;\n"
                                    "  ret;\n"
                                    "}\n"
                                    ".visible .entry trapping() { trap; }\n";

const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

void objects_make(void)
{
    out = (struct results){0};
    MUST(cuDevicePrimaryCtxRetain(&my.context, 0));
    MUST(cuCtxSetCurrent(my.context));
    MUST(cuMemAlloc(&my.memory, SIZE));
    MUST(cuMemAllocHost(&my.pinned, SIZE));
    my.host = aligned_alloc(SIZE, SIZE);
    MUST(cuStreamCreate(&my.stream, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&my.other, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&my.blocking, CU_STREAM_DEFAULT));
    MUST(cuEventCreate(&my.event, CU_EVENT_DEFAULT));
    MUST(cuEventCreate(&my.recorded, CU_EVENT_DEFAULT));
    MUST(cuEventCreate(&my.untimed, CU_EVENT_DISABLE_TIMING));
    MUST(cuEventRecord(my.recorded, my.other));
    MUST(cuModuleLoadData(&my.module, objects_ptx));
    MUST(cuModuleGetFunction(&my.nothing, my.module, "nothing"));
    MUST(cuModuleGetFunction(&my.store, my.module, "store"));
    MUST(cuGraphCreate(&my.graph, 0));
    MUST(cuDeviceGetDefaultMemPool(&my.pool, 0));
    MUST(cuCtxSynchronize());
}

CUresult launch(CUfunction function, CUstream stream, CUdeviceptr address)
{
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&address}, NULL);
}
