/* Work that waits for the program, and a program that waits for work without a call. */
#include <sys/mman.h>
#include <unistd.h>

#include "remote/client/scenario.h"

#define LARGE (MIB / 4)

/* All of the work is queued before the first flag is set. */
static void play_ping_pong(unsigned *data, CUdeviceptr data_there, unsigned count, unsigned rounds)
{
    unsigned *ping = pinned_numbers(2, 0), *pong = pinned_numbers(2, 0);
    CUstream stream = new_stream();
    for (unsigned round = 1; round <= rounds; round++) {
        launch_await(ping, round, stream);
        OK(launch_add(data_there, count, 1, stream));
        launch_put(pong, 0, round, stream);
    }
    for (unsigned round = 1; round <= rounds; round++) {
        for (unsigned i = 0; i < count; i++)
            data[i] = 1000 * round;
        __atomic_store_n(ping, round, __ATOMIC_RELEASE);
        poll_for(pong, round);
        assert_all(data, count, 1000 * round + 1);
    }
    OK(cuStreamSynchronize(stream));
}

static void flags_get_through_in_both_directions_behind_their_data(void **state)
{
    for (unsigned count = 256; count <= LARGE; count *= 32) {
        unsigned *data = pinned_numbers(count, 0);
        play_ping_pong(data, (CUdeviceptr)data, count, 20);
    }
}

static void a_pinned_flag_speaks_for_registered_data(void **state)
{
    void *data = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CUdeviceptr there;
    OK(cuMemHostRegister(data, MIB, CU_MEMHOSTREGISTER_DEVICEMAP));
    OK(cuMemHostGetDevicePointer(&there, data, 0));
    play_ping_pong(data, there, LARGE, 10);
    OK(cuMemHostUnregister(data));
    munmap(data, MIB);
}

static void a_flag_in_large_memory_gets_through_too(void **state)
{
    unsigned *numbers = pinned_numbers(LARGE, 0);
    launch_await(numbers + 1000, 1, NULL);
    launch_put(numbers + 100000, 0, 2, NULL);
    usleep(100000);
    numbers[1000] = 1;
    poll_for(numbers + 100000, 2);
    OK(cuCtxSynchronize());
}

static void a_pinned_source_is_read_when_the_stream_gets_there(void **state)
{
    for (size_t count = 1; count <= LARGE; count *= LARGE) {
        unsigned *source = pinned_numbers(count, 1), *gate = pinned_numbers(1, 0);
        CUdeviceptr device = device_numbers(count, 0);
        CUstream stream = new_stream();
        launch_await(gate, 1, stream);
        OK(cuMemcpyHtoDAsync(device, source, count * sizeof *source, stream));
        *source = 42;
        __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
        OK(cuStreamSynchronize(stream));
        assert_int_equal(first_number(device), 42);
    }
}

/* The server cannot tell that this kernel waits for the program. */
static void uploads_behind_a_waiting_kernel_hold_up_no_other_stream(void **state)
{
    CUdeviceptr flag = device_numbers(1, 0), device = device_numbers(LARGE, 0);
    unsigned *pinned = pinned_numbers(LARGE, 3), one = 1;
    CUstream waiting = new_stream(), other = new_stream();
    launch_await((void *)flag, 1, waiting);
    for (int i = 0; i < 200; i++)
        OK(cuMemcpyHtoDAsync(device, pinned, MIB, waiting));
    OK(cuMemcpyHtoDAsync(flag, &one, sizeof one, other));
    OK(cuStreamSynchronize(waiting));
    assert_int_equal(first_number(device), 3);
}

static void *free_pinned(void *memory)
{
    return (void *)(uintptr_t)cuMemFreeHost(memory);
}

static void host_memory_comes_and_goes_during_a_capture(void **state)
{
    unsigned *old = pinned_numbers(1, 0), *target = pinned_numbers(LARGE, 0);
    CUdeviceptr device = device_numbers(LARGE, 4);
    CUstream stream = new_stream();
    CUgraph graph;
    pthread_t thread;
    void *result;
    OK(launch_add((CUdeviceptr)old, 1, 1, stream));
    OK(cuMemcpyDtoHAsync(target, device, MIB, stream));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemcpyDtoHAsync(target, device, MIB, stream));
    assert_int_equal(pthread_create(&thread, NULL, free_pinned, old), 0);
    pthread_join(thread, &result);
    assert_null(result);
    /* Long enough for the server to wonder whether its device is idle. */
    usleep(100000);
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphDestroy(graph));
}

static void a_flag_gets_through_to_a_stream_of_another_context(void **state)
{
    unsigned *ping = pinned_numbers(1, 0), *pong = pinned_numbers(1, 0);
    CUstream stream = new_stream();
    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 0));
    for (unsigned round = 1; round <= 2; round++) {
        OK(cuStreamWaitValue32(stream, (CUdeviceptr)ping, round, CU_STREAM_WAIT_VALUE_EQ));
        OK(cuStreamWriteValue32(stream, (CUdeviceptr)pong, round, 0));
        /* Long enough for the server to wonder whether its device is idle. */
        usleep(100000);
        __atomic_store_n(ping, round, __ATOMIC_RELEASE);
        poll_for(pong, round);
        usleep(100000);
    }
    OK(cuCtxDestroy(other));
}

SCENARIO_GROUP(gates, SCENARIO(flags_get_through_in_both_directions_behind_their_data),
               SCENARIO(a_flag_in_large_memory_gets_through_too),
               SCENARIO(a_pinned_source_is_read_when_the_stream_gets_there),
               SCENARIO(uploads_behind_a_waiting_kernel_hold_up_no_other_stream),
               SCENARIO(host_memory_comes_and_goes_during_a_capture),
               SCENARIO(a_pinned_flag_speaks_for_registered_data),
               SCENARIO(a_flag_gets_through_to_a_stream_of_another_context));

/* The kernel's write leaves the server only in the background, so some round meets the host's. */
static void unordered_writes_to_the_same_bytes_fail_one_wait(void **state)
{
    CUdeviceptr number;
    OK(cuMemAllocManaged(&number, sizeof(uint64_t), CU_MEM_ATTACH_GLOBAL));
    CUresult result = CUDA_SUCCESS;
    for (uint64_t round = 1; !result && round < 10000; round++) {
        launch_put((void *)number, 0, 2 * round, NULL);
        usleep(round % 300);
        *(volatile uint64_t *)number = 2 * round + 1;
        result = cuCtxSynchronize();
    }
    FAILS(result, ILLEGAL_STATE);
    OK(cuCtxSynchronize());
}

SCENARIO_GROUP(races, SCENARIO(unordered_writes_to_the_same_bytes_fail_one_wait));

/* Until test_remote.py, which looks at both ends meanwhile, closes the input. */
static void rest_beside_mirrors(void **state)
{
    CUdeviceptr number;
    CUstream stream = new_stream();
    OK(cuMemAllocManaged(&number, MIB, CU_MEM_ATTACH_GLOBAL));
    OK(launch_add(number, 1, 1, stream));
    OK(cuStreamSynchronize(stream));
    assert_int_equal(*(unsigned *)number, 1);
    puts("resting");
    fflush(stdout);
    assert_int_equal(getchar(), EOF);
}

SCENARIO_GROUP(rest, SCENARIO(rest_beside_mirrors));
