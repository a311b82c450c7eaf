/* Memory pools, and stream-ordered allocation from them. Pools outlive contexts. */
#ifndef KERF_SOFT_DRIVER_MEMORY_POOL_H
#define KERF_SOFT_DRIVER_MEMORY_POOL_H

#include "soft/driver/memory/allocation.h"
#include "soft/driver/queue/stream.h"

struct pool {
    struct object object; /* withdrawn by cuMemPoolDestroy; the rest goes once it is empty */
    struct list link;
    CUmemPoolProps properties;
    struct store *store;
    /* Of a pool that can be shared: its file, or else -1, and what all processes know it by. */
    int fd;
    uint64_t shared_id;
    bool imported;
    bool may_shrink;     /* something was freed, or the threshold set, since the last trim */
    struct list pending; /* freed, but still used by queued work; oldest first */
    uint64_t used, used_high, reserved_high;
    uint64_t release_threshold;
    int reuse[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES + 1];
};

/* Where a pool of this type takes its memory from: a device, or ON_HOST. */
CUresult pool_location(const CUmemLocation *location, CUmemAllocationType type, CUdevice *device);
CUresult pool_create(const CUmemPoolProps *properties, struct pool **pool);
/* Lets go of unused memory until at most `keep` bytes are reserved. */
void pool_trim(struct pool *pool, uint64_t keep);
/* Trims each pool to its release threshold, or to nothing. */
void pool_trim_all(bool to_nothing);

/* May wait, where the device is full and frees are pending. */
CUresult pool_allocate(struct pool *pool, uint64_t size, struct stream *stream,
                       CUdeviceptr *address);
/* After what `stream` holds now; at once where it is NULL. */
void pool_free(struct allocation *allocation, struct stream *stream);
/* NULL for an allocation of another kind. */
struct pool *pool_of(const struct allocation *allocation);

#endif
