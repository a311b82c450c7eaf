#include "soft/engine/space.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/futex.h"
#include "base/macros.h"

#define ADDRESS_LIMIT (UINT64_C(1) << SPACE_ADDRESS_BITS)

/* Unlike calloc, this is sure to leave the untouched parts of a large table without memory. */
static void *map_zeros(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

struct exec_space *exec_space_create(void)
{
    struct exec_space *space = calloc(1, sizeof *space);
    if (!space)
        return NULL;
    pthread_mutex_init(&space->unmap_lock, NULL);
    pthread_mutex_init(&space->texture_lock, NULL);
    pthread_mutex_init(&space->spare_lock, NULL);
    kernel_heap_init(&space->heap);
    return space;
}

void exec_space_destroy(struct exec_space *space)
{
    if (!space)
        return;
    kernel_heap_destroy(space);
    map_for_each (slot, &space->spares)
        munmap((void *)slot->key, (size_t)slot->value);
    map_clear(&space->spares);
    pthread_mutex_destroy(&space->spare_lock);
    map_for_each (slot, &space->textures)
        free(slot->value);
    map_clear(&space->textures);
    for (size_t i = 0; i < space->leaf_count; i++)
        munmap(space->leaves[space->used_leaves[i]], SPACE_LEAF_PAGES);
    pthread_mutex_destroy(&space->unmap_lock);
    pthread_mutex_destroy(&space->texture_lock);
    free(space);
}

static int add_leaf(struct exec_space *space, size_t index)
{
    if (space->leaves[index])
        return 0;
    uint8_t *leaf = map_zeros(SPACE_LEAF_PAGES), *none = NULL;
    if (!leaf)
        return -ENOMEM;
    if (atomic_compare_exchange_strong(&space->leaves[index], &none, leaf))
        space->used_leaves[space->leaf_count++] = index;
    else
        munmap(leaf, SPACE_LEAF_PAGES);
    return 0;
}

static void set_pages(struct exec_space *space, uint64_t address, uint64_t size,
                      unsigned permissions)
{
    uint64_t end = (address + size - 1) / EXEC_PAGE_SIZE + 1;
    for (uint64_t page = address / EXEC_PAGE_SIZE; page < end;) {
        uint64_t count = min_u64(end - page, SPACE_LEAF_PAGES - page % SPACE_LEAF_PAGES);
        uint8_t *leaf = space->leaves[page / SPACE_LEAF_PAGES];
        if (leaf)
            memset(leaf + page % SPACE_LEAF_PAGES, (int)permissions, count);
        page += count;
    }
}

int exec_space_map(struct exec_space *space, uint64_t address, uint64_t size, unsigned permissions)
{
    if (address >= ADDRESS_LIMIT || size > ADDRESS_LIMIT - address)
        return -EINVAL;
    if (size == 0)
        return 0;
    for (size_t i = address >> SPACE_LEAF_BITS; i <= (address + size - 1) >> SPACE_LEAF_BITS; i++)
        if (add_leaf(space, i))
            return -ENOMEM;
    set_pages(space, address, size, permissions);
    return 0;
}

void exec_space_unmap(struct exec_space *space, uint64_t address, uint64_t size)
{
    if (address >= ADDRESS_LIMIT || size == 0)
        return;
    pthread_mutex_lock(&space->unmap_lock);
    set_pages(space, address, min_u64(size, ADDRESS_LIMIT - address), 0);
    /* Whoever enters the new phase sees the cleared pages. Partner: space_enter(). */
    atomic_uint *visitors = &space->visitors[atomic_fetch_add(&space->phase, 1) % 2];
    for (unsigned count; (count = atomic_load(visitors));)
        futex_wait(visitors, count, FUTEX_FOREVER);
    pthread_mutex_unlock(&space->unmap_lock);
}

bool exec_space_allows(const struct exec_space *space, uint64_t address, uint64_t size,
                       enum exec_permission permission)
{
    if (address >= ADDRESS_LIMIT || size > ADDRESS_LIMIT - address)
        return false;
    uint64_t last_page = (address + size - 1) / EXEC_PAGE_SIZE;
    for (uint64_t page = address / EXEC_PAGE_SIZE; page <= last_page; page++)
        if (!space_allows(space, page * EXEC_PAGE_SIZE, permission))
            return false;
    return true;
}

unsigned space_enter(struct exec_space *space)
{
    for (;;) {
        unsigned phase = atomic_load(&space->phase);
        atomic_fetch_add(&space->visitors[phase % 2], 1);
        if (atomic_load(&space->phase) == phase)
            return phase;
        space_leave(space, phase);
    }
}

void space_leave(struct exec_space *space, unsigned phase)
{
    atomic_uint *visitors = &space->visitors[phase % 2];
    if (atomic_fetch_sub(visitors, 1) == 1 && atomic_load(&space->phase) != phase)
        futex_wake_all(visitors);
}

static void *take_spare(struct exec_space *space, uint64_t size)
{
    pthread_mutex_lock(&space->spare_lock);
    struct map_slot *slot = map_next(&space->spares, NULL);
    while (slot && (uintptr_t)slot->value != size)
        slot = map_next(&space->spares, slot);
    uint64_t address = slot ? slot->key : 0;
    if (address)
        map_remove(&space->spares, address);
    pthread_mutex_unlock(&space->spare_lock);
    return (void *)address;
}

uint64_t exec_space_allocate(struct exec_space *space, uint64_t size)
{
    void *memory = take_spare(space, size);
    memory = memory ? memory : map_zeros(size);
    if (memory && exec_space_map(space, (uintptr_t)memory, size, EXEC_READ | EXEC_WRITE)) {
        munmap(memory, size);
        return 0;
    }
    return (uintptr_t)memory;
}

/* Without memory for the record, the addresses are lost, which is safer than giving them back. */
void exec_space_free(struct exec_space *space, uint64_t address, uint64_t size)
{
    exec_space_unmap(space, address, size);
    madvise((void *)address, size, MADV_DONTNEED);
    pthread_mutex_lock(&space->spare_lock);
    map_put(&space->spares, address, (void *)size);
    pthread_mutex_unlock(&space->spare_lock);
}
