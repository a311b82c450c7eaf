#include "soft/driver/memory/store.h"

#include <stdlib.h>

#include "soft/driver/memory/curtain.h"

struct chunk {
    struct list link;
    struct mapping mapping;
    struct heap_block *addresses; /* of the arena */
    struct heap_block *first;     /* of the store's heap */
};

struct store *store_create(enum store_kind kind, CUdevice device)
{
    struct store *store = malloc(sizeof *store);
    if (!store)
        return NULL;
    *store = (struct store){.kind = kind, .device = device};
    if (kind & STORE_MANAGED)
        store->access = (struct access){ALL_DEVICES, ALL_DEVICES, 0, true};
    else if (device == ON_HOST)
        store->access.host = true;
    else
        store->access = access_of_device(device);
    /* A pool is opened to other devices by cuMemPoolSetAccess alone. */
    if (kind & STORE_POOL)
        store->access.through_peers = 0;
    list_init(&store->chunks);
    heap_init(&store->heap);
    return store;
}

static CUresult place_chunk(struct store *store, struct chunk *chunk, uint64_t size)
{
    chunk->addresses = arena_take(size, GRANULE);
    REQUIRE_MEMORY(chunk->addresses);
    chunk->mapping = (struct mapping){
        .address = chunk->addresses->address, .size = size, .access = store->access};
    if (mapping_add(&chunk->mapping) == CUDA_SUCCESS) {
        chunk->first = heap_add(&store->heap, chunk->mapping.address, size, chunk);
        if (chunk->first)
            return CUDA_SUCCESS;
        mapping_remove(&chunk->mapping);
    }
    arena_give(chunk->addresses);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult add_chunk(struct store *store, uint64_t size)
{
    TRY(memory_charge(store->device, size));
    struct chunk *chunk = malloc(sizeof *chunk);
    if (!chunk || place_chunk(store, chunk, size) != CUDA_SUCCESS) {
        free(chunk);
        memory_credit(store->device, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    list_append(&store->chunks, &chunk->link);
    store->reserved += size;
    curtain_set(chunk->mapping.address, size, store->access.host);
    if (store->kind & STORE_MANAGED)
        moves_watch(chunk->mapping.address, size);
    arena_spoil(chunk->mapping.address, size);
    return CUDA_SUCCESS;
}

static void drop_chunk(struct store *store, struct chunk *chunk)
{
    uint64_t size = chunk->mapping.size;
    mapping_remove(&chunk->mapping);
    /* This takes in what the host has touched last. */
    curtain_open(TOUCHER_DRIVER);
    moves_forget(chunk->mapping.address);
    curtain_set(chunk->mapping.address, size, false);
    arena_clear(chunk->mapping.address, size);
    curtain_close(TOUCHER_DRIVER);
    arena_give(chunk->addresses);
    heap_remove(&store->heap, chunk->first);
    memory_credit(store->device, size);
    store->reserved -= size;
    list_remove(&chunk->link);
    free(chunk);
}

void store_destroy(struct store *store)
{
    if (store)
        store_trim(store, 0);
    free(store);
}

struct heap_block *store_take(struct store *store, uint64_t size)
{
    /* Whole granules for large blocks, so that a small one cannot keep a large chunk alive. */
    bool alone = !(store->kind & STORE_POOL) && size > GRANULE / 2;
    return heap_take(&store->heap, align_up(size, alone ? GRANULE : STORE_ALIGNMENT), 1);
}

CUresult store_allocate(struct store *store, uint64_t size, struct heap_block **block)
{
    REQUIRE_MEMORY(size <= ALLOCATION_MAX);
    *block = store_take(store, size);
    if (*block)
        return CUDA_SUCCESS;
    TRY(add_chunk(store, align_up(size, GRANULE)));
    *block = store_take(store, size);
    REQUIRE_MEMORY(*block);
    return CUDA_SUCCESS;
}

void store_give(struct store *store, struct heap_block *block)
{
    uint64_t address = block->address, size = block->size;
    block = heap_give(&store->heap, block);
    if (store->kind & STORE_POOL)
        return;
    if (heap_span_is_free(block))
        drop_chunk(store, block->span);
    else if (driver.hardware.strict)
        arena_spoil(address, size);
    else
        arena_clear(address, size);
}

void store_trim(struct store *store, uint64_t keep)
{
    list_for_each (chunk, &store->chunks, struct chunk, link) {
        if (store->reserved <= keep)
            break;
        if (heap_span_is_free(chunk->first))
            drop_chunk(store, chunk);
    }
}

CUresult store_update_access(struct store *store)
{
    list_for_each (chunk, &store->chunks, struct chunk, link) {
        chunk->mapping.access = store->access;
        curtain_set(chunk->mapping.address, chunk->mapping.size, store->access.host);
        TRY(mapping_update(&chunk->mapping));
    }
    return CUDA_SUCCESS;
}

const struct mapping *store_mapping(const struct heap_block *block)
{
    return &((const struct chunk *)block->span)->mapping;
}
