/*
 * Hands out pieces of address ranges, in constant time, without touching them. Free neighbours
 * join, but never across the spans that were added. Not locked.
 */
#ifndef KERF_BASE_HEAP_H
#define KERF_BASE_HEAP_H

#include "base/list.h"

struct heap_block {
    uint64_t address, size;
    void *span; /* what heap_add was given */
    struct heap_block *before, *after;
    bool free;
    struct list bin_link;
};

/* Free blocks, by the highest bit of their size. */
struct heap {
    uint64_t filled_bins;
    struct list bins[64];
};

void heap_init(struct heap *heap);
/* Adds a span as one free block. NULL where there is no memory. */
struct heap_block *heap_add(struct heap *heap, uint64_t address, uint64_t size, void *span);
/* Takes out a free block that is a whole span. */
void heap_remove(struct heap *heap, struct heap_block *block);

/* NULL where nothing fits. `size` is not 0, and `alignment` is a power of two. */
struct heap_block *heap_take(struct heap *heap, uint64_t size, uint64_t alignment);
bool heap_has_room(struct heap *heap, uint64_t size);
/* The same at one address. It takes time in the number of free blocks. */
struct heap_block *heap_take_at(struct heap *heap, uint64_t address, uint64_t size);
/* Returns the free block that now holds the bytes. A span's first block always stays the same. */
struct heap_block *heap_give(struct heap *heap, struct heap_block *block);

static inline bool heap_span_is_free(const struct heap_block *block)
{
    return block->free && !block->before && !block->after;
}

#endif
