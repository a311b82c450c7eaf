#include "soft/driver/fixture.h"

static CUstream begin(void)
{
    CUstream stream = new_stream(0);
    kernel_named("add");
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return stream;
}

static void end_and_launch(CUstream stream, size_t nodes, int launches)
{
    CUgraph graph;
    CUgraphExec executable;
    size_t count;
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphGetNodes(graph, NULL, &count));
    assert_int_equal(count, nodes);
    OK(cuGraphInstantiate(&executable, graph, 0));
    while (launches--)
        OK(cuGraphLaunch(executable, stream));
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

static void follow(CUstream follower, CUstream leader)
{
    CUevent event = new_event();
    OK(cuEventRecord(event, leader));
    OK(cuStreamWaitEvent(follower, event, 0));
}

static void a_fork_and_join_runs_only_when_launched(void **state)
{
    CUdeviceptr word = new_word();
    CUstream side = new_stream(0), origin = begin();
    follow(side, origin);
    OK(launch_add(origin, word, 1));
    OK(launch_add(side, word, 2));
    follow(origin, side);
    OK(launch_double(origin, word));
    end_and_launch(origin, 3, 2);
    assert_int_equal(read_word(word), 18);
}

static void a_fork_that_never_joins_is_an_error(void **state)
{
    CUdeviceptr word = new_word();
    CUstream side = new_stream(0), origin = begin();
    CUgraph graph;
    follow(side, origin);
    OK(launch_add(side, word, 1));
    FAILS(cuStreamEndCapture(origin, &graph), STREAM_CAPTURE_UNJOINED);
    OK(cuStreamSynchronize(side));
}

static void assert_spoilt(CUstream stream)
{
    CUgraph graph;
    FAILS(cuLaunchHostFunc(stream, free, NULL), STREAM_CAPTURE_INVALIDATED);
    FAILS(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_INVALIDATED);
    assert_null(graph);
}

static void forbidden_calls_spoil_the_capture(void **state)
{
    CUdeviceptr word = new_word(), address;
    CUevent event = new_event();
    CUstream stream = begin();
    FAILS(cuStreamSynchronize(stream), STREAM_CAPTURE_UNSUPPORTED);
    assert_spoilt(stream);
    stream = begin();
    FAILS(cuMemAlloc(&address, 1), STREAM_CAPTURE_UNSUPPORTED);
    assert_spoilt(stream);
    stream = begin();
    FAILS(launch_add(NULL, word, 1), STREAM_CAPTURE_IMPLICIT);
    assert_spoilt(stream);
    stream = begin();
    OK(cuEventRecord(event, stream));
    FAILS(cuEventQuery(event), CAPTURED_EVENT);
    assert_spoilt(stream);
    FAILS(cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL), STREAM_CAPTURE_UNSUPPORTED);
}

static void a_relaxed_thread_may_allocate(void **state)
{
    CUstream stream = begin();
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    CUdeviceptr word = new_word();
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(launch_add(stream, word, 4));
    end_and_launch(stream, 1, 1);
    assert_int_equal(read_word(word), 4);
}

static void allocations_in_turn_share_their_memory(void **state)
{
    CUdeviceptr word = new_word(), scratch;
    CUstream stream = begin();
    for (int round = 0; round < 10; round++) {
        OK(cuMemAllocAsync(&scratch, DEVICE_MEMORY / 2, stream));
        OK(cuMemcpyDtoDAsync(scratch, word, 4, stream));
        OK(launch_add(stream, scratch, 1));
        OK(cuMemcpyDtoDAsync(word, scratch, 4, stream));
        OK(cuMemFreeAsync(scratch, stream));
    }
    end_and_launch(stream, 50, 3);
    assert_int_equal(read_word(word), 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_fork_and_join_runs_only_when_launched), TEST(a_fork_that_never_joins_is_an_error),
        TEST(forbidden_calls_spoil_the_capture),       TEST(a_relaxed_thread_may_allocate),
        TEST(allocations_in_turn_share_their_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
