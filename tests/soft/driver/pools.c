#include "soft/driver/fixture.h"

static CUmemoryPool new_pool(size_t limit)
{
    CUmemoryPool pool;
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                                .maxSize = limit}));
    return pool;
}

static cuuint64_t figure(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    cuuint64_t value;
    OK(cuMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

static void a_pool_shrinks_to_its_threshold_at_a_synchronisation(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUdeviceptr blocks[3];
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){4 * MIB}));
    for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
        OK(cuMemAllocFromPoolAsync(&blocks[i], 4 * MIB, pool, NULL));
    for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
        OK(cuMemFreeAsync(blocks[i], NULL));
    assert_int_equal(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 0);
    assert_int_equal(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 12 * MIB);
    assert_int_equal(figure(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 12 * MIB);
    OK(cuStreamSynchronize(NULL));
    assert_int_equal(used_memory(), 4 * MIB);
    OK(cuMemPoolTrimTo(pool, 0));
    assert_int_equal(used_memory(), 0);
    OK(cuMemPoolDestroy(pool));
}

static void a_pending_free_is_reused_by_its_own_stream_only(void **state)
{
    CUstream busy = new_stream(0), other = new_stream(0);
    CUdeviceptr first, elsewhere, again;
    sem_t gate;
    gate_close(&gate, busy);
    OK(cuMemAllocAsync(&first, 8 * MIB, busy));
    OK(cuMemFreeAsync(first, busy));
    OK(cuMemAllocAsync(&elsewhere, 8 * MIB, other));
    assert_int_not_equal(elsewhere, first);
    for (int round = 0; round < 1000; round++) {
        OK(cuMemAllocAsync(&again, 8 * MIB, busy));
        assert_int_equal(again, first);
        OK(cuMemFreeAsync(again, busy));
    }
    gate_open(&gate);
    OK(cuMemFree(elsewhere));
}

static void a_full_device_makes_a_stream_wait_for_a_pending_free(void **state)
{
    CUstream busy = new_stream(0), other = new_stream(0);
    CUdeviceptr first, second;
    sem_t gate;
    gate_close(&gate, busy);
    OK(cuMemAllocAsync(&first, DEVICE_MEMORY, busy));
    OK(cuMemFreeAsync(first, busy));
    OK(cuMemAllocAsync(&second, DEVICE_MEMORY, other));
    FAILS(cuStreamQuery(other), NOT_READY);
    gate_open(&gate);
    OK(cuMemFree(second));
}

static void unused_pool_memory_yields_to_a_plain_allocation(void **state)
{
    CUdeviceptr address;
    OK(cuMemAllocAsync(&address, DEVICE_MEMORY, NULL));
    OK(cuMemFreeAsync(address, NULL));
    OK(cuMemAlloc(&address, DEVICE_MEMORY));
    OK(cuMemFreeAsync(address, NULL));
    assert_int_equal(used_memory(), 0);
}

static void plain_memory_is_freed_in_stream_order_too(void **state)
{
    CUdeviceptr word = new_word();
    sem_t gate;
    gate_close(&gate, NULL);
    OK(cuMemsetD32Async(word, 1, 1, NULL));
    OK(cuMemFreeAsync(word, NULL));
    assert_int_equal(used_memory(), 2 * MIB);
    gate_open(&gate);
    OK(cuCtxSynchronize());
    assert_int_equal(used_memory(), 0);
    assert_int_equal(read_word(new_word()), 0);
}

static void a_pool_keeps_its_limit_and_outlives_its_handle(void **state)
{
    CUmemoryPool pool = new_pool(4 * MIB);
    CUdeviceptr address, refused;
    OK(cuDeviceSetMemPool(0, pool));
    OK(cuMemAllocAsync(&address, 4 * MIB, NULL));
    FAILS(cuMemAllocAsync(&refused, 1, NULL), OUT_OF_MEMORY);
    OK(cuMemPoolDestroy(pool));
    OK(launch_add(NULL, address, 6));
    assert_int_equal(read_word(address), 6);
    OK(cuMemFree(address));
    OK(cuDeviceGetMemPool(&pool, 0));
    FAILS(cuMemPoolDestroy(pool), INVALID_VALUE);
}

static void a_managed_pool_gives_memory_that_the_host_can_use(void **state)
{
    CUmemLocation places[] = {{CU_MEM_LOCATION_TYPE_NONE}, {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
    CUmemoryPool pool, pinned;
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        CUdeviceptr address;
        unsigned is_managed;
        OK(cuMemGetDefaultMemPool(&pool, &places[i], CU_MEM_ALLOCATION_TYPE_MANAGED));
        OK(cuMemAllocFromPoolAsync(&address, 4, pool, NULL));
        OK(cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address));
        *(uint32_t *)address = 5;
        OK(launch_add(NULL, address, 2));
        OK(cuCtxSynchronize());
        assert_true(is_managed && *(uint32_t *)address == 7);
        OK(cuMemFree(address));
    }
    FAILS(cuMemGetDefaultMemPool(&pinned, places, CU_MEM_ALLOCATION_TYPE_PINNED), INVALID_VALUE);
    FAILS(cuDeviceSetMemPool(1, pool), INVALID_VALUE);
}

static void reading_a_pools_attribute_spoils_a_global_capture(void **state)
{
    CUmemoryPool pool;
    CUstream stream = new_stream(0);
    OK(cuDeviceGetMemPool(&pool, 0));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    FAILS(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &(cuuint64_t){0}),
          STREAM_CAPTURE_UNSUPPORTED);
    FAILS(cuStreamEndCapture(stream, &(CUgraph){0}), STREAM_CAPTURE_INVALIDATED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_pool_shrinks_to_its_threshold_at_a_synchronisation),
        TEST(a_pending_free_is_reused_by_its_own_stream_only),
        TEST(a_full_device_makes_a_stream_wait_for_a_pending_free),
        TEST(unused_pool_memory_yields_to_a_plain_allocation),
        TEST(plain_memory_is_freed_in_stream_order_too),
        TEST(a_pool_keeps_its_limit_and_outlives_its_handle),
        TEST(a_managed_pool_gives_memory_that_the_host_can_use),
        TEST(reading_a_pools_attribute_spoils_a_global_capture),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
