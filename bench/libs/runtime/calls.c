/* Prints, for some calls, the nanoseconds through our runtime and straight to the driver. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "libs/runtime/abi.h"

/* Many short rounds, so that on a busy machine some run undisturbed. */
#define CALLS 10000
#define ROUNDS 300

/* Stands for a kernel's host function. */
static const char stub;
static const dim3 one = {1, 1, 1};
static cudaKernel_t token;
static CUfunction function;
static __typeof__(cuLaunchKernel) *driver_launch;
static __typeof__(cuMemAlloc) *driver_allocate;
static __typeof__(cuMemFree) *driver_free;

/* What nvcc writes for <<<1, 1>>>. */
static int launch_with_chevrons(void)
{
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
    return __cudaPushCallConfiguration(one, one, 0, NULL) ||
           __cudaPopCallConfiguration(&grid, &block, &shared, &stream) ||
           __cudaLaunchKernel(token, grid, block, NULL, shared, stream);
}

static int launch_by_address(void)
{
    return cudaLaunchKernel(&stub, one, one, NULL, 0, NULL);
}

static int launch_directly(void)
{
    return driver_launch(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

static int allocate_and_free(void)
{
    void *memory;
    return cudaMalloc(&memory, 256) || cudaFree(memory);
}

static int allocate_and_free_directly(void)
{
    CUdeviceptr memory;
    return driver_allocate(&memory, 256) || driver_free(memory);
}

static double best_ns(int (*call)(void))
{
    uint64_t best = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_now_ns();
        for (int i = 0; i < CALLS; i++)
            if (call())
                abort();
        best = min_u64(best, clock_now_ns() - start);
    }
    return (double)best / CALLS;
}

int main(void)
{
    void **binary = __cudaRegisterFatBinary("the driver that does nothing reads no image");
    __cudaRegisterFunction(binary, &stub, NULL, "kernel");
    __cudaRegisterFatBinaryEnd(binary);
    if (__cudaGetKernel(&token, &stub) || cudaGetFuncBySymbol(&function, &stub))
        return 1;

    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    driver_launch = dlsym(driver, "cuLaunchKernel");
    driver_allocate = dlsym(driver, "cuMemAlloc_v2");
    driver_free = dlsym(driver, "cuMemFree_v2");

    double direct = best_ns(launch_directly);
    printf("`<<<...>>>`\t%f\t%f\n", best_ns(launch_with_chevrons), direct);
    printf("`cudaLaunchKernel`\t%f\t%f\n", best_ns(launch_by_address), direct);
    printf("`cudaMalloc` and `cudaFree`\t%f\t%f\n", best_ns(allocate_and_free),
           best_ns(allocate_and_free_directly));
    return 0;
}
