#include "libs/sparse/matrix.h"

#include "base/saturate.h"
#include "libs/numbers/numbers.h"

struct matrix matrix_dense(int64_t rows, int64_t columns, int64_t leading, const void *values,
                           int type, int order)
{
    struct matrix matrix = matrix_sparse(SPARSE_DENSE, rows, columns, 0, NULL, NULL, values, type);
    matrix.parts[MATRIX_MAJOR].is_used = matrix.parts[MATRIX_MINOR].is_used = false;
    matrix.width = leading;
    matrix.order = order;
    return matrix;
}

struct matrix matrix_vector(int64_t size, const void *values, int type)
{
    return matrix_dense(size, 1, size, values, type, SPARSE_BY_COLUMNS);
}

struct matrix matrix_sparse(int format, int64_t rows, int64_t columns, int64_t count,
                            const void *major, const void *minor, const void *values, int type)
{
    return (struct matrix){.format = format,
                           .type = type,
                           .index_type = SPARSE_INDEX_32I,
                           .order = SPARSE_BY_ROWS,
                           .rows = rows,
                           .columns = columns,
                           .count = count,
                           .block_rows = 1,
                           .block_columns = 1,
                           .parts = {{(uintptr_t)major, 0, true},
                                     {(uintptr_t)minor, 0, true},
                                     {(uintptr_t)values, 0, true}},
                           .batches = 1};
}

struct matrix matrix_counted(struct matrix matrix)
{
    matrix.count = MATRIX_ANY_COUNT;
    matrix.index_type = SPARSE_INDEX_64I;
    for (int part = 0; part < MATRIX_PARTS; part++)
        matrix.parts[part].is_used = false;
    return matrix;
}

unsigned matrix_unit(const struct matrix *matrix, enum matrix_part part)
{
    return part == MATRIX_VALUES ? numbers_size(matrix->type) : 1U << matrix->index_type;
}

int64_t matrix_lines(const struct matrix *matrix)
{
    if (matrix->format == SPARSE_SLICED_ELL)
        return matrix->rows / matrix->width + (matrix->rows % matrix->width != 0);
    return matrix->format == SPARSE_CSC ? matrix->columns : matrix->rows / matrix->block_rows;
}

static uint64_t dense_extent(const struct matrix *matrix)
{
    bool by_rows = matrix->order == SPARSE_BY_ROWS;
    uint64_t lines = by_rows ? matrix->rows : matrix->columns;
    uint64_t length = by_rows ? matrix->columns : matrix->rows;
    return lines && length ? size_add(size_multiply(lines - 1, matrix->width), length) : 0;
}

uint64_t matrix_extent(const struct matrix *matrix, enum matrix_part part)
{
    uint64_t count = matrix->count == MATRIX_ANY_COUNT ? 0 : matrix->count;
    if (!matrix->parts[part].is_used)
        return 0;
    if (matrix->format == SPARSE_DENSE)
        return dense_extent(matrix);
    if (part == MATRIX_VALUES)
        return size_multiply(count, size_multiply(matrix->block_rows, matrix->block_columns));
    return part == MATRIX_MINOR || matrix->format == SPARSE_COO ? count
                                                                : size_add(matrix_lines(matrix), 1);
}
