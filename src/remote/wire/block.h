/*
 * Counted buffers for frames on their way in or out. A pool hands back the one that was freed last,
 * which is the likeliest to be in the cache. The channel's lock guards all of it.
 */
#ifndef KERF_REMOTE_WIRE_BLOCK_H
#define KERF_REMOTE_WIRE_BLOCK_H

#include "remote/wire/protocol.h"

/* A piece with its headers, and the start of what follows it. */
#define BLOCK_SIZE (WIRE_PIECE + 4 * KIB)

/* All zero is empty. */
struct block_pool {
    struct block *spare[16];
    size_t spare_count;
    /* The capacity of the blocks in use. */
    size_t live;
};

struct block {
    struct block_pool *pool;
    size_t references;
    size_t capacity;
    size_t used;
    uint8_t bytes[];
};

/* An empty block with one reference, or NULL. */
struct block *block_new_exact(struct block_pool *pool, size_t capacity);

/* The same, with room for more frames than one of `size` bytes. */
static inline struct block *block_new(struct block_pool *pool, size_t size)
{
    return block_new_exact(pool, max_u64(size, BLOCK_SIZE));
}

static inline struct block *block_hold(struct block *block)
{
    block->references++;
    return block;
}

/* Takes NULL too. */
void block_release(struct block *block);

/* Frees the spare blocks. */
void block_pool_trim(struct block_pool *pool);

#endif
