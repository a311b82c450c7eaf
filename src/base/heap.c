#include "base/heap.h"

#include <stdlib.h>

/* How many blocks of about the right size to look at, before splitting a larger one. */
#define NEAR_FITS_TRIED 8

static unsigned bin_of(uint64_t size)
{
    return 63 - __builtin_clzll(size);
}

static void file_block(struct heap *heap, struct heap_block *block)
{
    unsigned bin = bin_of(block->size);
    block->free = true;
    /* At the front: what was freed last is the likeliest to be in the cache. */
    list_append(heap->bins[bin].next, &block->bin_link);
    heap->filled_bins |= UINT64_C(1) << bin;
}

static void unfile_block(struct heap *heap, struct heap_block *block)
{
    unsigned bin = bin_of(block->size);
    block->free = false;
    list_remove(&block->bin_link);
    if (list_empty(&heap->bins[bin]))
        heap->filled_bins &= ~(UINT64_C(1) << bin);
}

void heap_init(struct heap *heap)
{
    heap->filled_bins = 0;
    for (size_t bin = 0; bin < ARRAY_SIZE(heap->bins); bin++)
        list_init(&heap->bins[bin]);
}

struct heap_block *heap_add(struct heap *heap, uint64_t address, uint64_t size, void *span)
{
    struct heap_block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    *block = (struct heap_block){.address = address, .size = size, .span = span};
    file_block(heap, block);
    return block;
}

void heap_remove(struct heap *heap, struct heap_block *block)
{
    unfile_block(heap, block);
    free(block);
}

/* Cuts a block that is in no bin after `size` bytes, and returns the second part. */
static struct heap_block *split(struct heap_block *block, uint64_t size)
{
    struct heap_block *rest = malloc(sizeof *rest);
    if (!rest)
        return NULL;
    *rest = (struct heap_block){.address = block->address + size,
                                .size = block->size - size,
                                .span = block->span,
                                .before = block,
                                .after = block->after};
    if (rest->after)
        rest->after->before = rest;
    block->after = rest;
    block->size = size;
    return rest;
}

static struct heap_block *carve(struct heap *heap, struct heap_block *block, uint64_t address,
                                uint64_t size)
{
    unfile_block(heap, block);
    if (address > block->address) {
        struct heap_block *rest = split(block, address - block->address);
        file_block(heap, block);
        if (!rest)
            return NULL;
        block = rest;
    }
    if (size < block->size) {
        struct heap_block *rest = split(block, size);
        if (!rest) {
            heap_give(heap, block);
            return NULL;
        }
        file_block(heap, rest);
    }
    return block;
}

static bool holds(const struct heap_block *block, uint64_t address, uint64_t size)
{
    return address >= block->address && size <= block->size &&
           address - block->address <= block->size - size;
}

static struct heap_block *find_fit(struct heap *heap, uint64_t size, uint64_t alignment,
                                   size_t tries_per_bin)
{
    for (uint64_t bins = heap->filled_bins >> bin_of(size) << bin_of(size); bins;
         bins &= bins - 1) {
        size_t tries = 0;
        list_for_each (block, &heap->bins[__builtin_ctzll(bins)], struct heap_block, bin_link) {
            if (holds(block, align_up(block->address, alignment), size))
                return block;
            if (++tries == tries_per_bin)
                break;
        }
    }
    return NULL;
}

struct heap_block *heap_take(struct heap *heap, uint64_t size, uint64_t alignment)
{
    struct heap_block *block = find_fit(heap, size, alignment, NEAR_FITS_TRIED);
    if (!block)
        block = find_fit(heap, size, alignment, SIZE_MAX);
    return block ? carve(heap, block, align_up(block->address, alignment), size) : NULL;
}

bool heap_has_room(struct heap *heap, uint64_t size)
{
    return find_fit(heap, size, 1, SIZE_MAX);
}

struct heap_block *heap_take_at(struct heap *heap, uint64_t address, uint64_t size)
{
    for (size_t bin = bin_of(size); bin < ARRAY_SIZE(heap->bins); bin++) {
        list_for_each (block, &heap->bins[bin], struct heap_block, bin_link) {
            if (holds(block, address, size))
                return carve(heap, block, address, size);
        }
    }
    return NULL;
}

static void absorb_next(struct heap_block *block)
{
    struct heap_block *next = block->after;
    block->size += next->size;
    block->after = next->after;
    if (block->after)
        block->after->before = block;
    free(next);
}

struct heap_block *heap_give(struct heap *heap, struct heap_block *block)
{
    if (block->after && block->after->free) {
        unfile_block(heap, block->after);
        absorb_next(block);
    }
    if (block->before && block->before->free) {
        block = block->before;
        unfile_block(heap, block);
        absorb_next(block);
    }
    file_block(heap, block);
    return block;
}
