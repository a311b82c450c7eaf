#include "soft/driver/fixture.h"

static CUgraph new_graph(void)
{
    CUgraph graph;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

static CUDA_KERNEL_NODE_PARAMS one_thread(const char *name, void **arguments)
{
    return (CUDA_KERNEL_NODE_PARAMS){kernel_named(name),       1, 1, 1, 1, 1, 1,
                                     .kernelParams = arguments};
}

static CUgraphNode add_kernel(CUgraph graph, const char *name, CUdeviceptr to, uint32_t amount,
                              CUgraphNode after)
{
    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS params = one_thread(name, (void *[]){&to, &amount});
    OK(cuGraphAddKernelNode(&node, graph, &after, after != NULL, &params));
    return node;
}

static CUgraphExec instantiate(CUgraph graph, unsigned flags)
{
    CUgraphExec executable;
    OK(cuGraphInstantiate(&executable, graph, flags));
    return executable;
}

static uint32_t run_from_zero(CUgraphExec executable, CUdeviceptr word)
{
    OK(cuMemsetD32(word, 0, 1));
    OK(cuGraphLaunch(executable, NULL));
    return read_word(word);
}

static void destroy(CUgraph graph, CUgraphExec executable)
{
    OK(cuGraphDestroy(graph));
    OK(cuGraphExecDestroy(executable));
}

static void nodes_run_in_the_order_of_their_edges(void **state)
{
    CUdeviceptr word = new_word();
    CUgraph graph = new_graph();
    CUgraphNode second = add_kernel(graph, "double_it", word, 0, NULL);
    CUgraphNode first = add_kernel(graph, "add", word, 3, NULL), from[2], to[2];
    OK(cuGraphAddDependencies(graph, &first, &second, NULL, 1));
    FAILS(cuGraphAddDependencies(graph, &first, &second, NULL, 1), INVALID_VALUE);
    size_t count = 2;
    OK(cuGraphGetEdges(graph, from, to, NULL, &count));
    assert_true(count == 1 && from[0] == first && to[0] == second && !from[1]);
    CUgraphExec executable = instantiate(graph, 0), cyclic;
    OK(cuGraphAddDependencies(graph, &second, &first, NULL, 1));
    FAILS(cuGraphInstantiate(&cyclic, graph, 0), INVALID_VALUE);
    OK(cuGraphDestroyNode(first));
    assert_int_equal(run_from_zero(executable, word), 6);
    destroy(graph, executable);
}

static void an_executable_graph_is_changed_apart_from_its_source(void **state)
{
    CUdeviceptr word = new_word();
    CUgraph graph = new_graph();
    CUgraphNode node = add_kernel(graph, "add", word, 1, NULL);
    CUgraphExec executable = instantiate(graph, 0);
    CUgraphExecUpdateResultInfo info;
    CUDA_KERNEL_NODE_PARAMS params = one_thread("add", (void *[]){&word, &(uint32_t){20}});
    OK(cuGraphExecKernelNodeSetParams(executable, node, &params));
    assert_int_equal(run_from_zero(executable, word), 20);
    OK(cuGraphKernelNodeGetParams(node, &params));
    assert_int_equal(*(uint32_t *)params.kernelParams[1], 1);
    params.gridDimX = 9;
    OK(cuGraphKernelNodeSetParams(node, &params));
    OK(cuGraphExecUpdate(executable, graph, &info));
    assert_int_equal(run_from_zero(executable, word), 9);
    OK(cuGraphNodeSetEnabled(executable, node, false));
    assert_int_equal(run_from_zero(executable, word), 0);
    add_kernel(graph, "add", word, 1, node);
    FAILS(cuGraphExecUpdate(executable, graph, &info), GRAPH_EXEC_UPDATE_FAILURE);
    assert_int_equal(info.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    destroy(graph, executable);
}

static void count_call(void *calls)
{
    ++*(int *)calls;
}

static void every_kind_of_node_runs_in_a_clone(void **state)
{
    CUdeviceptr word = new_word();
    CUgraph child = new_graph(), graph = new_graph(), clone;
    CUevent done = new_event();
    CUgraphNode nodes[6], copy;
    uint32_t result = 0;
    int calls = 0;
    add_kernel(child, "double_it", word, 0, NULL);
    CUDA_MEMCPY3D back = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = word,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = &result,
                          .WidthInBytes = 4,
                          .Height = 1,
                          .Depth = 1};
    OK(cuGraphAddMemsetNode(&nodes[0], graph, NULL, 0,
                            &(CUDA_MEMSET_NODE_PARAMS){word, 0, 21, 4, 1, 1}, context));
    OK(cuGraphAddChildGraphNode(&nodes[1], graph, &nodes[0], 1, child));
    OK(cuGraphAddEmptyNode(&nodes[2], graph, &nodes[1], 1));
    OK(cuGraphAddMemcpyNode(&nodes[3], graph, &nodes[2], 1, &back, context));
    OK(cuGraphAddHostNode(&nodes[4], graph, &nodes[3], 1,
                          &(CUDA_HOST_NODE_PARAMS){count_call, &calls}));
    OK(cuGraphAddEventRecordNode(&nodes[5], graph, &nodes[4], 1, done));
    OK(cuGraphClone(&clone, graph));
    OK(cuGraphNodeFindInClone(&copy, nodes[3], clone));
    OK(cuGraphDestroy(child));
    OK(cuGraphDestroy(graph));
    OK(cuGraphMemcpyNodeGetParams(copy, &back));
    assert_ptr_equal(back.dstHost, &result);
    CUgraphExec executable = instantiate(clone, 0);
    OK(cuGraphLaunch(executable, NULL));
    destroy(clone, executable);
    OK(cuEventSynchronize(done));
    assert_true(result == 42 && calls == 1);
}

static cuuint64_t graph_memory(CUgraphMem_attribute attribute)
{
    cuuint64_t value;
    OK(cuDeviceGetGraphMemAttribute(0, attribute, &value));
    return value;
}

static CUdeviceptr add_allocation(CUgraph graph, size_t size)
{
    CUgraphNode node;
    CUDA_MEM_ALLOC_NODE_PARAMS params = {
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
        .bytesize = size};
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &params));
    return params.dptr;
}

static void graph_memory_is_charged_from_launch_to_trim(void **state)
{
    CUgraph graph = new_graph();
    CUdeviceptr address = add_allocation(graph, 8 * MIB);
    CUgraphExec executable = instantiate(graph, 0);
    assert_int_equal(used_memory(), 0);
    OK(cuGraphLaunch(executable, NULL));
    FAILS(cuGraphLaunch(executable, NULL), INVALID_VALUE);
    destroy(graph, executable);
    OK(cuDeviceGraphMemTrim(0));
    OK(cuMemsetD32(address, 5, 1));
    assert_int_equal(read_word(address), 5);
    OK(cuMemFree(address));
    assert_int_equal(graph_memory(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT), 0);
    assert_int_equal(graph_memory(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT), 8 * MIB);
    OK(cuDeviceGraphMemTrim(0));
    assert_int_equal(used_memory(), 0);
}

static void a_graph_that_does_not_fit_runs_nothing(void **state)
{
    CUdeviceptr word = new_word();
    CUgraph graph = new_graph();
    add_kernel(graph, "add", word, 1, NULL);
    add_allocation(graph, DEVICE_MEMORY);
    CUgraphExec executable = instantiate(graph, 0);
    FAILS(cuGraphLaunch(executable, NULL), OUT_OF_MEMORY);
    assert_int_equal(read_word(word), 0);
    destroy(graph, executable);
}

static void a_graph_that_names_freed_host_memory_is_refused(void **state)
{
    CUgraph graph = new_graph();
    CUgraphNode node;
    void *pinned;
    OK(cuMemAllocHost(&pinned, 4));
    OK(cuGraphAddMemsetNode(&node, graph, NULL, 0,
                            &(CUDA_MEMSET_NODE_PARAMS){(uintptr_t)pinned, 0, 1, 4, 1, 1}, context));
    CUgraphExec executable = instantiate(graph, 0);
    OK(cuMemFreeHost(pinned));
    FAILS(cuGraphLaunch(executable, NULL), INVALID_VALUE);
    destroy(graph, executable);
}

/* Counts *left down, and goes on while it is not zero. */
static const char countdown_ptx[] =
    PTX_HEADER ".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);\n"
               ".visible .entry countdown(.param .u64 condition, .param .u64 left) {\n"
               "  .reg .b64 %c, %p; .reg .b32 %r; .param .b64 handle; .param .b32 value;\n"
               "  ld.param.u64 %c, [condition]; ld.param.u64 %p, [left];\n"
               "  ld.global.u32 %r, [%p]; sub.u32 %r, %r, 1; st.global.u32 [%p], %r;\n"
               "  st.param.b64 [handle], %c; st.param.b32 [value], %r;\n"
               "  call.uni cudaGraphSetConditional, (handle, value); ret;\n"
               "}\n";

static CUDA_CONDITIONAL_NODE_PARAMS add_conditional(CUgraph graph, CUgraphConditionalNodeType type,
                                                    unsigned bodies, unsigned value)
{
    CUgraphNode node;
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                                .conditional = {.type = type, .size = bodies, .ctx = context}};
    OK(cuGraphConditionalHandleCreate(&params.conditional.handle, graph, context, value,
                                      CU_GRAPH_COND_ASSIGN_DEFAULT));
    OK(cuGraphAddNode(&node, graph, NULL, NULL, 0, &params));
    return params.conditional;
}

static void a_kernel_steers_a_loop_around_a_branch(void **state)
{
    CUdeviceptr word = new_word(), left = new_word();
    CUgraph graph = new_graph();
    CUgraphNode node;
    CUmodule module;
    CUDA_CONDITIONAL_NODE_PARAMS loop = add_conditional(graph, CU_GRAPH_COND_TYPE_WHILE, 1, 1);
    CUDA_CONDITIONAL_NODE_PARAMS branch =
        add_conditional(loop.phGraph_out[0], CU_GRAPH_COND_TYPE_SWITCH, 3, 2);
    add_kernel(branch.phGraph_out[0], "add", word, 1000, NULL);
    add_kernel(branch.phGraph_out[2], "add", word, 10, NULL);
    CUDA_KERNEL_NODE_PARAMS params = one_thread("add", (void *[]){&loop.handle, &left});
    OK(cuModuleLoadData(&module, countdown_ptx));
    OK(cuModuleGetFunction(&params.func, module, "countdown"));
    OK(cuGraphAddKernelNode(&node, loop.phGraph_out[0], NULL, 0, &params));
    CUgraphExec executable = instantiate(graph, 0);
    for (uint32_t rounds = 1; rounds < 4; rounds++) {
        OK(cuMemsetD32(left, rounds, 1));
        assert_int_equal(run_from_zero(executable, word), 10 * rounds);
    }
    destroy(graph, executable);
}

static void post(void *semaphore)
{
    sem_post(semaphore);
}

static void a_user_object_lives_until_the_last_launch_ends(void **state)
{
    static sem_t gate, destroyed;
    CUgraph graph = new_graph();
    CUuserObject object;
    sem_init(&destroyed, 0, 0);
    OK(cuUserObjectCreate(&object, &destroyed, post, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    CUgraphExec executable = instantiate(graph, 0);
    gate_close(&gate, NULL);
    OK(cuGraphLaunch(executable, NULL));
    destroy(graph, executable);
    assert_int_not_equal(sem_trywait(&destroyed), 0);
    gate_open(&gate);
    assert_int_equal(sem_wait(&destroyed), 0);
}

/* Two nodes, each of which ends only once the other has begun. */
static void add_meeting(CUgraph graph, CUdeviceptr flags)
{
    static const char ptx[] = PTX_HEADER
        ".entry meet(.param .u64 own, .param .u64 other) { .reg .b64 %p; .reg .b32 %r;"
        ".reg .pred %q; ld.param.u64 %p, [own]; red.global.add.u32 [%p], 1; ld.param.u64 %p, "
        "[other];"
        "again: ld.volatile.global.u32 %r, [%p]; setp.eq.u32 %q, %r, 0; @%q bra again; ret; }";
    CUmodule module;
    CUgraphNode node;
    OK(cuModuleLoadData(&module, ptx));
    for (int me = 0; me < 2; me++) {
        CUdeviceptr own = flags + 4 * me, other = flags + 4 * !me;
        CUDA_KERNEL_NODE_PARAMS params = one_thread("add", (void *[]){&own, &other});
        OK(cuModuleGetFunction(&params.func, module, "meet"));
        OK(cuGraphAddKernelNode(&node, graph, NULL, 0, &params));
    }
}

static void branches_run_side_by_side_also_in_children_and_bodies(void **state)
{
    CUdeviceptr flags;
    CUgraph graph = new_graph(), child = new_graph();
    CUgraphNode node;
    uint32_t counts[6];
    OK(cuMemAlloc(&flags, sizeof counts));
    add_meeting(graph, flags);
    add_meeting(child, flags + 8);
    OK(cuGraphAddChildGraphNode(&node, graph, NULL, 0, child));
    add_meeting(add_conditional(graph, CU_GRAPH_COND_TYPE_IF, 1, 1).phGraph_out[0], flags + 16);
    CUgraphExec executable = instantiate(graph, 0);
    OK(cuGraphLaunch(executable, NULL));
    OK(cuGraphLaunch(executable, NULL));
    OK(cuMemcpyDtoH(counts, flags, sizeof counts));
    assert_memory_equal(counts, ((uint32_t[]){2, 2, 2, 2, 2, 2}), sizeof counts);
    OK(cuGraphDestroy(child));
    destroy(graph, executable);
}

static void branches_start_after_the_stream_and_join_it_again(void **state)
{
    CUdeviceptr word = new_word();
    CUgraph graph = new_graph();
    CUgraphNode roots[100], last;
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
        roots[i] = add_kernel(graph, "add", word, 1, NULL);
    CUDA_KERNEL_NODE_PARAMS params = one_thread("double_it", (void *[]){&word});
    OK(cuGraphAddKernelNode(&last, graph, roots, ARRAY_SIZE(roots), &params));
    add_kernel(graph, "add", word, 1, last);
    add_kernel(graph, "add", word, 2, last);
    CUgraphExec executable = instantiate(graph, 0);
    sem_t gate;
    gate_close(&gate, NULL);
    OK(cuMemsetD32Async(word, 1000, 1, NULL));
    OK(cuGraphLaunch(executable, NULL));
    OK(launch_double(NULL, word));
    gate_open(&gate);
    assert_int_equal(read_word(word), 2 * (2 * 1100 + 3));
    destroy(graph, executable);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(nodes_run_in_the_order_of_their_edges),
        TEST(an_executable_graph_is_changed_apart_from_its_source),
        TEST(every_kind_of_node_runs_in_a_clone),
        TEST(graph_memory_is_charged_from_launch_to_trim),
        TEST(a_graph_that_does_not_fit_runs_nothing),
        TEST(a_graph_that_names_freed_host_memory_is_refused),
        TEST(a_kernel_steers_a_loop_around_a_branch),
        TEST(a_user_object_lives_until_the_last_launch_ends),
        TEST(branches_run_side_by_side_also_in_children_and_bodies),
        TEST(branches_start_after_the_stream_and_join_it_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
