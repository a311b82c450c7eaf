/* A library that starts CUDA while it is being loaded. */
#include <cuda.h>
#include <stdlib.h>

#include "base/macros.h"

__attribute__((constructor)) static void start(void)
{
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        abort();
}

EXPORT void plugin_run(void)
{
}
