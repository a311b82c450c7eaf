/* What CUDA's headers say may not be done to a graph, and what they allow. */
#include <unistd.h>

#include "support/graph_parts.cuh"

static cudaError_t add_allocation(cudaGraph_t graph, void **address, cudaGraphNode_t *node)
{
    cudaMemAllocNodeParams params = {};
    params.poolProps.allocType = cudaMemAllocationTypePinned;
    params.poolProps.location = {cudaMemLocationTypeDevice, 0};
    params.bytesize = 4096;
    cudaError_t error = cudaGraphAddMemAllocNode(node, graph, nullptr, 0, &params);
    *address = params.dptr;
    return error;
}

static void expect_unique(cudaGraph_t graph)
{
    Graph parent;
    cudaGraph_t clone;
    cudaGraphNode_t node;
    cudaGraphExec_t second;
    CHECK_REFUSED(cudaGraphClone(&clone, graph));
    CHECK_REFUSED(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, graph));
    for (int round = 0; round < 2; round++) {
        Instance first(graph);
        CHECK_REFUSED(cudaGraphInstantiate(&second, graph));
    }
}

static void memory_and_conditional_nodes_allow_no_clone_and_one_instance()
{
    Graph allocating, branching;
    void *address;
    cudaGraphNode_t node;
    cudaGraph_t body;
    CHECK(add_allocation(allocating, &address, &node));
    CHECK(cudaGraphAddMemFreeNode(&node, allocating, &node, 1, address));
    expect_unique(allocating);
    CHECK(add_conditional(branching, new_condition(branching), cudaGraphCondTypeIf, &body));
    add_empty(body);
    expect_unique(branching);
}

static void an_allocation_is_freed_once_in_its_own_graph_or_in_others()
{
    Graph owner, other;
    void *own, *lent;
    cudaGraphNode_t first, second, node;
    CHECK(add_allocation(owner, &own, &first));
    CHECK(add_allocation(owner, &lent, &second));
    CHECK(cudaGraphAddMemFreeNode(&node, owner, &first, 1, own));
    CHECK_FAILS(cudaGraphAddMemFreeNode(&node, owner, &first, 1, own), cudaErrorInvalidValue);
    CHECK_REFUSED(cudaGraphAddMemFreeNode(&node, other, nullptr, 0, own));

    CHECK(cudaGraphAddMemFreeNode(&node, other, nullptr, 0, lent));
    CHECK_FAILS(cudaGraphAddMemFreeNode(&node, other, nullptr, 0, lent), cudaErrorInvalidValue);
    CHECK_REFUSED(cudaGraphAddMemFreeNode(&node, owner, &second, 1, lent));
}

static void a_child_graph_takes_no_memory_node()
{
    Graph parent, model;
    cudaGraphNode_t node;
    cudaGraph_t child;
    void *address;
    CHECK(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, model));
    CHECK(cudaGraphChildGraphNodeGetGraph(node, &child));
    CHECK_REFUSED(add_allocation(child, &address, &node));
}

static void a_condition_serves_its_own_graph_and_those_inside_it()
{
    Graph graph, stranger;
    Buffer<int, 1> number;
    cudaGraph_t outer, inner;
    cudaGraphConditionalHandle condition = new_condition(graph, 1);
    CHECK_REFUSED(add_conditional(stranger, condition, cudaGraphCondTypeIf));
    CHECK(add_conditional(graph, new_condition(graph, 1), cudaGraphCondTypeIf, &outer));
    CHECK(add_conditional(outer, condition, cudaGraphCondTypeIf, &inner));
    add_append(inner, number.device, 7);
    Instance instance(graph);
    CHECK(cudaGraphLaunch(instance, 0));
    EXPECT_EQ(*number.download(), 7);
}

static void only_kernels_have_edges_with_data()
{
    Graph graph;
    cudaGraphNode_t first = add_append(graph, nullptr, 1), second = add_append(graph, nullptr, 2);
    cudaGraphNode_t empty = add_empty(graph);
    const cudaGraphEdgeData started = {cudaGraphKernelNodePortLaunchCompletion};
    const cudaGraphEdgeData wrong[] = {
        {cudaGraphKernelNodePortProgrammatic}, {3}, {0, 1}, {0, 0, 2}};
    for (const cudaGraphEdgeData &edge : wrong)
        CHECK_REFUSED(cudaGraphAddDependencies(graph, &first, &second, &edge, 1));
    CHECK_REFUSED(cudaGraphAddDependencies(graph, &empty, &second, &started, 1));

    CHECK(cudaGraphAddDependencies(graph, &first, &second, &started, 1));
    CHECK_REFUSED(cudaGraphRemoveDependencies(graph, &first, &second, nullptr, 1));
    CHECK(cudaGraphRemoveDependencies(graph, &first, &second, &started, 1));

    cudaGraphNodeParams params = {cudaGraphNodeTypeEmpty};
    params.reserved0[1] = 1;
    CHECK_REFUSED(cudaGraphAddNode(&empty, graph, nullptr, nullptr, 0, &params));
}

static void a_failed_instantiation_names_a_node_on_the_cycle()
{
    Graph graph;
    cudaGraphNode_t behind = add_empty(graph), first = add_empty(graph);
    cudaGraphNode_t second = add_empty(graph, {first});
    CHECK(cudaGraphAddDependencies(graph, &second, &first, nullptr, 1));
    CHECK(cudaGraphAddDependencies(graph, &second, &behind, nullptr, 1));
    cudaGraphExec_t instance;
    cudaGraphInstantiateParams params = {};
    CHECK_REFUSED(cudaGraphInstantiateWithParams(&instance, graph, &params));
    EXPECT_EQ(params.result_out, cudaGraphInstantiateInvalidStructure);
    EXPECT(params.errNode_out == first || params.errNode_out == second);
}

static void a_graph_for_the_device_is_restricted_and_runs_from_the_host()
{
    const unsigned flag = cudaGraphInstantiateFlagDeviceLaunch;
    Graph graph;
    Buffer<int, 1> number;
    cudaGraphExec_t refused;
    CHECK_REFUSED(cudaGraphInstantiate(&refused, graph, flag));
    add_append(graph, number.device, 4);
    CHECK_REFUSED(
        cudaGraphInstantiate(&refused, graph, flag | cudaGraphInstantiateFlagAutoFreeOnLaunch));
    Instance instance(graph, flag);
    CHECK(cudaGraphLaunch(instance, 0));
    EXPECT_EQ(*number.download(), 4);

    cudaGraphNode_t node;
    cudaHostNodeParams host = {[](void *) {}, nullptr};
    cudaGraphInstantiateParams params = {flag};
    CHECK(cudaGraphAddHostNode(&node, graph, nullptr, 0, &host));
    CHECK_REFUSED(cudaGraphInstantiateWithParams(&refused, graph, &params));
    EXPECT_EQ(params.result_out, cudaGraphInstantiateNodeOperationNotSupported);
    EXPECT(params.errNode_out == node);
}

static void a_capture_tells_its_edges_and_need_not_join_what_it_dropped()
{
    Graph graph;
    cudaStream_t origin, fork;
    cudaEvent_t event;
    cudaGraphExec_t instance;
    cudaGraphNode_t root = add_append(graph, nullptr, 1);
    cudaGraphEdgeData started = {cudaGraphKernelNodePortLaunchCompletion};
    CHECK(cudaStreamCreate(&origin));
    CHECK(cudaStreamCreate(&fork));
    CHECK(cudaEventCreate(&event));
    CHECK(cudaStreamBeginCaptureToGraph(origin, graph, &root, &started, 1,
                                        cudaStreamCaptureModeRelaxed));
    CHECK_REFUSED(cudaGraphInstantiate(&instance, graph));

    cudaStreamCaptureStatus status;
    const cudaGraphNode_t *nodes;
    const cudaGraphEdgeData *edges;
    CHECK_FAILS(cudaStreamGetCaptureInfo(origin, &status, nullptr, nullptr, &nodes, nullptr),
                cudaErrorLossyQuery);
    CHECK_REFUSED(cudaStreamGetCaptureInfo(origin, &status, nullptr, nullptr, nullptr, &edges));

    append<<<1, 1, 0, origin>>>(nullptr, 2);
    CHECK(cudaEventRecord(event, origin));
    CHECK(cudaStreamWaitEvent(fork, event));
    CHECK(cudaStreamUpdateCaptureDependencies(origin, nullptr, nullptr, 0,
                                              cudaStreamSetCaptureDependencies));
    cudaGraph_t captured;
    CHECK(cudaStreamEndCapture(origin, &captured));
    EXPECT(captured == graph);
    CHECK(cudaEventDestroy(event));
    CHECK(cudaStreamDestroy(origin));
    CHECK(cudaStreamDestroy(fork));
}

static size_t describe(cudaGraph_t graph, unsigned flags, char (&text)[8192])
{
    char path[] = "/tmp/graph-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "r");
    EXPECT(file);
    CHECK(cudaGraphDebugDotPrint(graph, path, flags));
    size_t size = fread(text, 1, sizeof text - 1, file);
    text[size] = '\0';
    fclose(file);
    unlink(path);
    return size;
}

static void a_drawing_names_kernels_and_has_more_on_request()
{
    Graph graph;
    char text[8192];
    add_append(graph, nullptr, 1);
    size_t plain = describe(graph, 0, text);
    EXPECT(strstr(text, "append"));
    EXPECT(describe(graph, cudaGraphDebugDotFlagsVerbose, text) > plain);
}

int main()
{
    RUN(memory_and_conditional_nodes_allow_no_clone_and_one_instance);
    RUN(an_allocation_is_freed_once_in_its_own_graph_or_in_others);
    RUN(a_child_graph_takes_no_memory_node);
    RUN(a_condition_serves_its_own_graph_and_those_inside_it);
    RUN(only_kernels_have_edges_with_data);
    RUN(a_failed_instantiation_names_a_node_on_the_cycle);
    RUN(a_graph_for_the_device_is_restricted_and_runs_from_the_host);
    RUN(a_capture_tells_its_edges_and_need_not_join_what_it_dropped);
    RUN(a_drawing_names_kernels_and_has_more_on_request);
}
