/*
 * A chunk is a range of addresses that the layer has reserved, in which allocations lie. Backings
 * of one size stand behind it, so that a large one can leave in part.
 */
#ifndef KERF_SHARE_SWAP_CHUNK_H
#define KERF_SHARE_SWAP_CHUNK_H

#include "share/swap/backing.h"

#define PIECE_BYTES (32 * MIB)

struct chunk {
    CUdeviceptr address;
    uint64_t size;
    size_t view_count; /* those that are mapped */

    /* Its arena's. */
    struct list link;
    struct arena *arena;
    struct heap_block *first;
    uint64_t id;
    /* For each place, the small allocation that starts there, and a bit if one does; or NULL. */
    struct allocation **smalls;
    uint64_t *starts;
    /* What another process must know in order to open it; all zero until it is exported. */
    uint64_t secret[2];

    struct view views[];
};

/* Gives the next piece of a chunk. */
typedef CUresult piece_source(void *context, struct swap_device *device, uint64_t size,
                              struct backing **backing);

/* With no lock held. `size` is in whole granules. With NULL for `source`, the memory is new. */
CUresult chunk_create(struct swap_device *device, uint64_t size, struct rights rights,
                      piece_source *source, void *context, struct chunk **chunk);
void chunk_destroy(struct chunk *chunk);

/* Under the lock. */
CUresult chunk_set_rights(struct chunk *chunk, struct rights rights);
void chunk_pin(struct chunk *chunk);

#endif
