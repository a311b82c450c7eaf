/* cuBLASLt's product, with its scales. */
#include <math.h>

#include "libs/blas/compute/run.h"
#include "libs/numbers/floats.h"

/* A factor for each row or column, one for all, or none. */
static double complex factor_at(const struct view *factors, int64_t at)
{
    return factors->start ? view_get(factors, factors->rows > 1 ? at : 0, 0) : 1;
}

static struct view unpack_nibbles(struct run *run, enum blas_role role)
{
    static const float sizes[] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6};
    const struct view *bytes = &run->given[role];
    struct view wide = run_buffer(run, role, 2 * bytes->rows, bytes->columns, CUDA_R_32F);
    for (int64_t j = 0; wide.start && j < wide.columns; j++) {
        for (int64_t i = 0; i < wide.rows; i++) {
            unsigned bits = *(const uint8_t *)view_at(bytes, i / 2, j) >> i % 2 * 4;
            view_set(&wide, i, j, bits & 8 ? -sizes[bits & 7] : sizes[bits & 7]);
        }
    }
    return wide;
}

/* The matrix is our own copy, with each sum's terms in one column. */
static void scale_blocks(const struct view *matrix, const uint8_t *scales, int mode)
{
    int64_t block = mode == LT_SCALE_16_TERMS ? 16 : 32;
    int64_t tiles_across = (matrix->rows + 4 * block - 1) / (4 * block);
    for (int64_t line = 0; line < matrix->columns; line++) {
        for (int64_t at = 0; at * block < matrix->rows; at++) {
            int64_t tile = line / 128 * tiles_across + at / 4;
            uint8_t bits = scales[tile * 512 + line % 32 * 16 + line % 128 / 32 * 4 + at % 4];
            double factor = mode == LT_SCALE_16_TERMS ? floats_from_e4m3(bits & 0x7f)
                            : bits == UINT8_MAX       ? NAN
                                                      : ldexp(1, bits - 127);
            struct view part =
                view_part(*matrix, at * block, min_u64(block, matrix->rows - at * block), line, 1);
            view_scale(&part, factor, BLAS_FULL);
        }
    }
}

/* Leaves in the run the matrix as floats, and only those of its scales that are still to apply. */
static bool apply_block_scales(struct run *run, int side)
{
    struct view *matrix = &run->views[BLAS_A + side], *scales = &run->views[BLAS_SCALE_A + side];
    int mode = run->task->scale_modes[side];
    if (mode != LT_SCALE_16_TERMS && mode != LT_SCALE_32_TERMS)
        return true;
    if (matrix->start && mode == LT_SCALE_16_TERMS &&
        !(*matrix = unpack_nibbles(run, BLAS_A + side)).start)
        return false;
    if (matrix->start)
        scale_blocks(matrix, (const uint8_t *)scales->start, mode);
    *scales = (struct view){0};
    return true;
}

static double complex alpha_at(const struct view *views, int64_t row, int64_t column)
{
    return factor_at(&views[BLAS_ALPHA], row) * factor_at(&views[BLAS_SCALE_A], row) *
           factor_at(&views[BLAS_SCALE_B], column);
}

static double complex beta_at(const struct view *views, int64_t row)
{
    return factor_at(&views[BLAS_BETA], row) * factor_at(&views[BLAS_SCALE_C], 0);
}

/* C may be D, so the bare product needs a place of its own. */
static bool multiply_by_lines(struct run *run, struct view a, struct view b)
{
    const struct view *views = run->views, *c = &views[BLAS_C], *d = &views[BLAS_D];
    struct view bare = run_buffer(run, RUN_SCRATCH, d->rows, d->columns, d->type);
    if (!bare.start || !run_multiply(run, bare, 1, a, b, 0))
        return false;
    for (int64_t j = 0; j < d->columns; j++) {
        for (int64_t i = 0; i < d->rows; i++) {
            double complex beta = c->start ? beta_at(views, i) : 0;
            view_set(d, i, j,
                     view_times(alpha_at(views, i, j), view_get(&bare, i, j)) +
                         (beta == 0 ? 0 : view_times(beta, view_get(c, i, j))));
        }
    }
    return true;
}

static bool multiply(struct run *run)
{
    const struct view *views = run->views;
    struct view a = view_op(views[BLAS_A], run->task->trans_a);
    struct view b = view_op(views[BLAS_B], run->task->trans_b);
    if (views[BLAS_ALPHA].rows > 1 || views[BLAS_SCALE_A].rows > 1 || views[BLAS_SCALE_B].rows > 1)
        return multiply_by_lines(run, a, b);
    if (views[BLAS_C].start)
        view_copy(&views[BLAS_D], &views[BLAS_C]);
    return run_multiply(run, views[BLAS_D], alpha_at(views, 0, 0), a, b,
                        views[BLAS_C].start ? beta_at(views, 0) : 0);
}

static bool matmul(struct run *run)
{
    if (run->views[BLAS_D].start &&
        !(apply_block_scales(run, 0) && apply_block_scales(run, 1) && multiply(run)))
        return false;
    run_epilogue(run);
    return true;
}

run_routine *const matmul_routines[BLAS_ROUTINES] = {[BLAS_MATMUL] = matmul};
