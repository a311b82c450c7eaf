#include "remote/calls/spans.h"

#include <string.h>

#include "base/array.h"
#include "base/macros.h"

static uint64_t end_of(struct region region)
{
    return region.start + region.size;
}

/* The index of the first free region that ends after `offset`. */
static size_t search(const struct spans *spans, uint64_t offset)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (end_of(spans->free[middle]) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Puts those of `count` regions that are not empty in the place of `removed` ones. */
static bool splice(struct spans *spans, size_t index, size_t removed, const struct region *regions,
                   size_t count)
{
    if (ARRAY_RESERVE(spans->free, spans->capacity, spans->count + count))
        return false;
    size_t added = 0;
    for (size_t i = 0; i < count; i++)
        added += regions[i].size != 0;
    struct region *at = spans->free + index;
    memmove(at + added, at + removed, (spans->count - index - removed) * sizeof *at);
    for (size_t i = 0; i < count; i++) {
        if (regions[i].size)
            *at++ = regions[i];
    }
    spans->count += added - removed;
    return true;
}

void spans_give(struct spans *spans, uint64_t start, uint64_t size)
{
    size_t first = search(spans, start), last = first;
    uint64_t end = start + size;
    if (first && end_of(spans->free[first - 1]) == start)
        start = spans->free[--first].start;
    if (last < spans->count && spans->free[last].start == end)
        end = end_of(spans->free[last++]);
    splice(spans, first, last - first, &(struct region){start, end - start}, 1);
}

bool spans_take_at(struct spans *spans, uint64_t start, uint64_t size)
{
    size_t index = search(spans, start);
    if (index == spans->count)
        return false;
    struct region around = spans->free[index];
    if (start < around.start || size > end_of(around) - start)
        return false;
    struct region rest[] = {{around.start, start - around.start},
                            {start + size, end_of(around) - start - size}};
    return splice(spans, index, 1, rest, ARRAY_SIZE(rest));
}

bool spans_take(struct spans *spans, uint64_t size, uint64_t *start)
{
    for (size_t i = 0; i < spans->count; i++) {
        if (spans->free[i].size >= size) {
            *start = spans->free[i].start;
            return spans_take_at(spans, *start, size);
        }
    }
    return false;
}

bool spans_first_within(const struct spans *spans, struct region within, struct region *part)
{
    size_t index = search(spans, within.start);
    if (index == spans->count || spans->free[index].start >= end_of(within))
        return false;
    part->start = max_u64(spans->free[index].start, within.start);
    part->size = min_u64(end_of(spans->free[index]), end_of(within)) - part->start;
    return true;
}
