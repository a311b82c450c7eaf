// An ordinary runtime program that meets a quota and a launch limit, and prints what it was told.
#include <cstdio>
#include <unistd.h>

__global__ void count(unsigned *launches)
{
    if (blockIdx.x == 0 && threadIdx.x == 0)
        ++*launches;
}

static void launch(int times, unsigned *launches)
{
    printf("launches");
    for (int i = 0; i < times; i++) {
        count<<<4, 256>>>(launches);
        printf(" %d", cudaGetLastError());
    }
    printf("\n");
}

int main()
{
    const size_t mib = 1 << 20;
    unsigned *first, *second, launches = 0;
    cudaError_t error = cudaMalloc(&first, 64 * mib);
    printf("64 MiB %d\n", error);
    if (error)
        return 1;
    error = cudaMalloc(&second, 100 * mib);
    printf("100 MiB %d, last error %d\n", error, cudaGetLastError());
    printf("free %d\n", cudaFree(first));
    printf("100 MiB %d\n", cudaMalloc(&second, 100 * mib));

    cudaMemset(second, 0, sizeof *second);
    launch(10, second);
    sleep(1);
    launch(2, second);
    error = cudaMemcpy(&launches, second, sizeof launches, cudaMemcpyDeviceToHost);
    printf("ran %u, copy %d\n", launches, error);
    return 0;
}
