/* A stand-in driver under a name of its own, which lacks almost everything. */
#include "cuda/exports/driver.h"

CUresult cuDeviceGetCount(int *count)
{
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    static CUdeviceptr next = 0x10000;
    *address = next;
    next += bytes;
    return CUDA_SUCCESS;
}

CUresult cuLaunchGrid(CUfunction function, int width, int height)
{
    return CUDA_SUCCESS;
}

/* It is not linked -Bsymbolic, so this call comes back through the hook. */
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra)
{
    return cuLaunchGrid(function, 1, 1);
}
