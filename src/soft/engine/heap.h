/*
 * The heap behind malloc() in kernels. Its records lie outside the memory that kernels can reach,
 * so a kernel cannot damage them. Any thread.
 */
#ifndef KERF_SOFT_ENGINE_HEAP_H
#define KERF_SOFT_ENGINE_HEAP_H

#include <pthread.h>

#include "soft/engine/exec.h"

/* What malloc() gives unless more is asked for. */
#define KERNEL_HEAP_ALIGNMENT 16

struct kernel_heap {
    pthread_mutex_t lock;
    uint64_t address; /* 0 until the first allocation */
    uint64_t granules;
    uint64_t *sizes;  /* for each granule: the size of the block that starts there, plus one */
    uint64_t cursor;  /* where the search goes on; never inside a block */
    uint64_t refused; /* no free run has this many granules */
    uint64_t longest; /* the most granules that a block ever had */
};

void kernel_heap_init(struct kernel_heap *heap);
void kernel_heap_destroy(struct exec_space *space);
/* 0 where there is no room. `alignment` is a power of two. */
uint64_t kernel_heap_allocate(struct exec_space *space, uint64_t size, uint64_t alignment);
/* False unless a live block starts at `address`. */
bool kernel_heap_free(struct exec_space *space, uint64_t address);

#endif
