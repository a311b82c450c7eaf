#include "remote/client/space.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/diag.h"
#include "remote/calls/spans.h"

#define TIB (1024 * GIB)
#define GRANULE (2 * MIB)
#define FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static struct {
    struct spans unclaimed;
    struct region window;
    struct spans window_spans;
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
    if (!space.unclaimed.capacity)
        spans_give(&space.unclaimed, 0, UINT64_MAX);
    struct region cover = {start - start % unit, align_up(size + start % unit, unit)}, part;
    while (spans_first_within(&space.unclaimed, cover, &part)) {
        if (!map_at(part) || !spans_take_at(&space.unclaimed, part.start, part.size))
            return false;
    }
    return true;
}

bool space_is_claimed(uint64_t address)
{
    struct region part;
    return !spans_first_within(&space.unclaimed, (struct region){address, 1}, &part);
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
            bool fresh = !space.unclaimed.capacity || !space_is_claimed(arena.start);
            if (fresh && claim(arena.start, arena.size, GRANULE))
                return arena;
        }
    }
    return (struct region){0};
}

struct region space_window(void)
{
    if (!space.window.size) {
        space.window = space_new_arena();
        spans_give(&space.window_spans, space.window.start, space.window.size);
    }
    return space.window;
}

uint64_t space_take(uint64_t size)
{
    uint64_t start;
    bool fits = size <= space.window.size;
    return fits && spans_take(&space.window_spans, align_up(size, SPACE_PAGE), &start) ? start : 0;
}

void space_give(uint64_t start, uint64_t size, bool for_good)
{
    size = align_up(size, SPACE_PAGE);
    if (mmap((void *)start, size, PROT_NONE, FLAGS | MAP_FIXED, -1, 0) != MAP_FAILED && !for_good)
        spans_give(&space.window_spans, start, size);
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
