#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "remote/client/scenario.h"

/* Assertions belong to the main thread, so the others only return what went wrong first. */
static CUresult join(pthread_t thread)
{
    void *result;
    pthread_join(thread, &result);
    return (CUresult)(uintptr_t)result;
}

static pthread_t spawn(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, function, argument), 0);
    return thread;
}

static void *queue_work(void *numbers)
{
    CUcontext current = context;
    if (cuCtxGetCurrent(&current) || current ||
        cuMemAlloc(&(CUdeviceptr){0}, 4) != CUDA_ERROR_INVALID_CONTEXT)
        return (void *)CUDA_ERROR_UNKNOWN;
    uintptr_t result = cuCtxSetCurrent(context);
    for (int i = 0; !result && i < 200; i++)
        result = launch_add((CUdeviceptr)numbers, 1, 1, CU_STREAM_PER_THREAD);
    return (void *)result;
}

static void one_thread_waits_for_what_others_queued_each_with_its_own_context(void **state)
{
    pthread_t threads[8];
    CUdeviceptr numbers = device_numbers(ARRAY_SIZE(threads), 0);
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        threads[i] = spawn(queue_work, (unsigned *)numbers + i);
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        OK(join(threads[i]));
    unsigned host[ARRAY_SIZE(threads)];
    OK(cuMemcpyDtoH(host, numbers, sizeof host));
    assert_all(host, ARRAY_SIZE(host), 200);
}

struct release {
    CUstream stream;
    CUdeviceptr flag;
};

static void *release_later(void *argument)
{
    struct release *release = argument;
    /* Only makes it likely that the main thread waits by now. Either order must work. */
    usleep(20000);
    uintptr_t result = cuCtxSetCurrent(context);
    if (!result)
        result = cuStreamWriteValue32(release->stream, release->flag, 1, 0);
    return (void *)result;
}

static CUresult wait_by(int way, CUdeviceptr spare)
{
    unsigned host = 0;
    CUresult result = way == 0   ? cuCtxSynchronize()
                      : way == 1 ? cuMemcpyDtoH(&host, spare, sizeof host)
                      : way == 2 ? cuMemcpyHtoD(spare, &host, sizeof host)
                                 : cuMemFree(spare);
    return result ? result : cuStreamSynchronize(NULL);
}

static void a_blocked_call_does_not_stall_the_thread_that_will_unblock_it(void **state)
{
    for (int way = 0; way < 4; way++) {
        struct release release = {new_stream(), device_numbers(1, 0)};
        CUdeviceptr spare = device_numbers(1, 0);
        OK(cuStreamWaitValue32(NULL, release.flag, 1, CU_STREAM_WAIT_VALUE_EQ));
        pthread_t thread = spawn(release_later, &release);
        OK(wait_by(way, spare));
        OK(join(thread));
    }
}

static void open_gate(void *gate)
{
    sem_post(gate);
}

static void try_a_call(void *result)
{
    *(CUresult *)result = cuStreamQuery(NULL);
}

static void one_host_function_may_wait_for_another_but_not_call_cuda(void **state)
{
    sem_t gate;
    CUresult result = CUDA_SUCCESS;
    CUstream stream = new_stream();
    close_gate(stream, &gate);
    OK(cuLaunchHostFunc(new_stream(), open_gate, &gate));
    OK(cuLaunchHostFunc(stream, try_a_call, &result));
    OK(cuCtxSynchronize());
    assert_int_equal(result, CUDA_ERROR_NOT_PERMITTED);
}

static void the_connection_outlives_a_forked_child(void **state)
{
    CUdeviceptr numbers = device_numbers(1, 0);
    OK(launch_add(numbers, 1, 1, NULL));
    fflush(NULL);
    pid_t child = fork();
    if (!child)
        exit(cuCtxSynchronize() != CUDA_ERROR_NOT_INITIALIZED);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(first_number(numbers), 1);
}

SCENARIO_GROUP(threads, SCENARIO(the_connection_outlives_a_forked_child),
               SCENARIO(one_thread_waits_for_what_others_queued_each_with_its_own_context),
               SCENARIO(a_blocked_call_does_not_stall_the_thread_that_will_unblock_it),
               SCENARIO(one_host_function_may_wait_for_another_but_not_call_cuda));
