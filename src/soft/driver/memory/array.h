/* CUDA arrays and mipmaps. Their texels lie row by row in device memory, with no gaps. */
#ifndef KERF_SOFT_DRIVER_MEMORY_ARRAY_H
#define KERF_SOFT_DRIVER_MEMORY_ARRAY_H

#include "cuda/place.h"
#include "soft/driver/memory/store.h"
#include "soft/engine/texture.h"

struct texel_format {
    enum exec_texel_kind kind;
    unsigned channels, channel_bytes;
    bool normalized; /* always read as a fraction */
};

struct array {
    struct object object;
    struct context *context;
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    struct texel_format format;
    uint64_t address;
    struct extent extent;
    struct heap_block *block; /* NULL for a mipmap's level */
};

struct mipmap {
    struct object object;
    struct context *context;
    struct heap_block *block;
    unsigned level_count;
    struct array levels[];
};

CUresult texel_format_of(CUarray_format number, unsigned channels, struct texel_format *texel);

#endif
