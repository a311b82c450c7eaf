/* A library that links the driver, and shows what its own look-ups find. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

static const char *home_of(void *function)
{
    Dl_info info;
    return function && dladdr(function, &info) ? basename(info.dli_fname) : "nowhere";
}

EXPORT void plugin_run(void)
{
    CUdeviceptr address;
    __typeof__(cuMemAlloc) *found = dlsym(RTLD_DEFAULT, "cuMemAlloc_v2");
    printf("linked %d\n", cuMemAlloc(&address, GIB));
    printf("default %d\n", found ? (int)found(&address, GIB) : -1);
    printf("own name by default: %s\n", home_of(dlsym(RTLD_DEFAULT, "plugin_run")));
    printf("own name next: %s\n", home_of(dlsym(RTLD_NEXT, "plugin_run")));
    printf("unwrapped next: %s\n", home_of(dlsym(RTLD_NEXT, "cuDeviceGet")));
    printf("wrapped next: %s\n", home_of(dlsym(RTLD_NEXT, "cuMemAlloc_v2")));
}
