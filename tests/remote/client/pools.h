/* What the scenarios of device pools share. */
#ifndef KERF_TESTS_REMOTE_CLIENT_POOLS_H
#define KERF_TESTS_REMOTE_CLIENT_POOLS_H

#include "remote/client/scenario.h"

static inline CUmemoryPool new_pool(uint64_t threshold)
{
    CUmemoryPool pool;
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location.type = CU_MEM_LOCATION_TYPE_DEVICE}));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    return pool;
}

static inline CUdeviceptr take(CUmemoryPool pool, size_t size, CUstream stream)
{
    CUdeviceptr address;
    OK(cuMemAllocFromPoolAsync(&address, size, pool, stream));
    return address;
}

#define FIGURE(pool, name) figure(pool, CU_MEMPOOL_ATTR_##name)

static inline uint64_t figure(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    uint64_t value;
    OK(cuMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

static inline size_t free_bytes(void)
{
    size_t free, total;
    OK(cuMemGetInfo(&free, &total));
    return free;
}

#endif
