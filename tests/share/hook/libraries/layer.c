/* A layer beneath the hook that adds a red zone to allocations, and wraps one call of its own. */
#include "share/hook/layer.h"

#include <cuda.h>
#include <stdio.h>

static __typeof__(cuMemAlloc) *real_allocate;
static __typeof__(cuDeviceGet) *real_get;

static CUresult allocate(CUdeviceptr *address, size_t bytes)
{
    fprintf(stderr, "layer asked for %zu\n", bytes);
    return real_allocate(address, bytes + GIB);
}

static CUresult get(CUdevice *device, int ordinal)
{
    return real_get(device, ordinal);
}

static void attach(const struct hook_services *services)
{
    fprintf(stderr, "attached %d\n", services->driver_symbol("cuDeviceGet") == real_get);
}

static const struct hook_layer_entry entries[] = {
    {"cuMemAlloc_v2", allocate, (void **)&real_allocate},
    {"cuDeviceGet", get, (void **)&real_get},
};

const struct hook_layer kerf_hook_layer = {HOOK_LAYER_VERSION, entries, ARRAY_SIZE(entries),
                                           attach};
