#include <unistd.h>

#include "remote/client/scenario.h"

/* More than one piece of a transfer, and no whole number of them. */
#define COUNT (300 * 1024 + 256)
#define BYTES (COUNT * sizeof(unsigned))

static void wait_for_stream(CUstream stream)
{
    OK(cuStreamSynchronize(stream));
}

static void wait_for_event(CUstream stream)
{
    CUevent event;
    OK(cuEventCreate(&event, 0));
    OK(cuEventRecord(event, stream));
    OK(cuEventSynchronize(event));
}

static void poll_stream(CUstream stream)
{
    CUresult result;
    while ((result = cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY)
        usleep(200);
    OK(result);
}

static void poll_event(CUstream stream)
{
    CUevent event;
    CUresult result;
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(cuEventRecord(event, stream));
    while ((result = cuEventQuery(event)) == CUDA_ERROR_NOT_READY)
        usleep(200);
    OK(result);
}

static void wait_for_context(CUstream stream)
{
    OK(cuCtxSynchronize());
}

static void post(void *done)
{
    sem_post(done);
}

static void wait_for_callback(CUstream stream)
{
    sem_t done;
    sem_init(&done, 0, 0);
    OK(cuLaunchHostFunc(stream, post, &done));
    sem_wait(&done);
}

enum host_kind {
    PAGEABLE,
    PINNED,
    REGISTERED,
    MAPPED,
    MANAGED,
    HOST_KINDS
};

static unsigned *host_numbers(enum host_kind kind)
{
    static unsigned plain[2][COUNT];
    CUdeviceptr address;
    if (kind == MANAGED) {
        OK(cuMemAllocManaged(&address, BYTES, CU_MEM_ATTACH_GLOBAL));
        return (unsigned *)address;
    }
    unsigned *numbers =
        kind == PINNED || kind == MAPPED ? pinned_numbers(COUNT, 0) : plain[kind > 0];
    if (kind == REGISTERED)
        OK(cuMemHostRegister(numbers, BYTES, 0));
    if (kind == MAPPED)
        OK(cuMemHostGetDevicePointer(&address, numbers, 0));
    return numbers;
}

static void each_kind_of_copy_has_arrived_after_each_way_of_waiting(void **state)
{
    void (*const waits[])(CUstream) = {wait_for_stream, wait_for_event,   poll_stream,
                                       poll_event,      wait_for_context, wait_for_callback};
    CUdeviceptr first = device_numbers(COUNT, 0), second = device_numbers(COUNT, 0);
    CUstream stream = new_stream();
    unsigned value = 0;
    for (enum host_kind kind = 0; kind < HOST_KINDS; kind++) {
        unsigned *host = host_numbers(kind);
        for (size_t i = 0; i < ARRAY_SIZE(waits); i++, value += 1000) {
            for (size_t n = 0; n < COUNT; n++)
                host[n] = value;
            OK(cuMemcpyAsync(first, (CUdeviceptr)host, BYTES, stream));
            OK(launch_add(first + BYTES - 1024, 256, 7, stream));
            OK(cuMemcpyDtoDAsync(second, first, BYTES, stream));
            OK(cuMemsetD32Async(second, value + 7, COUNT - 256, stream));
            OK(cuMemcpyAsync((CUdeviceptr)host, second, BYTES, stream));
            waits[i](stream);
            assert_all(host, COUNT, value + 7);
        }
    }
}

static void a_copy_to_pageable_memory_is_complete_when_it_returns(void **state)
{
    static unsigned host[COUNT];
    CUdeviceptr device = device_numbers(COUNT, 1);
    CUstream stream = new_stream();
    OK(launch_add(device, COUNT, 2, stream));
    OK(cuMemcpyDtoHAsync(host, device, BYTES, stream));
    assert_all(host, COUNT, 3);
}

static void the_source_of_a_copy_may_change_once_it_returns(void **state)
{
    static unsigned host[COUNT];
    CUdeviceptr device = device_numbers(COUNT, 1);
    OK(cuMemcpyHtoD(device, memset(host, 0, BYTES), BYTES));
    memset(host, 0xff, BYTES);
    OK(cuMemcpyDtoH(host, device, BYTES));
    assert_all(host, COUNT, 0);
}

static void a_copy_from_pinned_memory_sends_what_the_copy_before_it_brought(void **state)
{
    CUdeviceptr from = device_numbers(COUNT, 8), to = device_numbers(COUNT, 0);
    unsigned *pinned = pinned_numbers(COUNT, 1), *result = pinned_numbers(COUNT, 2);
    CUdeviceptr flag = device_numbers(1, 0);
    CUstream stream = new_stream();
    OK(cuStreamWaitValue32(stream, flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    OK(cuMemcpyDtoHAsync(pinned, from, BYTES, stream));
    OK(cuMemcpyHtoDAsync(to, pinned, BYTES, stream));
    OK(cuMemcpyDtoHAsync(result, to, BYTES, stream));
    OK(cuStreamWriteValue32(new_stream(), flag, 1, 0));
    OK(cuStreamSynchronize(stream));
    assert_all(result, COUNT, 8);
}

static void a_copy_behind_a_host_function_reads_its_source_in_stream_order(void **state)
{
    CUdeviceptr device = device_numbers(4, 0);
    unsigned *pinned = pinned_numbers(4, 1);
    CUstream stream = new_stream();
    sem_t gate;
    close_gate(stream, &gate);
    OK(cuMemcpyHtoDAsync(device, pinned, 16, stream));
    FAILS(cuStreamQuery(stream), NOT_READY);
    pinned[0] = 42;
    sem_post(&gate);
    OK(cuStreamSynchronize(stream));
    assert_int_equal(first_number(device), 42);
}

static void system_calls_write_straight_into_pinned_and_managed_memory(void **state)
{
    for (enum host_kind kind = PINNED; kind < HOST_KINDS; kind++) {
        unsigned *host = host_numbers(kind), sent = 100 + kind;
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        assert_int_equal(write(ends[1], &sent, sizeof sent), sizeof sent);
        assert_int_equal(read(ends[0], host, sizeof sent), sizeof sent);
        close(ends[0]);
        close(ends[1]);
        OK(launch_add((CUdeviceptr)host, 1, 1, NULL));
        OK(cuCtxSynchronize());
        assert_int_equal(host[0], sent + 1);
    }
}

static void a_box_goes_through_an_array_and_leaves_its_surroundings(void **state)
{
    enum {
        WIDTH = 300,
        ROWS = 130,
        SLICES = 9,
        PITCH = 310
    };
    static unsigned in[SLICES][ROWS][PITCH], out[SLICES][ROWS][PITCH];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof in / sizeof(unsigned); i++)
        ((unsigned *)in)[i] = random_next(&seed) | 1;
    CUarray array;
    OK(cuArray3DCreate(&array, &(CUDA_ARRAY3D_DESCRIPTOR){WIDTH, ROWS, SLICES,
                                                          CU_AD_FORMAT_UNSIGNED_INT32, 1, 0}));
    CUDA_MEMCPY3D box = {.WidthInBytes = (WIDTH - 2) * 4, .Height = ROWS - 1, .Depth = SLICES - 1};
    box.srcXInBytes = box.dstXInBytes = 8;
    box.srcY = box.dstY = box.srcZ = box.dstZ = 1;
    box.srcPitch = box.dstPitch = PITCH * 4;
    box.srcHeight = box.dstHeight = ROWS;
    box.srcHost = in;
    box.dstHost = out;
    box.srcArray = box.dstArray = array;
    box.srcMemoryType = CU_MEMORYTYPE_HOST;
    box.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    OK(cuMemcpy3D(&box));
    box.srcMemoryType = CU_MEMORYTYPE_ARRAY;
    box.dstMemoryType = CU_MEMORYTYPE_HOST;
    OK(cuMemcpy3D(&box));
    for (size_t i = 0; i < sizeof in / sizeof(unsigned); i++) {
        size_t x = i % PITCH, y = i / PITCH % ROWS, z = i / PITCH / ROWS;
        assert_int_equal(out[z][y][x], x >= 2 && x < WIDTH && y && z ? in[z][y][x] : 0);
    }
}

static void freeing_pinned_memory_waits_for_its_copies(void **state)
{
    CUdeviceptr device = device_numbers(COUNT, 3);
    unsigned *pinned = pinned_numbers(COUNT, 0);
    CUstream stream = new_stream();
    OK(cuMemcpyDtoHAsync(pinned, device, BYTES, stream));
    OK(cuStreamDestroy(stream));
    OK(cuMemFreeHost(pinned));
    unsigned *next = pinned_numbers(COUNT, 6);
    OK(cuCtxSynchronize());
    assert_all(next, COUNT, 6);
}

SCENARIO_GROUP(copies, SCENARIO(each_kind_of_copy_has_arrived_after_each_way_of_waiting),
               SCENARIO(a_copy_to_pageable_memory_is_complete_when_it_returns),
               SCENARIO(the_source_of_a_copy_may_change_once_it_returns),
               SCENARIO(a_copy_from_pinned_memory_sends_what_the_copy_before_it_brought),
               SCENARIO(a_copy_behind_a_host_function_reads_its_source_in_stream_order),
               SCENARIO(system_calls_write_straight_into_pinned_and_managed_memory),
               SCENARIO(a_box_goes_through_an_array_and_leaves_its_surroundings),
               SCENARIO(freeing_pinned_memory_waits_for_its_copies));
