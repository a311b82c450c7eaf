/* Rules of cuda.h that no portable program can show, and what the device allows beyond them. */
#include <stdlib.h>
#include <unistd.h>

#include "soft/driver/fixture.h"

static CUfunction load(const char *ptx, const char *name)
{
    CUmodule module;
    CUfunction function;
    OK(cuModuleLoadData(&module, ptx));
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

static void a_wait_in_the_legacy_stream_orders_the_streams_around_it(void **state)
{
    const unsigned kinds[] = {0, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        CUstream earlier = new_stream(0), later = new_stream(0);
        CUevent passed, after = new_event();
        sem_t gate;
        OK(cuEventCreate(&passed, kinds[i]));
        gate_close(&gate, earlier);
        OK(cuStreamWaitEvent(NULL, passed, 0));
        OK(cuEventRecord(after, later));
        FAILS(cuEventQuery(after), NOT_READY);
        FAILS(cuEventElapsedTime(&(float){0}, after, new_event()), INVALID_HANDLE);
        gate_open(&gate);
        OK(cuCtxSynchronize());
    }
}

static void freeing_a_pools_memory_waits_for_nothing_and_disturbs_nothing(void **state)
{
    CUstream stream = new_stream(0);
    CUdeviceptr pooled, word = new_word();
    sem_t gate;
    OK(cuMemAllocAsync(&pooled, 4, stream));
    gate_close(&gate, stream);
    OK(cuMemsetD32Async(pooled, 5, 1, stream));
    OK(launch_double(stream, pooled));
    OK(cuMemcpyDtoDAsync(word, pooled, 4, stream));
    OK(cuMemFree(pooled));
    gate_open(&gate);
    assert_int_equal(read_word(word), 10);
}

static void a_pool_may_be_told_to_make_no_stream_wait(void **state)
{
    CUstream first = new_stream(0), second = new_stream(0);
    CUmemoryPool pool;
    CUdeviceptr address;
    sem_t gate;
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location.type = CU_MEM_LOCATION_TYPE_DEVICE,
                                                .maxSize = 2 * MIB}));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &(int){0}));
    OK(cuMemAllocFromPoolAsync(&address, 2 * MIB, pool, first));
    gate_close(&gate, first);
    OK(cuMemFreeAsync(address, first));
    FAILS(cuMemAllocFromPoolAsync(&address, 2 * MIB, pool, second), OUT_OF_MEMORY);
    gate_open(&gate);
    OK(cuCtxSynchronize());
    OK(cuMemPoolDestroy(pool));
}

static void note_stack_limit(void *limit)
{
    usleep(20000);
    cuCtxSetCurrent(context);
    cuCtxGetLimit(limit, CU_LIMIT_STACK_SIZE);
    cuCtxSetCurrent(NULL);
}

static void queued_work_keeps_the_stack_limit_that_it_was_given(void **state)
{
    size_t seen = 0;
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048));
    OK(cuLaunchHostFunc(NULL, note_stack_limit, &seen));
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1024));
    assert_int_equal(seen, 2048);
}

static void advice_tells_a_numa_node_from_the_host(void **state)
{
    const CUmemLocation node = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};
    CUdeviceptr address;
    int value;
    OK(cuMemAllocManaged(&address, 4096, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemAdvise(address, 4096, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, node));
    OK(cuMemRangeGetAttribute(&value, 4, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE, address,
                              1));
    assert_int_equal(value, CU_MEM_LOCATION_TYPE_HOST_NUMA);
    OK(cuMemRangeGetAttribute(&value, 4, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID, address, 1));
    assert_int_equal(value, 0);
    FAILS(cuMemAdvise(address, 4096, CU_MEM_ADVISE_SET_ACCESSED_BY, node), INVALID_VALUE);
    FAILS(cuMemPrefetchAsync(address, 4096, (CUmemLocation){node.type, 1 << 20}, 0, NULL),
          INVALID_VALUE);
    FAILS(cuStreamWriteValue32(NULL, address, 1, 0), INVALID_VALUE);
}

static void virtual_memory_minds_pages_and_places(void **state)
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                      .location.type = CU_MEM_LOCATION_TYPE_HOST};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    size_t size = 2 * MIB + getpagesize();
    FAILS(cuMemAddressReserve(&address, size, 0, 1, 0), INVALID_VALUE);
    OK(cuMemAddressReserve(&address, size, 0, 0, 0));
    FAILS(cuMemCreate(&handle, 2 * MIB, &properties, 0), INVALID_VALUE);
    properties.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT;
    FAILS(cuMemCreate(&handle, 2 * MIB, &properties, 0), INVALID_VALUE);
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    OK(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    OK(cuMemMap(address, 2 * MIB, 0, handle, 0));
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}, CU_MEM_ACCESS_FLAGS_PROT_READ};
    FAILS(cuMemSetAccess(address, 2 * MIB, &access, 1), INVALID_VALUE);
    FAILS(cuPointerGetAttribute(&(CUdeviceptr){0}, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address),
          INVALID_VALUE);
    OK(cuMemUnmap(address, 2 * MIB));
    OK(cuMemRelease(handle));
    OK(cuMemAddressFree(address, size));

    properties.allocFlags.usage = CU_MEM_CREATE_USAGE_TILE_POOL;
    listen_to(STDERR_FILENO);
    FAILS(cuMemCreate(&handle, 2 * MIB, &properties, 0), NOT_SUPPORTED);
    assert_heard("sparse arrays");
}

static void a_copy_minds_the_largest_pitch_and_an_arrays_elements(void **state)
{
    CUarray words, bytes;
    CUdeviceptr word = new_word();
    char host[4] = {0};
    OK(cuArrayCreate(&words, &(CUDA_ARRAY_DESCRIPTOR){8, 0, CU_AD_FORMAT_FLOAT, 1}));
    OK(cuArrayCreate(&bytes, &(CUDA_ARRAY_DESCRIPTOR){8, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1}));
    OK(cuMemcpyAtoD(word, words, 4, 4));
    FAILS(cuMemcpyAtoD(word, words, 2, 4), INVALID_VALUE);
    FAILS(cuMemcpyAtoD(word, words, 0, 3), INVALID_VALUE);
    FAILS(cuMemcpyAtoA(bytes, 0, words, 0, 4), INVALID_VALUE);
    FAILS(cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                      .srcHost = host,
                                      .srcPitch = 2 * GIB,
                                      .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                      .dstDevice = word,
                                      .dstPitch = 1,
                                      .WidthInBytes = 1,
                                      .Height = 2}),
          INVALID_VALUE);
    FAILS(cuMemcpyPeer(word, (CUcontext)host, word, context, 4), INVALID_CONTEXT);
}

static void an_enumerated_function_tells_its_limits_once_it_is_loaded(void **state)
{
    CUmodule module;
    CUfunction function;
    int threads;
    OK(cuModuleLoadData(&module, PTX_HEADER ".entry bounded() .maxntid 64 { ret; }"));
    OK(cuModuleEnumerateFunctions(&function, 1, module));
    FAILS(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function),
          FUNCTION_NOT_LOADED);
    OK(cuFuncLoad(function));
    OK(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
    assert_int_equal(threads, 64);
}

static void a_kernel_may_touch_the_shared_memory_that_the_chip_reserves(void **state)
{
    CUfunction poke = load(PTX_HEADER ".entry poke(.param .u32 at) { .reg .b32 %r;"
                                      "  ld.param.u32 %r, [at]; st.shared.u32 [%r], %r; ret; }",
                           "poke");
    OK(cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&(unsigned){1020}}, NULL));
    OK(cuCtxSynchronize());
    listen_to(STDERR_FILENO);
    OK(cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&(unsigned){1024}}, NULL));
    FAILS(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    assert_heard("shared memory");
}

static void a_node_may_have_an_empty_grid_until_it_is_launched(void **state)
{
    CUdeviceptr word = new_word();
    struct {
        CUdeviceptr to;
        uint32_t amount;
    } packed = {word, 3};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){sizeof packed}, CU_LAUNCH_PARAM_END};
    CUDA_KERNEL_NODE_PARAMS params = {kernel_named("add"), 0, 1, 1, 1, 1, 1, .extra = extra};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0, &params));
    OK(cuGraphInstantiate(&executable, graph, 0));
    FAILS(cuGraphLaunch(executable, NULL), INVALID_VALUE);

    OK(cuGraphKernelNodeGetParams(node, &params));
    assert_true(params.extra && !params.kernelParams);
    FAILS(cuGraphKernelNodeSetAttribute(node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                        &(CUlaunchAttributeValue){.cooperative = 1}),
          INVALID_VALUE);
    params.gridDimX = 2;
    OK(cuGraphExecKernelNodeSetParams(executable, node, &params));
    OK(cuGraphLaunch(executable, NULL));
    assert_int_equal(read_word(word), 6);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

static void a_graph_allocates_managed_memory(void **state)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params = {.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_MANAGED,
                                         .bytesize = 4};
    CUgraph graph;
    CUgraphExec executable;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemAllocNode(&(CUgraphNode){0}, graph, NULL, 0, &params));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, NULL));
    OK(cuCtxSynchronize());
    *(uint32_t *)params.dptr = 21;
    OK(launch_double(NULL, params.dptr));
    OK(cuCtxSynchronize());
    assert_int_equal(*(uint32_t *)params.dptr, 42);
    OK(cuMemFree(params.dptr));
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

static void a_node_stays_in_its_context(void **state)
{
    CUDA_KERNEL_NODE_PARAMS params = {kernel_named("bump"), 1, 1, 1, 1, 1, .blockDimZ = 1};
    CUgraph graph;
    CUgraphNode node, stranger;
    CUgraphExec executable;
    CUcontext other;
    CUgraphNodeParams branch = {CU_GRAPH_NODE_TYPE_CONDITIONAL, .conditional.size = 1};
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0, &params));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphConditionalHandleCreate(&branch.conditional.handle, graph, context, 0, 0));

    OK(cuCtxCreate(&other, NULL, 0, 0));
    params.func = load(fixture_ptx, "bump");
    FAILS(cuGraphExecKernelNodeSetParams(executable, node, &params), INVALID_VALUE);
    OK(cuGraphExecDestroy(executable));
    branch.conditional.ctx = other;
    FAILS(cuGraphAddNode(&stranger, graph, NULL, NULL, 0, &branch), INVALID_VALUE);
    branch.conditional.ctx = context;
    OK(cuGraphAddNode(&stranger, graph, NULL, NULL, 0, &branch));
    OK(cuGraphAddKernelNode(&stranger, branch.conditional.phGraph_out[0], NULL, 0, &params));
    FAILS(cuGraphKernelNodeCopyAttributes(node, stranger), INVALID_CONTEXT);
    CUDA_GRAPH_INSTANTIATE_PARAMS outcome = {0};
    FAILS(cuGraphInstantiateWithParams(&executable, graph, &outcome), NOT_SUPPORTED);
    assert_ptr_equal(outcome.hErrNode_out, stranger);
    OK(cuGraphDestroy(graph));
    OK(cuCtxDestroy(other));
}

static void a_batch_node_keeps_its_operations(void **state)
{
    CUstreamBatchMemOpParams operation = {
        .writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, new_word(), .value = 1}};
    CUDA_BATCH_MEM_OP_NODE_PARAMS params = {context, 1, &operation, 0};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddBatchMemOpNode(&node, graph, NULL, 0, &params));
    OK(cuGraphInstantiate(&executable, graph, 0));
    operation.writeValue.value = 2;
    OK(cuGraphExecBatchMemOpNodeSetParams(executable, node, &params));
    operation.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32;
    FAILS(cuGraphExecBatchMemOpNodeSetParams(executable, node, &params), INVALID_VALUE);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_wait_in_the_legacy_stream_orders_the_streams_around_it),
        TEST(freeing_a_pools_memory_waits_for_nothing_and_disturbs_nothing),
        TEST(a_pool_may_be_told_to_make_no_stream_wait),
        TEST(queued_work_keeps_the_stack_limit_that_it_was_given),
        TEST(advice_tells_a_numa_node_from_the_host),
        TEST(virtual_memory_minds_pages_and_places),
        TEST(a_copy_minds_the_largest_pitch_and_an_arrays_elements),
        TEST(an_enumerated_function_tells_its_limits_once_it_is_loaded),
        TEST(a_kernel_may_touch_the_shared_memory_that_the_chip_reserves),
        TEST(a_node_may_have_an_empty_grid_until_it_is_launched),
        TEST(a_graph_allocates_managed_memory),
        TEST(a_node_stays_in_its_context),
        TEST(a_batch_node_keeps_its_operations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
