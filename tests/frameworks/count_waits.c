/* Preloaded, it counts a program's own waits for the device, and says the sum at exit. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/macros.h"

static atomic_uint waits;

static int wait_with(const char *name, void *handle)
{
    int (*wait)(void *) = dlsym(dlopen("libcudart.so.12", RTLD_LAZY | RTLD_NOLOAD), name);
    waits++;
    return wait(handle);
}

EXPORT int cudaStreamSynchronize(void *stream)
{
    return wait_with(__func__, stream);
}

EXPORT int cudaEventSynchronize(void *event)
{
    return wait_with(__func__, event);
}

__attribute__((destructor)) static void say(void)
{
    fprintf(stderr, "the program waited %u times\n", waits);
}
