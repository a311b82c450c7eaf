/* A library with device code of its own, for scenarios.cu to open and close. */
__device__ int total = 10;

__global__ void add(int amount)
{
    total += amount;
}

/* Returns the new total, or -1. */
extern "C" int plugin_add(int amount)
{
    int result;
    add<<<1, 1>>>(amount);
    return cudaMemcpyFromSymbol(&result, total, sizeof result) ? -1 : result;
}
