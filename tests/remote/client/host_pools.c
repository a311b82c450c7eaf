/* Pools and virtual memory whose pages the host can touch. */
#include "remote/client/scenario.h"

#define PAGES (2 * MIB)
#define ACCESS(place, how)                                                                         \
    (CUmemAccessDesc)                                                                              \
    {                                                                                              \
        {CU_MEM_LOCATION_TYPE_##place, 0}, CU_MEM_ACCESS_FLAGS_PROT_##how                          \
    }

static const CUmemAllocationProp on_host = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA};

static CUmemoryPool new_pool(CUmemAllocationType type, CUmemLocationType place)
{
    CUmemoryPool pool;
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = type, .location.type = place}));
    if (type == CU_MEM_ALLOCATION_TYPE_PINNED)
        OK(cuMemPoolSetAccess(pool, &ACCESS(DEVICE, READWRITE), 1));
    return pool;
}

static void fill_and_add(unsigned *numbers, unsigned value, CUstream stream)
{
    for (int i = 0; i < 256; i++)
        numbers[i] = value;
    OK(launch_add((CUdeviceptr)numbers, 256, 1, stream));
    OK(cuStreamSynchronize(stream));
    assert_all(numbers, 256, value + 1);
}

static void the_host_and_a_kernel_share_a_pools_memory(void **state)
{
    CUmemoryPool pools[] = {
        new_pool(CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_HOST),
        new_pool(CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_HOST_NUMA),
        new_pool(CU_MEM_ALLOCATION_TYPE_MANAGED, CU_MEM_LOCATION_TYPE_DEVICE),
        new_pool(CU_MEM_ALLOCATION_TYPE_MANAGED, CU_MEM_LOCATION_TYPE_NONE),
    };
    CUstream stream = new_stream();
    for (unsigned i = 0; i < 2 * ARRAY_SIZE(pools); i++) {
        unsigned *numbers, is_managed = 0;
        uint64_t reserved;
        OK(cuMemAllocFromPoolAsync((CUdeviceptr *)&numbers, 1024, pools[i / 2], stream));
        OK(cuStreamSynchronize(stream));
        fill_and_add(numbers, i, stream);
        OK(cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 (CUdeviceptr)numbers));
        assert_int_equal(is_managed, i >= 4);
        OK(cuMemFreeAsync((CUdeviceptr)numbers, stream));
        OK(cuStreamSynchronize(stream));
        OK(cuMemPoolGetAttribute(pools[i / 2], CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved));
        assert_int_equal(reserved, 0);
        if (i % 2)
            OK(cuMemPoolDestroy(pools[i / 2]));
    }
}

static unsigned seen;

static void look(void *numbers)
{
    seen = *(unsigned *)numbers;
}

static void a_host_function_reads_memory_whose_free_is_queued_behind_it(void **state)
{
    CUmemoryPool pool;
    CUstream stream = new_stream(), other = new_stream();
    CUdeviceptr staged, device = device_numbers(1, 5);
    sem_t gate;
    OK(cuMemGetDefaultMemPool(&pool, &(CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0},
                              CU_MEM_ALLOCATION_TYPE_PINNED));
    OK(cuMemPoolSetAccess(pool, &ACCESS(DEVICE, READWRITE), 1));
    close_gate(stream, &gate);
    OK(cuMemAllocFromPoolAsync(&staged, 4, pool, stream));
    OK(cuMemcpyDtoHAsync((void *)staged, device, 4, stream));
    OK(cuLaunchHostFunc(stream, look, (void *)staged));
    OK(cuMemFreeAsync(staged, stream));
    OK(cuStreamSynchronize(other));
    OK(cuMemPoolTrimTo(pool, 0));
    sem_post(&gate);
    OK(cuStreamSynchronize(stream));
    assert_int_equal(seen, 5);
}

#define ROUNDS 300

struct count {
    unsigned *number, calls, right;
};

static void check_count(void *data)
{
    struct count *count = data;
    count->right += *count->number == ++count->calls;
}

/* Each query makes the client try to give the block back. */
static void a_host_function_sees_a_kernels_write_while_others_wait(void **state)
{
    CUmemoryPool pool = new_pool(CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_HOST);
    CUstream stream = new_stream(), other = new_stream();
    CUdeviceptr staged;
    struct count count = {0};
    OK(cuMemAllocFromPoolAsync(&staged, 4, pool, stream));
    count.number = (unsigned *)staged;
    OK(cuMemsetD32Async(staged, 0, 1, stream));
    for (int i = 0; i < ROUNDS; i++) {
        OK(launch_add(staged, 1, 1, stream));
        OK(cuLaunchHostFunc(stream, check_count, &count));
    }
    OK(cuMemFreeAsync(staged, stream));
    while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY)
        OK(cuStreamQuery(other));
    assert_int_equal(count.right, ROUNDS);
    OK(cuMemPoolDestroy(pool));
}

static void a_free_that_waits_lets_host_functions_use_managed_memory(void **state)
{
    CUstream stream = new_stream();
    CUdeviceptr managed;
    OK(cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL));
    struct count count = {.number = (unsigned *)managed};
    OK(cuMemsetD32Async(managed, 0, 1, stream));
    delay(stream);
    OK(launch_add(managed, 1, 1, stream));
    OK(cuLaunchHostFunc(stream, check_count, &count));
    OK(cuMemFree(managed));
    assert_int_equal(count.right, 1);
}

static void an_allocation_of_a_managed_pool_is_attached_whole(void **state)
{
    CUmemoryPool pool = new_pool(CU_MEM_ALLOCATION_TYPE_MANAGED, CU_MEM_LOCATION_TYPE_DEVICE);
    CUstream stream = new_stream();
    CUdeviceptr managed;
    OK(cuMemAllocFromPoolAsync(&managed, 4096, pool, stream));
    OK(cuStreamAttachMemAsync(stream, managed, 4096, CU_MEM_ATTACH_SINGLE));
    FAILS(cuStreamAttachMemAsync(stream, managed, 2048, CU_MEM_ATTACH_SINGLE), INVALID_VALUE);
    OK(cuMemFreeAsync(managed, stream));
    OK(cuMemPoolDestroy(pool));
}

static void virtual_memory_keeps_its_bytes_from_one_mapping_to_the_next(void **state)
{
    CUmemGenericAllocationHandle handles[2];
    CUmemAccessDesc both[] = {ACCESS(DEVICE, READWRITE), ACCESS(HOST_NUMA, READWRITE)};
    CUdeviceptr start;
    OK(cuMemAddressReserve(&start, 3 * PAGES, 0, 0, 0));
    for (int i = 0; i < 2; i++) {
        OK(cuMemCreate(&handles[i], PAGES, &on_host, 0));
        OK(cuMemMap(start + i * PAGES, PAGES, 0, handles[i], 0));
    }
    OK(cuMemSetAccess(start, 2 * PAGES, both, 1));
    OK(cuMemsetD32(start, 3, 256));
    OK(cuCtxSynchronize());
    OK(cuMemSetAccess(start, 2 * PAGES, both, 2));
    OK(cuMemSetAccess(start, PAGES, both, 2));
    assert_all((unsigned *)start, 256, 3);
    fill_and_add((unsigned *)(start + PAGES) - 128, 7, NULL);
    FAILS(cuMemUnmap(start, PAGES / 2), INVALID_VALUE);
    fill_and_add((unsigned *)start, 10, NULL);

    *(unsigned *)start = 20;
    OK(cuMemSetAccess(start, PAGES, &ACCESS(HOST_NUMA, NONE), 1));
    assert_int_equal(first_number(start), 20);
    *(unsigned *)(start + PAGES) = 30;
    OK(cuMemUnmap(start, 2 * PAGES));
    OK(cuMemMap(start + 2 * PAGES, PAGES, 0, handles[1], 0));
    for (int i = 0; i < 2; i++)
        OK(cuMemRelease(handles[i]));
    OK(cuMemSetAccess(start + 2 * PAGES, PAGES, both, 2));
    assert_int_equal(*(unsigned *)(start + 2 * PAGES), 30);
    OK(cuMemUnmap(start + 2 * PAGES, PAGES));
    OK(cuMemAddressFree(start, 3 * PAGES));
}

static void *map_and_unmap(void *result)
{
    CUmemGenericAllocationHandle handle;
    CUdeviceptr start, device;
    OK(cuCtxSetCurrent(context));
    OK(cuMemAlloc(&device, sizeof(void *)));
    OK(cuMemAddressReserve(&start, PAGES, 0, 0, 0));
    for (int round = 0; !*(CUresult *)result && round < 20; round++) {
        OK(cuMemCreate(&handle, PAGES, &on_host, 0));
        OK(cuMemMap(start, PAGES, 0, handle, 0));
        OK(cuMemRelease(handle));
        *(CUresult *)result = cuMemSetAccess(start, PAGES, &ACCESS(HOST_NUMA, READWRITE), 1);
        OK(cuMemUnmap(start, PAGES));
        for (int i = 0; i < 4; i++)
            OK(cuMemcpyHtoDAsync(device, &(void *){pinned_numbers(1, 0)}, sizeof(void *), NULL));
    }
    OK(cuMemAddressFree(start, PAGES));
    return NULL;
}

/*
 * One thread's allocation may get the handle that another's unmap has just ended, and its mirror
 * may be made while another has pinned memory to offer.
 */
static void threads_map_and_unmap_side_by_side(void **state)
{
    pthread_t threads[4];
    CUresult results[ARRAY_SIZE(threads)] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        pthread_create(&threads[i], NULL, map_and_unmap, &results[i]);
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        OK(results[i]);
}

static void what_no_mirror_could_follow_is_refused(void **state)
{
    CUmemAllocationProp shareable = on_host;
    CUmemGenericAllocationHandle handle;
    CUdeviceptr start;
    CUstream stream = new_stream();
    CUgraph graph;
    shareable.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    OK(cuMemCreate(&handle, PAGES, &shareable, 0));
    FAILS(cuMemExportToShareableHandle(&(int){0}, handle, shareable.requestedHandleTypes, 0),
          NOT_SUPPORTED);
    OK(cuMemAddressReserve(&start, 2 * PAGES, 0, 0, 0));
    OK(cuMemMap(start, PAGES, 0, handle, 0));
    FAILS(cuMemMap(start + PAGES, PAGES, 0, handle, 0), NOT_SUPPORTED);
    OK(cuMemUnmap(start, PAGES));
    OK(cuMemRelease(handle));

    CUmemoryPool pool = new_pool(CU_MEM_ALLOCATION_TYPE_MANAGED, CU_MEM_LOCATION_TYPE_DEVICE);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    FAILS(cuMemAllocFromPoolAsync(&start, 4, pool, stream), NOT_SUPPORTED);
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphDestroy(graph));
}

/* Under a host-memory of 256M. Memory that is still mapped counts after its release. */
static void host_pages_count_against_the_servers_own_memory(void **state)
{
    CUmemoryPool pool = new_pool(CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_LOCATION_TYPE_HOST);
    CUmemGenericAllocationHandle handle;
    CUdeviceptr start, pooled;
    OK(cuMemAddressReserve(&start, 160 * MIB, 0, 0, 0));
    for (int round = 0; round < 3; round++) {
        OK(cuMemCreate(&handle, 160 * MIB, &on_host, 0));
        OK(cuMemMap(start, 160 * MIB, 0, handle, 0));
        OK(cuMemRelease(handle));
        FAILS(cuMemCreate(&handle, 160 * MIB, &on_host, 0), OUT_OF_MEMORY);
        FAILS(cuMemAllocFromPoolAsync(&pooled, 64 * MIB, pool, NULL), OUT_OF_MEMORY);
        OK(cuMemUnmap(start, 160 * MIB));
        OK(cuMemAllocFromPoolAsync(&pooled, 64 * MIB, pool, NULL));
        FAILS(cuMemCreate(&handle, 160 * MIB, &on_host, 0), OUT_OF_MEMORY);
        OK(cuMemFreeAsync(pooled, NULL));
        OK(cuCtxSynchronize());
    }
}

SCENARIO_GROUP(host_pools, SCENARIO(the_host_and_a_kernel_share_a_pools_memory),
               SCENARIO(a_host_function_reads_memory_whose_free_is_queued_behind_it),
               SCENARIO(a_host_function_sees_a_kernels_write_while_others_wait),
               SCENARIO(a_free_that_waits_lets_host_functions_use_managed_memory),
               SCENARIO(an_allocation_of_a_managed_pool_is_attached_whole),
               SCENARIO(threads_map_and_unmap_side_by_side),
               SCENARIO(virtual_memory_keeps_its_bytes_from_one_mapping_to_the_next));
SCENARIO_GROUP(host_pool_limits, SCENARIO(what_no_mirror_could_follow_is_refused),
               SCENARIO(host_pages_count_against_the_servers_own_memory));
