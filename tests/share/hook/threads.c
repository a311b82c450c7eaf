/* Threads that meet in the hook, from its very first call on. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "quota.h"

#define THREADS 6
#define ROUNDS 3000

static pthread_barrier_t start;
static atomic_int failures, granted;

static void *churn(void *seed_value)
{
    uint64_t seed = (uintptr_t)seed_value;
    CUcontext context;
    CUdeviceptr address;
    pthread_barrier_wait(&start);
    failures += cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context);
    for (int round = 0; round < ROUNDS; round++) {
        size_t bytes = 1 + random_below(&seed, round % 64 ? 64 * KIB : QUOTA / 2);
        bool ordered = random_below(&seed, 2);
        CUresult result =
            ordered ? cuMemAllocAsync(&address, bytes, NULL) : cuMemAlloc(&address, bytes);
        if (!result)
            result = random_below(&seed, 2) ? cuMemFreeAsync(address, NULL) : cuMemFree(address);
        failures += result && result != CUDA_ERROR_OUT_OF_MEMORY;
    }
    return NULL;
}

static void *take_all(void *context)
{
    CUdeviceptr address;
    failures += cuCtxSetCurrent(context) != CUDA_SUCCESS;
    pthread_barrier_wait(&start);
    while (!cuMemAlloc(&address, MIB))
        granted++;
    return NULL;
}

static void race(void *(*body)(void *), CUcontext context)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (uintptr_t index = 0; index < THREADS; index++)
        assert_ok(pthread_create(&threads[index], NULL, body, context ? context : (void *)index));
    for (size_t index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    pthread_barrier_destroy(&start);
    assert_int_equal(failures, 0);
}

static void churning_threads_leave_nothing_charged(void **state)
{
    race(churn, NULL);
    use_device(0);
}

static void racing_threads_are_granted_exactly_the_quota(void **state)
{
    CUcontext context;
    assert_ok(cuCtxCreate(&context, NULL, 0, 0));
    uint64_t room = QUOTA - charged();
    race(take_all, context);
    assert_int_equal(granted, room / MIB);
    assert_ok(cuCtxDestroy(context));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(churning_threads_leave_nothing_charged, end_with_nothing_held),
        QUOTA_TEST(racing_threads_are_granted_exactly_the_quota),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
