// Reads each kind of fresh memory, and expects zeros.
#include <cuda.h>

#include <vector>

#include "support/cuda_check.cuh"

#define DRIVER(name, ...) EXPECT_EQ(driver_call(#name, 12000, __VA_ARGS__), CUDA_SUCCESS)

constexpr size_t BLOCK = 2 << 20;

__device__ unsigned set_words;

__global__ void look(const unsigned *words)
{
    if (words[blockIdx.x * blockDim.x + threadIdx.x])
        atomicAdd(&set_words, 1);
}

__global__ void mark(unsigned *word)
{
    *word = 7;
}

static unsigned count_set(const void *start = nullptr, size_t size = 0)
{
    unsigned count;
    if (size)
        look<<<size / 1024, 256>>>((const unsigned *)start);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpyFromSymbol(&count, set_words, sizeof count));
    return count;
}

static void plain_managed_and_pitched_memory()
{
    void *start;
    size_t pitch;
    CHECK(cudaMalloc(&start, BLOCK));
    EXPECT(count_set(start, BLOCK) == 0);
    CHECK(cudaMallocManaged(&start, BLOCK));
    EXPECT(count_set(start, BLOCK) == 0);
    // The rows are shorter than the pitch, and what lies between them counts too.
    CHECK(cudaMallocPitch(&start, &pitch, 1000, 64));
    EXPECT(count_set(start, pitch * 64) == 0);
}

static void physical_memory()
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    DRIVER(cuMemCreate, &handle, BLOCK, &properties, 0ull);
    DRIVER(cuMemAddressReserve, &address, BLOCK, 0ul, 0ull, 0ull);
    DRIVER(cuMemMap, address, BLOCK, 0ul, handle, 0ull);
    DRIVER(cuMemSetAccess, address, BLOCK, &access, 1ul);
    EXPECT(count_set((void *)address, BLOCK) == 0);
}

static void arrays()
{
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    std::vector<int> texels(1024 * 1024, 1);
    CHECK(cudaMallocArray(&array, &format, 1024, 1024));
    CHECK(cudaMemcpy2DFromArray(texels.data(), 4096, array, 0, 0, 4096, 1024, cudaMemcpyDefault));
    EXPECT(texels == std::vector<int>(texels.size()));
}

// The pool gives the block back at each wait, and then gains one at the same address.
static void all_of_a_pools_new_block()
{
    for (int round = 0; round < 3; round++) {
        void *start;
        CHECK(cudaMallocAsync(&start, 4, nullptr));
        EXPECT(count_set((void *)((size_t)start / BLOCK * BLOCK), BLOCK) == 0);
        CHECK(cudaFreeAsync(start, nullptr));
        CHECK(cudaDeviceSynchronize());
    }
}

static void allocating_neither_waits_for_the_stream_nor_disturbs_it()
{
    cudaStream_t held, other;
    unsigned *flag, *first, *second, *large, value;
    CHECK(cudaMalloc(&flag, 2 * sizeof *flag));
    CHECK(cudaStreamCreateWithFlags(&held, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    CHECK(cudaMallocAsync(&first, 4, held));
    mark<<<1, 1, 0, held>>>(first);
    CHECK(cudaStreamSynchronize(held));
    DRIVER(cuStreamWaitValue32, held, flag, 7u, 0u);
    CHECK(cudaMemcpyAsync(flag + 1, first, 4, cudaMemcpyDefault, held));
    CHECK(cudaFreeAsync(first, held));
    CHECK(cudaMallocAsync(&second, 4, held));
    CHECK(cudaMallocAsync(&large, 4 * BLOCK, held));
    mark<<<1, 1, 0, other>>>(flag);
    EXPECT(count_set(large, 4 * BLOCK) == 0);
    CHECK(cudaMemcpy(&value, flag + 1, 4, cudaMemcpyDefault));
    EXPECT_EQ(value, 7);
}

static void what_a_graph_allocates_and_no_node_is_added()
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    unsigned *words;
    size_t nodes;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&words, BLOCK, stream));
    look<<<BLOCK / 1024, 256, 0, stream>>>(words);
    CHECK(cudaFreeAsync(words, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphGetNodes(graph, nullptr, &nodes));
    EXPECT_EQ(nodes, 3);
    CHECK(cudaGraphInstantiate(&executable, graph));
    for (int round = 0; round < 2; round++) {
        CHECK(cudaGraphLaunch(executable, stream));
        EXPECT(count_set() == 0);
        CHECK(cudaDeviceGraphMemTrim(0));
    }
}

int main()
{
    RUN(plain_managed_and_pitched_memory);
    RUN(physical_memory);
    RUN(arrays);
    RUN(all_of_a_pools_new_block);
    RUN(allocating_neither_waits_for_the_stream_nor_disturbs_it);
    RUN(what_a_graph_allocates_and_no_node_is_added);
}
