/* Texture and surface instructions. They check each texel, but an observer does not see them. */
#ifndef KERF_SOFT_ENGINE_RUN_SAMPLE_H
#define KERF_SOFT_ENGINE_RUN_SAMPLE_H

#include <stdalign.h>

#include "soft/engine/program.h"
#include "soft/engine/texture.h"

#define TEXEL_CHANNELS 4
#define TEXTURE_AXES 3

enum level_source {
    LEVEL_BASE,
    LEVEL_GIVEN,
    LEVEL_FROM_GRADIENTS
};
/* In the order of "trap clamp zero". */
enum boundary {
    BOUNDARY_TRAP,
    BOUNDARY_CLAMP,
    BOUNDARY_ZERO
};
/* In the order of PTX's names for them, in lower_texture.c. */
enum texture_query {
    QUERY_WIDTH,
    QUERY_HEIGHT,
    QUERY_DEPTH,
    QUERY_ARRAY_SIZE,
    QUERY_LEVELS,
    QUERY_NORMALIZED
};

/* The `with.data` of these handlers. Their inputs start with the handle, any layer, and the axes.
 */
struct sampling {
    uint32_t axes; /* 3 for a cube */
    bool layered, cube;
    /* Textures. The level or the two gradients come next, then any offsets. */
    bool integer_coordinates, has_offsets;
    enum level_source level_source;
    int gathered_channel; /* -1 unless it is tld4 */
    /* Surfaces. What is stored comes next. */
    enum boundary boundary;
    uint32_t element, count;
};

/* A warp's fetch from one texture. A cube's coordinates are those within the face. */
struct fetch {
    const struct exec_texture *texture;
    const struct sampling *how;
    const struct exec_space *space;
    uint32_t axes;
    const float *coordinates[TEXTURE_AXES];
    const uint32_t *offsets[TEXTURE_AXES];
    uint32_t slices[LANES];
    uint32_t bad_lane; /* where a texel was not mapped */
    uint64_t bad_address;
};

struct texels {
    union lane_words {
        alignas(64) uint32_t bits[LANES];
        float numbers[LANES];
    } channels[TEXEL_CHANNELS];
};

static inline bool yields_floats(const struct exec_texture *texture)
{
    return texture->kind == EXEC_TEXEL_FLOAT ||
           (!texture->read_as_integer && texture->channel_bytes < 4);
}

static inline uint32_t level_size(const struct exec_texture_level *level, uint32_t axis)
{
    return level->size[axis] ? level->size[axis] : 1;
}

op_handler op_texture;       /* -> four channels */
op_handler op_surface;       /* -> the elements of a load */
op_handler op_texture_query; /* handle -> what the mode asks for */

#endif
