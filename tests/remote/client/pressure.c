/* Queues far more than the device takes. test_remote.py looks at the worker's memory meanwhile. */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "remote/client/scenario.h"

#define PIECE (4 * MIB)
#define PIECES 512

static CUdeviceptr device;
static atomic_int queued;

static void *queue_gigabytes(void *stream)
{
    static char pageable[PIECE];
    uintptr_t result = cuCtxSetCurrent(context);
    for (; !result && queued < PIECES; queued++)
        result = cuMemcpyHtoDAsync(device, memset(pageable, queued, 4), PIECE, stream);
    return (void *)result;
}

static void the_client_waits_while_the_device_takes_nothing(void **state)
{
    device = device_numbers(PIECE / 4, 0);
    CUstream stream = new_stream();
    sem_t gate;
    close_gate(stream, &gate);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, queue_gigabytes, stream), 0);
    for (int seen = 0; !seen || seen != queued; usleep(200000))
        seen = queued;
    assert_in_range(queued * PIECE, 1, 104 * MIB);
    sem_post(&gate);
    void *result;
    pthread_join(thread, &result);
    assert_null(result);
    OK(cuStreamSynchronize(stream));
    assert_int_equal(first_number(device), UINT32_MAX);
    puts("copied");
    fflush(stdout);
    assert_int_equal(getchar(), EOF);
}

SCENARIO_GROUP(pressure, SCENARIO(the_client_waits_while_the_device_takes_nothing));
