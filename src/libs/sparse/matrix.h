/*
 * One description for every operand, dense or sparse. A vector is a matrix of one column. It is
 * plain data: what a descriptor holds, and what a task carries.
 */
#ifndef KERF_LIBS_SPARSE_MATRIX_H
#define KERF_LIBS_SPARSE_MATRIX_H

#include <stdbool.h>
#include <stdint.h>

#include "libs/sparse/abi.h"

enum matrix_part {
    MATRIX_MAJOR, /* the offsets, or in COO the rows */
    MATRIX_MINOR, /* the columns, or in CSC the rows */
    MATRIX_VALUES,
    MATRIX_PARTS
};

/* The count of a matrix that has as many entries as it turns out to have. */
#define MATRIX_ANY_COUNT INT64_MIN

/* The choices that are 0 unless a program sets them. */
enum matrix_setting {
    MATRIX_IS_UPPER,
    MATRIX_HAS_UNIT_DIAGONAL,
    MATRIX_BASE,
    MATRIX_SYMMETRY,
    MATRIX_SETTINGS
};

struct matrix_place {
    uint64_t address;
    int64_t stride; /* in elements, to the next matrix of a batch */
    bool is_used;   /* an index that is not used reads as 0 */
};

struct matrix {
    int format, type, index_type;
    int order;             /* of a dense matrix, or inside a block */
    int64_t rows, columns; /* of elements, as stored */
    int64_t count;         /* of minor indices */
    int64_t block_rows, block_columns;
    /* A dense matrix's leading dimension, blocked ELL's columns, or the rows in a slice. */
    int64_t width;
    int64_t nonzeros; /* the elements in all blocks, or sliced ELL's without its padding */
    struct matrix_place parts[MATRIX_PARTS];
    int batches;
    int settings[MATRIX_SETTINGS];
    bool is_transposed, is_conjugate; /* how an operation sees it */
};

struct matrix matrix_dense(int64_t rows, int64_t columns, int64_t leading, const void *values,
                           int type, int order);
struct matrix matrix_vector(int64_t size, const void *values, int type);
/* With 32-bit indices from 0, and blocks of one element. */
struct matrix matrix_sparse(int format, int64_t rows, int64_t columns, int64_t count,
                            const void *major, const void *minor, const void *values, int type);

/* Stands for a result whose entries are only counted. */
struct matrix matrix_counted(struct matrix matrix);

static inline void *matrix_array(const struct matrix *matrix, enum matrix_part part)
{
    return (void *)matrix->parts[part].address;
}

/* The bytes in an element of a part, and its elements in one matrix. Neither wraps. */
unsigned matrix_unit(const struct matrix *matrix, enum matrix_part part);
uint64_t matrix_extent(const struct matrix *matrix, enum matrix_part part);
/* How many rows, columns, rows of blocks or slices the offsets are for. */
int64_t matrix_lines(const struct matrix *matrix);

/* These take the matrix as the operation sees it. */
static inline int64_t matrix_rows(const struct matrix *matrix)
{
    return matrix->is_transposed ? matrix->columns : matrix->rows;
}

static inline int64_t matrix_columns(const struct matrix *matrix)
{
    return matrix->is_transposed ? matrix->rows : matrix->columns;
}

/* Where an element lies among a dense matrix's values. */
static inline int64_t matrix_dense_at(const struct matrix *matrix, int64_t row, int64_t column)
{
    return (matrix->order == SPARSE_BY_ROWS) != matrix->is_transposed
               ? row * matrix->width + column
               : column * matrix->width + row;
}

static inline int64_t matrix_in_block(const struct matrix *matrix, int64_t row, int64_t column)
{
    return matrix->order == SPARSE_BY_ROWS ? row * matrix->block_columns + column
                                           : column * matrix->block_rows + row;
}

#endif
