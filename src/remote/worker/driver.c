#include "remote/worker/driver.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/diag.h"
#include "cuda/extension.h"

struct driver driver;

static CUresult absent(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult load(void)
{
    static const char *const names[] = {DRIVER_SYMBOLS(CUDA_NAME) NULL};
    void *library = cuda_open(CUDA_DRIVER, names, &driver, absent);
    if (!library) {
        diag("the server has no CUDA driver: %s; install one, or serve the software device",
             dlerror());
        return CUDA_ERROR_NO_DEVICE;
    }
    const struct driver_extension *extension = dlsym(library, EXTENSION_SYMBOL);
    driver.is_software = extension && extension->check;
    return CUDA_SUCCESS;
}

/*
 * NVIDIA's driver takes device addresses from mmap, which hands out the highest gap that fits. With
 * every gap above the arena taken, they fall inside it.
 */
static void fill_gaps_above(uint64_t end)
{
#ifndef KERF_SANITIZED
    for (uint64_t size = UINT64_C(1) << 46; size >= MIB;) {
        void *gap = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (gap != MAP_FAILED && (uint64_t)gap >= end)
            continue;
        if (gap != MAP_FAILED)
            munmap(gap, size);
        size /= 2;
    }
#endif
}

static void steer(struct region arena)
{
    if (driver.is_software) {
        char setting[48];
        snprintf(setting, sizeof setting, "%#" PRIx64 ":%" PRIu64, arena.start, arena.size);
        setenv("KERF_SOFT_ARENA", setting, 1);
    } else {
        fill_gaps_above(arena.start + arena.size);
    }
}

CUresult driver_start(struct region arena)
{
    static bool started;
    static CUresult result;
    if (LIKELY(started))
        return result;
    started = true;
    result = load();
    if (result)
        return result;
    if (arena.size)
        steer(arena);
    return result = driver.cuInit(0);
}
