/* One module of 32 kernels. It defines no global name, so a library can hold it many times. */
#include <utility>

extern "C" void offer_module(void (*launch)(int *sum, int kernel));

template <int step> static __global__ void add(int *sum)
{
    int mixed = 0;
#pragma unroll
    for (int i = 0; i < 40; i++)
        mixed += (threadIdx.x * (i + step)) % (i + 3);
    atomicAdd(sum, mixed + step + 1);
}

template <int... steps>
static void launch_one(int *sum, int kernel, std::integer_sequence<int, steps...>)
{
    void (*const kernels[])(int *) = {add<steps>...};
    kernels[kernel]<<<1, 1>>>(sum);
}

static void launch(int *sum, int kernel)
{
    launch_one(sum, kernel, std::make_integer_sequence<int, 32>());
}

__attribute__((constructor)) static void offer()
{
    offer_module(launch);
}
