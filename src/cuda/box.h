/* The arithmetic of copies in up to three dimensions. Sizes that overflow become UINT64_MAX. */
#ifndef KERF_CUDA_BOX_H
#define KERF_CUDA_BOX_H

#include <stdbool.h>

#include "base/saturate.h"
#include "cuda/place.h"

/* The bytes from the start of the first row to the end of the last. */
static inline uint64_t box_rows(uint64_t width, uint64_t pitch, uint64_t height)
{
    return width && height ? size_add(size_multiply(pitch, height - 1), width) : 0;
}

static inline uint64_t box_volume(struct extent extent)
{
    return size_multiply(size_multiply(extent.width, extent.height), extent.depth);
}

/* In linear memory: where a copy starts, from the address, and how far it reaches from there. */
static inline uint64_t box_offset(const struct place *place)
{
    uint64_t row = size_add(size_multiply(place->z, place->rows), place->y);
    return size_add(size_multiply(row, place->pitch), place->x);
}

static inline uint64_t box_reach(const struct place *place, struct extent extent)
{
    return box_rows(box_rows(extent.width, place->pitch, extent.height),
                    size_multiply(place->pitch, place->rows), extent.depth);
}

static inline uint64_t box_start(const struct place *place)
{
    return size_add(place->address, box_offset(place));
}

/* The address of the copy's row `y` in its slice `z`, once the reach is known not to overflow. */
static inline uint64_t box_row(const struct place *place, uint64_t y, uint64_t z)
{
    return place->address + ((place->z + z) * place->rows + place->y + y) * place->pitch + place->x;
}

/* Whether each row lies within the pitch and each slice within the rows, where there are several.
 */
bool box_fits(const struct place *place, struct extent extent);
/* CUDA checks the pitch and the rows also where a copy has no use for them, so this gives some. */
struct place box_completed(struct place place, struct extent extent);

static inline bool box_is_contiguous(const struct place *place, struct extent extent)
{
    return !place->array && box_reach(place, extent) == box_volume(extent);
}

/* Host memory that holds the bytes of a copy with no gaps. */
static inline struct place box_packed(const void *bytes, struct extent extent)
{
    return (struct place){.address = (uintptr_t)bytes,
                          .pitch = extent.width,
                          .rows = extent.height,
                          .type = CU_MEMORYTYPE_HOST};
}

/* A part of a copy. The parts, each packed, make up the whole, packed. */
struct piece {
    uint64_t x, y, z;
    struct extent extent;
};

/* Moves to the next piece of at most `limit` bytes, starting from all zero. False at the end. */
bool box_next(struct extent whole, uint64_t limit, struct piece *piece);
bool box_is_last(struct extent whole, const struct piece *piece);
struct place box_shift(struct place place, const struct piece *piece);

/* Copy between packed bytes and a place in this process's memory. */
void box_pack(void *packed, const struct place *place, struct extent extent);
void box_unpack(const struct place *place, const void *packed, struct extent extent);

#endif
