/* The hook's own calls to the driver must never spoil a capture, or outlive their context. */
#include "quota.h"

static const char idle_ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n"
                               ".visible .entry idle() { ret; }\n";

static CUfunction load_idle(CUmodule *module)
{
    CUfunction function;
    assert_ok(cuModuleLoadData(module, idle_ptx));
    assert_ok(cuModuleGetFunction(&function, *module, "idle"));
    return function;
}

static void launch_many(CUfunction function, CUstream stream)
{
    for (int count = 0; count < 300; count++)
        assert_ok(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

static void a_capture_survives_measuring_trimming_and_refusals(void **state)
{
    CUmodule module;
    CUstream captured, other;
    CUdeviceptr pooled, address;
    CUfunction idle = load_idle(&module);
    assert_ok(cuStreamCreate(&captured, CU_STREAM_NON_BLOCKING));
    assert_ok(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    assert_ok(cuMemAllocAsync(&pooled, MIB, other));
    for (int round = 0; round < 10; round++) {
        CUgraph graph;
        size_t nodes;
        launch_many(idle, captured);
        assert_ok(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
        launch_many(idle, captured);
        launch_many(idle, other);
        assert_true(charged() >= MIB);
        assert_refused(cuMemAllocAsync(&address, QUOTA + 1, captured));
        assert_ok(cuMemsetD8Async(pooled, 0, MIB, captured));
        assert_ok(cuStreamEndCapture(captured, &graph));
        assert_ok(cuGraphGetNodes(graph, NULL, &nodes));
        assert_int_equal(nodes, 301);
        assert_ok(cuGraphDestroy(graph));
    }
    assert_ok(cuMemFreeAsync(pooled, other));
    assert_ok(cuStreamDestroy(captured));
    assert_ok(cuStreamDestroy(other));
    assert_ok(cuModuleUnload(module));
}

/* The wait that joins it ends its run, in the thread whose capture is open. */
static void a_stream_that_has_just_worked_can_join_a_capture(void **state)
{
    CUmodule module;
    CUstream origin, side;
    CUevent event;
    CUfunction idle = load_idle(&module);
    assert_ok(cuStreamCreate(&origin, CU_STREAM_NON_BLOCKING));
    assert_ok(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
    assert_ok(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    for (int round = 0; round < 30; round++) {
        CUgraph graph;
        launch_many(idle, side);
        assert_ok(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
        assert_ok(cuEventRecord(event, origin));
        assert_ok(cuStreamWaitEvent(side, event, 0));
        assert_ok(cuEventRecord(event, side));
        assert_ok(cuStreamWaitEvent(origin, event, 0));
        assert_ok(cuStreamEndCapture(origin, &graph));
        assert_ok(cuGraphDestroy(graph));
    }
    assert_ok(cuEventDestroy(event));
    assert_ok(cuStreamDestroy(origin));
    assert_ok(cuStreamDestroy(side));
    assert_ok(cuModuleUnload(module));
}

static void work_goes_on_after_a_green_context_has_ended(void **state)
{
    CUmodule module;
    CUdevResource all;
    CUfunction idle = load_idle(&module);
    assert_ok(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    for (int round = 0; round < 10; round++) {
        CUdevResourceDesc description;
        CUgreenCtx green;
        CUstream stream;
        assert_ok(cuDevResourceGenerateDesc(&description, &all, 1));
        assert_ok(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
        assert_ok(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
        launch_many(idle, stream);
        assert_ok(cuStreamSynchronize(stream));
        assert_ok(cuStreamDestroy(stream));
        assert_ok(cuGreenCtxDestroy(green));
        launch_many(idle, NULL);
    }
    assert_ok(cuModuleUnload(module));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        QUOTA_TEST(a_capture_survives_measuring_trimming_and_refusals),
        QUOTA_TEST(a_stream_that_has_just_worked_can_join_a_capture),
        QUOTA_TEST(work_goes_on_after_a_green_context_has_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
