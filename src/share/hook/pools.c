#include "share/hook/pools.h"

#include <stdlib.h>

#include "share/hook/account.h"
#include "share/hook/state.h"
#include "share/swap/swap.h"

struct pool {
    struct pool *next;
    CUmemoryPool handle;
    struct device *device;
    uint64_t used; /* handed out, or claimed */
    uint64_t held; /* charged; never less than `used` */
    unsigned overdrafts;
    bool overdrawn; /* since its last overdraft the tenant has not been seen within its quota */
    /* The driver keeps a destroyed pool's memory until all of it is freed, but answers no more. */
    bool destroyed;
};

static void lock(void)
{
    pthread_mutex_lock(&hook.pools.lock);
}

/* Also forgets the pools that are gone. */
static void unlock(void)
{
    bool in_use = false;
    for (struct pool **link = &hook.pools.first, *pool; (pool = *link);) {
        if (pool->destroyed && !pool->used) {
            if (pool->held)
                tenant_release(pool->device->budget, pool->held);
            *link = pool->next;
            free(pool);
        } else {
            in_use |= pool->held > 0;
            link = &pool->next;
        }
    }
    hook.pools.in_use = in_use;
    pthread_mutex_unlock(&hook.pools.lock);
}

static struct pool *find(CUmemoryPool handle, const struct device *device)
{
    struct pool *pool = hook.pools.first;
    while (pool &&
           (pool->destroyed || pool->handle != handle || (!handle && pool->device != device)))
        pool = pool->next;
    return pool;
}

struct pool *pool_find(CUmemoryPool handle)
{
    lock();
    struct pool *pool = find(handle, NULL);
    unlock();
    return pool;
}

struct pool *pool_register(CUmemoryPool handle, struct device *device)
{
    lock();
    struct pool *pool = find(handle, device);
    if (!pool && (pool = malloc(sizeof *pool))) {
        *pool = (struct pool){.next = hook.pools.first, .handle = handle, .device = device};
        hook.pools.first = pool;
    } else if (pool && !pool->held && pool->device != device) {
        pool->device = device; /* the handle was once passed when it named no pool */
    }
    unlock();
    return pool;
}

struct device *pool_device(const struct pool *pool)
{
    return pool->device;
}

/* Where the driver does not say, the pool is taken to hold what it has handed out. */
static uint64_t true_size(const struct pool *pool)
{
    cuuint64_t bytes = 0;
    CUstreamCaptureMode mode = captures_relax();
    CUresult result =
        pool->handle
            ? driver.cuMemPoolGetAttribute(pool->handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                                           &bytes)
            : driver.cuDeviceGetGraphMemAttribute(device_ordinal(pool->device),
                                                  CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes);
    captures_restore(mode);
    return max_u64(result ? 0 : bytes, pool->used);
}

static void measure(struct pool *pool)
{
    if (pool->destroyed)
        return;
    uint64_t size = true_size(pool);
    struct tenant_device *budget = pool->device->budget;
    if (size < pool->held) {
        tenant_release(budget, pool->held - size);
    } else if (size > pool->held && !tenant_reserve(budget, size - pool->held)) {
        tenant_charge(budget, size - pool->held);
        pool->overdrafts++;
        pool->overdrawn = true;
    }
    pool->held = size;
}

static bool trim(struct device *device)
{
    CUstreamCaptureMode mode = captures_relax();
    bool gave_room = false;
    for (struct pool *pool = hook.pools.first; pool; pool = pool->next) {
        uint64_t before = pool->held;
        if (pool->device != device || pool->destroyed || before == pool->used)
            continue;
        if (pool->handle)
            driver.cuMemPoolTrimTo(pool->handle, 0);
        else
            driver.cuDeviceGraphMemTrim(device_ordinal(device));
        measure(pool);
        gave_room |= pool->held < before;
    }
    captures_restore(mode);
    return gave_room;
}

bool pools_trim(struct device *device)
{
    if (!hook.pools.in_use)
        return false;
    lock();
    bool gave_room = trim(device);
    unlock();
    return gave_room;
}

/* What an overdrawn pool holds is not handed out again, or each use could overdraw it further. */
static bool grow_for(struct pool *pool, uint64_t bytes)
{
    if (pool->overdrawn) {
        struct tenant_memory memory = tenant_memory(pool->device->budget);
        pool->overdrawn = memory.used > memory.limit;
        if (pool->overdrawn)
            return false;
    }
    uint64_t needed = size_add(pool->used, bytes);
    if (needed > pool->held && !tenant_reserve(pool->device->budget, needed - pool->held))
        return false;
    pool->held = max_u64(pool->held, needed);
    pool->used = needed;
    return true;
}

static bool try_claim(struct pool *pool, uint64_t bytes, struct pool_claim *claim)
{
    lock();
    bool fits = grow_for(pool, bytes) || (trim(pool->device) && grow_for(pool, bytes));
    *claim = (struct pool_claim){pool, pool->overdrafts};
    unlock();
    return fits;
}

bool pool_claim(struct pool *pool, uint64_t bytes, struct pool_claim *claim)
{
    return try_claim(pool, bytes, claim) || (swap_reclaim() && try_claim(pool, bytes, claim));
}

bool pool_settle(const struct pool_claim *claim)
{
    lock();
    measure(claim->pool);
    bool fits = claim->pool->overdrafts == claim->overdrafts;
    unlock();
    return fits;
}

void pool_give_back(struct pool *pool, uint64_t bytes)
{
    lock();
    pool->used -= bytes;
    unlock();
}

void pools_refresh(void)
{
    if (LIKELY(!hook.pools.in_use))
        return;
    lock();
    for (struct pool *pool = hook.pools.first; pool; pool = pool->next)
        if (pool->held)
            measure(pool);
    unlock();
}

/* Managed memory with no device of its own is charged as cuMemAllocManaged's is. */
static CUresult learn(CUmemoryPool handle, const CUmemLocation *location, CUmemAllocationType type)
{
    struct device *device = NULL;
    CUresult result = CUDA_SUCCESS;
    if (location && location->type == CU_MEM_LOCATION_TYPE_DEVICE)
        result = device_get(location->id, &device);
    else if (type == CU_MEM_ALLOCATION_TYPE_MANAGED)
        result = device_current(&device);
    if (result)
        return result;
    return pool_register(handle, device) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

WRAP(cuMemPoolCreate, (CUmemoryPool * handle, const CUmemPoolProps *properties),
     (handle, properties))
{
    CUresult result = next(handle, properties);
    return result ? result : learn(*handle, &properties->location, properties->allocType);
}

#define WRAP_POOL_AT_LOCATION(name)                                                                \
    WRAP(name, (CUmemoryPool * handle, CUmemLocation * location, CUmemAllocationType type),        \
         (handle, location, type))                                                                 \
    {                                                                                              \
        CUresult result = next(handle, location, type);                                            \
        return result ? result : learn(*handle, location, type);                                   \
    }

WRAP_POOL_AT_LOCATION(cuMemGetDefaultMemPool)
WRAP_POOL_AT_LOCATION(cuMemGetMemPool)

/* Under the lock, so that a new pool that is given the same handle is not taken for this one. */
WRAP(cuMemPoolDestroy, (CUmemoryPool handle), (handle))
{
    lock();
    struct pool *pool = handle ? find(handle, NULL) : NULL;
    CUresult result = next(handle);
    if (pool && !result)
        pool->destroyed = true;
    unlock();
    return result;
}

#define WRAP_SHRINKING(wrap, parameters, arguments, ...)                                           \
    wrap(__VA_ARGS__, parameters, arguments)                                                       \
    {                                                                                              \
        CUresult result = next arguments;                                                          \
        pools_refresh();                                                                           \
        return result;                                                                             \
    }

WRAP_SHRINKING(WRAP, (CUmemoryPool handle, size_t keep), (handle, keep), cuMemPoolTrimTo)
WRAP_SHRINKING(WRAP, (CUdevice ordinal), (ordinal), cuDeviceGraphMemTrim)
WRAP_SHRINKING(WRAP, (), (), cuCtxSynchronize)
WRAP_SHRINKING(WRAP, (CUcontext context), (context), cuCtxSynchronize_v2)
WRAP_SHRINKING(WRAP, (CUevent event), (event), cuEventSynchronize)
WRAP_SHRINKING(WRAP_BOTH, (CUstream stream), (stream), cuStreamSynchronize, _ptsz)
