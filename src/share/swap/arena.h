/*
 * An arena hands out allocations from chunks. Each context has one for its plain memory, and each
 * pool has one. Under the lock, unless a call says otherwise.
 */
#ifndef KERF_SHARE_SWAP_ARENA_H
#define KERF_SHARE_SWAP_ARENA_H

#include "base/heap.h"
#include "share/swap/chunk.h"
#include "share/swap/contexts.h"

/* What NVIDIA's allocator aligns to. */
#define ALLOCATION_ALIGNMENT 512

enum arena_kind {
    ARENA_PLAIN,
    ARENA_POOL,
    ARENA_DRIVERS_POOL, /* has no memory: it only says that the driver serves this pool */
    ARENA_IMPORT,       /* holds one allocation of another process's */
};

struct arena {
    struct list link;
    enum arena_kind kind;
    struct swap_device *device;
    CUcontext context; /* NULL for a pool */
    CUmemoryPool pool;
    struct rights rights;
    uint16_t peers[SWAP_DEVICES]; /* the contexts on each device that have peer access */
    /* It takes no more allocations, and goes once it has no chunk and no `users`. */
    bool has_ended;
    unsigned users; /* threads that use it without the lock */

    struct heap heap;
    struct list chunks, empty_chunks;
    struct list pending; /* allocations that are freed, though queued work may still use them */
    uint64_t reserved, reserved_high, used, used_high;
    uint64_t threshold; /* it keeps empty chunks up to this size */
    uint64_t most;      /* or 0 */

    /* Of an import. */
    unsigned openings;
    CUdeviceptr address;
    uint64_t origin[3]; /* its chunk's secret, and its id there */
};

struct allocation {
    struct heap_block *block;
    uint64_t size, id;
    bool syncs_memops;
    /* Once it is pending. */
    struct list link;
    struct mark *mark;
    bool is_marked, is_charged;
    unsigned long long stream; /* the id of the one that freed it, or 0 */
};

static inline struct chunk *allocation_chunk(const struct allocation *allocation)
{
    return allocation->block->span;
}

/* NULL without memory. */
struct arena *arena_create(enum arena_kind kind, struct swap_device *device, CUcontext context);
/* NULL for a pool that is unknown or has ended. */
struct arena *arena_of_pool(CUmemoryPool pool);
/* Each of these may free the arena. */
void arena_end(struct arena *arena);
void arena_trim(struct arena *arena, uint64_t keep);
CUresult arena_set_rights(struct arena *arena, struct rights rights);

/* Unlocks, and then gives the chunks that were let go of back to the driver. */
void arenas_unlock(void);
void arenas_end_with(const struct ending_context *ending);

/* The room that an allocation takes. */
uint64_t arena_block_size(const struct arena *arena, uint64_t size);
/* From the chunks that it has, or NULL. */
struct heap_block *arena_take(struct arena *arena, uint64_t size);
struct heap_block *arena_take_at(struct arena *arena, CUdeviceptr address, uint64_t size);
/* From a new chunk. It unlocks meanwhile. */
CUresult arena_grow(struct arena *arena, uint64_t size, struct heap_block **block);
/* Takes over a chunk, also where it fails for want of memory. */
bool arena_add(struct arena *arena, struct chunk *chunk);
void arena_give(struct heap_block *block);

/* Makes a block known as the program's. Without memory, it gives the block back and NULL. */
struct allocation *allocation_enter(struct heap_block *block, uint64_t size);
/* The reverse. The caller then has the block, and frees the allocation. */
void allocation_withdraw(struct allocation *allocation);

/* The one that starts there, or NULL. */
struct allocation *allocation_at(CUdeviceptr address);
/* `*chunk` is NULL for an address that is not the layer's. Otherwise NULL means a gap. */
struct allocation *allocation_holding(CUdeviceptr address, struct chunk **chunk);

#endif
