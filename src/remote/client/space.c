#include "remote/client/space.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/diag.h"
#include "base/heap.h"

#define TIB (1024 * GIB)
#define GRANULE (2 * MIB)
#define FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static struct {
    /* What is mapped to keep the program out. */
    struct spans claimed;
    struct region window;
    /* The window's pages, and the blocks of them that are in use, by their address. */
    struct heap pages;
    struct map taken;
} space;

static bool map_at(struct region region)
{
    void *mapped = mmap((void *)region.start, region.size, PROT_NONE, FLAGS, -1, 0);
    if (mapped != MAP_FAILED && mapped != (void *)region.start)
        munmap(mapped, region.size);
    return mapped == (void *)region.start;
}

static bool claim(uint64_t start, uint64_t size, uint64_t unit)
{
    for (uint64_t at = start - start % unit, end = align_up(start + size, unit); at < end;) {
        const struct span *next = spans_overlap(&space.claimed, at, end);
        if (next && next->start <= at) {
            at = next->end;
            continue;
        }
        struct region gap = {at, (next ? next->start : end) - at};
        if (!map_at(gap) || spans_insert(&space.claimed, gap.start, gap.size, NULL))
            return false;
    }
    return true;
}

bool space_is_claimed(uint64_t address)
{
    return spans_at(&space.claimed, address);
}

struct region space_new_arena(void)
{
    /* Places that processes leave empty, so that they are as likely free in the worker. */
    static const struct {
        uint64_t start, size;
        int count;
    } places[] = {
        {32 * TIB, TIB, 32},
        /* All that ThreadSanitizer leaves. */
        {64 * GIB, 64 * GIB, 7},
        /* For a process whose address space is limited. */
        {16 * GIB, GIB, 32},
    };
    for (size_t row = 0; row < ARRAY_SIZE(places); row++) {
        for (int i = 0; i < places[row].count; i++) {
            struct region arena = {places[row].start + i * places[row].size, places[row].size};
            if (!space_is_claimed(arena.start) && claim(arena.start, arena.size, GRANULE))
                return arena;
        }
    }
    return (struct region){0};
}

struct region space_window(void)
{
    if (!space.window.size) {
        space.window = space_new_arena();
        heap_init(&space.pages);
        if (space.window.size)
            heap_add(&space.pages, space.window.start, space.window.size, NULL);
    }
    return space.window;
}

uint64_t space_take(uint64_t size)
{
    struct heap_block *block =
        size <= space.window.size ? heap_take(&space.pages, align_up(size, SPACE_PAGE), 1) : NULL;
    if (!block || !map_put(&space.taken, block->address, block))
        return block ? block->address : 0;
    heap_give(&space.pages, block);
    return 0;
}

void space_give(uint64_t start, bool for_good)
{
    struct heap_block *block = map_remove(&space.taken, start);
    void *emptied = mmap((void *)start, block->size, PROT_NONE, FLAGS | MAP_FIXED, -1, 0);
    if (emptied != MAP_FAILED && !for_good)
        heap_give(&space.pages, block);
}

struct object *space_add_memory(const struct object *model)
{
    const struct object *other = objects_overlapping(&client.objects, model->start, model->size);
    bool collides = other && (other->server != model->server || memory_is_host(other));
    bool sound = model->start < INT64_MAX && model->size < INT64_MAX;
    if (sound && !collides &&
        (claim(model->start, model->size, GRANULE) || claim(model->start, model->size, SPACE_PAGE)))
        return objects_add_memory(&client.objects, model);
    diag("%s gave the device address %#" PRIx64 ", which this process uses already; "
         "the allocation is refused, and the next may succeed",
         client.servers[model->server].address, model->start);
    return NULL;
}
