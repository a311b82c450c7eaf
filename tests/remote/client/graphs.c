#include <sys/mman.h>

#include "remote/client/scenario.h"

static void triple(void *number)
{
    *(unsigned *)number *= 3;
}

static void a_captured_graph_uses_host_memory_as_it_is_at_each_launch(void **state)
{
    unsigned *pinned = pinned_numbers(1, 0), pageable = 0;
    CUdeviceptr device = device_numbers(1, 0);
    CUstream stream = new_stream();
    CUgraph graph;
    CUgraphExec exec;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemcpyHtoDAsync(device, pinned, 4, stream));
    OK(launch_add(device, 1, 1, stream));
    OK(cuMemcpyDtoHAsync(pinned, device, 4, stream));
    OK(cuLaunchHostFunc(stream, triple, pinned));
    OK(cuMemcpyAsync((CUdeviceptr)&pageable, (CUdeviceptr)pinned, 4, stream));
    OK(cuStreamEndCapture(stream, &graph));
    size_t count;
    OK(cuGraphGetNodes(graph, NULL, &count));
    assert_int_equal(count, 5);
    OK(cuGraphInstantiate(&exec, graph, 0));
    OK(cuGraphDestroy(graph));
    for (unsigned round = 0; round < 4; round++) {
        *pinned = round / 2;
        pageable = 0;
        OK(cuGraphLaunch(exec, stream));
        if (round == 3)
            OK(cuGraphExecDestroy(exec));
        OK(cuStreamSynchronize(stream));
        assert_int_equal(pageable, (round / 2 + 1) * 3);
    }
}

static void nodes_give_back_the_parameters_that_they_were_given(void **state)
{
    unsigned host = 0;
    CUdeviceptr device = device_numbers(1, 0);
    CUstream stream = new_stream();
    CUgraph graph, seen;
    const CUgraphNode *last;
    CUgraphNode nodes[3];
    CUstreamCaptureStatus status;
    size_t count;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    for (int i = 0; i < 3; i++) {
        OK(i == 0   ? launch_add(device, 1, 77, stream)
           : i == 1 ? cuMemcpyDtoHAsync(&host, device, 4, stream)
                    : cuLaunchHostFunc(stream, triple, &host));
        OK(cuStreamGetCaptureInfo(stream, &status, NULL, &seen, &last, NULL, &count));
        assert_int_equal(count, 1);
        nodes[i] = last[0];
    }
    OK(cuStreamEndCapture(stream, &graph));
    assert_ptr_equal(graph, seen);
    OK(cuStreamDestroy(stream));

    CUDA_KERNEL_NODE_PARAMS kernel;
    CUDA_MEMCPY3D copy;
    CUDA_HOST_NODE_PARAMS function;
    OK(cuGraphKernelNodeGetParams(nodes[0], &kernel));
    OK(cuGraphMemcpyNodeGetParams(nodes[1], &copy));
    OK(cuGraphHostNodeGetParams(nodes[2], &function));
    assert_true(kernel.func == add && *(unsigned *)kernel.kernelParams[1] == 77);
    assert_true(copy.dstHost == &host && copy.srcDevice == device);
    assert_true(function.fn == triple && function.userData == &host);
    OK(cuGraphDestroy(graph));
    FAILS(cuGraphHostNodeGetParams(nodes[2], &function), INVALID_VALUE);
}

static void a_spoilt_capture_takes_its_graph_along(void **state)
{
    CUstream stream = new_stream();
    CUgraph seen, graph;
    CUstreamCaptureStatus status;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuStreamGetCaptureInfo(stream, &status, NULL, &seen, NULL, NULL, NULL));
    FAILS(cuGraphDestroy(seen), INVALID_VALUE);
    FAILS(cuStreamSynchronize(stream), STREAM_CAPTURE_UNSUPPORTED);
    FAILS(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_INVALIDATED);
    assert_null(graph);
    FAILS(cuGraphGetNodes(seen, NULL, &(size_t){0}), INVALID_VALUE);
}

static void post(void *done)
{
    sem_post(done);
}

static void a_user_object_is_destroyed_on_the_client_with_its_graph(void **state)
{
    sem_t destroyed;
    sem_init(&destroyed, 0, 0);
    CUuserObject object;
    CUgraph graph;
    OK(cuGraphCreate(&graph, 0));
    OK(cuUserObjectCreate(&object, &destroyed, post, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    assert_int_equal(sem_trywait(&destroyed), -1);
    OK(cuGraphDestroy(graph));
    sem_wait(&destroyed);
    FAILS(cuUserObjectRetain(object, 1), INVALID_VALUE);
}

static void a_node_does_not_bring_a_destroyed_event_back(void **state)
{
    CUgraph graph;
    CUgraphNode node;
    CUevent event, seen;
    OK(cuGraphCreate(&graph, 0));
    OK(cuEventCreate(&event, 0));
    OK(cuGraphAddEventRecordNode(&node, graph, NULL, 0, event));
    OK(cuEventDestroy(event));
    OK(cuGraphEventRecordNodeGetEvent(node, &seen));
    assert_null(seen);
    OK(cuGraphDestroy(graph));
}

static CUgraph capture_upload(CUdeviceptr target, const void *source, size_t size, CUstream stream)
{
    CUgraph graph;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemcpyHtoDAsync(target, source, size, stream));
    OK(cuStreamEndCapture(stream, &graph));
    return graph;
}

/* The first graph's mirror is still there, and begins with a page that is not. */
static void a_graph_reads_pageable_memory_behind_a_page_that_has_gone(void **state)
{
    size_t page = 64 * KIB;
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CUdeviceptr device = device_numbers(2 * page, 0);
    CUstream stream = new_stream();
    CUgraphExec executable;
    CUgraph first = capture_upload(device, pages, 2 * page, stream);
    CUgraph second = capture_upload(device, pages + page, 4, stream);
    OK(cuGraphInstantiate(&executable, second, 0));
    OK(cuGraphDestroy(first));
    munmap(pages, page);
    *(unsigned *)(pages + page) = 7;
    OK(cuGraphLaunch(executable, stream));
    OK(cuStreamSynchronize(stream));
    assert_int_equal(first_number(device), 7);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(second));
    munmap(pages + page, page);
}

SCENARIO_GROUP(graphs, SCENARIO(a_graph_reads_pageable_memory_behind_a_page_that_has_gone),
               SCENARIO(a_node_does_not_bring_a_destroyed_event_back),
               SCENARIO(a_captured_graph_uses_host_memory_as_it_is_at_each_launch),
               SCENARIO(nodes_give_back_the_parameters_that_they_were_given),
               SCENARIO(a_spoilt_capture_takes_its_graph_along),
               SCENARIO(a_user_object_is_destroyed_on_the_client_with_its_graph));
