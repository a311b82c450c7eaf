/* Which changes an executable graph takes, and which it refuses. */
#include "support/graph_parts.cuh"

static cudaGraphExecUpdateResultInfo update(cudaGraphExec_t instance, cudaGraph_t graph)
{
    cudaGraphExecUpdateResultInfo info;
    cudaError_t error = cudaGraphExecUpdate(instance, graph, &info);
    EXPECT_EQ(error, info.result ? cudaErrorGraphExecUpdateFailure : cudaSuccess);
    EXPECT_EQ(cudaGetLastError(), error);
    return info;
}

static void nodes_are_paired_by_their_edges_and_not_by_their_age()
{
    Graph old, fresh, swapped;
    Buffer<int, 2> numbers;
    int *left = numbers.device, *right = left + 1;
    cudaGraphNode_t long_way = add_append(old, left, 2, {add_append(old, left, 1)});
    add_empty(old, {long_way, add_append(old, right, 3)});
    Instance instance(old);

    cudaGraphNode_t short_way = add_append(fresh, right, 6);
    add_empty(fresh, {add_append(fresh, left, 5, {add_append(fresh, left, 4)}), short_way});
    EXPECT_EQ(update(instance, fresh).result, cudaGraphExecUpdateSuccess);
    CHECK(cudaGraphLaunch(instance, 0));
    EXPECT(numbers.download()[0] == 45 && numbers[1] == 6);

    long_way = add_append(swapped, left, 2, {add_append(swapped, left, 1)});
    add_empty(swapped, {add_append(swapped, right, 3), long_way});
    EXPECT_EQ(update(instance, swapped).result, cudaGraphExecUpdateErrorTopologyChanged);
}

static void a_kernel_stays_cooperative_or_not_and_may_have_to_keep_its_priority()
{
    Graph graph;
    cudaGraphNode_t node = add_append(graph, nullptr, 1);
    Instance plain(graph), prioritised(graph, cudaGraphInstantiateFlagUseNodePriority);
    cudaLaunchAttributeValue value = {};
    value.priority = -1;
    CHECK(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributePriority, &value));
    EXPECT_EQ(update(plain, graph).result, cudaGraphExecUpdateSuccess);
    EXPECT_EQ(update(prioritised, graph).result, cudaGraphExecUpdateErrorAttributesChanged);

    value.cooperative = 1;
    CHECK(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeCooperative, &value));
    cudaGraphExecUpdateResultInfo info = update(plain, graph);
    EXPECT(info.result != cudaGraphExecUpdateSuccess && info.errorNode == node);
}

static void a_memset_of_several_rows_keeps_its_shape()
{
    Graph graph;
    Buffer<char, 4096> bytes;
    cudaGraphNode_t node;
    cudaMemsetParams params = {bytes.device, 512, 1, 1, 8, 2};
    CHECK(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &params));
    Instance instance(graph);
    params.value = 9;
    CHECK(cudaGraphExecMemsetNodeSetParams(instance, node, &params));
    params.width = 16;
    CHECK_FAILS(cudaGraphExecMemsetNodeSetParams(instance, node, &params), cudaErrorInvalidValue);
    CHECK(cudaGraphMemsetNodeSetParams(node, &params));
    EXPECT_EQ(update(instance, graph).result, cudaGraphExecUpdateErrorParametersChanged);
    CHECK(cudaGraphLaunch(instance, 0));
    EXPECT(bytes.download()[512 + 7] == 9 && bytes[512 + 8] == 0);
}

static void a_copy_keeps_its_kinds_of_memory_and_has_one_row()
{
    Graph graph;
    Buffer<char, 4096> to, from;
    cudaGraphNode_t node;
    CHECK(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, to.device, from.device, 8,
                                   cudaMemcpyDeviceToDevice));
    Instance instance(graph);
    CHECK(cudaGraphExecMemcpyNodeSetParams1D(instance, node, from.device, to.device, 16,
                                             cudaMemcpyDeviceToDevice));
    cudaMemcpy3DParms rows = {};
    rows.srcPtr = {from.device, 512, 512, 2};
    rows.dstPtr = {to.device, 512, 512, 2};
    rows.extent = {8, 2, 1};
    rows.kind = cudaMemcpyDeviceToDevice;
    CHECK_FAILS(cudaGraphExecMemcpyNodeSetParams(instance, node, &rows), cudaErrorInvalidValue);
    CHECK_FAILS(cudaGraphExecMemcpyNodeSetParams1D(instance, node, to.device, from.host, 8,
                                                   cudaMemcpyHostToDevice),
                cudaErrorInvalidValue);
    CHECK(cudaGraphMemcpyNodeSetParams1D(node, to.device, from.host, 8, cudaMemcpyHostToDevice));
    EXPECT_EQ(update(instance, graph).result, cudaGraphExecUpdateErrorParametersChanged);
}

static void a_conditional_node_keeps_its_type()
{
    Graph once, again;
    cudaGraph_t body;
    CHECK(add_conditional(once, new_condition(once), cudaGraphCondTypeIf, &body));
    add_append(body, nullptr, 1);
    CHECK(add_conditional(again, new_condition(again), cudaGraphCondTypeWhile, &body));
    add_append(body, nullptr, 1);
    Instance instance(once);
    EXPECT(update(instance, again).result != cudaGraphExecUpdateSuccess);
}

int main()
{
    RUN(nodes_are_paired_by_their_edges_and_not_by_their_age);
    RUN(a_kernel_stays_cooperative_or_not_and_may_have_to_keep_its_priority);
    RUN(a_memset_of_several_rows_keeps_its_shape);
    RUN(a_copy_keeps_its_kinds_of_memory_and_has_one_row);
    RUN(a_conditional_node_keeps_its_type);
}
