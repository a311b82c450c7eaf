/*
 * Stream-ordered memory. The driver's pools keep the attributes, and the layer has the memory. The
 * driver still serves captures, and pools that are on the host, managed or exportable.
 */
#include <stdlib.h>

#include "share/swap/pending.h"
#include "share/tenant/tenant_state.h"

/* With NULL for the device, the pool is the driver's. */
static CUresult learn(CUmemoryPool pool, struct swap_device *device, uint64_t most)
{
    pthread_mutex_lock(&swap.lock);
    struct arena *arena = arena_of_pool(pool);
    if (!arena && (arena = arena_create(device ? ARENA_POOL : ARENA_DRIVERS_POOL, device, NULL))) {
        arena->pool = pool;
        arena->most = most;
    }
    pthread_mutex_unlock(&swap.lock);
    return arena ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* A pool that was not seen being made may be a device's default one. */
static void learn_if_default(CUmemoryPool pool)
{
    int count = 0;
    real.cuDeviceGetCount(&count);
    for (CUdevice ordinal = 0; ordinal < count; ordinal++) {
        CUmemoryPool its_default;
        struct swap_device *device;
        if (!real.cuDeviceGetDefaultMemPool(&its_default, ordinal) && its_default == pool &&
            !swap_device_get(ordinal, &device))
            learn(pool, device, 0);
    }
}

/* Returns with the lock held, or else NULL, for a pool that the driver serves. */
static struct arena *lock_pool(CUmemoryPool pool)
{
    for (int tries = 0; pool && tries < 2; tries++) {
        if (tries)
            learn_if_default(pool);
        pthread_mutex_lock(&swap.lock);
        struct arena *arena = arena_of_pool(pool);
        if (arena && arena->kind == ARENA_POOL)
            return arena;
        pthread_mutex_unlock(&swap.lock);
        if (arena)
            break;
    }
    return NULL;
}

static CUresult create_pool(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    struct swap_device *device = NULL;
    CUresult result = real.cuMemPoolCreate(pool, properties);
    if (result)
        return result;
    if (properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED && !properties->handleTypes &&
        !properties->usage && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        result = swap_device_get(properties->location.id, &device);
    if (result || (result = learn(*pool, device, properties->maxSize)))
        real.cuMemPoolDestroy(*pool);
    return result;
}

/* Under the lock, so that a new pool that is given the same handle is not taken for this one. */
static CUresult destroy_pool(CUmemoryPool pool)
{
    pthread_mutex_lock(&swap.lock);
    struct arena *arena = pool ? arena_of_pool(pool) : NULL;
    CUresult result = real.cuMemPoolDestroy(pool);
    if (arena && !result)
        arena_end(arena);
    arenas_unlock();
    return result;
}

static bool may_add_waits(CUmemoryPool pool)
{
    int may = 0;
    CUstreamCaptureMode mode = captures_relax();
    real.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &may);
    captures_restore(mode);
    return may;
}

/* Frees that are too small one by one may join once they are over. It unlocks meanwhile. */
static bool outwait_oldest(struct arena *arena)
{
    if (list_empty(&arena->pending) || door.captures)
        return false;
    arena->users++;
    arenas_unlock();
    clock_sleep_until(clock_now_ns() + 200 * NS_PER_US);
    pthread_mutex_lock(&swap.lock);
    arena->users--;
    return true;
}

static CUresult find_block(struct arena *arena, size_t size, CUstream stream,
                           unsigned long long stream_id, struct heap_block **block)
{
    pending_collect(arena, true);
    if ((*block = pending_reuse(arena, size, stream_id)))
        return CUDA_SUCCESS;
    for (;;) {
        CUresult result = arena_provide(arena, size, block);
        if (result != CUDA_ERROR_OUT_OF_MEMORY || arena->has_ended ||
            size > arena->device->budget->total_bytes || !may_add_waits(arena->pool))
            return result;
        if ((*block = pending_await(arena, size, stream)))
            return CUDA_SUCCESS;
        if (!outwait_oldest(arena))
            return result;
    }
}

static CUresult allocate_from(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
    unsigned long long stream_id;
    bool is_ours =
        address && size && !captures_have(stream) && !real.cuStreamGetId(stream, &stream_id);
    struct arena *arena = is_ours ? lock_pool(pool) : NULL;
    if (!arena)
        return real.cuMemAllocFromPoolAsync(address, size, pool, stream);
    struct heap_block *block;
    CUresult result = find_block(arena, size, stream, stream_id + 1, &block);
    if (!result && !allocation_enter(block, size))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    *address = result ? 0 : block->address;
    arenas_unlock();
    return result;
}

static CUresult allocate(CUdeviceptr *address, size_t size, CUstream stream)
{
    CUcontext context;
    CUdevice ordinal;
    CUmemoryPool pool;
    if (captures_have(stream) || context_of_stream(stream, &context, &ordinal) ||
        real.cuDeviceGetMemPool(&pool, ordinal))
        return real.cuMemAllocAsync(address, size, stream);
    return allocate_from(address, size, pool, stream);
}

static CUresult free_in_order(CUdeviceptr address, CUstream stream)
{
    CUcontext context;
    CUdevice ordinal;
    unsigned long long stream_id;
    if (captures_have(stream) || context_of_stream(stream, &context, &ordinal) ||
        real.cuStreamGetId(stream, &stream_id))
        return real.cuMemFreeAsync(address, stream);
    pthread_mutex_lock(&swap.lock);
    const struct allocation *known = allocation_at(address);
    uint64_t id = known && allocation_chunk(known)->arena->kind != ARENA_IMPORT ? known->id : 0;
    struct mark *mark = id ? mark_take(context, ordinal) : NULL;
    pthread_mutex_unlock(&swap.lock);
    if (!mark)
        return id ? CUDA_ERROR_OUT_OF_MEMORY : real.cuMemFreeAsync(address, stream);

    /* This can block, and must hold up no other device. */
    CUresult result = mark_stream(mark, stream);
    pthread_mutex_lock(&swap.lock);
    struct allocation *allocation = allocation_at(address);
    if (!result && (!allocation || allocation->id != id))
        result = CUDA_ERROR_INVALID_VALUE;
    if (result) {
        mark_give(mark);
    } else {
        allocation_withdraw(allocation);
        pending_add(allocation, mark, true, stream_id + 1);
    }
    pthread_mutex_unlock(&swap.lock);
    return result;
}

static CUresult trim(CUmemoryPool pool, size_t keep)
{
    CUresult result = real.cuMemPoolTrimTo(pool, keep);
    struct arena *arena = result ? NULL : lock_pool(pool);
    if (arena) {
        pending_collect(arena, false);
        arena_trim(arena, keep);
        arenas_unlock();
    }
    return result;
}

static uint64_t *figure_of(struct arena *arena, CUmemPool_attribute attribute)
{
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
        return &arena->threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        return &arena->reserved;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        return &arena->reserved_high;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
        return &arena->used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
        return &arena->used_high;
    default:
        return NULL;
    }
}

static CUresult get_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    CUresult result = real.cuMemPoolGetAttribute(pool, attribute, value);
    struct arena *arena = result ? NULL : lock_pool(pool);
    if (!arena)
        return result;
    const uint64_t *figure = figure_of(arena, attribute);
    if (figure)
        *(cuuint64_t *)value = *figure;
    pthread_mutex_unlock(&swap.lock);
    return CUDA_SUCCESS;
}

static CUresult set_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    CUresult result = real.cuMemPoolSetAttribute(pool, attribute, value);
    struct arena *arena = result ? NULL : lock_pool(pool);
    if (!arena)
        return result;
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        arena->threshold = *(const cuuint64_t *)value;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
        arena->reserved_high = arena->reserved;
    else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        arena->used_high = arena->used;
    swap.is_untidy = true;
    pthread_mutex_unlock(&swap.lock);
    return CUDA_SUCCESS;
}

static CUresult set_access(CUmemoryPool pool, const CUmemAccessDesc *changes, size_t count)
{
    CUresult result = real.cuMemPoolSetAccess(pool, changes, count);
    struct arena *arena = result || !count ? NULL : lock_pool(pool);
    if (!arena)
        return result;
    struct rights rights = arena->rights;
    rights_change(&rights, changes, count);
    result = arena_set_rights(arena, rights);
    pthread_mutex_unlock(&swap.lock);
    return result;
}

/* A pool lets go of memory when the program waits. Behind a shut door, the keeper sees to that. */
static CUresult after_sync(CUresult result)
{
    door_note_sync(false);
    if (LIKELY(!swap.is_untidy) || !door_try_enter())
        return result;
    pthread_mutex_lock(&swap.lock);
    arenas_tidy(false);
    arenas_unlock();
    door_leave();
    return result;
}

#define SYNC(symbol, parameters, arguments)                                                        \
    static CUresult sync_##symbol parameters                                                       \
    {                                                                                              \
        door_note_sync(true);                                                                      \
        return after_sync(real.symbol arguments);                                                  \
    }

SYNC(cuCtxSynchronize, (void), ())
SYNC(cuCtxSynchronize_v2, (CUcontext context), (context))
SYNC(cuEventSynchronize, (CUevent event), (event))
SYNC(cuStreamSynchronize, (CUstream stream), (stream))
SYNC(cuStreamSynchronize_ptsz, (CUstream stream), (stream))

static CUresult allocate_ptsz(CUdeviceptr *address, size_t size, CUstream stream)
{
    return allocate(address, size, per_thread(stream));
}

static CUresult allocate_from_ptsz(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                   CUstream stream)
{
    return allocate_from(address, size, pool, per_thread(stream));
}

static CUresult free_in_order_ptsz(CUdeviceptr address, CUstream stream)
{
    return free_in_order(address, per_thread(stream));
}

const struct service pool_services[] = {
    SERVES(cuMemAllocAsync, allocate),
    SERVES(cuMemAllocAsync_ptsz, allocate_ptsz),
    SERVES(cuMemAllocFromPoolAsync, allocate_from),
    SERVES(cuMemAllocFromPoolAsync_ptsz, allocate_from_ptsz),
    SERVES(cuMemFreeAsync, free_in_order),
    SERVES(cuMemFreeAsync_ptsz, free_in_order_ptsz),
    SERVES(cuMemPoolCreate, create_pool),
    SERVES(cuMemPoolDestroy, destroy_pool),
    SERVES(cuMemPoolGetAttribute, get_attribute),
    SERVES(cuMemPoolSetAccess, set_access),
    SERVES(cuMemPoolSetAttribute, set_attribute),
    SERVES(cuMemPoolTrimTo, trim),
    SERVES(cuCtxSynchronize, sync_cuCtxSynchronize),
    SERVES(cuCtxSynchronize_v2, sync_cuCtxSynchronize_v2),
    SERVES(cuEventSynchronize, sync_cuEventSynchronize),
    SERVES(cuStreamSynchronize, sync_cuStreamSynchronize),
    SERVES(cuStreamSynchronize_ptsz, sync_cuStreamSynchronize_ptsz),
    {0},
};
