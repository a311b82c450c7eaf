/*
 * Pools: the stream-ordered allocator's, and the one for graphs that each device has. A pool is
 * charged for what it holds, not for what it has handed out. For driver wrappers, any thread.
 *
 * Claim, allocate, then settle, which reads the pool's true size. Give back what was claimed once
 * it is freed, or where the allocation failed.
 */
#ifndef KERF_SHARE_HOOK_POOLS_H
#define KERF_SHARE_HOOK_POOLS_H

#include <stdbool.h>
#include <stdint.h>

#include "share/hook/devices.h"

struct pool;

/* Gives the pool of that handle, or of graphs for NULL, making it if need be. NULL without memory.
 */
struct pool *pool_register(CUmemoryPool handle, struct device *device);
struct pool *pool_find(CUmemoryPool handle);
/* NULL for a pool of host memory, which the calls below must not be given. */
struct device *pool_device(const struct pool *pool);

struct pool_claim {
    struct pool *pool;
    unsigned overdrafts; /* the pool's count at the time */
};

/* Reserves the growth that `bytes` more would need. False where that does not fit. */
bool pool_claim(struct pool *pool, uint64_t bytes, struct pool_claim *claim);
/* False where the pool has outgrown the quota since the claim. It is charged all the same. */
bool pool_settle(const struct pool_claim *claim);
void pool_give_back(struct pool *pool, uint64_t bytes);

/* Reads the sizes again, after anything that may have shrunk a pool. */
void pools_refresh(void);

/* Has the driver release what the device's pools do not need. True where that gave room. */
bool pools_trim(struct device *device);

#endif
