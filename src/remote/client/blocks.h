/*
 * Stream-ordered allocation without round trips. The client takes blocks from a server's pool and
 * hands out pieces of them. To both ends' tables a block is one range of memory, and only the
 * client knows its pieces. Call with the client locked.
 *
 * What a stream has freed is free for that stream at once, and for the others after a wait has
 * covered the free. That is tracked for whole blocks, so it may cost a new block that a driver
 * would not need. Past the pool's `spare` bytes of such waste, the server is asked about the frees.
 */
#ifndef KERF_REMOTE_CLIENT_BLOCKS_H
#define KERF_REMOTE_CLIENT_BLOCKS_H

#include "base/heap.h"
#include "base/saturate.h"
#include "remote/client/client.h"

/* The `data` of a pool's object. */
struct pool {
    struct list link;
    struct pool_facts facts;
    /* Its object, its blocks, and calls that have let go of the lock. */
    size_t users;
    bool has_ended;
    /* What the server last said that its pool holds, and the client's counts before that. */
    uint64_t reserved;
    struct shrinkings {
        uint64_t reclaims, waits;
    } seen;
    /* The bytes that the program has, and has had at most. */
    uint64_t used, used_high;
    /* The bytes of all blocks, and of those without a piece. */
    uint64_t held, idle_size;
    /* Blocks without a piece, the longest idle first. */
    struct list idle;
    size_t idle_count;
    /* Blocks that have room, by the highest bit of their largest gap, the latest used first. */
    struct list roomy[64];
};

/* A stream, as a place in the order of work. */
struct order {
    /* The stream's handle, or for the legacy stream its context's. 0 is the host. */
    uint64_t key;
    uint64_t context;
};

struct piece_range {
    struct region range;
    uint64_t serial;
};

/* A block with room that a stream may have to wait for. Each free there changes `version`. */
struct gap {
    uint64_t block, version;
    CUdeviceptr start;
};

/* The unused bytes of blocks that have a piece. */
static inline uint64_t pool_waste(const struct pool *pool)
{
    return size_subtract(pool->held, pool->used + pool->idle_size);
}

/* Whether a wait leaves the pool its unused memory. */
static inline bool pool_keeps(const struct pool *pool)
{
    return !pool->has_ended && pool->reserved <= pool->facts.threshold;
}

/* The largest block in which a piece of `size` bytes wastes no more than it may. */
uint64_t blocks_size_most(const struct pool *pool, uint64_t size);

/* A piece of a block that the pool has, or 0. `was_crowded`: many were for other streams. */
CUdeviceptr blocks_take(struct pool *pool, uint64_t size, struct order order, bool *was_crowded);
/* Gives the number of gaps, the longest unused first. Unless `takes_any`, it only looks briefly. */
size_t blocks_find_gaps(struct pool *pool, uint64_t size, bool takes_any, struct gap *gaps,
                        size_t count_most);
/* A piece of a gap whose frees the server has found to be ahead of the stream's next work, or 0. */
CUdeviceptr blocks_take_gap(struct gap gap, uint64_t size, struct order order);
/* The first piece of a new block, or 0 where memory is short. */
CUdeviceptr blocks_add(struct pool *pool, struct object *memory, uint64_t size, struct order order);
/* Frees the piece that starts at `address`, once the server has been told. Gives its pool. */
struct pool *blocks_give(CUdeviceptr address, struct order order);

/* The piece that holds `address`. */
bool blocks_find(CUdeviceptr address, struct piece_range *piece);
/* As objects_cover, but in a block the bytes must all be of one piece. */
const struct object *blocks_cover(uint64_t address, uint64_t size);

/* Takes the longest idle block out of use, and gives its object. There must be one. */
const struct object *blocks_withdraw(struct pool *pool);
/* For such a block that the server has not taken. */
void blocks_restore(const struct object *memory);
/* The context of its last free. */
uint64_t blocks_context(const struct object *memory);

/* Gives the pool of the block that has gone, or NULL. */
struct pool *blocks_finalize(struct object *memory);

#endif
