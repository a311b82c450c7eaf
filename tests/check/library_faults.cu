/* Faults that take effect inside the device runtime ("memset") and inside Thrust ("thrust"). */
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>

#include "support/cuda_check.cuh"

constexpr int count = 100;

__global__ void clear_one_too_many(int *items)
{
    cudaMemsetAsync(items, 0, (count + 1) * sizeof *items);
}

int main(int argc, char **argv)
{
    int *items;
    CHECK(cudaMalloc(&items, count * sizeof *items));
    if (argc == 2 && strcmp(argv[1], "memset") == 0) {
        clear_one_too_many<<<1, 1>>>(items);
    } else {
        /* The last item lies where padding might. */
        CHECK(cudaMemset(items, 0, (count - 1) * sizeof *items));
        printf("%d\n", thrust::reduce(thrust::device, items, items + count));
    }
    CHECK(cudaFree(items));
}
