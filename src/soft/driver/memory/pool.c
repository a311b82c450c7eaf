#include "soft/driver/memory/pool.h"

#include <stdlib.h>
#include <unistd.h>

#include "soft/driver/memory/plain.h"

/* How many of the latest pending frees an allocation looks at before it makes the pool grow. */
#define PENDING_TRIED 16

struct pooled {
    struct allocation allocation;
    struct pool *pool;
    struct heap_block *block;
    /* Once it is freed. */
    struct list pending_link;
    struct fence *last_use;
    uint64_t stream_id;
};

static struct list pools = LIST_EMPTY_INIT(pools);

CUresult pool_location(const CUmemLocation *location, CUmemAllocationType type, CUdevice *device)
{
    REQUIRE(location && location->type != CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
    REQUIRE(type == CU_MEM_ALLOCATION_TYPE_PINNED || type == CU_MEM_ALLOCATION_TYPE_MANAGED);
    *device = ON_HOST;
    if (type == CU_MEM_ALLOCATION_TYPE_MANAGED && location->type == CU_MEM_LOCATION_TYPE_NONE)
        return CUDA_SUCCESS;
    return location_device(location, device);
}

CUresult pool_create(const CUmemPoolProps *properties, struct pool **created)
{
    CUdevice device;
    TRY(pool_location(&properties->location, properties->allocType, &device));
    bool managed = properties->allocType == CU_MEM_ALLOCATION_TYPE_MANAGED;
    struct pool *pool = object_new(sizeof *pool, OBJECT_POOL);
    REQUIRE_MEMORY(pool);
    pool->store = store_create(STORE_POOL | (managed ? STORE_MANAGED : STORE_DEVICE), device);
    if (!pool->store) {
        object_delete(pool);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pool->properties = *properties;
    pool->fd = -1;
    for (size_t i = 0; i < ARRAY_SIZE(pool->reuse); i++)
        pool->reuse[i] = true;
    list_init(&pool->pending);
    list_append(&pools, &pool->link);
    *created = pool;
    return CUDA_SUCCESS;
}

/* Ends a pending free, and returns its block. */
static struct heap_block *settle(struct pooled *pooled)
{
    struct heap_block *block = pooled->block;
    list_remove(&pooled->pending_link);
    fence_release(pooled->last_use);
    free(pooled);
    return block;
}

/* A quick collection stops at the first free that is still pending. */
static void collect(struct pool *pool, bool quick)
{
    list_for_each (pooled, &pool->pending, struct pooled, pending_link) {
        if (fence_passed(pooled->last_use))
            store_give(pool->store, settle(pooled));
        else if (quick)
            break;
    }
}

void pool_trim(struct pool *pool, uint64_t keep)
{
    collect(pool, false);
    store_trim(pool->store, keep);
}

void pool_trim_all(bool to_nothing)
{
    list_for_each (pool, &pools, struct pool, link) {
        bool destroyed = pool->object.kind != OBJECT_POOL;
        if (to_nothing || pool->may_shrink)
            pool_trim(pool, to_nothing || destroyed ? 0 : pool->release_threshold);
        pool->may_shrink = !list_empty(&pool->pending);
        if (destroyed && !pool->store->reserved) {
            if (pool->fd >= 0)
                close(pool->fd);
            store_destroy(pool->store);
            list_remove(&pool->link);
            object_free(pool);
        }
    }
}

/* What the same stream has freed is free for it. Another's is, once this one waits for it. */
static struct heap_block *take_pending(struct pool *pool, uint64_t size, struct stream *stream,
                                       bool desperate)
{
    size_t tried = 0;
    for (struct list *link = pool->pending.prev; link != &pool->pending; link = link->prev) {
        struct pooled *pooled = CONTAINER_OF(link, struct pooled, pending_link);
        uint64_t room = pooled->block->size;
        bool suits = pooled->stream_id == stream->id && room / 2 <= align_up(size, STORE_ALIGNMENT);
        if (room >= size && (suits || desperate) &&
            (suits || scheduler_queue_wait(stream, pooled->last_use) == CUDA_SUCCESS))
            return settle(pooled);
        if (!desperate && ++tried == PENDING_TRIED)
            break;
    }
    return NULL;
}

static bool may_grow(const struct pool *pool, uint64_t size)
{
    uint64_t limit = pool->properties.maxSize;
    return !limit || limit > ALLOCATION_MAX ||
           pool->store->reserved + align_up(size, GRANULE) <= align_up(limit, GRANULE);
}

static bool may_add_dependencies(const struct pool *pool)
{
    return pool->reuse[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES];
}

static struct heap_block *find_block(struct pool *pool, uint64_t size, struct stream *stream)
{
    collect(pool, true);
    struct heap_block *block = take_pending(pool, size, stream, false);
    if (block || (block = store_take(pool->store, size)))
        return block;
    if (!may_grow(pool, size))
        pool_trim(pool, 0);
    if (may_grow(pool, size) && memory_allocate(pool->store, size, &block) == CUDA_SUCCESS)
        return block;
    block = store_take(pool->store, size);
    return block || !may_add_dependencies(pool) ? block : take_pending(pool, size, stream, true);
}

CUresult pool_allocate(struct pool *pool, uint64_t size, struct stream *stream,
                       CUdeviceptr *address)
{
    REQUIRE_MEMORY(size <= ALLOCATION_MAX);
    struct heap_block *block;
    while (!(block = find_block(pool, size, stream))) {
        /* Pending frees that are too small one by one may join once they are over. */
        REQUIRE_MEMORY(!list_empty(&pool->pending) && size <= driver.hardware.memory &&
                       may_add_dependencies(pool));
        TRY(fence_wait(CONTAINER_OF(pool->pending.next, struct pooled, pending_link)->last_use));
        REQUIRE(object_find(pool, OBJECT_POOL) && object_find(stream, OBJECT_STREAM));
    }
    CUdevice device = pool->store->device;
    bool managed = pool->store->kind & STORE_MANAGED;
    struct pooled *pooled = malloc(sizeof *pooled);
    if (pooled)
        *pooled = (struct pooled){
            .allocation = {.address = block->address,
                           .size = size,
                           .kind = ALLOCATION_POOLED,
                           .device = device == ON_HOST ? stream->context->device : device,
                           .mapping = store_mapping(block),
                           .on_host = device == ON_HOST && !managed,
                           .managed = managed},
            .pool = pool,
            .block = block,
        };
    if (!pooled || allocation_add(&pooled->allocation) != CUDA_SUCCESS) {
        store_give(pool->store, block);
        free(pooled);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pool->used += size;
    pool->used_high = max_u64(pool->used_high, pool->used);
    pool->reserved_high = max_u64(pool->reserved_high, pool->store->reserved);
    *address = block->address;
    return CUDA_SUCCESS;
}

void pool_free(struct allocation *allocation, struct stream *stream)
{
    struct pooled *pooled = (struct pooled *)allocation;
    struct pool *pool = pooled->pool;
    allocation_remove(allocation);
    pool->used -= allocation->size;
    pool->may_shrink = true;
    pooled->last_use = stream ? fence_retain(scheduler_tail(stream)) : NULL;
    pooled->stream_id = stream ? stream->id : 0;
    list_append(&pool->pending, &pooled->pending_link);
    if (!pooled->last_use)
        store_give(pool->store, settle(pooled));
}

struct pool *pool_of(const struct allocation *allocation)
{
    return allocation->kind == ALLOCATION_POOLED ? ((const struct pooled *)allocation)->pool : NULL;
}
