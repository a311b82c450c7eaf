/* Stands in for one of several runtimes in a process, and says which it is. */
#include <cuda.h>
#include <stdio.h>

#include "base/macros.h"

EXPORT int cudaRuntimeGetVersion(int *version)
{
    *version = 0;
    return 0;
}

EXPORT int cudaMalloc(void **pointer, size_t bytes)
{
    puts(RUNTIME_NAME);
    return cuMemAlloc((CUdeviceptr *)pointer, bytes);
}
