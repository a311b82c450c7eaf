/* Filling a server: `room` wants a tenant with 96 MiB of host memory, and `handles` one with more.
 */
#include <stdio.h>
#include <stdlib.h>

#include "remote/client/scenario.h"

#define MOST (2 << 20)
#define PINNED (8 * MIB)

static void *made[MOST];

/* The call that finds no room must fail itself, and the room must come back. Returns the count. */
static size_t fill(CUresult (*make)(void **), CUresult (*end)(void *), size_t most)
{
    size_t count = 0;
    CUresult result = CUDA_SUCCESS;
    while (count < most && !(result = make(&made[count])))
        count++;
    FAILS(result, OUT_OF_MEMORY);
    assert_true(count > 0);
    OK(cuCtxSynchronize());
    for (size_t i = 0; i < count; i++)
        OK(end(made[i]));
    OK(cuCtxSynchronize());
    OK(make(made));
    OK(end(made[0]));
    return count;
}

static CUresult make_event(void **event)
{
    return cuEventCreate((CUevent *)event, 0);
}

static CUresult end_event(void *event)
{
    return cuEventDestroy(event);
}

static void events_run_out(void **state)
{
    assert_in_range(fill(make_event, end_event, MOST), 10000, 1000000);
}

static void handles_run_out(void **state)
{
    assert_in_range(fill(make_event, end_event, MOST), (1 << 20) - 100, 1 << 20);
}

static CUresult make_module(void **loaded)
{
    static char ptx[MIB];
    if (!*ptx) {
        char *end = stpcpy(ptx, ".version 8.0\n.target sm_80\n.address_size 64\n");
        for (int i = 0; i < 2000; i++)
            end += sprintf(end, ".visible .entry kernel_%d() { ret; }\n", i);
    }
    return cuModuleLoadData((CUmodule *)loaded, ptx);
}

static CUresult end_module(void *loaded)
{
    return cuModuleUnload(loaded);
}

static void modules_run_out(void **state)
{
    fill(make_module, end_module, 2000);
}

static CUgraph original;

static CUresult make_graph(void **graph)
{
    return cuGraphClone((CUgraph *)graph, original);
}

static CUresult end_graph(void *graph)
{
    return cuGraphDestroy(graph);
}

static void graphs_run_out(void **state)
{
    OK(cuGraphCreate(&original, 0));
    for (int i = 0; i < 2000; i++)
        OK(cuGraphAddEmptyNode(&(CUgraphNode){0}, original, NULL, 0));
    fill(make_graph, end_graph, 2000);
    OK(cuGraphDestroy(original));
}

static void a_capture_that_fills_the_room_can_be_ended(void **state)
{
    CUdeviceptr numbers = device_numbers(1, 0);
    CUstream stream = new_stream();
    CUresult result = CUDA_SUCCESS;
    CUstream other = new_stream();
    CUdeviceptr pooled;
    OK(cuMemAllocAsync(&pooled, 4, other));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    for (size_t i = 0; i < MOST && !result; i++)
        result = launch_add(numbers, 1, 1, stream);
    FAILS(result, OUT_OF_MEMORY);
    OK(cuMemFreeAsync(pooled, other));
    CUgraph graph;
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuDeviceGraphMemTrim(0));
    OK(cuGraphDestroy(graph));
    /* It reports any launch that was queued when the room ran out. */
    cuCtxSynchronize();
    OK(launch_add(numbers, 1, 1, stream));
    OK(cuStreamSynchronize(stream));
    assert_int_equal(first_number(numbers), 1);
}

static CUresult make_mirror(void **memory)
{
    OK(cuMemAllocHost(memory, PINNED));
    CUresult result = cuMemHostGetDevicePointer(&(CUdeviceptr){0}, *memory, 0);
    if (result)
        OK(cuMemFreeHost(*memory));
    return result;
}

static void pinned_memory_counts_even_untouched(void **state)
{
    assert_in_range(fill(make_mirror, cuMemFreeHost, 100), 7, 11);
}

static void an_image_that_does_not_fit_is_refused_and_not_kept(void **state)
{
    char *ptx = calloc(1, 128 * MIB + 1);
    assert_non_null(ptx);
    memset(stpcpy(ptx, scenario_ptx), ' ', 128 * MIB - strlen(scenario_ptx));
    FAILS(cuModuleLoadData(&(CUmodule){0}, ptx), OUT_OF_MEMORY);
    free(ptx);
    assert_in_range(fill(make_mirror, cuMemFreeHost, 100), 7, 11);
}

SCENARIO_GROUP(room, SCENARIO(pinned_memory_counts_even_untouched),
               SCENARIO(an_image_that_does_not_fit_is_refused_and_not_kept),
               SCENARIO(modules_run_out), SCENARIO(graphs_run_out),
               SCENARIO(a_capture_that_fills_the_room_can_be_ended), SCENARIO(events_run_out));
SCENARIO_GROUP(handles, SCENARIO(handles_run_out));
