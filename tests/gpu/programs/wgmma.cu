/* A matrix product by a group of four warps, which only sm_90a has. It checks its own result. */
#include <cuda_fp16.h>

#include "support/cuda_check.cuh"

/* As wide as real kernels have it, so that a thread needs over 64 registers. */
constexpr int m = 64, n = 128, k = 16, threads = 128, each = m * n / threads;

/* Without swizzling, tiles of 8 by 8 lie 128 bytes apart along k, and 256 along the other side. */
__device__ unsigned long long describe(const half *matrix)
{
    unsigned long long address = __cvta_generic_to_shared(matrix);
    return (address & 0x3ffff) >> 4 | (128ull >> 4) << 16 | (256ull >> 4) << 32;
}

#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define TEN(t)                                                                                     \
    "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define SUMS "{" TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) "%60,%61,%62,%63}"

/* All elements of a matrix are equal, so the result does not depend on their order. */
__global__ void multiply_and_add(float *sums, float in_a, float in_b)
{
    __shared__ alignas(128) half a[m * k], b[n * k];
    for (int i = threadIdx.x; i < n * k; i += threads) {
        b[i] = in_b;
        if (i < m * k)
            a[i] = in_a;
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();

    float d[each], *own = &sums[threadIdx.x * each];
    for (int i = 0; i < each; i++)
        d[i] = own[i];
    asm volatile("{ .reg .pred add; setp.eq.u32 add, 0, 0; wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 " SUMS
                 ", %64, %65, add, 1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; }"
                 : SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)
                 : "l"(describe(a)), "l"(describe(b))
                 : "memory");
    for (int i = 0; i < each; i++)
        own[i] = d[i];
}

static void a_product_is_added()
{
    Buffer<float, m * n> sums;
    for (int i = 0; i < m * n; i++)
        sums[i] = i;
    sums.upload();
    multiply_and_add<<<1, threads>>>(sums.device, 2, 3);
    CHECK(cudaGetLastError());
    sums.download();
    for (int i = 0; i < m * n; i++)
        EXPECT_EQ(sums[i], i + 2 * 3 * k);
}

int main()
{
    RUN(a_product_is_added);
}
