/*
 * The registry's whole state as one value that is cheap to copy: the records of each source, and
 * the merged table that follows from them. Not locked, and it checks nothing.
 */
#ifndef KERF_CHECK_RANGES_PICTURE_H
#define KERF_CHECK_RANGES_PICTURE_H

#include <kerf/ranges.h>

#include "base/spans.h"

/* A layer for each source below KERF_SOURCE_LAUNCH, and the reserved words on top. */
#define LAYER_WORDS KERF_SOURCE_LAUNCH
#define LAYER_COUNT (LAYER_WORDS + 1)

struct layer {
    struct spans records;
    /* Where they differ from the layer's default. */
    struct spans permissions;
};

struct picture {
    struct layer layers[LAYER_COUNT];
    struct spans merged;
    /* Allocations that the driver and the runtime both report. */
    size_t twins;
};

struct picture picture_copy(const struct picture *picture);
void picture_release(struct picture *picture);
/* Whether a change ran out of memory. */
bool picture_failed(const struct picture *picture);
size_t picture_count(const struct picture *picture);

/* The range that a span of a layer's records stands for. */
struct kerf_range picture_record(unsigned layer, const struct span *span);
/* The finest record at `address` in the layers below `above`. */
bool picture_find(const struct picture *picture, unsigned above, uint64_t address,
                  struct kerf_range *range);

void picture_add(struct picture *picture, unsigned layer, const struct kerf_range *range);
void picture_remove(struct picture *picture, unsigned layer, const struct kerf_range *range);
/* Returns the first address that has no record, or `end`. */
uint64_t picture_permit(struct picture *picture, uint64_t start, uint64_t end,
                        unsigned permissions);

#endif
