/* A library that uses CUDA while it is being loaded: as it is linked, and by its own look-up. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"

#ifdef WITH_UNDEFINED
void never_defined(void);
#endif

static int linked, looked_up;

__attribute__((constructor)) static void start(void)
{
    CUcontext context;
    CUdeviceptr address;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        abort();
    __typeof__(cuMemAlloc) *found = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuMemAlloc_v2");
    linked = cuMemAlloc(&address, GIB);
    looked_up = found(&address, GIB);
}

EXPORT void plugin_run(void)
{
#ifdef WITH_UNDEFINED
    if (linked < 0)
        never_defined();
#endif
    dprintf(1, "%d %d\n", linked, looked_up);
}
