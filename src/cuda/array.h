/* The formats and sizes of CUDA arrays. Sizes that overflow become UINT64_MAX. Any thread. */
#ifndef KERF_CUDA_ARRAY_H
#define KERF_CUDA_ARRAY_H

#include <stdbool.h>

#include "cuda/place.h"

enum array_kind {
    /* Texels of one, two or four channels, all of one type. */
    ARRAY_UNSIGNED,
    ARRAY_SIGNED,
    ARRAY_FLOAT,
    /* Channels of several widths in one word. */
    ARRAY_PACKED,
    /* Blocks of 4 by 4 texels. */
    ARRAY_COMPRESSED,
    ARRAY_VIDEO,
};

struct array_format {
    CUarray_format format;
    enum array_kind kind;
    unsigned channel_bits;
    /* 0 where the descriptor says. */
    unsigned channels;
    /* Of a whole texel, on average over planes and blocks; 0 where that is its channels' sum. */
    unsigned texel_bits;
    /* Width and height come in multiples of this. */
    unsigned tile;
    /* A kernel always reads it as a fraction. */
    bool normalized;
};

/* NULL for a number that is no format of this version of CUDA. */
const struct array_format *array_format_of(CUarray_format format);

/* How many levels a mipmap gets that asks for `wanted`. */
unsigned array_level_count(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned wanted);
CUDA_ARRAY3D_DESCRIPTOR array_level(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned level);

/*
 * The bytes of an array with no padding, as copies count them: a row of compressed blocks is one
 * row. A format that is not known counts as the widest.
 */
struct extent array_extent(const CUDA_ARRAY3D_DESCRIPTOR *shape);

#endif
