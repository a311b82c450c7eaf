#include "remote/client/pageable.h"

#include <stdlib.h>

#include "remote/client/space.h"

/* A stretch of the program's addresses, with room to spare, that has one of the window as its
 * image. */
struct zone {
    int server;
    struct region host;
    uint64_t place;
    size_t references;
    struct list link;
};

static struct {
    struct list zones;
    /* Each server's mirrors, by the program's addresses. */
    struct spans pieces[CLIENT_SERVERS_MAX];
} pageable = {.zones = LIST_EMPTY_INIT(pageable.zones)};

static bool holds(const struct zone *zone, struct region range)
{
    uint64_t offset = range.start - zone->host.start;
    return offset < zone->host.size && range.size <= zone->host.size - offset;
}

static struct zone *new_zone(int server, struct region range)
{
    uint64_t spare = space_window().size / 256, start = range.start - range.start % SPACE_PAGE;
    start -= min_u64(start, spare);
    struct region host = {start, range.start + range.size + spare - start};
    struct zone *zone = malloc(sizeof *zone);
    uint64_t place = zone ? space_take(host.size) : 0;
    if (!place) {
        free(zone);
        return NULL;
    }
    *zone = (struct zone){.server = server, .host = host, .place = place};
    list_append(&pageable.zones, &zone->link);
    return zone;
}

static void release(struct zone *zone)
{
    if (--zone->references)
        return;
    list_remove(&zone->link);
    space_give(zone->place, false);
    free(zone);
}

/* The zone of the mirrors that have parts of the range already, or else any that has room for it.
 */
static CUresult hold_zone(int server, struct region range, struct zone **found)
{
    struct zone *zone = NULL;
    uint64_t end = range.start + range.size;
    const struct span *span;
    for (uint64_t at = range.start;
         at < end && (span = spans_overlap(&pageable.pieces[server], at, end)); at = span->end) {
        struct zone *own = ((struct client_mirror *)span->value)->zone;
        if ((zone && zone != own) || !holds(own, range))
            return api_unsupported("graphs that copy overlapping ranges of pageable memory which "
                                   "differ by gigabytes, on a server");
        zone = own;
    }
    list_for_each (other, &pageable.zones, struct zone, link) {
        if (!zone && other->server == server && holds(other, range))
            zone = other;
    }
    if (!zone && !(zone = new_zone(server, range)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    zone->references++;
    *found = zone;
    return CUDA_SUCCESS;
}

/* The first part from `at` to `end` that has no mirror. Empty where there is none. */
static struct region find_gap(int server, uint64_t at, uint64_t end)
{
    const struct span *span = NULL;
    while (at < end && (span = spans_overlap(&pageable.pieces[server], at, end)) &&
           span->start <= at)
        at = span->end;
    return (struct region){at, at >= end ? 0 : (span ? span->start : end) - at};
}

bool pageable_translate(int server, CUdeviceptr *address, uint64_t size)
{
    const struct client_mirror *first = spans_find(&pageable.pieces[server], *address, 1);
    const struct client_mirror *last = spans_find(&pageable.pieces[server], *address + size - 1, 1);
    if (!first || !last || first->zone != last->zone ||
        find_gap(server, *address, *address + size).size)
        return false;
    *address = mirrors_device_address(first, *address);
    return true;
}

CUresult pageable_reach(int server, CUdeviceptr *address, uint64_t size)
{
    struct zone *zone = NULL;
    CUresult result = mirrors_begin(server);
    client_lock();
    if (!result)
        result = hold_zone(server, (struct region){*address, size}, &zone);
    for (struct region gap = {*address, 0};
         zone && !result && (gap = find_gap(server, gap.start + gap.size, *address + size)).size;) {
        struct client_mirror model = {.mirror = {.memory = (uint8_t *)gap.start,
                                                 .size = gap.size,
                                                 .traits = MIRROR_FOREIGN | MIRROR_FOR_GRAPHS},
                                      .form = MIRROR_PAGEABLE,
                                      .zone = zone};
        client_unlock();
        result = mirrors_create((struct route){.server = server}, model,
                                zone->place + (gap.start - zone->host.start));
        client_lock();
    }
    if (!result && !pageable_translate(server, address, size))
        result = CUDA_ERROR_INVALID_VALUE;
    if (zone)
        release(zone);
    client_unlock();
    mirrors_end();
    return result;
}

CUresult pageable_add(struct client_mirror *mirror)
{
    mirror->zone->references++;
    return spans_insert(&pageable.pieces[mirror->zone->server], (uint64_t)mirror->mirror.memory,
                        mirror->mirror.size, mirror)
               ? CUDA_ERROR_OUT_OF_MEMORY
               : CUDA_SUCCESS;
}

void pageable_remove(const struct client_mirror *mirror)
{
    spans_remove(&pageable.pieces[mirror->zone->server], (uint64_t)mirror->mirror.memory);
    release(mirror->zone);
}

static struct client_mirror *first_piece(uint64_t unused)
{
    for (int i = 0; i < client.server_count; i++) {
        const struct span *span = spans_at_or_above(&pageable.pieces[i], 0);
        if (span)
            return (struct client_mirror *)span->value;
    }
    return NULL;
}

bool pageable_any(void)
{
    return first_piece(0);
}

void pageable_leave(void)
{
    mirrors_drop_each(first_piece, 0);
}
