/* The inside of an address space: a byte of permissions for each page, in two levels. */
#ifndef KERF_SOFT_ENGINE_SPACE_H
#define KERF_SOFT_ENGINE_SPACE_H

#include <pthread.h>

#include "base/map.h"
#include "soft/engine/heap.h"
#include "soft/engine/texture.h"

#define SPACE_ADDRESS_BITS 47
#define SPACE_LEAF_BITS 30
#define SPACE_LEAF_PAGES ((1 << SPACE_LEAF_BITS) / EXEC_PAGE_SIZE)
#define SPACE_LEAVES (1 << (SPACE_ADDRESS_BITS - SPACE_LEAF_BITS))

struct exec_space {
    /* Threads that run kernels count themselves into the current phase; an unmap ends it. */
    atomic_uint phase;
    atomic_uint visitors[2];
    pthread_mutex_t unmap_lock;

    struct kernel_heap heap;

    pthread_mutex_t spare_lock;
    struct map spares; /* what exec_space_free() has kept: from its address to its size */

    pthread_mutex_t texture_lock;
    struct map textures; /* handle to struct exec_texture */
    uint64_t last_texture;

    atomic_size_t leaf_count;
    uint8_t *_Atomic leaves[SPACE_LEAVES];
    uint32_t used_leaves[SPACE_LEAVES];
};

/* The answer holds until the caller's next space_leave(). */
static inline bool space_allows(const struct exec_space *space, uint64_t address,
                                unsigned permission)
{
    if (address >> SPACE_ADDRESS_BITS)
        return false;
    const uint8_t *leaf =
        atomic_load_explicit(&space->leaves[address >> SPACE_LEAF_BITS], memory_order_acquire);
    return leaf && (leaf[address / EXEC_PAGE_SIZE % SPACE_LEAF_PAGES] & permission);
}

/* Brackets the use of mapped memory. space_enter() returns the phase to leave. */
unsigned space_enter(struct exec_space *space);
void space_leave(struct exec_space *space, unsigned phase);

/* Lets a waiting unmap finish. Returns the phase that the caller is now in. */
static inline unsigned space_checkpoint(struct exec_space *space, unsigned phase)
{
    if (atomic_load_explicit(&space->phase, memory_order_relaxed) == phase)
        return phase;
    space_leave(space, phase);
    return space_enter(space);
}

/* Copies the description, since another thread may destroy it. */
bool space_find_texture(struct exec_space *space, uint64_t handle, struct exec_texture *texture);

#endif
