/* Stream-ordered and graph allocations, under a quota. */
#include "quota.h"

CUresult cuMemAllocAsync_ptsz(CUdeviceptr *, size_t, CUstream);
CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *, size_t, CUmemoryPool, CUstream);
CUresult cuMemFreeAsync_ptsz(CUdeviceptr, CUstream);

#ifdef KERF_SANITIZED
#define MANY_PAIRS 20000
#else
#define MANY_PAIRS 1000000
#endif

/* A pool that never shrinks by itself. */
static CUmemoryPool hoarding_pool(CUdevice device)
{
    CUmemoryPool pool;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    assert_ok(cuMemPoolCreate(&pool, &properties));
    assert_ok(
        cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    return pool;
}

static uint64_t held_by(CUmemoryPool pool)
{
    cuuint64_t bytes;
    assert_ok(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
    return bytes;
}

static void every_variant_is_charged_and_refused(void **state)
{
    CUmemoryPool pool;
    CUdeviceptr first, second, more;
    assert_ok(cuDeviceGetDefaultMemPool(&pool, 0));
    assert_ok(cuMemAllocFromPoolAsync_ptsz(&first, 32 * MIB, pool, NULL));
    assert_ok(cuMemAllocAsync_ptsz(&second, 64 * MIB, NULL));
    assert_int_equal(charged(), 96 * MIB);
    assert_refused(cuMemAllocAsync(&more, 64 * MIB, NULL));
    assert_refused(cuMemAllocAsync_ptsz(&more, 64 * MIB, NULL));
    assert_refused(cuMemAllocFromPoolAsync(&more, 64 * MIB, pool, NULL));
    assert_refused(cuMemAllocFromPoolAsync_ptsz(&more, 64 * MIB, pool, NULL));
    assert_ok(cuMemFreeAsync_ptsz(first, NULL));
    assert_ok(cuMemFreeAsync_ptsz(second, NULL));
}

static void a_pool_is_charged_for_what_it_holds_and_trimmed_before_a_refusal(void **state)
{
    CUmemoryPool pool = hoarding_pool(0);
    CUdeviceptr address;
    assert_ok(cuMemAllocFromPoolAsync(&address, 96 * MIB + 1, pool, NULL));
    assert_ok(cuMemFreeAsync(address, NULL));
    assert_ok(cuStreamSynchronize(NULL));
    assert_true(held_by(pool) > 96 * MIB + 1);
    assert_int_equal(charged(), held_by(pool));

    assert_ok(cuMemAlloc(&address, 100 * MIB));
    assert_int_equal(held_by(pool), 0);
    assert_ok(cuMemFree(address));
    assert_ok(cuMemPoolDestroy(pool));
}

static void growth_past_the_quota_is_undone(void **state)
{
    CUmemoryPool pool = hoarding_pool(0);
    CUdeviceptr most, address;
    assert_ok(cuMemAlloc(&most, QUOTA - 4 * KIB));
    assert_refused(cuMemAllocFromPoolAsync(&address, KIB, pool, NULL));
    assert_int_equal(held_by(pool), 0);
    assert_int_equal(charged(), QUOTA - 4 * KIB);
    assert_ok(cuMemFree(most));
    assert_ok(cuMemPoolDestroy(pool));
}

static void a_destroyed_pool_is_charged_until_its_last_free(void **state)
{
    CUmemoryPool pool = hoarding_pool(0);
    CUdeviceptr address;
    assert_ok(cuMemAllocFromPoolAsync(&address, 32 * MIB, pool, NULL));
    assert_ok(cuMemPoolDestroy(pool));
    assert_int_equal(charged(), 32 * MIB);
    assert_ok(cuMemFreeAsync(address, NULL));
}

static void a_pool_is_charged_to_its_own_device(void **state)
{
    CUmemoryPool pool = hoarding_pool(1);
    CUdeviceptr address, more;
    assert_ok(cuMemAllocFromPoolAsync(&address, 96 * MIB, pool, NULL));
    assert_int_equal(charged(), 0);
    assert_refused(cuMemAllocFromPoolAsync(&more, 96 * MIB, pool, NULL));
    assert_ok(cuMemFree(address));
    assert_ok(cuMemPoolDestroy(pool));
}

static void either_free_takes_either_pointer(void **state)
{
    CUdeviceptr plain, ordered;
    assert_ok(cuMemAlloc(&plain, 32 * MIB));
    assert_ok(cuMemAllocAsync(&ordered, 32 * MIB, NULL));
    assert_ok(cuMemFreeAsync(plain, NULL));
    assert_ok(cuMemFree(ordered));
}

static void many_pairs_bring_the_count_back_to_zero(void **state)
{
    CUdeviceptr address;
    for (size_t pair = 0; pair < MANY_PAIRS; pair++) {
        assert_ok(cuMemAllocAsync(&address, 1 + pair % 5000, NULL));
        assert_ok(cuMemFreeAsync(address, NULL));
    }
    assert_ok(cuStreamSynchronize(NULL));
    assert_int_equal(charged(), 0);
}

/* A graph of `rounds` allocations of `bytes`. All are freed in it, unless one is asked for. */
static CUgraphExec capture(size_t bytes, int rounds, CUdeviceptr *survivor)
{
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    CUdeviceptr address;
    assert_ok(cuStreamCreate(&stream, 0));
    assert_ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    while (rounds--) {
        assert_ok(cuMemAllocAsync(survivor ? survivor : &address, bytes, stream));
        if (!survivor)
            assert_ok(cuMemFreeAsync(address, stream));
    }
    assert_refused(cuMemAllocAsync(&address, QUOTA + 1, stream));
    assert_ok(cuStreamEndCapture(stream, &graph));
    assert_ok(
        cuGraphInstantiate(&executable, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
    assert_ok(cuGraphDestroy(graph));
    assert_ok(cuStreamDestroy(stream));
    return executable;
}

static void a_graph_is_charged_and_refused_at_its_launch(void **state)
{
    CUdeviceptr other;
    CUgraphExec graph = capture(64 * MIB, 1, NULL);
    assert_int_equal(charged(), 0);
    assert_ok(cuMemAlloc(&other, 100 * MIB));
    assert_refused(cuGraphLaunch(graph, NULL));
    assert_refused(cuGraphUpload(graph, NULL));
    assert_ok(cuMemFree(other));
    for (int launch = 0; launch < 5; launch++)
        assert_ok(cuGraphLaunch(graph, NULL));
    assert_ok(cuCtxSynchronize());
    assert_int_equal(charged(), 64 * MIB);
    assert_ok(cuGraphExecDestroy(graph));
}

static void a_graph_needs_only_its_peak(void **state)
{
    CUgraphExec graph = capture(48 * MIB, 4, NULL);
    assert_ok(cuGraphLaunch(graph, NULL));
    assert_ok(cuGraphExecDestroy(graph));
}

static void what_a_graph_leaves_is_charged_until_it_is_freed(void **state)
{
    CUdeviceptr survivor, other;
    CUgraphExec graph = capture(96 * MIB, 1, &survivor);
    assert_ok(cuGraphLaunch(graph, NULL));
    assert_ok(cuGraphLaunch(graph, NULL));
    assert_ok(cuCtxSynchronize());
    assert_ok(cuGraphExecDestroy(graph));
    assert_refused(cuMemAlloc(&other, 64 * MIB));
    assert_ok(cuMemFree(survivor));
}

static void a_graph_that_overshoots_is_charged_and_nothing_more_is_granted(void **state)
{
    CUdeviceptr most, survivor, other;
    CUgraphExec graph = capture(KIB, 1, &survivor), second = capture(KIB, 1, NULL);
    cuuint64_t held;
    assert_ok(cuMemAlloc(&most, QUOTA - 4 * KIB));
    assert_ok(cuGraphLaunch(graph, NULL));
    assert_ok(cuCtxSynchronize());
    assert_ok(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &held));
    assert_true(held > 4 * KIB);
    assert_refused(cuMemAlloc(&other, 1));
    assert_refused(cuGraphLaunch(second, NULL));

    assert_ok(cuMemFree(most));
    assert_int_equal(charged(), held);
    assert_ok(cuGraphLaunch(second, NULL));
    assert_ok(cuMemFree(survivor));
    assert_ok(cuGraphExecDestroy(graph));
    assert_ok(cuGraphExecDestroy(second));
}

static void an_allocation_node_larger_than_the_quota_is_refused(void **state)
{
    CUgraph graph;
    CUgraphNode node;
    CUDA_MEM_ALLOC_NODE_PARAMS params = {.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                                         .bytesize = 2 * QUOTA};
    assert_ok(cuGraphCreate(&graph, 0));
    assert_refused(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &params));
    CUgraphNodeParams any = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
    any.alloc.poolProps = params.poolProps;
    any.alloc.bytesize = params.bytesize;
    assert_refused(cuGraphAddNode(&node, graph, NULL, NULL, 0, &any));
    assert_ok(cuGraphDestroy(graph));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        QUOTA_TEST(every_variant_is_charged_and_refused),
        QUOTA_TEST(a_pool_is_charged_for_what_it_holds_and_trimmed_before_a_refusal),
        QUOTA_TEST(growth_past_the_quota_is_undone),
        QUOTA_TEST(a_destroyed_pool_is_charged_until_its_last_free),
        QUOTA_TEST(a_pool_is_charged_to_its_own_device),
        QUOTA_TEST(either_free_takes_either_pointer),
        QUOTA_TEST(many_pairs_bring_the_count_back_to_zero),
        QUOTA_TEST(a_graph_is_charged_and_refused_at_its_launch),
        QUOTA_TEST(a_graph_needs_only_its_peak),
        QUOTA_TEST(what_a_graph_leaves_is_charged_until_it_is_freed),
        QUOTA_TEST(a_graph_that_overshoots_is_charged_and_nothing_more_is_granted),
        QUOTA_TEST(an_allocation_node_larger_than_the_quota_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
