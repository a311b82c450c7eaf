// One variable of each kind.
__device__ float table[1 << 20];
__device__ double primes[4] = {2, 3, 5, 7};
__constant__ int weights[1024];
__managed__ char shared_with_host[1024];

__global__ void use_all(int at)
{
    table[at] = primes[at] * weights[at] + shared_with_host[at];
}
