/* Kernels and graphs reach host memory, however its address travels. */
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "remote/client/scenario.h"

/* Numbers in more pinned memory than a server takes before it has seen the address. */
#define LARGE (MIB / 4)
#define MASK UINT64_C(0x5a5a5a5a5a5a5a5a)

static void a_disguised_pointer_reaches_small_pinned_memory(void **state)
{
    unsigned *numbers = pinned_numbers(2, 0);
    launch_put(numbers, MASK, 42, NULL);
    OK(cuCtxSynchronize());
    assert_int_equal(*numbers, 42);
}

static void a_pointer_one_past_the_end_reaches_its_memory(void **state)
{
    unsigned *numbers = pinned_numbers(LARGE, 0), *last = numbers + LARGE - 2;
    launch_put(last, (uint64_t)last ^ (uint64_t)(numbers + LARGE), 42, NULL);
    OK(cuCtxSynchronize());
    assert_int_equal(*last, 42);
}

static unsigned *linked;

static void write_link(void *link)
{
    *(unsigned **)link = linked;
}

static void a_pointer_travels_in_any_other_memory(void **state)
{
    for (int way = 0; way < 5; way++) {
        CUstream stream = new_stream();
        CUdeviceptr link = device_numbers(2, 0);
        unsigned **pinned = (unsigned **)pinned_numbers(LARGE, 0);
        linked = pinned_numbers(LARGE, 10);
        if (way == 0) {
            OK(cuMemcpyHtoD(link, &linked, sizeof linked));
            OK(cuStreamSynchronize(NULL));
        } else if (way <= 2) {
            OK(cuMemAllocManaged(&link, sizeof linked, CU_MEM_ATTACH_GLOBAL));
            if (way == 1)
                write_link((void *)link);
            else
                OK(cuLaunchHostFunc(stream, write_link, (void *)link));
        } else {
            if (way == 3)
                write_link(pinned);
            else
                OK(cuLaunchHostFunc(stream, write_link, pinned));
            OK(cuMemcpyHtoDAsync(link, pinned, sizeof linked, stream));
        }
        launch("add_through", stream, (void *[]){&link});
        OK(cuStreamSynchronize(stream));
        assert_int_equal(*linked, 11);
    }
}

static void a_number_that_equals_a_registered_address_is_passed_as_it_is(void **state)
{
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CUdeviceptr out = device_numbers(2, 0);
    void *seen;
    OK(cuMemHostRegister(page, 4096, CU_MEMHOSTREGISTER_DEVICEMAP));
    launch_put((void *)out, 0, (uint64_t)page, NULL);
    OK(cuMemcpyDtoH(&seen, out, sizeof seen));
    assert_ptr_equal(seen, page);
    OK(cuMemHostUnregister(page));
    munmap(page, 4096);
}

static void registered_neighbours_come_and_go_in_one_page(void **state)
{
    unsigned numbers[3] = {0};
    CUdeviceptr addresses[3];
    for (unsigned round = 0; round < 9; round++) {
        unsigned *number = &numbers[round % 3];
        if (round >= 3) {
            OK(cuMemHostUnregister(number));
            assert_int_equal(*number, 1);
        }
        *number = 0;
        OK(cuMemHostRegister(number, sizeof *number, CU_MEMHOSTREGISTER_DEVICEMAP));
        OK(cuMemHostGetDevicePointer(&addresses[round % 3], number, 0));
        OK(launch_add(addresses[round % 3], 1, 1, NULL));
    }
    for (int i = 0; i < 3; i++)
        OK(cuMemHostUnregister(&numbers[i]));
    assert_all(numbers, 3, 1);
}

static void a_kernel_finds_what_a_queued_download_has_yet_to_write(void **state)
{
    CUdeviceptr device = device_numbers(LARGE, 5);
    unsigned *numbers = pinned_numbers(LARGE, 1);
    CUstream stream = new_stream();
    sem_t gate;
    close_gate(stream, &gate);
    OK(cuMemcpyDtoHAsync(numbers, device, LARGE * sizeof *numbers, stream));
    OK(launch_add((CUdeviceptr)numbers, 256, 2, stream));
    sem_post(&gate);
    OK(cuStreamSynchronize(stream));
    assert_all(numbers, 256, 7);
    assert_all(numbers + 256, LARGE - 256, 5);
}

static void a_blocking_upload_shows_what_earlier_kernels_wrote(void **state)
{
    CUdeviceptr device = device_numbers(1, 0);
    unsigned *number = pinned_numbers(1, 0);
    for (unsigned round = 1; round < 20; round++) {
        OK(launch_add((CUdeviceptr)number, 1, 1, NULL));
        OK(cuMemcpyHtoD(device, &round, sizeof round));
        assert_int_equal(*number, round);
    }
}

static void fill_with_nine(void *numbers)
{
    ((unsigned *)numbers)[3000] = 9;
}

static void a_graph_copies_pageable_ranges_that_overlap(void **state)
{
    static unsigned host[4000], back[4000];
    CUdeviceptr sevens = device_numbers(1000, 7), target = device_numbers(4000, 0);
    CUstream stream = new_stream();
    CUgraph graph;
    CUgraphExec exec;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemcpyDtoHAsync(host + 1, sevens, 1000 * sizeof *host, stream));
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = sevens,
                          .srcPitch = 4,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = host + 500,
                          .dstPitch = 4000,
                          .WidthInBytes = 4,
                          .Height = 3};
    OK(cuMemcpy2DAsync(&rows, stream));
    OK(cuMemcpyHtoDAsync(target, host, sizeof host, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&exec, graph, 0));
    host[0] = 1;
    OK(cuLaunchHostFunc(stream, fill_with_nine, host));
    OK(cuGraphLaunch(exec, stream));
    OK(cuStreamSynchronize(stream));
    OK(cuMemcpyDtoH(back, target, sizeof back));
    assert_memory_equal(back, host, sizeof host);
    assert_all(host + 1, 1000, 7);
    assert_int_equal(host[0] + host[1500] + host[2500] + host[3000], 1 + 7 + 7 + 9);
    OK(cuGraphExecDestroy(exec));
    OK(cuGraphDestroy(graph));
}

static void a_blocking_upload_follows_an_event_of_another_stream(void **state)
{
    CUdeviceptr device = device_numbers(1, 0);
    unsigned *number = pinned_numbers(1, 0), *gate = pinned_numbers(1, 0);
    CUstream stream = new_stream();
    CUevent written;
    OK(cuEventCreate(&written, 0));
    for (unsigned round = 1; round < 20; round++) {
        launch_await(gate, round, stream);
        OK(launch_add((CUdeviceptr)number, 1, 1, stream));
        OK(cuEventRecord(written, stream));
        OK(cuStreamSynchronize(NULL));
        OK(cuStreamWaitEvent(NULL, written, 0));
        __atomic_store_n(gate, round, __ATOMIC_RELEASE);
        OK(cuMemcpyHtoD(device, number, sizeof *number));
        assert_int_equal(first_number(device), round);
    }
}

static void *launch_until_told(void *is_over)
{
    CUresult result = cuCtxSetCurrent(context);
    CUdeviceptr number = 0;
    if (!result)
        result = cuMemAlloc(&number, sizeof(unsigned));
    for (int i = 1; !result && !*(atomic_bool *)is_over; i++)
        result = i % 16 ? launch_add(number, 1, 1, NULL) : cuCtxSynchronize();
    return (void *)(uintptr_t)result;
}

/* A launch gives the server all new pinned memory, also what is about to be freed. */
static void pinned_memory_is_freed_while_another_thread_launches(void **state)
{
    static atomic_bool is_over;
    pthread_t thread;
    void *failure;
    CUresult result = CUDA_SUCCESS;
    assert_int_equal(pthread_create(&thread, NULL, launch_until_told, &is_over), 0);
    for (unsigned round = 0; !result && round < 300; round++) {
        unsigned *passing = pinned_numbers(1, 0);
        usleep(round);
        OK(cuMemFreeHost(passing));
        unsigned *used = pinned_numbers(4096, 0);
        result = launch_add((CUdeviceptr)(used + 4095), 1, 1, NULL);
        OK(cuMemFreeHost(used));
    }
    is_over = true;
    pthread_join(thread, &failure);
    OK(result);
    assert_null(failure);
}

/* The first is more than a server takes, and its end must not be mistaken for the second. */
static void a_kernel_needs_no_room_for_the_neighbour_of_its_memory(void **state)
{
    void *first, *second;
    size_t third = align_up(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 3, MIB);
    if (cuMemAllocHost(&first, third))
        return;
    OK(cuMemAllocHost(&second, 16 * MIB));
    launch_put(second, 0, 42, NULL);
    OK(cuCtxSynchronize());
    assert_int_equal(*(unsigned *)second, 42);
    OK(cuMemFreeHost(first));
    OK(cuMemFreeHost(second));
}

/* Storing the same address again changes no byte. */
static void a_pointer_reaches_new_memory_at_an_old_address(void **state)
{
    CUdeviceptr link;
    OK(cuMemAllocManaged(&link, sizeof linked, CU_MEM_ATTACH_GLOBAL));
    for (unsigned round = 0; round < 3; round++) {
        linked = pinned_numbers(LARGE, round);
        write_link((void *)link);
        launch("add_through", NULL, (void *[]){&link});
        OK(cuCtxSynchronize());
        assert_int_equal(*linked, round + 1);
        OK(cuMemFreeHost(linked));
    }
}

static CUgraphExec capture_upload(CUdeviceptr target, const unsigned *source)
{
    CUstream stream = new_stream();
    CUgraph graph;
    CUgraphExec exec;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemcpyHtoDAsync(target, source, sizeof *source, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&exec, graph, 0));
    OK(cuGraphDestroy(graph));
    return exec;
}

static void a_graphs_pageable_memory_outlasts_another_context(void **state)
{
    static unsigned host;
    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 0));
    CUgraphExec first = capture_upload(device_numbers(1, 0), &host);
    OK(cuCtxSetCurrent(context));
    CUdeviceptr target = device_numbers(1, 0);
    CUgraphExec second = capture_upload(target, &host);
    OK(cuGraphExecDestroy(first));
    OK(cuCtxDestroy(other));
    host = 42;
    OK(cuGraphLaunch(second, NULL));
    assert_int_equal(first_number(target), 42);
    OK(cuGraphExecDestroy(second));
}

SCENARIO_GROUP(reach, SCENARIO(a_disguised_pointer_reaches_small_pinned_memory),
               SCENARIO(a_pointer_one_past_the_end_reaches_its_memory),
               SCENARIO(a_pointer_travels_in_any_other_memory),
               SCENARIO(a_kernel_finds_what_a_queued_download_has_yet_to_write),
               SCENARIO(a_blocking_upload_shows_what_earlier_kernels_wrote),
               SCENARIO(a_graph_copies_pageable_ranges_that_overlap),
               SCENARIO(a_number_that_equals_a_registered_address_is_passed_as_it_is),
               SCENARIO(registered_neighbours_come_and_go_in_one_page),
               SCENARIO(a_blocking_upload_follows_an_event_of_another_stream),
               SCENARIO(pinned_memory_is_freed_while_another_thread_launches),
               SCENARIO(a_kernel_needs_no_room_for_the_neighbour_of_its_memory),
               SCENARIO(a_pointer_reaches_new_memory_at_an_old_address),
               SCENARIO(a_graphs_pageable_memory_outlasts_another_context));
