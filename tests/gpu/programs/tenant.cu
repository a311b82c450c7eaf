/*
 * One process of a tenant. `tenant hold MIB` says whether it got that much memory, and keeps it
 * until its input ends. `tenant fault` runs a kernel that the device must stop.
 */
#include <vector>

#include "support/cuda_check.cuh"

constexpr char mark = 0x5a;

__global__ void store(int *place)
{
    *place = 1;
}

static void fault()
{
    void *held;
    CHECK(cudaMalloc(&held, 100 << 20));
    store<<<1, 1>>>(nullptr);
    EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

static void hold(size_t bytes)
{
    char *memory;
    cudaError_t error = cudaMalloc(&memory, bytes);
    if (error == cudaErrorMemoryAllocation) {
        puts("denied");
        return;
    }
    CHECK(error);
    CHECK(cudaMemset(memory, mark, bytes));
    CHECK(cudaDeviceSynchronize());
    puts("allowed");
    fflush(stdout);
    getchar();

    std::vector<char> end(1 << 20);
    CHECK(cudaMemcpy(end.data(), memory + bytes - end.size(), end.size(), cudaMemcpyDeviceToHost));
    EXPECT(end == std::vector<char>(end.size(), mark));
    CHECK(cudaFree(memory));
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "hold"))
        hold(strtoull(argv[2], nullptr, 10) << 20);
    else if (argc == 2 && !strcmp(argv[1], "fault"))
        fault();
    else
        FAIL("usage: %s hold MIB | fault", argv[0]);
}
