/* Misuse of streams, events, code, launches and graphs. */
#include "gpu/probe/calls/objects.h"

static void streams_and_events(void)
{
    ASK(cuStreamCreate(&out.stream, BAD_FLAGS));
    ASK(cuStreamCreate(NULL, 0));
    ASK(cuStreamCreateWithPriority(&out.stream, 0, -1000));
    ASK(cuStreamDestroy(NULL));
    ASK(cuStreamDestroy(CU_STREAM_LEGACY));
    ASK(cuStreamDestroy(CU_STREAM_PER_THREAD));
    ASK(cuStreamWaitEvent(my.stream, NULL, 0));
    ASK(cuStreamWaitEvent(my.stream, my.event, 0));
    ASK(cuStreamWaitEvent(my.stream, my.recorded, BAD_FLAGS));
    ASK(cuStreamWriteValue32(my.stream, my.memory + 1, 0, 0));
    ASK(cuStreamWriteValue32(my.stream, my.memory, 0, BAD_FLAGS));
    ASK(cuStreamAddCallback(my.stream, NULL, NULL, 0));
    ASK(cuLaunchHostFunc(my.stream, NULL, NULL));
    ASK(cuEventCreate(&out.event, BAD_FLAGS));
    ASK(cuEventCreate(&out.event, CU_EVENT_INTERPROCESS));
    ASK(cuEventDestroy(NULL));
    ASK(cuEventRecord(NULL, my.stream));
    ASK(cuEventRecordWithFlags(my.event, my.stream, CU_EVENT_RECORD_EXTERNAL));
    ASK(cuEventQuery(NULL));
    ASK(cuEventQuery(my.event));
    ASK(cuEventSynchronize(my.event));
    ASK(cuEventElapsedTime(&out.real, my.recorded, my.event));
    ASK(cuEventElapsedTime(NULL, my.recorded, my.recorded));
    ASK(cuEventRecord(my.untimed, NULL), cuCtxSynchronize(),
        cuEventElapsedTime(&out.real, my.recorded, my.untimed));
}

static CUresult load_library(const char *code)
{
    return cuLibraryLoadData(&out.library, code, NULL, NULL, 0, NULL, NULL, 0);
}

static void code(void)
{
    static const char wrong[] = PTX_HEAD ".visible .entry k() { wrong; }",
                      unlinked[] = PTX_HEAD ".extern .func f();\n.visible .entry k() { call f; }",
                      future[] = ".version 99.0\n.target sm_75\n.address_size 64\n",
                      too_new[] = ".version 8.8\n.target sm_121a\n.address_size 64\n"
                                  ".visible .entry k() { ret; }";
    ASK(cuModuleLoadData(&out.module, NULL));
    ASK(cuModuleLoadData(&out.module, "nothing like any code"));
    ASK(cuModuleLoadData(&out.module, wrong));
    ASK(cuModuleLoadData(&out.module, unlinked));
    ASK(cuModuleLoadData(&out.module, future));
    ASK(cuModuleLoadData(&out.module, too_new));
    ASK(cuModuleLoad(&out.module, "/no/such/file"));
    ASK(cuModuleUnload(NULL));
    ASK(cuModuleGetFunction(&out.function, my.module, "absent"));
    ASK(cuModuleGetFunction(&out.function, my.module, "variable"));
    ASK(cuModuleGetFunction(&out.function, my.module, NULL));
    ASK(cuModuleGetFunction(&out.function, NULL, "nothing"));
    ASK(cuModuleGetGlobal(&out.address, &out.size, my.module, "absent"));
    ASK(cuModuleGetGlobal(NULL, NULL, my.module, "variable"));
    ASK(cuModuleGetGlobal(&out.address, NULL, my.module, "variable"), cuMemFree(out.address));
    ASK(load_library(wrong), cuLibraryGetKernel(&out.kernel, out.library, "k"));
    ASK(load_library(objects_ptx), cuLibraryGetKernel(&out.kernel, out.library, "absent"));
    ASK(cuFuncGetAttribute(&out.number, 999, my.nothing));
    ASK(cuFuncGetAttribute(&out.number, CU_FUNC_ATTRIBUTE_NUM_REGS, NULL));
    ASK(cuFuncSetAttribute(my.nothing, CU_FUNC_ATTRIBUTE_NUM_REGS, 1));
    ASK(cuFuncSetAttribute(my.nothing, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 20));
    ASK(cuFuncGetParamInfo(my.store, 1, &out.size, &out.size));
    ASK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&out.number, my.nothing, 0, 0));
}

static CUresult launch_shaped(unsigned grid_x, unsigned grid_y, unsigned block_x, unsigned block_z,
                              unsigned shared)
{
    return cuLaunchKernel(my.nothing, grid_x, grid_y, 1, block_x, 1, block_z, shared, NULL, NULL,
                          NULL);
}

static CUresult launch_packed(size_t size, void **also_listed)
{
    CUdeviceptr packed[2] = {my.memory};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    return cuLaunchKernel(my.store, 1, 1, 1, 1, 1, 1, 0, NULL, also_listed, extra);
}

static void launches(void)
{
    ASK(launch(NULL, NULL, 0));
    ASK(launch_shaped(0, 1, 1, 1, 0));
    ASK(launch_shaped(1U << 31, 1, 1, 1, 0));
    ASK(launch_shaped(1, 65536, 1, 1, 0));
    ASK(launch_shaped(1, 1, 0, 1, 0));
    ASK(launch_shaped(1, 1, 1025, 1, 0));
    ASK(launch_shaped(1, 1, 1, 65, 0));
    ASK(launch_shaped(1, 1, 64, 32, 0));
    ASK(launch_shaped(1, 1, 1, 1, 48 * 1024 + 1), cuCtxSynchronize());
    ASK(cuLaunchKernel(my.store, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    ASK(launch_packed(16, NULL));
    ASK(launch_packed(8, (void *[]){&my.memory}));
    ASK(cuLaunchCooperativeKernel(my.nothing, 1 << 20, 1, 1, 1, 1, 1, 0, NULL, NULL));
    /* Which calls a kernel's fault sticks to. */
    ASK(launch(my.store, NULL, 0), cuCtxSynchronize(), cuMemAlloc(&out.address, 1),
        cuStreamQuery(my.stream));
    ASK(launch(my.store, NULL, my.memory + 1), cuCtxSynchronize(), cuMemFree(my.memory),
        cuCtxGetDevice(&out.number));
    ASK(cuModuleGetFunction(&out.function, my.module, "trapping"), launch(out.function, NULL, 0),
        cuCtxSynchronize(), cuEventQuery(my.recorded));
}

static CUresult add_empty(void)
{
    return cuGraphAddEmptyNode(&out.node, my.graph, NULL, 0);
}

static CUresult capture(CUstream stream)
{
    return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
}

static CUresult end_capture(CUstream stream)
{
    return cuStreamEndCapture(stream, &out.graph);
}

static CUresult fork_to(CUstream stream)
{
    CUresult result = cuEventRecord(my.event, my.stream);
    return result ? result : cuStreamWaitEvent(stream, my.event, 0);
}

static void graphs(void)
{
    ASK(cuGraphCreate(&out.graph, 1));
    ASK(cuGraphDestroy(NULL));
    ASK(cuGraphLaunch(NULL, my.stream));
    ASK(cuGraphExecDestroy(NULL));
    ASK(cuGraphAddEmptyNode(&out.node, my.graph, NULL, 1));
    ASK(cuGraphAddChildGraphNode(&out.node, my.graph, NULL, 0, NULL));
    ASK(cuGraphAddMemFreeNode(&out.node, my.graph, NULL, 0, my.memory));
    ASK(cuGraphInstantiate(&out.executable, my.graph, BAD_FLAGS));
    ASK(cuGraphInstantiate(&out.executable, my.graph, 0), cuGraphLaunch(out.executable, NULL));
    ASK(add_empty(), cuGraphAddDependencies(my.graph, &out.node, &out.node, NULL, 1));
    ASK(add_empty(),
        cuGraphAddEmptyNode(&out.node, my.graph, (CUgraphNode[]){out.node, out.node}, 2));
    ASK(add_empty(), cuGraphKernelNodeGetParams(out.node, &(CUDA_KERNEL_NODE_PARAMS){0}));
    ASK(capture(CU_STREAM_LEGACY));
    ASK(cuStreamBeginCapture(my.stream, 99));
    ASK(cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){99}));
    ASK(end_capture(my.stream));
    ASK(capture(my.stream), capture(my.stream), end_capture(my.stream));
    ASK(capture(my.stream), fork_to(my.other), end_capture(my.other), end_capture(my.stream));
    ASK(capture(my.stream), fork_to(my.other), launch(my.nothing, my.other, 0),
        end_capture(my.stream));
    ASK(capture(my.stream), capture(my.other), fork_to(my.other), end_capture(my.other));
    ASK(capture(my.blocking), launch(my.nothing, NULL, 0), end_capture(my.blocking));
    ASK(capture(my.blocking), cuStreamQuery(NULL), end_capture(my.blocking));
    ASK(capture(my.stream), cuEventRecord(my.event, my.stream), cuEventQuery(my.event),
        end_capture(my.stream));
    ASK(capture(my.stream), cuStreamQuery(my.stream), launch(my.nothing, my.stream, 0),
        end_capture(my.stream));
}

void ask_misuse_of_work(void)
{
    streams_and_events();
    code();
    launches();
    graphs();
}
