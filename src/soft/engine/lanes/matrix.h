/*
 * Matrices spread over a warp. One layout serves mma, whose layout PTX fixes, and wmma, whose
 * layout is ours to choose: tiles of 8 rows, in which each row belongs to 4 lanes and each lane has
 * a run of neighbouring elements. A lane's runs go down the tiles first, then across. B is held
 * transposed.
 */
#ifndef KERF_SOFT_ENGINE_LANES_MATRIX_H
#define KERF_SOFT_ENGINE_LANES_MATRIX_H

#include "cuda/ptx/ptx.h"
#include "soft/engine/program.h"

#define TILE_ROWS 8
#define LANES_PER_ROW 4
#define MATRIX_MAX_ELEMENTS 4096

struct fragment {
    enum ptx_type type;
    uint32_t rows, columns;
    uint32_t run;       /* elements */
    uint32_t registers; /* that PTX gives it; wmma has more than f16 needs, and they repeat */
};

struct cell {
    uint32_t row, column;
};

/* Where element `index` of lane 0 lies. Another lane adds lane / 4 rows and lane % 4 runs. */
static inline struct cell fragment_cell(const struct fragment *fragment, uint32_t index)
{
    uint32_t tile = index / fragment->run, down = fragment->rows / TILE_ROWS;
    return (struct cell){tile % down * TILE_ROWS,
                         tile / down * LANES_PER_ROW * fragment->run + index % fragment->run};
}

static inline uint32_t fragment_elements(const struct fragment *fragment)
{
    return fragment->rows * fragment->columns / LANES;
}

static inline uint32_t elements_per_register(enum ptx_type type)
{
    return ptx_type_bits(type) < 32 ? 32 / ptx_type_bits(type) : 1;
}

struct matrix_product {
    struct fragment a, b, c, d;
    bool saturates;
    bool counts_differences; /* .xor.popc; .and.popc is an ordinary product */
    int rounding;            /* of fenv.h, for f64 */
};

#endif
