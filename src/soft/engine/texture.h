/*
 * Texture and surface objects. The driver describes one and gets the handle that kernels use. The
 * texels lie in mapped memory, row by row, and each fetch is checked like any other access.
 * Any thread.
 */
#ifndef KERF_SOFT_ENGINE_TEXTURE_H
#define KERF_SOFT_ENGINE_TEXTURE_H

#include "soft/engine/exec.h"

#define EXEC_MAX_TEXTURES (1 << 20)
#define EXEC_MAX_TEXTURE_LEVELS 17

enum exec_texel_kind {
    EXEC_TEXEL_UNSIGNED,
    EXEC_TEXEL_SIGNED,
    EXEC_TEXEL_FLOAT,
};

/* In the order of CUaddress_mode. */
enum exec_address_mode {
    EXEC_ADDRESS_WRAP,
    EXEC_ADDRESS_CLAMP,
    EXEC_ADDRESS_MIRROR,
    EXEC_ADDRESS_BORDER,
};

/* The address and the two strides are multiples of the size of a texel. */
struct exec_texture_level {
    uint64_t address;
    uint64_t row_bytes, slice_bytes;
    /* In texels; 0 counts as 1. Layers and the faces of cubes are slices: layer * 6 + face. */
    uint32_t size[3];
};

/* A surface needs only the format and its first level. */
struct exec_texture {
    enum exec_texel_kind kind;
    uint32_t channels;      /* 1, 2 or 4 */
    uint32_t channel_bytes; /* 1, 2 or 4 */
    struct exec_texture_level levels[EXEC_MAX_TEXTURE_LEVELS];
    uint32_t level_count;
    enum exec_address_mode address_modes[3];
    bool linear_memory; /* made from a plain buffer: a fetch outside it gives zero */
    bool normalized_coordinates, read_as_integer, srgb;
    bool linear_filter, linear_level_filter;
    float level_bias, min_level, max_level;
    float border[4];
};

/* Copies the description. The handle is never 0. -EINVAL for a bad format, -ENOMEM, -ENOSPC. */
int exec_texture_create(struct exec_space *space, const struct exec_texture *texture,
                        uint64_t *handle);
/* -ENOENT for a handle that is not live. A kernel that still uses it faults. */
int exec_texture_destroy(struct exec_space *space, uint64_t handle);

#endif
