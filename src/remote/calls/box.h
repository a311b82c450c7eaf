/* The arithmetic of copies in up to three dimensions. Sizes that overflow become UINT64_MAX. */
#ifndef KERF_REMOTE_CALLS_BOX_H
#define KERF_REMOTE_CALLS_BOX_H

#include <stdbool.h>

#include "remote/calls/requests.h"

static inline uint64_t box_times(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static inline uint64_t box_plus(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

/* The bytes from the start of the first row to the end of the last. */
static inline uint64_t box_rows(uint64_t width, uint64_t pitch, uint64_t height)
{
    return width && height ? box_plus(box_times(pitch, height - 1), width) : 0;
}

static inline uint64_t box_volume(struct extent extent)
{
    return box_times(box_times(extent.width, extent.height), extent.depth);
}

/* In linear memory: where a copy starts, from the address, and how far it reaches from there. */
uint64_t box_offset(const struct place *place);
uint64_t box_reach(const struct place *place, struct extent extent);
/* Whether linear memory has its rows and slices apart. */
bool box_fits(const struct place *place, struct extent extent);

static inline bool box_is_contiguous(const struct place *place, struct extent extent)
{
    return !place->array && box_reach(place, extent) == box_volume(extent);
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

/* The two forms of a copy. In CUDA's, linear memory is device memory. */
CUDA_MEMCPY3D box_to_cuda(const struct place *target, const struct place *source,
                          struct extent extent);
void box_from_cuda(const CUDA_MEMCPY3D *copy, struct place *target, struct place *source,
                   struct extent *extent);

#endif
