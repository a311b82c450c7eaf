/* Somebody else's interposer. It finds one function with RTLD_NEXT, and one through a handle. */
#include <dlfcn.h>
#include <stdio.h>

#include "cuda/exports/driver.h"

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    __typeof__(cuMemAlloc) *next = dlsym(RTLD_NEXT, "cuMemAlloc_v2");
    fputs("traced allocation\n", stderr);
    return next(address, bytes);
}

CUresult cuMemFree(CUdeviceptr address)
{
    __typeof__(cuMemFree) *real = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuMemFree_v2");
    fputs("traced free\n", stderr);
    return real(address);
}
