/* The older versions of driver calls, which programs that were built long ago still ask for. */
#include <cuda.h>
#include <unistd.h>

#include "support/cuda_check.cuh"

#define OLD(name, version, ...) EXPECT_EQ(driver_call(#name, version, __VA_ARGS__), CUDA_SUCCESS)

__global__ void add(int *number, int amount)
{
    *number += amount;
}

static CUfunction function_of_add()
{
    cudaFunction_t function;
    CHECK(cudaGetFuncBySymbol(&function, (const void *)add));
    return function;
}

static void a_graph_is_built_changed_and_updated_with_the_calls_of_cuda_10()
{
    Buffer<int, 1> number;
    int amount = 1;
    void *arguments[] = {&number.device, &amount};
    /* What follows the older structure must not be read. */
    struct {
        CUDA_KERNEL_NODE_PARAMS_v1 params;
        long after[2];
    } given = {{function_of_add(), 1, 1, 1, 1, 1, 1, 0, arguments, nullptr}, {-1, -1}},
      read = given;

    cudaGraph_t graph;
    CUgraphNode node, culprit;
    CUgraphExec executable;
    CHECK(cudaGraphCreate(&graph, 0));
    OLD(cuGraphAddKernelNode, 10000, &node, graph, nullptr, size_t{0}, &given.params);
    OLD(cuGraphInstantiate, 10000, &executable, graph, &culprit, nullptr, size_t{0});
    CHECK(cudaGraphLaunch(executable, 0));

    amount = 10;
    OLD(cuGraphExecKernelNodeSetParams, 10010, executable, node, &given.params);
    CHECK(cudaGraphLaunch(executable, 0));

    amount = 100;
    CUgraphExecUpdateResult outcome;
    OLD(cuGraphKernelNodeSetParams, 10000, node, &given.params);
    OLD(cuGraphExecUpdate, 10020, executable, graph, &culprit, &outcome);
    EXPECT_EQ(outcome, CU_GRAPH_EXEC_UPDATE_SUCCESS);
    CHECK(cudaGraphLaunch(executable, 0));
    EXPECT_EQ(*number.download(), 111);

    OLD(cuGraphKernelNodeGetParams, 10000, node, &read.params);
    EXPECT_EQ(*(int *)read.params.kernelParams[1], 100);
    EXPECT(read.after[0] == -1 && read.after[1] == -1);
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
}

static void a_kernel_is_launched_with_the_calls_of_cuda_2()
{
    Buffer<int, 1> number;
    CUfunction function = function_of_add();
    OLD(cuFuncSetBlockShape, 2000, function, 1, 1, 1);
    OLD(cuParamSetv, 2000, function, 0, &number.device, unsigned{sizeof number.device});
    OLD(cuParamSeti, 2000, function, 8, 7u);
    OLD(cuParamSetSize, 2000, function, 12u);
    OLD(cuLaunch, 2000, function);
    EXPECT_EQ(*number.download(), 7);
}

static void a_batch_of_cuda_12_has_read_its_source_when_it_returns()
{
    Buffer<int, 1> number;
    cudaStream_t stream;
    int *source;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMallocHost(&source, sizeof *source));
    *source = 5;
    CHECK(cudaLaunchHostFunc(
        stream, [](void *) { usleep(20000); }, nullptr));
    CUmemcpyAttributes attributes = {CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL};
    size_t size = sizeof *source, start = 0, failed;
    OLD(cuMemcpyBatchAsync, 12080, &number.device, &source, &size, size_t{1}, &attributes, &start,
        size_t{1}, &failed, stream);
    *source = 6;
    CHECK(cudaStreamSynchronize(stream));
    EXPECT_EQ(*number.download(), 5);
    CHECK(cudaFreeHost(source));
    CHECK(cudaStreamDestroy(stream));
}

static void sizes_of_32_bits_saturate()
{
    size_t total;
    unsigned narrow[2] = {0, 1};
    OLD(cuDeviceTotalMem, 3020, &total, 0);
    OLD(cuDeviceTotalMem, 2000, narrow, 0);
    EXPECT(narrow[0] <= total && (total > 0xffffffff || narrow[0] == total) && narrow[1] == 1);
}

int main()
{
    RUN(a_graph_is_built_changed_and_updated_with_the_calls_of_cuda_10);
    RUN(a_kernel_is_launched_with_the_calls_of_cuda_2);
    RUN(a_batch_of_cuda_12_has_read_its_source_when_it_returns);
    RUN(sizes_of_32_bits_saturate);
}
