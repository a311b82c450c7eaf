#include "check/ranges/picture.h"

#include "base/macros.h"

/* How a record's fields lie in a span's value. */
#define VALUE_DESCRIPTION_MASK 0xffu
#define VALUE_HAS_PARAMETER 0x100u
#define VALUE_PARAMETER_SHIFT 32

struct picture picture_copy(const struct picture *picture)
{
    struct picture copy = {.merged = spans_copy(&picture->merged), .twins = picture->twins};
    for (unsigned i = 0; i < LAYER_COUNT; i++) {
        copy.layers[i].records = spans_copy(&picture->layers[i].records);
        copy.layers[i].permissions = spans_copy(&picture->layers[i].permissions);
    }
    return copy;
}

void picture_release(struct picture *picture)
{
    for (unsigned i = 0; i < LAYER_COUNT; i++) {
        spans_release(&picture->layers[i].records);
        spans_release(&picture->layers[i].permissions);
    }
    spans_release(&picture->merged);
}

bool picture_failed(const struct picture *picture)
{
    bool failed = picture->merged.failed;
    for (unsigned i = 0; i < LAYER_COUNT; i++)
        failed |= picture->layers[i].records.failed || picture->layers[i].permissions.failed;
    return failed;
}

size_t picture_count(const struct picture *picture)
{
    size_t count = 0;
    for (unsigned i = 0; i < LAYER_COUNT; i++)
        count += spans_count(&picture->layers[i].records);
    return count - picture->twins;
}

struct kerf_range picture_record(unsigned layer, const struct span *span)
{
    return (struct kerf_range){
        .address = span->start,
        .size = span->end - span->start,
        .source = layer == LAYER_WORDS ? KERF_SOURCE_RUNTIME : layer,
        .description = span->value & VALUE_DESCRIPTION_MASK,
        .has_parameter = span->value & VALUE_HAS_PARAMETER,
        .parameter = span->value >> VALUE_PARAMETER_SHIFT,
        .tag = span->tag,
    };
}

/* The finest layer below `above` with a record at `address`, or -1. Lowers `end` to where that
 * answer may change. */
static int top_layer(const struct picture *picture, unsigned above, uint64_t address, uint64_t *end)
{
    for (int layer = (int)above - 1; layer >= 0; layer--) {
        const struct span *span = spans_at_or_above(&picture->layers[layer].records, address);
        if (!span)
            continue;
        *end = min_u64(*end, span->start <= address ? span->end : span->start);
        if (span->start <= address)
            return layer;
    }
    return -1;
}

bool picture_find(const struct picture *picture, unsigned above, uint64_t address,
                  struct kerf_range *range)
{
    uint64_t end = UINT64_MAX;
    int layer = top_layer(picture, above, address, &end);
    if (layer >= 0)
        *range = picture_record(layer, spans_at(&picture->layers[layer].records, address));
    return layer >= 0;
}

static unsigned default_permissions(int layer)
{
    return layer == KERF_SOURCE_HEAP ? KERF_PERMIT_NONE : KERF_PERMIT_ALL;
}

static unsigned permissions_at(const struct picture *picture, uint64_t address, uint64_t *end)
{
    int layer = top_layer(picture, LAYER_COUNT, address, end);
    if (layer < 0)
        return KERF_PERMIT_NONE;
    const struct span *set = spans_at_or_above(&picture->layers[layer].permissions, address);
    if (set)
        *end = min_u64(*end, set->start <= address ? set->end : set->start);
    return set && set->start <= address ? set->value : default_permissions(layer);
}

/* Brings the merged table up to date in [start, end). */
static void remerge(struct picture *picture, uint64_t start, uint64_t end)
{
    while (start < end) {
        uint64_t next = end;
        unsigned permissions = permissions_at(picture, start, &next);
        if (permissions)
            spans_paint(&picture->merged, start, next, permissions);
        else
            spans_clear(&picture->merged, start, next);
        start = next;
    }
}

static bool has_twin(const struct picture *picture, unsigned layer, const struct kerf_range *range)
{
    if (layer > KERF_SOURCE_RUNTIME)
        return false;
    unsigned other = layer == KERF_SOURCE_DRIVER ? KERF_SOURCE_RUNTIME : KERF_SOURCE_DRIVER;
    const struct span *twin = spans_at(&picture->layers[other].records, range->address);
    return twin && twin->start == range->address && twin->end - twin->start == range->size;
}

void picture_add(struct picture *picture, unsigned layer, const struct kerf_range *range)
{
    struct span span = {range->address, range->address + range->size, range->description,
                        range->tag};
    if (range->has_parameter)
        span.value |= VALUE_HAS_PARAMETER | (uint64_t)range->parameter << VALUE_PARAMETER_SHIFT;
    spans_set(&picture->layers[layer].records, span);
    picture->twins += has_twin(picture, layer, range);
    remerge(picture, span.start, span.end);
}

void picture_remove(struct picture *picture, unsigned layer, const struct kerf_range *range)
{
    uint64_t end = range->address + range->size;
    spans_clear(&picture->layers[layer].records, range->address, end);
    spans_clear(&picture->layers[layer].permissions, range->address, end);
    picture->twins -= has_twin(picture, layer, range);
    remerge(picture, range->address, end);
}

uint64_t picture_permit(struct picture *picture, uint64_t start, uint64_t end, unsigned permissions)
{
    uint64_t address = start;
    while (address < end) {
        uint64_t next = end;
        int layer = top_layer(picture, LAYER_WORDS, address, &next);
        if (layer < 0)
            return address;
        struct spans *map = &picture->layers[layer].permissions;
        if (permissions == default_permissions(layer))
            spans_clear(map, address, next);
        else
            spans_paint(map, address, next, permissions);
        address = next;
    }
    remerge(picture, start, end);
    return end;
}
