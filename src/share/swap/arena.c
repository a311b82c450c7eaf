#include "share/swap/arena.h"

#include <stdlib.h>

#include "base/saturate.h"
#include "share/swap/pending.h"

/* Up to this size an allocation is found in its chunk's table, and beyond it in a tree. */
#define SMALL_BYTES MIB

struct arena *arena_create(enum arena_kind kind, struct swap_device *device, CUcontext context)
{
    struct arena *arena = malloc(sizeof *arena);
    if (!arena)
        return NULL;
    *arena = (struct arena){.kind = kind, .device = device, .context = context};
    if (device)
        arena->rights = rights_of_device(device->ordinal);
    heap_init(&arena->heap);
    list_init(&arena->chunks);
    list_init(&arena->empty_chunks);
    list_init(&arena->pending);
    list_append(&swap.arenas, &arena->link);
    return arena;
}

static void drop_chunk(struct arena *arena, struct chunk *chunk)
{
    heap_remove(&arena->heap, chunk->first);
    spans_remove(&swap.chunks, chunk->address);
    swap.last_found = NULL;
    if (chunk->secret[0])
        map_remove(&swap.exports, chunk->secret[0]);
    arena->reserved -= chunk->size;
    list_remove(&chunk->link);
    list_append(&swap.dead_chunks, &chunk->link);
}

void arena_trim(struct arena *arena, uint64_t keep)
{
    list_for_each (chunk, &arena->empty_chunks, struct chunk, link) {
        if (arena->reserved <= keep && !arena->has_ended)
            break;
        drop_chunk(arena, chunk);
    }
    if (arena->has_ended && !arena->reserved && !arena->users) {
        list_remove(&arena->link);
        free(arena);
    }
}

struct arena *arena_of_pool(CUmemoryPool pool)
{
    list_for_each (arena, &swap.arenas, struct arena, link) {
        if (arena->pool == pool && !arena->has_ended)
            return arena;
    }
    return NULL;
}

void arena_end(struct arena *arena)
{
    arena->has_ended = true;
    arena_trim(arena, 0);
}

void arenas_unlock(void)
{
    while (UNLIKELY(!list_empty(&swap.dead_chunks))) {
        struct chunk *chunk = CONTAINER_OF(swap.dead_chunks.next, struct chunk, link);
        list_remove(&chunk->link);
        pthread_mutex_unlock(&swap.lock);
        chunk_destroy(chunk);
        pthread_mutex_lock(&swap.lock);
    }
    pthread_mutex_unlock(&swap.lock);
}

/* Nothing joins the heap's blocks while they are walked, so the allocations are gathered first. */
static void free_all(struct arena *arena)
{
    struct list doomed = LIST_EMPTY_INIT(doomed);
    list_for_each (chunk, &arena->chunks, struct chunk, link) {
        for (const struct heap_block *block = chunk->first; block; block = block->after) {
            struct allocation *allocation = allocation_at(block->address);
            if (allocation)
                list_append(&doomed, &allocation->link);
        }
    }
    list_for_each (allocation, &doomed, struct allocation, link) {
        allocation_withdraw(allocation);
        arena_give(allocation->block);
        free(allocation);
    }
}

void arenas_end_with(const struct ending_context *ending)
{
    list_for_each (arena, &swap.arenas, struct arena, link) {
        bool goes = arena->context && ending_covers(ending, arena->context, arena->device->ordinal);
        pending_end_with(arena, ending);
        if (goes)
            free_all(arena);
        arena->has_ended |= goes;
        arena_trim(arena, arena->threshold);
    }
}

CUresult arena_set_rights(struct arena *arena, struct rights rights)
{
    struct list *lists[] = {&arena->chunks, &arena->empty_chunks};
    CUresult result = CUDA_SUCCESS;
    arena->rights = rights;
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        list_for_each (chunk, lists[i], struct chunk, link)
            result = result ? result : chunk_set_rights(chunk, rights);
    }
    return result;
}

/* Whole granules for large plain ones, so that a small one cannot keep a large chunk alive. */
uint64_t arena_block_size(const struct arena *arena, uint64_t size)
{
    uint64_t granule = arena->device->granule;
    return size_round_up(
        size, arena->kind == ARENA_PLAIN && size > granule / 2 ? granule : ALLOCATION_ALIGNMENT);
}

static struct heap_block *occupy(struct arena *arena, struct heap_block *block)
{
    if (block) {
        struct chunk *chunk = block->span;
        list_remove(&chunk->link);
        list_append(&arena->chunks, &chunk->link);
    }
    return block;
}

struct heap_block *arena_take(struct arena *arena, uint64_t size)
{
    return occupy(arena, heap_take(&arena->heap, arena_block_size(arena, size), 1));
}

struct heap_block *arena_take_at(struct arena *arena, CUdeviceptr address, uint64_t size)
{
    return occupy(arena, heap_take_at(&arena->heap, address, size));
}

bool arena_add(struct arena *arena, struct chunk *chunk)
{
    chunk->arena = arena;
    chunk->id = ++swap.last_id;
    list_append(&swap.dead_chunks, &chunk->link);
    /* They may have changed while it was made. */
    if (chunk_set_rights(chunk, arena->rights) ||
        !(chunk->first = heap_add(&arena->heap, chunk->address, chunk->size, chunk)))
        return false;
    if (spans_insert(&swap.chunks, chunk->address, chunk->size, chunk)) {
        heap_remove(&arena->heap, chunk->first);
        return false;
    }
    list_remove(&chunk->link);
    list_append(&arena->empty_chunks, &chunk->link);
    arena->reserved += chunk->size;
    arena->reserved_high = max_u64(arena->reserved_high, arena->reserved);
    return true;
}

CUresult arena_grow(struct arena *arena, uint64_t size, struct heap_block **block)
{
    struct swap_device *device = arena->device;
    struct rights rights = arena->rights;
    struct chunk *chunk;
    size = size_round_up(size, ALLOCATION_ALIGNMENT);
    uint64_t chunk_size = size_round_up(size, device->granule);
    if (arena->most &&
        size_add(arena->reserved, chunk_size) > size_round_up(arena->most, device->granule))
        return CUDA_ERROR_OUT_OF_MEMORY;
    arena->users++;
    arenas_unlock();
    CUresult result = chunk_create(device, chunk_size, rights, NULL, NULL, &chunk);
    pthread_mutex_lock(&swap.lock);
    arena->users--;
    if (!result && !(arena_add(arena, chunk) && (*block = arena_take(arena, size))))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    /* Another thread may have made room meanwhile, which leaves the new chunk empty. */
    if (!list_empty(&arena->empty_chunks))
        swap.is_untidy = true;
    return result;
}

void arena_give(struct heap_block *block)
{
    struct chunk *chunk = block->span;
    struct arena *arena = chunk->arena;
    if (LIKELY(!heap_span_is_free(heap_give(&arena->heap, block))))
        return;
    list_remove(&chunk->link);
    list_append(&arena->empty_chunks, &chunk->link);
    if (arena->kind == ARENA_POOL)
        swap.is_untidy = true;
}

static uint64_t place_of(const struct chunk *chunk, CUdeviceptr address)
{
    return (address - chunk->address) / ALLOCATION_ALIGNMENT;
}

/* With NULL, it takes out the one that is there. */
static void set_small(struct chunk *chunk, CUdeviceptr address, struct allocation *allocation)
{
    uint64_t place = place_of(chunk, address);
    chunk->smalls[place] = allocation;
    chunk->starts[place / 64] ^= UINT64_C(1) << place % 64;
}

static bool index_range(struct chunk *chunk, struct allocation *allocation)
{
    CUdeviceptr address = allocation->block->address;
    uint64_t places = chunk->size / ALLOCATION_ALIGNMENT;
    if (allocation->size > SMALL_BYTES)
        return !spans_insert(&swap.large, address, allocation->size, allocation);
    if (UNLIKELY(!chunk->smalls)) {
        /* One block holds both tables. */
        if (!(chunk->smalls = calloc(places + places / 64 + 1, sizeof(struct allocation *))))
            return false;
        chunk->starts = (uint64_t *)(chunk->smalls + places);
    }
    set_small(chunk, address, allocation);
    return true;
}

struct allocation *allocation_enter(struct heap_block *block, uint64_t size)
{
    struct chunk *chunk = block->span;
    struct arena *arena = chunk->arena;
    struct allocation *allocation = malloc(sizeof *allocation);
    if (allocation)
        *allocation = (struct allocation){.block = block, .size = size, .id = ++swap.last_id};
    if (!allocation || !index_range(chunk, allocation)) {
        arena_give(block);
        free(allocation);
        return NULL;
    }
    arena->used += size;
    arena->used_high = max_u64(arena->used_high, arena->used);
    return allocation;
}

void allocation_withdraw(struct allocation *allocation)
{
    struct chunk *chunk = allocation_chunk(allocation);
    CUdeviceptr address = allocation->block->address;
    if (allocation->size > SMALL_BYTES)
        spans_remove(&swap.large, address);
    else
        set_small(chunk, address, NULL);
    chunk->arena->used -= allocation->size;
}

/* The one that starts last at or below the address, unless that is too far away to hold it. */
static struct allocation *small_below(const struct chunk *chunk, CUdeviceptr address)
{
    uint64_t place = place_of(chunk, address), word = place / 64;
    uint64_t lowest = size_subtract(word, SMALL_BYTES / ALLOCATION_ALIGNMENT / 64);
    uint64_t bits = chunk->starts[word] & (UINT64_MAX >> (63 - place % 64));
    while (!bits && word > lowest)
        bits = chunk->starts[--word];
    return bits ? chunk->smalls[word * 64 + 63 - __builtin_clzll(bits)] : NULL;
}

static struct chunk *chunk_holding(CUdeviceptr address)
{
    struct chunk *chunk = swap.last_found;
    if (LIKELY(chunk && address - chunk->address < chunk->size))
        return chunk;
    if ((chunk = spans_find(&swap.chunks, address, 1)))
        swap.last_found = chunk;
    return chunk;
}

struct allocation *allocation_at(CUdeviceptr address)
{
    struct allocation *allocation = allocation_holding(address, &(struct chunk *){0});
    return allocation && allocation->block->address == address ? allocation : NULL;
}

struct allocation *allocation_holding(CUdeviceptr address, struct chunk **chunk)
{
    if (!(*chunk = chunk_holding(address)))
        return NULL;
    struct allocation *small = (*chunk)->starts ? small_below(*chunk, address) : NULL;
    if (small && address - small->block->address < small->size)
        return small;
    return spans_find(&swap.large, address, 1);
}
