/*
 * What came with compute capability 9.0. `sm90 CASE` checks its own result, or exits with 77 where
 * the device says that it lacks the feature.
 */
#include <cooperative_groups.h>
#include <cuda.h>

#include "support/cuda_check.cuh"

constexpr int threads = 32, cluster_size = 4;
using Numbers = Buffer<unsigned, cluster_size * threads>;

static void needs(CUdevice_attribute attribute, const char *what)
{
    int value = 0;
    CHECK(cudaFree(nullptr));
    EXPECT_EQ(driver_call("cuDeviceGetAttribute", 12000, &value, attribute, 0), CUDA_SUCCESS);
    if (!value) {
        printf("needs %s, which this device says that it lacks\n", what);
        exit(77);
    }
}

__device__ unsigned shared_address(const void *pointer)
{
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/* One lane is elected, and each lane's register goes to its own word of an 8 by 8 matrix. */
__global__ void elect_and_store(unsigned *out)
{
    __shared__ alignas(16) unsigned matrix[threads];
    unsigned lane = threadIdx.x, elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(elected));
    asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};"
                 :
                 : "r"(shared_address(&matrix[lane % 8 * 4])), "r"(lane * 3)
                 : "memory");
    __syncwarp();
    out[lane] = matrix[threads - 1 - lane] + 1000 * __reduce_add_sync(~0u, elected);
}

static void warps()
{
    Numbers out;
    elect_and_store<<<1, threads>>>(out.device);
    out.download();
    for (int i = 0; i < threads; i++)
        EXPECT_EQ(out[i], 1000 + (threads - 1 - i) * 3);
}

__global__ void read_next_block(unsigned *out)
{
    __shared__ unsigned own[threads];
    cooperative_groups::cluster_group group = cooperative_groups::this_cluster();
    unsigned index = blockIdx.x * threads + threadIdx.x;
    own[threadIdx.x] = index;
    group.sync();
    out[index] = group.map_shared_rank(own, (group.block_rank() + 1) % cluster_size)[threadIdx.x];
    /* A block's shared memory must outlast its readers. */
    group.sync();
}

static void cluster()
{
    needs(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, "clusters");
    Numbers out;
    cudaLaunchAttribute shape = {cudaLaunchAttributeClusterDimension};
    shape.val.clusterDim = {cluster_size, 1, 1};
    cudaLaunchConfig_t launch = {cluster_size, threads, 0, nullptr, &shape, 1};
    CHECK(cudaLaunchKernelEx(&launch, read_next_block, out.device));
    out.download();
    for (int i = 0; i < cluster_size * threads; i++)
        EXPECT_EQ(out[i], (i + threads) % (cluster_size * threads));
}

/* Has `copy` bring a tile to shared memory, and writes that out backwards. */
template <typename Copy> __device__ void reverse_tile(unsigned *out, Copy copy)
{
    __shared__ alignas(128) unsigned tile[threads];
    __shared__ unsigned long long arrival;
    unsigned barrier = shared_address(&arrival), done = 0;
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;"
                     "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     :
                     : "r"(barrier), "n"(sizeof tile)
                     : "memory");
        copy(shared_address(tile), barrier);
    }
    __syncthreads();
    while (!done)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0;"
                     "selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(barrier)
                     : "memory");
    out[threadIdx.x] = tile[threads - 1 - threadIdx.x];
}

/* Both kernels take the second tile of `in`. */
__global__ void copy_in_bulk(unsigned *out, const unsigned *in)
{
    reverse_tile(out, [&](unsigned tile, unsigned barrier) {
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1], %2, [%3];"
                     :
                     : "r"(tile), "l"(__cvta_generic_to_global(in + threads)), "n"(threads * 4),
                       "r"(barrier)
                     : "memory");
    });
}

__global__ void copy_by_map(unsigned *out, const __grid_constant__ CUtensorMap in)
{
    reverse_tile(out, [&](unsigned tile, unsigned barrier) {
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3}], [%4];"
                     :
                     : "r"(tile), "l"(&in), "r"(0), "r"(1), "r"(barrier)
                     : "memory");
    });
}

template <typename Launch> static void expect_second_tile_reversed(Launch launch)
{
    Numbers in, out;
    for (int i = 0; i < cluster_size * threads; i++)
        in[i] = i;
    in.upload();
    launch(out.device, in.device);
    out.download();
    for (int i = 0; i < threads; i++)
        EXPECT_EQ(out[i], 2 * threads - 1 - i);
}

static void bulk_copy()
{
    expect_second_tile_reversed(
        [](unsigned *out, unsigned *in) { copy_in_bulk<<<1, threads>>>(out, in); });
}

static void tensor_map()
{
    needs(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED, "tensor maps");
    expect_second_tile_reversed([](unsigned *out, unsigned *in) {
        alignas(64) CUtensorMap map;
        cuuint64_t sizes[] = {threads, cluster_size}, strides[] = {threads * sizeof *in};
        cuuint32_t box[] = {threads, 1}, steps[] = {1, 1};
        EXPECT_EQ(driver_call("cuTensorMapEncodeTiled", 12000, &map, CU_TENSOR_MAP_DATA_TYPE_UINT32,
                              2, in, sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                              CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                              CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                  CUDA_SUCCESS);
        copy_by_map<<<1, threads>>>(out, map);
    });
}

#define RUN_IF_NAMED(test)                                                                         \
    if (argc == 2 && !strcmp(argv[1], #test)) {                                                    \
        RUN(test);                                                                                 \
        return 0;                                                                                  \
    }

int main(int argc, char **argv)
{
    RUN_IF_NAMED(warps)
    RUN_IF_NAMED(cluster)
    RUN_IF_NAMED(bulk_copy)
    RUN_IF_NAMED(tensor_map)
    FAIL("usage: %s warps | cluster | bulk_copy | tensor_map", argv[0]);
}
