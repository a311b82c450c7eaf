#include "soft/engine/heap.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"
#include "soft/engine/space.h"

#define GRANULE 64
/* Left free after each block, so that a checker can tell an overrun from a neighbour's access. */
#define GAP 32
#define DEFAULT_BYTES (8 * MIB)
#define MAX_BYTES (1024 * GIB)

static uint64_t granules_for(uint64_t size)
{
    return (size + GAP + GRANULE - 1) / GRANULE;
}

void kernel_heap_init(struct kernel_heap *heap)
{
    *heap = (struct kernel_heap){.granules = DEFAULT_BYTES / GRANULE, .refused = UINT64_MAX};
    pthread_mutex_init(&heap->lock, NULL);
}

void kernel_heap_destroy(struct exec_space *space)
{
    struct kernel_heap *heap = &space->heap;
    if (heap->address)
        exec_space_free(space, heap->address, heap->granules * GRANULE);
    free(heap->sizes);
    pthread_mutex_destroy(&heap->lock);
}

int exec_space_set_heap_size(struct exec_space *space, uint64_t size)
{
    struct kernel_heap *heap = &space->heap;
    if (size > MAX_BYTES)
        return -EINVAL;
    pthread_mutex_lock(&heap->lock);
    bool in_use = heap->address != 0;
    if (!in_use)
        heap->granules = (size + GRANULE - 1) / GRANULE;
    pthread_mutex_unlock(&heap->lock);
    return in_use ? -EBUSY : 0;
}

static bool open_heap(struct exec_space *space)
{
    struct kernel_heap *heap = &space->heap;
    if (heap->address || heap->granules == 0)
        return heap->address != 0;
    free(heap->sizes);
    heap->sizes = calloc(heap->granules, sizeof *heap->sizes);
    if (heap->sizes)
        heap->address = exec_space_allocate(space, heap->granules * GRANULE);
    return heap->address != 0;
}

/* The first free run of `count` granules from `start` on, or heap->granules. */
static uint64_t find_run(const struct kernel_heap *heap, uint64_t start, uint64_t count,
                         uint64_t alignment)
{
    for (uint64_t at = start; at < heap->granules;) {
        if (heap->sizes[at])
            start = at += granules_for(heap->sizes[at] - 1);
        else if ((heap->address + start * GRANULE) & (alignment - 1))
            start = ++at;
        else if (++at - start == count)
            return start;
    }
    return heap->granules;
}

static uint64_t take(struct kernel_heap *heap, uint64_t size, uint64_t alignment)
{
    uint64_t count = granules_for(size);
    if (count >= heap->refused)
        return 0;
    uint64_t start = find_run(heap, heap->cursor, count, alignment);
    if (start == heap->granules)
        start = find_run(heap, 0, count, alignment);
    if (start == heap->granules) {
        if (alignment <= GRANULE)
            heap->refused = count;
        return 0;
    }
    heap->sizes[start] = size + 1;
    heap->cursor = start + count;
    heap->longest = max_u64(heap->longest, count);
    return heap->address + start * GRANULE;
}

uint64_t kernel_heap_allocate(struct exec_space *space, uint64_t size, uint64_t alignment)
{
    struct kernel_heap *heap = &space->heap;
    pthread_mutex_lock(&heap->lock);
    uint64_t address = size <= MAX_BYTES && open_heap(space) ? take(heap, size, alignment) : 0;
    pthread_mutex_unlock(&heap->lock);
    return address;
}

/* The record of the block that holds or precedes `address`, or NULL. */
static uint64_t *record_of(const struct kernel_heap *heap, uint64_t address)
{
    uint64_t granule = (address - heap->address) / GRANULE;
    if (!heap->address || granule >= heap->granules)
        return NULL;
    for (uint64_t back = 0; back <= granule && back < heap->longest; back++)
        if (heap->sizes[granule - back])
            return &heap->sizes[granule - back];
    return NULL;
}

static uint64_t start_of(const struct kernel_heap *heap, const uint64_t *record)
{
    return heap->address + (uint64_t)(record - heap->sizes) * GRANULE;
}

bool kernel_heap_free(struct exec_space *space, uint64_t address)
{
    struct kernel_heap *heap = &space->heap;
    pthread_mutex_lock(&heap->lock);
    uint64_t *record = record_of(heap, address);
    bool live = record && start_of(heap, record) == address;
    if (live) {
        *record = 0;
        heap->refused = UINT64_MAX;
    }
    pthread_mutex_unlock(&heap->lock);
    return live;
}

bool exec_space_find_heap_block(struct exec_space *space, uint64_t address, uint64_t *start,
                                uint64_t *size)
{
    struct kernel_heap *heap = &space->heap;
    pthread_mutex_lock(&heap->lock);
    const uint64_t *record = record_of(heap, address);
    bool inside = record && address - start_of(heap, record) < *record - 1;
    if (inside) {
        *start = start_of(heap, record);
        *size = *record - 1;
    }
    pthread_mutex_unlock(&heap->lock);
    return inside;
}
