/* A store takes chunks from the arena, charges and maps them, and hands out blocks of them. */
#ifndef KERF_SOFT_DRIVER_MEMORY_STORE_H
#define KERF_SOFT_DRIVER_MEMORY_STORE_H

#include "soft/driver/memory/arena.h"
#include "soft/driver/memory/mapping.h"

#define STORE_ALIGNMENT 512

enum store_kind {
    STORE_DEVICE = 0,
    STORE_MANAGED = 1,
    /*
     * Added to either: it keeps empty chunks, and what was written to them, until it is trimmed.
     * Other stores give each block fresh, and let go of a chunk as soon as it is empty.
     */
    STORE_POOL = 2,
};

struct store {
    enum store_kind kind;
    CUdevice device; /* or ON_HOST */
    struct access access;
    uint64_t reserved; /* the size of all chunks */
    struct list chunks;
    struct heap heap;
};

/* NULL where there is no memory. */
struct store *store_create(enum store_kind kind, CUdevice device);
/* All blocks must have been given back. Takes NULL. */
void store_destroy(struct store *store);

/* From the chunks that the store has, or NULL. `size` is from 1 to ALLOCATION_MAX. */
struct heap_block *store_take(struct store *store, uint64_t size);
/* The same, adding a chunk where needed. Takes any size but 0. */
CUresult store_allocate(struct store *store, uint64_t size, struct heap_block **block);
void store_give(struct store *store, struct heap_block *block);
/* Lets go of empty chunks until at most `keep` bytes are reserved. */
void store_trim(struct store *store, uint64_t keep);
/* After `access` has changed. */
CUresult store_update_access(struct store *store);

/* The chunk that a block lies in. */
const struct mapping *store_mapping(const struct heap_block *block);

#endif
