/* The device runtime: kernels that launch kernels, copy, allocate and ask about the device. */
#include <assert.h>

#include "support/cuda_check.cuh"

#define DEVICE_CHECK(call)                                                                         \
    do {                                                                                           \
        cudaError_t error_ = (call);                                                               \
        assert(error_ == cudaSuccess);                                                             \
    } while (0)

__global__ void branch(int *leaves, int depth)
{
    if (depth == 0)
        atomicAdd(leaves, 1);
    else
        branch<<<2, 2, 0, cudaStreamFireAndForget>>>(leaves, depth - 1);
}

static void a_launch_ends_only_with_all_its_descendants()
{
    Buffer<int, 1> leaves;
    branch<<<1, 1>>>(leaves.device, 4);
    EXPECT_EQ(*leaves.download(), 256);
}

__global__ void append(int *number, int digit)
{
    *number = *number * 10 + digit;
}

__global__ void append_through_a_child(int *number, int digit)
{
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, digit);
}

__global__ void order(int *number)
{
    cudaStream_t first, second;
    cudaEvent_t done;
    DEVICE_CHECK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    DEVICE_CHECK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    DEVICE_CHECK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
    append_through_a_child<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 4);
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(number, 5);
    append_through_a_child<<<1, 1, 0, first>>>(number, 1);
    append<<<1, 1, 0, first>>>(number, 2);
    DEVICE_CHECK(cudaEventRecord(done, first));
    DEVICE_CHECK(cudaStreamWaitEvent(second, done, 0));
    append<<<1, 1, 0, second>>>(number, 3);
    DEVICE_CHECK(cudaEventDestroy(done));
    DEVICE_CHECK(cudaStreamDestroy(first));
    DEVICE_CHECK(cudaStreamDestroy(second));
}

static void streams_events_and_tail_launches_keep_their_order()
{
    Buffer<int, 1> number;
    order<<<1, 1>>>(number.device);
    append<<<1, 1>>>(number.device, 6);
    EXPECT_EQ(*number.download(), 123456);
}

__global__ void count_down(int *steps, int left)
{
    ++*steps;
    if (left)
        count_down<<<1, 1, 0, cudaStreamTailLaunch>>>(steps, left - 1);
}

static void a_chain_of_tail_launches_can_be_long()
{
    Buffer<int, 1> steps;
    count_down<<<1, 1>>>(steps.device, 999);
    EXPECT_EQ(*steps.download(), 1000);
}

struct Table {
    char tag;
    int values[200];
};

__global__ void reverse(char offset, Table table, int *out)
{
    extern __shared__ int room[];
    room[threadIdx.x] = table.values[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = room[blockDim.x - 1 - threadIdx.x] + table.tag + offset;
}

__global__ void reverse_in_each_thread(int *out)
{
    Table table = {(char)threadIdx.x};
    for (int i = 0; i < 200; i++)
        table.values[i] = i * 100;
    reverse<<<1, 200, sizeof table.values>>>(1, table, out + threadIdx.x * 200);
}

static void each_thread_passes_its_own_parameters()
{
    Buffer<int, 40 * 200> out;
    reverse_in_each_thread<<<1, 40>>>(out.device);
    out.download();
    for (int i = 0; i < 40 * 200; i++)
        EXPECT_EQ(out[i], (199 - i % 200) * 100 + i / 200 + 1);
}

__global__ void launch_badly_in_odd_threads(int *errors, char *name)
{
    branch<<<1, threadIdx.x % 2 ? 2000 : 1>>>(errors + 4, 0);
    cudaError_t peeked = cudaPeekAtLastError(), taken = cudaGetLastError();
    assert(peeked == taken && cudaGetLastError() == cudaSuccess);
    errors[threadIdx.x] = taken;
    for (const char *text = cudaGetErrorName(taken); threadIdx.x == 1 && *text;)
        *name++ = *text++;
}

static void each_thread_has_its_own_last_error()
{
    Buffer<int, 5> errors;
    Buffer<char, 64> name;
    launch_badly_in_odd_threads<<<1, 4>>>(errors.device, name.device);
    errors.download();
    for (int i = 0; i < 4; i++)
        EXPECT_EQ(errors[i], i % 2 ? cudaErrorInvalidConfiguration : cudaSuccess);
    EXPECT_EQ(errors[4], 2);
    EXPECT(strcmp(name.download(), "cudaErrorInvalidConfiguration") == 0);
}

__global__ void release(char *memory)
{
    DEVICE_CHECK(cudaFree(memory));
}

/* `out` is two cubes of 4 bytes a side, and then 16 bytes. */
__global__ void move_bytes(char *out)
{
    const cudaMemcpyKind kind = cudaMemcpyDeviceToDevice;
    char *scratch;
    DEVICE_CHECK(cudaMalloc(&scratch, 16));
    DEVICE_CHECK(cudaMemsetAsync(scratch, 1, 16, 0));
    DEVICE_CHECK(cudaMemset2DAsync(scratch, 4, 2, 1, 3, 0));
    DEVICE_CHECK(cudaMemcpyAsync(out + 128, scratch, 8, kind, 0));
    DEVICE_CHECK(cudaMemcpy2DAsync(out + 136, 2, scratch, 4, 2, 4, kind, 0));
    release<<<1, 1>>>(scratch);

    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {out, 4, 4, 4};
    copy.dstPtr = {out + 64, 4, 4, 4};
    copy.dstPos = {1, 2, 1};
    copy.extent = {3, 1, 2};
    copy.kind = kind;
    DEVICE_CHECK(cudaMemset3DAsync(copy.srcPtr, 7, {2, 3, 2}, 0));
    DEVICE_CHECK(cudaMemcpy3DAsync(&copy, 0));
}

static void kernels_allocate_fill_and_copy()
{
    Buffer<char, 144> out;
    move_bytes<<<1, 1>>>(out.device);
    EXPECT(memcmp(out.download() + 128, "\2\1\1\1\2\1\1\1\2\1\2\1\2\1\1\1", 16) == 0);
    for (int i = 0; i < 64; i++) {
        int x = i % 4, y = i / 4 % 4, z = i / 16;
        EXPECT_EQ(out[i], x < 2 && y < 3 && z < 2 ? 7 : 0);
        EXPECT_EQ(out[64 + i], (x == 1 || x == 2) && y == 2 && (z == 1 || z == 2) ? 7 : 0);
    }
}

struct Answers {
    int device, multiprocessors, blocks;
    size_t heap;
    cudaFuncAttributes function;
};

__global__ void __launch_bounds__(128) ask(Answers *answers)
{
    DEVICE_CHECK(cudaGetDevice(&answers->device));
    DEVICE_CHECK(cudaDeviceGetAttribute(&answers->multiprocessors, cudaDevAttrMultiProcessorCount,
                                        answers->device));
    DEVICE_CHECK(cudaDeviceGetLimit(&answers->heap, cudaLimitMallocHeapSize));
    DEVICE_CHECK(cudaFuncGetAttributes(&answers->function, (const void *)ask));
    DEVICE_CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&answers->blocks,
                                                               (const void *)append, 256, 0));
}

static void kernels_get_the_answers_that_the_host_gets()
{
    Buffer<Answers, 1> answers;
    Answers host;
    ask<<<1, 1>>>(answers.device);
    CHECK(cudaGetDevice(&host.device));
    CHECK(cudaDeviceGetAttribute(&host.multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    CHECK(cudaDeviceGetLimit(&host.heap, cudaLimitMallocHeapSize));
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&host.blocks, append, 256, 0));
    EXPECT_EQ(answers.download()->device, host.device);
    EXPECT_EQ(answers[0].multiprocessors, host.multiprocessors);
    EXPECT_EQ(answers[0].heap, host.heap);
    EXPECT_EQ(answers[0].blocks, host.blocks);
    EXPECT_EQ(answers[0].function.maxThreadsPerBlock, 128);
}

/* What Numba's grid.sync() calls. */
__global__ void pass_round(int *values, int rounds)
{
    unsigned long long grid = cudaCGGetIntrinsicHandle(cudaCGScopeGrid);
    int count = gridDim.x * blockDim.x, own = blockIdx.x * blockDim.x + threadIdx.x;
    for (int round = 0; round < rounds; round++) {
        int taken = values[(own + blockDim.x) % count];
        cudaCGSynchronize(grid, 0);
        values[own] = taken + own;
        cudaCGSynchronize(grid, 0);
    }
}

static void the_runtimes_grid_barrier_holds()
{
    Buffer<int, 6 * 64> values;
    int rounds = 6;
    void *arguments[] = {&values.device, &rounds};
    CHECK(cudaLaunchCooperativeKernel(pass_round, 6, 64, arguments));
    values.download();
    for (int i = 0; i < 6 * 64; i++)
        EXPECT_EQ(values[i], i % 64 * 6 + 15 * 64);
}

static void a_kernel_that_launches_is_not_cooperative_and_replaces_none_that_does_not()
{
    int *number = nullptr, digit = 0;
    void *arguments[] = {&number, &digit};
    CHECK_REFUSED(cudaLaunchCooperativeKernel((void *)append_through_a_child, 1, 1, arguments));

    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t instance;
    cudaKernelNodeParams params = {(void *)append, 1, 1, 0, arguments, nullptr};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params));
    CHECK(cudaGraphInstantiate(&instance, graph));
    params.func = (void *)append_through_a_child;
    CHECK_REFUSED(cudaGraphExecKernelNodeSetParams(instance, node, &params));
    CHECK(cudaGraphExecDestroy(instance));
    CHECK(cudaGraphDestroy(graph));
}

int main()
{
    RUN(a_launch_ends_only_with_all_its_descendants);
    RUN(a_kernel_that_launches_is_not_cooperative_and_replaces_none_that_does_not);
    RUN(streams_events_and_tail_launches_keep_their_order);
    RUN(a_chain_of_tail_launches_can_be_long);
    RUN(each_thread_passes_its_own_parameters);
    RUN(each_thread_has_its_own_last_error);
    RUN(kernels_allocate_fill_and_copy);
    RUN(kernels_get_the_answers_that_the_host_gets);
    RUN(the_runtimes_grid_barrier_holds);
}
