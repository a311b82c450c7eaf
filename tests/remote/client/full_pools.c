/* Pools on a device of 96 MiB: room is found wherever a local device has it, and only there. */
#include "remote/client/pools.h"

#include <stdatomic.h>

#include "support/green.h"

#define PIECE (MIB / 2)
#define PIECES_MOST 256
/* It fits once and not twice, also beside a strict context. */
#define MOST (56 * MIB)

/* Fills the device, and gives the number of pieces. */
static size_t fill(CUmemoryPool pool, CUstream stream, CUdeviceptr *pieces)
{
    size_t count = free_bytes() / (2 * MIB) * (2 * MIB) / PIECE;
    assert_in_range(count, 100, PIECES_MOST);
    for (size_t i = 0; i < count; i++)
        pieces[i] = take(pool, PIECE, stream);
    return count;
}

static void end(CUmemoryPool pool, const CUdeviceptr *pieces, size_t count)
{
    OK(cuCtxSynchronize());
    for (size_t i = 0; i < count; i++)
        OK(cuMemFreeAsync(pieces[i], NULL));
    OK(cuCtxSynchronize());
    OK(cuMemPoolDestroy(pool));
}

static void wait_by_event(CUstream stream)
{
    CUevent event;
    OK(cuEventCreate(&event, 0));
    OK(cuEventRecord(event, stream));
    OK(cuEventSynchronize(event));
}

static void gaps_that_another_stream_has_left_are_used(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream first = new_stream(), second = new_stream();
    CUdeviceptr pieces[PIECES_MOST];
    size_t count = fill(pool, first, pieces);
    for (size_t i = 0; i < count; i += 2)
        OK(cuMemFreeAsync(pieces[i], first));
    wait_by_event(first);
    for (size_t i = 0; i < count; i += 2)
        pieces[i] = take(pool, PIECE, second);
    end(pool, pieces, count);
}

static void a_pool_does_not_grow_far_past_gaps_that_are_free(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream first = new_stream(), second = new_stream();
    CUdeviceptr pieces[48 * MIB / PIECE];
    for (size_t i = 0; i < ARRAY_SIZE(pieces); i++)
        pieces[i] = take(pool, PIECE, first);
    for (size_t i = 0; i < ARRAY_SIZE(pieces); i += 2)
        OK(cuMemFreeAsync(pieces[i], first));
    wait_by_event(first);
    for (size_t i = 0; i < ARRAY_SIZE(pieces); i += 2)
        pieces[i] = take(pool, PIECE, second);
    assert_in_range(FIGURE(pool, RESERVED_MEM_CURRENT), 48 * MIB, 52 * MIB);
    end(pool, pieces, ARRAY_SIZE(pieces));
}

static void the_only_gap_is_used_once_its_free_has_run(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream first = new_stream(), second = new_stream();
    CUdeviceptr pieces[PIECES_MOST];
    sem_t gate;
    size_t count = fill(pool, first, pieces);
    close_gate(first, &gate);
    OK(cuMemsetD32Async(pieces[0], 1, 1, first));
    OK(cuMemFreeAsync(pieces[0], first));
    pieces[0] = take(pool, PIECE, second);
    OK(cuMemsetD32Async(pieces[0], 2, 1, second));
    FAILS(cuStreamQuery(second), NOT_READY);
    sem_post(&gate);
    OK(cuCtxSynchronize());
    assert_int_equal(first_number(pieces[0]), 2);
    end(pool, pieces, count);
}

static void a_large_gap_is_found_behind_many_small_ones(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUdeviceptr pieces[PIECES_MOST] = {0};
    size_t count = fill(pool, NULL, pieces);
    OK(cuMemFreeAsync(pieces[1], NULL));
    for (size_t i = 0; i < count; i += 4)
        OK(cuMemFreeAsync(pieces[i], NULL));
    OK(cuCtxSynchronize());
    OK(cuMemFreeAsync(take(pool, 2 * PIECE, NULL), NULL));
    pieces[1] = take(pool, PIECE, NULL);
    for (size_t i = 0; i < count; i += 4)
        pieces[i] = take(pool, PIECE, NULL);
    end(pool, pieces, count);
}

static CUmemoryPool pool_that_keeps_most_of_the_device(void)
{
    CUmemoryPool pool = new_pool(UINT64_MAX);
    OK(cuMemFreeAsync(take(pool, MOST, NULL), NULL));
    OK(cuCtxSynchronize());
    return pool;
}

static void idle_memory_makes_way_for_a_pool_with_a_limit(void **state)
{
    CUmemoryPool keeper = pool_that_keeps_most_of_the_device(), pool;
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                                                .maxSize = MOST}));
    end(pool, &(CUdeviceptr){take(pool, MOST, NULL)}, 1);
    OK(cuMemPoolDestroy(keeper));
}

static void idle_memory_makes_way_for_a_graph(void **state)
{
    CUstream stream = new_stream();
    CUdeviceptr address;
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemAllocAsync(&address, MOST, stream));
    OK(cuMemFreeAsync(address, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    for (int round = 0; round < 3; round++) {
        CUmemoryPool keeper = pool_that_keeps_most_of_the_device();
        OK((round == 1 ? cuGraphUpload : cuGraphLaunch)(executable, stream));
        OK(cuStreamSynchronize(stream));
        OK(cuDeviceGraphMemTrim(0));
        OK(cuMemPoolDestroy(keeper));
    }
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

static void a_refused_allocation_leaves_its_stream_free(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream held = new_stream(), running = new_stream();
    sem_t gate;
    close_gate(held, &gate);
    OK(cuMemFreeAsync(take(pool, 8 * MIB, held), held));
    FAILS(cuMemAllocFromPoolAsync(&(CUdeviceptr){0}, 1024 * MIB, pool, running), OUT_OF_MEMORY);
    OK(cuStreamSynchronize(running));
    sem_post(&gate);
    end(pool, NULL, 0);
}

static void a_stream_waits_only_for_the_free_that_it_needs(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream slow = new_stream(), quick = new_stream(), needy = new_stream();
    sem_t slow_gate, quick_gate;
    close_gate(slow, &slow_gate);
    close_gate(quick, &quick_gate);
    CUdeviceptr small = take(pool, 2 * MIB, slow), large = take(pool, MOST, quick);
    OK(cuMemFreeAsync(small, slow));
    OK(cuMemFreeAsync(large, quick));
    large = take(pool, MOST, needy);
    sem_post(&quick_gate);
    OK(cuStreamSynchronize(needy));
    sem_post(&slow_gate);
    end(pool, &large, 1);
}

static void frees_behind_a_host_function_join(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream first = new_stream(), second = new_stream();
    size_t half = free_bytes() / (6 * MIB) * (2 * MIB) + 2 * MIB;
    CUdeviceptr halves[] = {take(pool, half, first), take(pool, half, first)};
    delay(first);
    for (size_t i = 0; i < ARRAY_SIZE(halves); i++)
        OK(cuMemFreeAsync(halves[i], first));
    end(pool, &(CUdeviceptr){take(pool, 2 * half, second)}, 1);
}

/* The second allocation has the memory of the first, and the program never uses it. */
static void memory_that_is_freed_unused_still_waits_for_its_last_user(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream held = new_stream(), running = new_stream();
    CUdeviceptr early = take(pool, 2 * MIB, held);
    delay(held);
    OK(launch_add(early, 1, 1, held));
    OK(cuMemFreeAsync(early, held));
    OK(cuStreamSynchronize(running));
    OK(cuMemFree(take(pool, 2 * MIB, held)));
    OK(cuStreamSynchronize(running));
    CUdeviceptr late = take(pool, 2 * MIB, running);
    OK(cuMemsetD32Async(late, 5, 1, running));
    OK(cuCtxSynchronize());
    assert_int_equal(first_number(late), 5);
    end(pool, &late, 1);
}

static void a_green_contexts_free_counts_after_its_end(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUcontext primary;
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxPushCurrent(primary));
    struct green green = new_green();
    CUstream running = new_stream();
    CUdeviceptr early = take(pool, 2 * MIB, green.stream);
    delay(green.stream);
    OK(cuMemsetD32Async(early, 1, 1, green.stream));
    OK(cuMemFreeAsync(early, green.stream));
    OK(cuGreenCtxDestroy(green.handle));
    OK(cuStreamSynchronize(running));
    CUdeviceptr late = take(pool, 2 * MIB, running);
    OK(cuMemsetD32Async(late, 5, 1, running));
    OK(cuCtxSynchronize());
    assert_int_equal(first_number(late), 5);
    end(pool, &late, 1);
    OK(cuCtxPopCurrent(NULL));
    OK(cuDevicePrimaryCtxRelease(0));
}

static void trimming_without_a_context_waits_for_no_stream(void **state)
{
    CUmemoryPool pool = new_pool(UINT64_MAX);
    CUcontext brief;
    sem_t gate;
    OK(cuCtxCreate(&brief, NULL, 0, 0));
    OK(cuMemFreeAsync(take(pool, 4, NULL), NULL));
    OK(cuCtxSynchronize());
    OK(cuCtxDestroy(brief));
    close_gate(new_stream(), &gate);
    OK(cuCtxPopCurrent(NULL));
    OK(cuMemPoolTrimTo(pool, 0));
    assert_int_equal(FIGURE(pool, RESERVED_MEM_CURRENT), 0);
    OK(cuCtxPushCurrent(context));
    sem_post(&gate);
    end(pool, NULL, 0);
}

static void a_free_reports_a_fault_that_a_wait_has_shown(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUcontext brief;
    OK(cuCtxCreate(&brief, NULL, 0, 0));
    OK(cuModuleLoadData(&module, scenario_ptx));
    CUdeviceptr address = take(pool, 4, NULL);
    launch_put((void *)8, 0, 1, NULL);
    FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    FAILS(cuMemFree(address), ILLEGAL_ADDRESS);
    OK(cuCtxDestroy(brief));
    end(pool, &address, 1);
}

static void *query_until(void *is_done)
{
    OK(cuCtxSetCurrent(context));
    for (CUstream stream = new_stream(); !*(atomic_bool *)is_done;)
        OK(cuStreamQuery(stream));
    return NULL;
}

/* Each of the other threads' queries may give the block back, or be about to. */
static void freed_memory_is_found_while_other_threads_wait(void **state)
{
    CUmemoryPool pool = new_pool(0);
    CUstream stream = new_stream();
    CUdeviceptr plain;
    CUresult result = CUDA_SUCCESS;
    pthread_t threads[3];
    atomic_bool is_done = false;
    OK(cuMemAlloc(&plain, free_bytes() / (2 * MIB) * (2 * MIB) - 2 * MIB));
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        pthread_create(&threads[i], NULL, query_until, &is_done);
    for (int round = 0; !result && round < 30; round++) {
        OK(cuMemFreeAsync(take(pool, 2 * MIB, stream), stream));
        OK(cuStreamSynchronize(stream));
        if (!(result = cuMemAlloc(&plain, 2 * MIB)))
            OK(cuMemFree(plain));
    }
    is_done = true;
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        pthread_join(threads[i], NULL);
    OK(result);
    end(pool, NULL, 0);
}

SCENARIO_GROUP(full_pools, SCENARIO(gaps_that_another_stream_has_left_are_used),
               SCENARIO(a_pool_does_not_grow_far_past_gaps_that_are_free),
               SCENARIO(the_only_gap_is_used_once_its_free_has_run),
               SCENARIO(a_large_gap_is_found_behind_many_small_ones),
               SCENARIO(idle_memory_makes_way_for_a_pool_with_a_limit),
               SCENARIO(idle_memory_makes_way_for_a_graph),
               SCENARIO(a_refused_allocation_leaves_its_stream_free),
               SCENARIO(a_stream_waits_only_for_the_free_that_it_needs),
               SCENARIO(frees_behind_a_host_function_join),
               SCENARIO(memory_that_is_freed_unused_still_waits_for_its_last_user),
               SCENARIO(a_green_contexts_free_counts_after_its_end),
               SCENARIO(trimming_without_a_context_waits_for_no_stream),
               SCENARIO(a_free_reports_a_fault_that_a_wait_has_shown),
               SCENARIO(freed_memory_is_found_while_other_threads_wait));
