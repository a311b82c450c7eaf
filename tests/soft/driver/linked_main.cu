// With linked_part.cu, a program that is compiled in two parts (-rdc).
#include <cstdio>

extern __device__ int offset;
__device__ int shifted(int value);

__global__ void apply(int *value)
{
    offset += 1;
    *value = shifted(*value);
}

int main()
{
    int *value;
    if (cudaMallocManaged(&value, sizeof *value) != cudaSuccess)
        return 1;
    *value = 30;
    apply<<<1, 1>>>(value);
    cudaError_t error = cudaDeviceSynchronize();
    printf("%s %d\n", cudaGetErrorName(error), *value);
}
