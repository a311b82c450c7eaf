#include "libs/sparse/front/legacy.h"

enum {
    TRIANGULAR = 3
};

struct matrix legacy_matrix(struct call *call, int format, int rows, int columns, int64_t count,
                            struct legacy_arrays arrays, int base)
{
    bool has_values = arrays.type != LEGACY_NO_VALUES;
    struct matrix matrix = matrix_sparse(format, rows, columns, count, arrays.major, arrays.minor,
                                         arrays.values, has_values ? arrays.type : CUDA_R_32F);
    call_require(call, rows >= 0 && columns >= 0 && (count >= 0 || count == MATRIX_ANY_COUNT),
                 "a size is negative");
    call_choice(call, base, 0, 1);
    matrix.parts[MATRIX_VALUES].is_used = has_values;
    matrix.settings[MATRIX_BASE] = base;
    return matrix;
}

struct matrix legacy_csr(struct call *call, int rows, int columns, int64_t count, void *descr,
                         struct legacy_arrays arrays)
{
    struct matrix matrix = legacy_matrix(call, SPARSE_CSR, rows, columns, count, arrays, 0);
    struct matrix given = call_object(call, descr, OBJECT_SETTINGS).matrix;
    int symmetry = given.settings[MATRIX_SYMMETRY];
    call_check(call, !symmetry || symmetry == TRIANGULAR, SPARSE_MATRIX_TYPE_NOT_SUPPORTED,
               "no call takes a matrix of the symmetric or Hermitian type");
    for (int setting = 0; setting < MATRIX_SETTINGS; setting++)
        matrix.settings[setting] = given.settings[setting];
    return matrix;
}

struct matrix legacy_blocks(struct call *call, struct matrix matrix, int direction, int height,
                            int width)
{
    call_choice(call, direction, 0, 1);
    if (!call_require(call, height > 0 && width > 0, "the size of a block is not positive"))
        return matrix;
    matrix.format = SPARSE_BSR;
    matrix.order = direction ? SPARSE_BY_COLUMNS : SPARSE_BY_ROWS;
    matrix.rows *= matrix.block_rows = height;
    matrix.columns *= matrix.block_columns = width;
    return matrix;
}

struct matrix legacy_dense(struct call *call, int64_t rows, int64_t columns, int operation,
                           const void *values, int leading, int type)
{
    struct matrix matrix = matrix_dense(operation ? columns : rows, operation ? rows : columns,
                                        leading, values, type, SPARSE_BY_COLUMNS);
    call_apply(call, &matrix, operation);
    call_require(call, matrix.rows >= 0 && matrix.columns >= 0 && leading >= matrix.rows,
                 "a dense operand's sizes or leading dimension are wrong");
    return matrix;
}
