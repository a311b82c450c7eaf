/* Usage: runtime_modules LIBRARY COUNT. Runs one kernel from each of the first COUNT modules. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdlib.h>

#include "base/macros.h"

static void (*launchers[1024])(int *sum, int kernel);
static size_t offered;

EXPORT void offer_module(void (*launch)(int *sum, int kernel))
{
    if (offered < ARRAY_SIZE(launchers))
        launchers[offered++] = launch;
}

int main(int argc, char **argv)
{
    if (argc != 3 || !dlopen(argv[1], RTLD_NOW))
        return 2;
    size_t count = strtoul(argv[2], NULL, 10);
    int *sum, result;
    if (count > offered || cudaMalloc((void **)&sum, sizeof *sum) ||
        cudaMemset(sum, 0, sizeof *sum))
        return 1;
    for (size_t i = 0; i < count; i++)
        launchers[i](sum, 0);
    return cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost) || result != (int)count;
}
