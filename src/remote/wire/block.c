#include "remote/wire/block.h"

#include <stdlib.h>

struct block *block_new_exact(struct block_pool *pool, size_t capacity)
{
    struct block *block = capacity == BLOCK_SIZE && pool->spare_count
                              ? pool->spare[--pool->spare_count]
                              : malloc(sizeof *block + capacity);
    if (!block)
        return NULL;
    *block = (struct block){.pool = pool, .references = 1, .capacity = capacity};
    pool->live += capacity;
    return block;
}

void block_release(struct block *block)
{
    if (!block || --block->references)
        return;
    struct block_pool *pool = block->pool;
    pool->live -= block->capacity;
    if (block->capacity == BLOCK_SIZE && pool->spare_count < ARRAY_SIZE(pool->spare))
        pool->spare[pool->spare_count++] = block;
    else
        free(block);
}

void block_pool_trim(struct block_pool *pool)
{
    while (pool->spare_count)
        free(pool->spare[--pool->spare_count]);
}
