#include "remote/worker/driver.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/diag.h"
#include "remote/worker/footprint.h"
#include "remote/worker/places.h"

struct driver driver;

static bool started;
static struct chip_choice wanted;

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
    const struct hook_services *hook = dlsym(RTLD_DEFAULT, HOOK_SERVICES_SYMBOL);
#define FIND(symbol)                                                                               \
    if (!hook || !(driver.own.symbol = hook->uncounted_call(#symbol)))                             \
        driver.own.symbol = driver.symbol;
    DRIVER_OWN_CALLS(FIND)
#undef FIND
    const struct driver_extension *extension =
        hook ? hook->driver_symbol(EXTENSION_SYMBOL) : dlsym(library, EXTENSION_SYMBOL);
    driver.writes_like_host = extension && extension->version >= 3 && extension->writes_like_host;
    driver.ipc = extension && extension->version >= 4 ? extension->ipc : NULL;
    driver.hook = hook;
    if (hook)
        hook->bound_host_memory(footprint_has_room_for_swap);
    if (wanted.chip && extension && extension->version >= 7 && extension->choose_chip)
        extension->choose_chip(wanted);
    return CUDA_SUCCESS;
}

/* Each client has a worker and a driver of its own, so each can have the chip that it needs. */
CUresult work_remote_want_chip(struct job *job, uint32_t architecture, uint32_t is_set)
{
    const struct chip *chip = chip_for(architecture);
    if (started || !chip || chip->architecture != architecture)
        return CUDA_ERROR_INVALID_VALUE;
    wanted = (struct chip_choice){chip, is_set};
    return CUDA_SUCCESS;
}

/*
 * A driver takes device addresses from mmap, which hands out the highest gap that fits. With every
 * gap above the arena taken, they fall inside it.
 */
static void steer(struct region arena)
{
#ifdef KERF_SANITIZED
    /* A sanitizer needs the gaps, and runs only with the software device. */
    char setting[48];
    snprintf(setting, sizeof setting, "%#" PRIx64 ":%" PRIu64, arena.start, arena.size);
    setenv("KERF_SOFT_ARENA", setting, 1);
#else
    for (uint64_t size = UINT64_C(1) << 46; size >= MIB;) {
        uint64_t gap = places_reserve(0, size);
        if (gap >= arena.start + arena.size)
            continue;
        if (gap)
            places_unreserve((struct region){gap, size});
        size /= 2;
    }
#endif
}

CUresult driver_start(struct region arena)
{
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
