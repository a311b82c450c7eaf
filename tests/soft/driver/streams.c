#include <pthread.h>

#include "base/clock.h"
#include "soft/driver/fixture.h"

static void a_stalled_stream_holds_up_no_other(void **state)
{
    CUstream stalled = new_stream(0), running = new_stream(0);
    CUdeviceptr word = new_word();
    sem_t gate;
    gate_close(&gate, stalled);
    OK(launch_double(stalled, word));
    OK(launch_add(running, word, 3));
    OK(cuStreamSynchronize(running));
    FAILS(cuStreamQuery(stalled), NOT_READY);
    OK(cuStreamDestroy(stalled));
    gate_open(&gate);
    assert_int_equal(read_word(word), 6);
}

static void the_legacy_stream_is_a_barrier_for_blocking_streams(void **state)
{
    CUstream before = new_stream(0), apart = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = new_word();
    sem_t gate;
    gate_close(&gate, before);
    OK(launch_add(before, word, 1));
    OK(launch_double(CU_STREAM_LEGACY, word));
    OK(launch_add(CU_STREAM_PER_THREAD, word, 100));
    OK(launch_add(apart, word, 10));
    OK(cuStreamSynchronize(apart));
    FAILS(cuStreamQuery(CU_STREAM_PER_THREAD), NOT_READY);
    gate_open(&gate);
    assert_int_equal(read_word(word), 122);
}

static void *query_own_stream(void *result)
{
    cuCtxSetCurrent(context);
    *(CUresult *)result = cuStreamQuery(CU_STREAM_PER_THREAD);
    return NULL;
}

static void each_thread_has_its_own_default_stream(void **state)
{
    pthread_t thread;
    CUresult result;
    sem_t gate;
    gate_close(&gate, CU_STREAM_PER_THREAD);
    pthread_create(&thread, NULL, query_own_stream, &result);
    pthread_join(thread, NULL);
    OK(result);
    gate_open(&gate);
    OK(cuCtxSynchronize());
}

static void a_wait_is_for_the_record_that_came_before_it(void **state)
{
    CUstream first = new_stream(0), second = new_stream(0);
    CUevent event = new_event();
    CUdeviceptr word = new_word();
    sem_t gate;
    gate_close(&gate, first);
    OK(launch_add(first, word, 4));
    OK(cuEventRecord(event, first));
    OK(cuStreamWaitEvent(second, event, 0));
    OK(launch_double(second, word));
    OK(cuEventRecord(event, new_stream(0)));
    OK(cuEventQuery(event));
    OK(cuEventDestroy(event));
    gate_open(&gate);
    assert_int_equal(read_word(word), 8);
}

static void events_measure_real_time(void **state)
{
    CUevent start = new_event(), end = new_event();
    float milliseconds;
    sem_t gate;
    FAILS(cuEventElapsedTime(&milliseconds, start, end), INVALID_HANDLE);
    uint64_t began = clock_now_ns();
    OK(cuEventRecord(start, NULL));
    gate_close(&gate, NULL);
    OK(cuEventRecord(end, NULL));
    FAILS(cuEventElapsedTime(&milliseconds, start, end), NOT_READY);
    clock_sleep_until(clock_now_ns() + 20 * NS_PER_MS);
    gate_open(&gate);
    OK(cuEventSynchronize(end));
    OK(cuEventElapsedTime(&milliseconds, start, end));
    assert_true(milliseconds >= 20 && milliseconds <= (clock_now_ns() - began) / 1e6);
}

static void synchronize_from_callback(void *result)
{
    cuCtxSetCurrent(context);
    *(CUresult *)result = cuCtxSynchronize();
    cuCtxSetCurrent(NULL);
}

static void a_callback_that_waits_for_itself_is_refused(void **state)
{
    CUresult result = CUDA_SUCCESS;
    OK(cuLaunchHostFunc(NULL, synchronize_from_callback, &result));
    OK(cuCtxSynchronize());
    FAILS(result, NOT_PERMITTED);
}

static void a_stream_waits_for_a_value_that_another_writes(void **state)
{
    CUstream waiter = new_stream(0), writer = new_stream(0);
    CUdeviceptr flag = new_word(), word = new_word();
    OK(cuStreamWaitValue32(waiter, flag, 5, CU_STREAM_WAIT_VALUE_GEQ));
    OK(launch_double(waiter, word));
    OK(cuStreamWriteValue32(writer, flag, 4, 0));
    OK(launch_add(writer, word, 7));
    OK(cuStreamWriteValue32(writer, flag, 6, 0));
    assert_int_equal(read_word(word), 14);
}

enum {
    THREADS = 4,
    LAUNCHES = 5000
};

/* More than a stream holds, mixed with whatever else takes the driver's lock. */
static void *flood(void *word)
{
    unsigned failures = cuCtxSetCurrent(context);
    for (int i = 0; i < LAUNCHES; i++) {
        CUdeviceptr scratch;
        failures |= launch_add(i % 100 ? CU_STREAM_PER_THREAD : NULL, *(CUdeviceptr *)word, 1);
        failures |= cuMemAllocAsync(&scratch, 100 + i, CU_STREAM_PER_THREAD);
        failures |= cuMemsetD8Async(scratch, 1, 100, CU_STREAM_PER_THREAD);
        failures |= cuMemFreeAsync(scratch, CU_STREAM_PER_THREAD);
    }
    return (void *)(uintptr_t)failures;
}

static void no_launch_is_lost_between_threads(void **state)
{
    pthread_t threads[THREADS];
    CUdeviceptr word = new_word();
    kernel_named("add");
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, flood, &word);
    for (int i = 0; i < THREADS; i++) {
        void *failures;
        pthread_join(threads[i], &failures);
        assert_null(failures);
    }
    assert_int_equal(read_word(word), THREADS * LAUNCHES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_stalled_stream_holds_up_no_other),
        TEST(the_legacy_stream_is_a_barrier_for_blocking_streams),
        TEST(each_thread_has_its_own_default_stream),
        TEST(a_wait_is_for_the_record_that_came_before_it),
        TEST(events_measure_real_time),
        TEST(a_callback_that_waits_for_itself_is_refused),
        TEST(a_stream_waits_for_a_value_that_another_writes),
        TEST(no_launch_is_lost_between_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
