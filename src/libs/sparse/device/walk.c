#include "libs/sparse/device/walk.h"

#include <inttypes.h>

/* Marks an unused place in the ELL formats, whatever the base. */
#define PADDING (-1)

struct walker {
    struct job *job;
    struct matrix matrix;
    walk_visitor *visit;
    void *state;
};

static int64_t load(const struct matrix *matrix, enum matrix_part part, int64_t at)
{
    uint64_t address = matrix->parts[part].address;
    if (!matrix->parts[part].is_used)
        return matrix->settings[MATRIX_BASE];
    return matrix->index_type == SPARSE_INDEX_64I ? ((const volatile int64_t *)address)[at]
                                                  : ((const volatile int32_t *)address)[at];
}

/* The index less its base, if that is from `least` to `most`. Otherwise the job fails. */
static int64_t within(struct walker *walker, const char *what, int64_t index, int64_t least,
                      int64_t most)
{
    int base = walker->matrix.settings[MATRIX_BASE];
    if (LIKELY(index >= base && index - base >= least && index - base <= most))
        return index - base;
    job_fail(walker->job, CUDA_ERROR_ILLEGAL_ADDRESS,
             "a sparse matrix has the %s %" PRId64 " where only %" PRIu64 " to %" PRId64
             " can be; check its indices, their type and their base",
             what, index, (uint64_t)least + base, most == INT64_MAX ? most : most + base);
    return least;
}

/* Each line starts where the one before it ended, so that no entry is visited twice. */
static int64_t offset(struct walker *walker, int64_t line, int64_t least)
{
    const struct matrix *matrix = &walker->matrix;
    return within(walker, "offset", load(matrix, MATRIX_MAJOR, line), least, matrix->count);
}

static int64_t index_below(struct walker *walker, enum matrix_part part, int64_t at, int64_t limit)
{
    return within(walker, "index", load(&walker->matrix, part, at), 0, limit - 1);
}

static void emit(struct walker *walker, int64_t row, int64_t column, int64_t at)
{
    bool swaps = walker->matrix.is_transposed;
    if (!walker->job->result)
        walker->visit(walker->state, swaps ? column : row, swaps ? row : column, at);
}

static void walk_dense(struct walker *walker)
{
    struct matrix stored = walker->matrix;
    stored.is_transposed = false;
    for (int64_t row = 0; stored.columns && row < stored.rows && !walker->job->result; row++)
        for (int64_t column = 0; column < stored.columns; column++) {
            int64_t at = matrix_dense_at(&stored, row, column);
            if (value_get(&stored, at) != 0)
                emit(walker, row, column, at);
        }
}

static void walk_coordinates(struct walker *walker)
{
    const struct matrix *matrix = &walker->matrix;
    for (int64_t at = 0; at < matrix->count && !walker->job->result; at++)
        emit(walker, index_below(walker, MATRIX_MAJOR, at, matrix->rows),
             index_below(walker, MATRIX_MINOR, at, matrix->columns), at);
}

static void emit_block(struct walker *walker, int64_t row, int64_t column, int64_t block)
{
    const struct matrix *matrix = &walker->matrix;
    int64_t height = matrix->block_rows, width = matrix->block_columns;
    for (int64_t i = 0; i < height && !walker->job->result; i++)
        for (int64_t j = 0; j < width; j++)
            emit(walker, row * height + i, column * width + j,
                 block * height * width + matrix_in_block(matrix, i, j));
}

static void walk_compressed(struct walker *walker)
{
    const struct matrix *matrix = &walker->matrix;
    bool by_columns = matrix->format == SPARSE_CSC;
    int64_t lines = matrix_lines(matrix), at = offset(walker, 0, 0);
    int64_t limit = by_columns ? matrix->rows : matrix->columns / matrix->block_columns;
    for (int64_t line = 0; line < lines && !walker->job->result; line++)
        for (int64_t end = offset(walker, line + 1, at); at < end; at++) {
            int64_t other = index_below(walker, MATRIX_MINOR, at, limit);
            if (matrix->format == SPARSE_BSR)
                emit_block(walker, line, other, at);
            else
                emit(walker, by_columns ? other : line, by_columns ? line : other, at);
        }
}

/* The values are one dense matrix by rows, in which the blocks of a row lie side by side. */
static void walk_blocked_ell(struct walker *walker)
{
    const struct matrix *matrix = &walker->matrix;
    int64_t size = matrix->block_rows, in_row = matrix->width / size;
    for (int64_t block = 0; block < matrix->count && !walker->job->result; block++) {
        int64_t index = load(matrix, MATRIX_MINOR, block);
        if (index == PADDING)
            continue;
        int64_t column = within(walker, "index", index, 0, matrix->columns / size - 1) * size;
        for (int64_t i = 0; i < size * size; i++) {
            int64_t row = block / in_row * size + i / size;
            emit(walker, row, column + i % size,
                 row * matrix->width + block % in_row * size + i % size);
        }
    }
}

/* A slice holds the first entry of each of its rows, then the second of each, and so on. */
static void walk_sliced_ell(struct walker *walker)
{
    const struct matrix *matrix = &walker->matrix;
    int64_t slices = matrix_lines(matrix), at = offset(walker, 0, 0);
    for (int64_t slice = 0; slice < slices && !walker->job->result; slice++)
        for (int64_t start = at, end = offset(walker, slice + 1, at); at < end; at++) {
            int64_t index = load(matrix, MATRIX_MINOR, at);
            uint64_t row = (uint64_t)slice * matrix->width + (at - start) % matrix->width;
            if (index != PADDING && row < (uint64_t)matrix->rows)
                emit(walker, row, within(walker, "index", index, 0, matrix->columns - 1), at);
        }
}

void walk(struct job *job, const struct matrix *matrix, walk_visitor *visit, void *state)
{
    static void (*const formats[])(struct walker *) = {
        [SPARSE_DENSE] = walk_dense,           [SPARSE_CSR] = walk_compressed,
        [SPARSE_CSC] = walk_compressed,        [SPARSE_BSR] = walk_compressed,
        [SPARSE_COO] = walk_coordinates,       [SPARSE_BLOCKED_ELL] = walk_blocked_ell,
        [SPARSE_SLICED_ELL] = walk_sliced_ell,
    };
    struct walker walker = {job, *matrix, visit, state};
    if (matrix->count == MATRIX_ANY_COUNT && job_check(job, matrix, 0))
        walker.matrix.count = within(
            &walker, "offset", load(matrix, MATRIX_MAJOR, matrix_lines(matrix)), 0, INT32_MAX);
    if (job_check(job, &walker.matrix, 0) &&
        (walker.matrix.count || matrix->format == SPARSE_DENSE))
        formats[matrix->format](&walker);
}
