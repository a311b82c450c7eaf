// Hands 8 MiB of a managed allocation of 64 MiB to a kernel three times, and reads it in between.
#include "support/cuda_check.cuh"

constexpr size_t used = 8 << 20, page = 4096;

__global__ void bump(char *bytes)
{
    bytes[blockIdx.x * page]++;
}

int main()
{
    char *bytes;
    CHECK(cudaMallocManaged(&bytes, 8 * used));
    memset(bytes, 0, used);
    for (int round = 1; round <= 3; round++) {
        bump<<<used / page, 1>>>(bytes);
        bump<<<used / page, 1>>>(bytes);
        CHECK(cudaDeviceSynchronize());
        for (size_t at = 0; at < used; at += page)
            EXPECT(bytes[at] == 2 * round);
    }
}
