/* Stream-ordered allocation, where the client divides a pool's blocks. All holds locally too. */
#include "remote/client/pools.h"

static uint64_t attribute_of(CUdeviceptr address, CUpointer_attribute attribute)
{
    uint64_t value = 0;
    OK(cuPointerGetAttribute(&value, attribute, address));
    return value;
}

static void each_allocation_has_its_own_bounds_and_life(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUdeviceptr first = take(pool, 1000, NULL), second = take(pool, 100, NULL), start;
    size_t size;
    OK(cuMemGetAddressRange(&start, &size, second + 99));
    assert_true(start == second && size == 100);
    assert_int_equal(attribute_of(second + 1, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR), second);
    assert_int_equal(attribute_of(first, CU_POINTER_ATTRIBUTE_RANGE_SIZE), 1000);
    assert_int_equal(attribute_of(first, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE), (uint64_t)pool);
    assert_int_not_equal(attribute_of(first, CU_POINTER_ATTRIBUTE_BUFFER_ID),
                         attribute_of(second, CU_POINTER_ATTRIBUTE_BUFFER_ID));
    FAILS(cuMemsetD8Async(first, 0, 1001, NULL), INVALID_VALUE);
    FAILS(cuMemFreeAsync(first + 1, NULL), INVALID_VALUE);
    OK(cuMemFreeAsync(first, NULL));
    FAILS(cuMemFreeAsync(first, NULL), INVALID_VALUE);
    FAILS(cuMemFree(first), INVALID_VALUE);
    FAILS(cuMemcpyDtoH(&size, first, 1), INVALID_VALUE);
    assert_int_equal(FIGURE(pool, USED_MEM_CURRENT), 100);
    assert_int_equal(FIGURE(pool, USED_MEM_HIGH), 1100);
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &(uint64_t){0}));
    assert_int_equal(FIGURE(pool, USED_MEM_HIGH), 100);
    OK(cuMemFree(second));
    OK(cuMemPoolDestroy(pool));
}

static void another_stream_gets_nothing_that_is_still_in_use(void **state)
{
    CUmemoryPool pool = new_pool(UINT64_MAX);
    CUstream held = new_stream(), running = new_stream();
    sem_t gate;
    close_gate(held, &gate);
    CUdeviceptr early = take(pool, 4096, held);
    OK(cuMemsetD32Async(early, 1, 1024, held));
    OK(cuMemFreeAsync(early, held));
    CUdeviceptr late = take(pool, 4096, running);
    OK(cuMemsetD32Async(late, 2, 1024, running));
    OK(cuStreamSynchronize(running));
    sem_post(&gate);
    OK(cuStreamSynchronize(held));
    assert_int_equal(first_number(late), 2);
    OK(cuMemFree(late));
    OK(cuMemPoolDestroy(pool));
}

/* The stream is held after its free, until the wait has returned. */
static void a_wait_for_an_event_releases_what_was_freed_before_it(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream stream = new_stream();
    CUevent event;
    sem_t gate;
    OK(cuEventCreate(&event, 0));
    CUdeviceptr address = take(pool, 16 * MIB, stream);
    OK(cuMemsetD8Async(address, 1, 16 * MIB, stream));
    OK(cuMemFreeAsync(address, stream));
    OK(cuEventRecord(event, stream));
    close_gate(stream, &gate);
    OK(cuEventSynchronize(event));
    assert_int_equal(FIGURE(pool, RESERVED_MEM_CURRENT), 0);
    sem_post(&gate);
    OK(cuStreamSynchronize(stream));
    OK(cuMemPoolDestroy(pool));
}

static void a_pool_that_keeps_its_memory_gives_it_up_when_asked(void **state)
{
    CUmemoryPool pool = new_pool(UINT64_MAX);
    CUstream stream = new_stream();
    OK(cuMemFreeAsync(take(pool, 6 * MIB, stream), stream));
    OK(cuStreamDestroy(stream));
    OK(cuCtxSynchronize());
    assert_int_equal(FIGURE(pool, RESERVED_MEM_CURRENT), 6 * MIB);
    OK(cuMemFreeAsync(take(pool, MIB, NULL), NULL));
    OK(cuStreamSynchronize(NULL));
    assert_int_equal(FIGURE(pool, RESERVED_MEM_CURRENT), 6 * MIB);
    OK(cuMemPoolTrimTo(pool, 0));
    assert_int_equal(FIGURE(pool, RESERVED_MEM_CURRENT), 0);
    OK(cuMemPoolDestroy(pool));
}

static void idle_memory_makes_way_for_any_other_allocation(void **state)
{
    CUmemoryPool pool = new_pool(UINT64_MAX);
    size_t all = free_bytes() / (2 * MIB) * (2 * MIB);
    CUdeviceptr plain;
    for (int round = 0; round < 2; round++) {
        OK(cuMemFreeAsync(take(pool, 100, NULL), NULL));
        OK(cuCtxSynchronize());
        if (round)
            plain = take(pool, all, NULL);
        else
            OK(cuMemAlloc(&plain, all));
        OK(cuMemFree(plain));
    }
    OK(cuMemPoolDestroy(pool));
}

/* There is room for only one, so the second stream must wait for the first one's free. */
static void a_full_pool_lets_a_stream_wait_for_anothers_free(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream first = new_stream(), second = new_stream();
    size_t size = free_bytes() / 3 * 2;
    sem_t before, after;
    CUdeviceptr early = take(pool, size, first);
    close_gate(first, &before);
    OK(cuMemsetD32Async(early, 1, 1, first));
    OK(cuMemFreeAsync(early, first));
    close_gate(first, &after);
    CUdeviceptr late = take(pool, size, second);
    OK(cuMemsetD32Async(late, 2, 1, second));
    sem_post(&before);
    OK(cuStreamSynchronize(second));
    sem_post(&after);
    OK(cuCtxSynchronize());
    assert_int_equal(first_number(late), 2);
    OK(cuMemFreeAsync(late, second));
    OK(cuStreamSynchronize(second));
    assert_int_equal(FIGURE(pool, RESERVED_MEM_CURRENT), 0);
    OK(cuMemPoolDestroy(pool));
}

static void streams_that_run_behind_each_reuse_their_own_memory(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream streams[] = {new_stream(), new_stream()};
    sem_t gates[2];
    for (int i = 0; i < 2; i++)
        close_gate(streams[i], &gates[i]);
    for (int round = 0; round < 20; round++)
        OK(cuMemFreeAsync(take(pool, 8 * MIB, streams[round % 2]), streams[round % 2]));
    uint64_t most = FIGURE(pool, RESERVED_MEM_HIGH);
    for (int i = 0; i < 2; i++)
        sem_post(&gates[i]);
    OK(cuCtxSynchronize());
    assert_int_equal(most, 16 * MIB);
    OK(cuMemPoolDestroy(pool));
}

static void memory_outlives_its_pool_and_its_context(void **state)
{
    size_t before = free_bytes();
    CUmemoryPool pool = new_pool(UINT64_MAX);
    CUcontext brief;
    OK(cuCtxCreate(&brief, NULL, 0, 0));
    CUdeviceptr kept = take(pool, 4, NULL);
    OK(cuMemsetD32Async(kept, 7, 1, NULL));
    OK(cuMemFreeAsync(take(pool, 4, NULL), NULL));
    OK(cuCtxSynchronize());
    OK(cuCtxDestroy(brief));
    OK(cuMemPoolDestroy(pool));
    assert_int_equal(first_number(kept), 7);
    OK(cuMemFreeAsync(kept, NULL));
    OK(cuCtxSynchronize());
    assert_int_equal(free_bytes(), before);
}

static void a_pool_is_trimmed_without_a_context(void **state)
{
    CUmemoryPool pool = new_pool(UINT64_MAX);
    OK(cuMemFreeAsync(take(pool, 4, NULL), NULL));
    OK(cuCtxSynchronize());
    OK(cuCtxDestroy(context));
    OK(cuMemPoolTrimTo(pool, 0));
    assert_int_equal(FIGURE(pool, RESERVED_MEM_CURRENT), 0);
    OK(cuMemPoolDestroy(pool));
    OK(cuCtxCreate(&context, NULL, 0, 0));
}

static void frees_behind_a_gate_do_not_fill_the_queue(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream stream = new_stream();
    sem_t gate;
    close_gate(stream, &gate);
    for (int i = 0; i < 3000; i++)
        OK(cuMemFreeAsync(take(pool, 4, stream), stream));
    free_bytes();
    sem_post(&gate);
    OK(cuCtxSynchronize());
    OK(cuMemPoolDestroy(pool));
}

static void the_devices_current_pool_is_followed(void **state)
{
    CUmemoryPool standard, own = new_pool(0);
    CUdeviceptr address;
    OK(cuDeviceGetDefaultMemPool(&standard, 0));
    for (int round = 0; round < 3; round++) {
        if (round == 1)
            OK(cuDeviceSetMemPool(0, own));
        if (round == 2)
            OK(cuMemPoolDestroy(own));
        OK(cuMemAllocAsync(&address, 8, NULL));
        assert_int_equal(attribute_of(address, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE),
                         (uint64_t)(round == 1 ? own : standard));
        OK(cuMemFreeAsync(address, NULL));
    }
    OK(cuCtxSynchronize());
}

/* For test_remote.py, which counts the round trips of ROUNDS rounds. */
static void allocate_what_the_pool_has_room_for(void **state)
{
    const char *rounds = getenv("ROUNDS");
    CUmemoryPool pool;
    CUstream streams[] = {NULL, new_stream()};
    CUdeviceptr live[64];
    uint64_t seed = 1;
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(uint64_t){UINT64_MAX}));
    OK(cuMemFreeAsync(take(pool, 16 * MIB, NULL), NULL));
    OK(cuCtxSynchronize());
    for (int round = 0; rounds && round < atoi(rounds); round++) {
        CUstream stream = streams[round % 2];
        for (size_t i = 0; i < ARRAY_SIZE(live); i++) {
            OK(cuMemAllocAsync(&live[i], 128 + random_below(&seed, 128 * KIB), stream));
            OK(launch_add(live[i], 32, 1, stream));
        }
        for (size_t i = 0; i < ARRAY_SIZE(live); i++)
            OK(cuMemFreeAsync(live[i], stream));
        OK(cuStreamSynchronize(stream));
    }
    assert_int_equal(FIGURE(pool, RESERVED_MEM_CURRENT), 16 * MIB);
}

SCENARIO_GROUP(pools, SCENARIO(each_allocation_has_its_own_bounds_and_life),
               SCENARIO(another_stream_gets_nothing_that_is_still_in_use),
               SCENARIO(a_wait_for_an_event_releases_what_was_freed_before_it),
               SCENARIO(a_pool_that_keeps_its_memory_gives_it_up_when_asked),
               SCENARIO(idle_memory_makes_way_for_any_other_allocation),
               SCENARIO(a_full_pool_lets_a_stream_wait_for_anothers_free),
               SCENARIO(streams_that_run_behind_each_reuse_their_own_memory),
               SCENARIO(memory_outlives_its_pool_and_its_context),
               SCENARIO(a_pool_is_trimmed_without_a_context),
               SCENARIO(frees_behind_a_gate_do_not_fill_the_queue),
               SCENARIO(the_devices_current_pool_is_followed));
SCENARIO_GROUP(pool_costs, SCENARIO(allocate_what_the_pool_has_room_for));
