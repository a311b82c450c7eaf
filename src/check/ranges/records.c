/* Adding, changing and removing records. Each change is made on a copy, so that none half fails. */
#include <errno.h>

#include "check/ranges/registry.h"

static int check_inside_heap(const struct picture *picture, const struct kerf_range *region)
{
    const struct span *heap = spans_at(&picture->layers[KERF_SOURCE_HEAP].records, region->address);
    if (!heap)
        return registry_fail(-ERANGE, "the " RANGE_FORMAT " lies in no heap", RANGE_FIELDS(region));
    if (region->size <= heap->end - region->address)
        return 0;
    return registry_fail(-ERANGE,
                         "the " RANGE_FORMAT " ends outside its heap, which ends at 0x%" PRIx64,
                         RANGE_FIELDS(region), heap->end);
}

int registry_admit(const struct picture *picture, unsigned layer, const struct kerf_range *range)
{
    int error = registry_validate(range);
    if (error)
        return error;
    const struct span *other = spans_overlap(&picture->layers[layer].records, range->address,
                                             range->address + range->size);
    if (other) {
        struct kerf_range record = picture_record(layer, other);
        return registry_fail(-EEXIST, "the " RANGE_FORMAT " overlaps the " RANGE_FORMAT,
                             RANGE_FIELDS(range), RANGE_FIELDS(&record));
    }
    return layer == KERF_SOURCE_REGION ? check_inside_heap(picture, range) : 0;
}

static int add(struct kerf_ranges *ranges, unsigned layer, const struct kerf_range *range,
               bool fills_slot)
{
    pthread_mutex_lock(&ranges->lock);
    int error = registry_admit(&ranges->picture, layer, range);
    if (!error && fills_slot && !ranges->reserved)
        error = registry_fail(-ENOSPC, "no slot is reserved for the " RANGE_FORMAT,
                              RANGE_FIELDS(range));
    if (!error) {
        struct picture draft = picture_copy(&ranges->picture);
        picture_add(&draft, layer, range);
        error = registry_commit(ranges, &draft, 0);
    }
    if (!error) {
        ranges->reserved -= fills_slot;
        registry_emit(ranges, KERF_EVENT_ALLOCATE, range);
    }
    pthread_mutex_unlock(&ranges->lock);
    return error;
}

static int check_lasting(enum kerf_source source)
{
    if ((unsigned)source < KERF_SOURCE_LAUNCH)
        return 0;
    return registry_fail(-EINVAL, "the source %u has no lasting records: see kerf_launch_declare",
                         source);
}

int kerf_ranges_allocate(struct kerf_ranges *ranges, const struct kerf_range *range)
{
    int error = check_lasting(range->source);
    return error ? error : add(ranges, range->source, range, false);
}

int kerf_ranges_fill(struct kerf_ranges *ranges, const struct kerf_range *range)
{
    int error = check_lasting(range->source);
    return error ? error : add(ranges, range->source, range, true);
}

int kerf_ranges_add_words(struct kerf_ranges *ranges, uint64_t address, uint64_t size)
{
    struct kerf_range range = {.address = address,
                               .size = size,
                               .source = KERF_SOURCE_RUNTIME,
                               .description = KERF_RANGE_RUNTIME_RESERVE};
    return add(ranges, LAYER_WORDS, &range, false);
}

static int find_start(const struct picture *picture, unsigned layer, uint64_t address,
                      struct kerf_range *range)
{
    const struct span *span = spans_at(&picture->layers[layer].records, address);
    if (!span || span->start != address)
        return registry_fail(-ENOENT, "no %s range starts at 0x%" PRIx64,
                             layer == LAYER_WORDS ? "reserved" : kerf_source_name(layer), address);
    *range = picture_record(layer, span);
    return 0;
}

static void emit_freed_regions(const struct kerf_ranges *ranges, const struct spans *regions,
                               const struct kerf_range *heap)
{
    uint64_t end = heap->address + heap->size;
    for (const struct span *span = spans_overlap(regions, heap->address, end); span;
         span = spans_overlap(regions, span->end, end)) {
        struct kerf_range region = picture_record(KERF_SOURCE_REGION, span);
        registry_emit(ranges, KERF_EVENT_FREE, &region);
    }
}

static int drop(struct kerf_ranges *ranges, unsigned layer, const struct kerf_range *range)
{
    struct picture draft = picture_copy(&ranges->picture);
    struct spans regions = spans_copy(&draft.layers[KERF_SOURCE_REGION].records);
    if (layer == KERF_SOURCE_HEAP)
        picture_remove(&draft, KERF_SOURCE_REGION, range);
    picture_remove(&draft, layer, range);
    int error = registry_commit(ranges, &draft, 0);
    if (!error && layer == KERF_SOURCE_HEAP)
        emit_freed_regions(ranges, &regions, range);
    if (!error)
        registry_emit(ranges, KERF_EVENT_FREE, range);
    spans_release(&regions);
    return error;
}

static int drop_at(struct kerf_ranges *ranges, unsigned layer, uint64_t address)
{
    struct kerf_range range = {0};
    pthread_mutex_lock(&ranges->lock);
    int error = find_start(&ranges->picture, layer, address, &range);
    if (!error)
        error = drop(ranges, layer, &range);
    pthread_mutex_unlock(&ranges->lock);
    return error;
}

int kerf_ranges_free(struct kerf_ranges *ranges, enum kerf_source source, uint64_t address)
{
    int error = check_lasting(source);
    return error ? error : drop_at(ranges, source, address);
}

int kerf_ranges_remove_words(struct kerf_ranges *ranges, uint64_t address)
{
    return drop_at(ranges, LAYER_WORDS, address);
}

static int resize(struct kerf_ranges *ranges, const struct kerf_range *old, uint64_t size)
{
    struct kerf_range resized = *old;
    resized.size = size;
    struct picture draft = picture_copy(&ranges->picture);
    /* Only the record goes, so that the bytes that stay keep their permissions. */
    spans_clear(&draft.layers[KERF_SOURCE_REGION].records, old->address, old->address + old->size);
    int error = registry_admit(&draft, KERF_SOURCE_REGION, &resized);
    if (!error) {
        struct kerf_range cut = {.address = old->address + size, .size = old->size - size};
        if (size < old->size)
            picture_remove(&draft, KERF_SOURCE_REGION, &cut);
        picture_add(&draft, KERF_SOURCE_REGION, &resized);
    }
    error = registry_commit(ranges, &draft, error);
    if (!error) {
        registry_emit(ranges, KERF_EVENT_FREE, old);
        registry_emit(ranges, KERF_EVENT_ALLOCATE, &resized);
    }
    return error;
}

int kerf_ranges_resize(struct kerf_ranges *ranges, uint64_t address, uint64_t size)
{
    struct kerf_range old = {0};
    pthread_mutex_lock(&ranges->lock);
    int error = find_start(&ranges->picture, KERF_SOURCE_REGION, address, &old);
    if (!error)
        error = resize(ranges, &old, size);
    pthread_mutex_unlock(&ranges->lock);
    return error;
}

static int fail_uncovered(uint64_t address)
{
    return registry_fail(-ERANGE, "no range holds the byte at 0x%" PRIx64, address);
}

int kerf_ranges_initialise(struct kerf_ranges *ranges, uint64_t address, uint64_t size)
{
    struct kerf_range range = {.address = address, .size = size};
    int error = registry_validate(&range);
    if (error)
        return error;
    pthread_mutex_lock(&ranges->lock);
    if (picture_find(&ranges->picture, LAYER_COUNT, address, &range)) {
        range.address = address;
        range.size = size;
        registry_emit(ranges, KERF_EVENT_INITIALISE, &range);
    } else {
        error = fail_uncovered(address);
    }
    pthread_mutex_unlock(&ranges->lock);
    return error;
}

int kerf_ranges_permit(struct kerf_ranges *ranges, uint64_t address, uint64_t size,
                       unsigned permissions)
{
    int error = registry_validate(&(struct kerf_range){.address = address, .size = size});
    if (!error)
        error = registry_validate_permissions(permissions);
    if (error)
        return error;
    pthread_mutex_lock(&ranges->lock);
    struct picture draft = picture_copy(&ranges->picture);
    uint64_t reached = picture_permit(&draft, address, address + size, permissions);
    error = registry_commit(ranges, &draft, reached < address + size ? fail_uncovered(reached) : 0);
    pthread_mutex_unlock(&ranges->lock);
    return error;
}
