/* Making the generic API's descriptors. */
#include "libs/sparse/front/call.h"
#include "libs/sparse/rules.h"

#define BAD_VALUES "the type of the values is unknown, or they are misaligned"

static int create_dense(void **descr, enum object_kind kind, struct matrix matrix)
{
    struct call call = {0};
    call_require(&call, sparse_values_fit(matrix_array(&matrix, MATRIX_VALUES), matrix.type),
                 BAD_VALUES);
    call_require(&call, sparse_dense_fits(matrix.rows, matrix.columns, matrix.width, matrix.order),
                 "a dense operand's sizes, leading dimension or order are wrong");
    return call_create(&call, descr, kind, (struct object){.matrix = matrix});
}

int cusparseCreateDnVec(void **descr, int64_t size, void *values, int type)
{
    return create_dense(descr, OBJECT_DENSE_VECTOR, matrix_vector(size, values, type));
}

int cusparseCreateDnMat(void **descr, int64_t rows, int64_t columns, int64_t leading, void *values,
                        int type, int order)
{
    return create_dense(descr, OBJECT_DENSE_MATRIX,
                        matrix_dense(rows, columns, leading, values, type, order));
}

/* The matrix's sizes are still in blocks. */
static struct call check_sparse(struct matrix *matrix, int major_type, int minor_type, int base)
{
    struct call call = {0};
    const void *major = matrix_array(matrix, MATRIX_MAJOR);
    call_require(&call, sparse_values_fit(matrix_array(matrix, MATRIX_VALUES), matrix->type),
                 BAD_VALUES);
    call_require(&call,
                 sparse_indices_fit(major, NULL, major_type, base) &&
                     sparse_indices_fit(NULL, matrix_array(matrix, MATRIX_MINOR), minor_type, base),
                 "the indices' type or base is unknown, or they are misaligned");
    call_supports(&call, major_type == minor_type, "offsets and indices must have one type");
    int64_t entries = matrix->format == SPARSE_SLICED_ELL ? matrix->nonzeros : matrix->count;
    call_require(&call, sparse_sizes_fit(matrix->rows, matrix->columns, entries, minor_type, base),
                 "a sparse operand has a negative size, more entries than elements, or a size "
                 "that its indices cannot hold");
    matrix->index_type = minor_type;
    matrix->settings[MATRIX_BASE] = base;
    return call;
}

static int create_sparse(void **descr, struct matrix matrix, int major_type, int minor_type,
                         int base)
{
    struct call call = check_sparse(&matrix, major_type, minor_type, base);
    return call_create(&call, descr, OBJECT_SPARSE_MATRIX, (struct object){.matrix = matrix});
}

int cusparseCreateSpVec(void **descr, int64_t size, int64_t count, void *indices, void *values,
                        int index_type, int base, int type)
{
    struct matrix matrix = matrix_sparse(SPARSE_COO, size, 1, count, indices, NULL, values, type);
    struct call call = check_sparse(&matrix, index_type, index_type, base);
    matrix.parts[MATRIX_MINOR].is_used = false;
    return call_create(&call, descr, OBJECT_SPARSE_VECTOR, (struct object){.matrix = matrix});
}

int cusparseCreateCoo(void **descr, int64_t rows, int64_t columns, int64_t count, void *major,
                      void *minor, void *values, int index_type, int base, int type)
{
    return create_sparse(
        descr, matrix_sparse(SPARSE_COO, rows, columns, count, major, minor, values, type),
        index_type, index_type, base);
}

#define CREATE_COMPRESSED(name, format)                                                            \
    int name(void **descr, int64_t rows, int64_t columns, int64_t count, void *major, void *minor, \
             void *values, int major_type, int minor_type, int base, int type)                     \
    {                                                                                              \
        return create_sparse(                                                                      \
            descr, matrix_sparse(format, rows, columns, count, major, minor, values, type),        \
            major_type, minor_type, base);                                                         \
    }

CREATE_COMPRESSED(cusparseCreateCsr, SPARSE_CSR)
CREATE_COMPRESSED(cusparseCreateCsc, SPARSE_CSC)

static int create_blocked(struct call *call, void **descr, struct matrix matrix, int64_t size)
{
    int64_t area;
    matrix.block_rows = matrix.block_columns = size;
    call_require(call,
                 size > 0 && !__builtin_mul_overflow(matrix.rows, size, &matrix.rows) &&
                     !__builtin_mul_overflow(matrix.columns, size, &matrix.columns) &&
                     !__builtin_mul_overflow(size, size, &area) &&
                     !__builtin_mul_overflow(area, matrix.count, &matrix.nonzeros),
                 "the size of a block is not positive, or is too large");
    return call_create(call, descr, OBJECT_SPARSE_MATRIX, (struct object){.matrix = matrix});
}

int cusparseCreateBsr(void **descr, int64_t rows, int64_t columns, int64_t count, int64_t height,
                      int64_t width, void *major, void *minor, void *values, int major_type,
                      int minor_type, int base, int type, int order)
{
    struct matrix matrix =
        matrix_sparse(SPARSE_BSR, rows, columns, count, major, minor, values, type);
    struct call call = check_sparse(&matrix, major_type, minor_type, base);
    call_require(&call, height == width, "blocks must be square");
    call_choice(&call, order, SPARSE_BY_COLUMNS, SPARSE_BY_ROWS);
    matrix.order = order;
    return create_blocked(&call, descr, matrix, height);
}

int cusparseCreateBlockedEll(void **descr, int64_t rows, int64_t columns, int64_t size,
                             int64_t width, void *minor, void *values, int index_type, int base,
                             int type)
{
    struct call call = {0};
    if (!call_require(&call,
                      size > 0 && width >= 0 && width <= columns && rows % size == 0 &&
                          columns % size == 0 && width % size == 0,
                      "the sizes of a blocked ELL matrix must be whole blocks"))
        return call.status;
    struct matrix matrix =
        matrix_sparse(SPARSE_BLOCKED_ELL, rows / size, columns / size,
                      size_multiply(rows / size, width / size), NULL, minor, values, type);
    call = check_sparse(&matrix, index_type, index_type, base);
    matrix.parts[MATRIX_MAJOR].is_used = false;
    matrix.width = width;
    return create_blocked(&call, descr, matrix, size);
}

int cusparseCreateSlicedEll(void **descr, int64_t rows, int64_t columns, int64_t nonzeros,
                            int64_t count, int64_t slice, void *major, void *minor, void *values,
                            int major_type, int minor_type, int base, int type)
{
    struct call call = {0};
    struct matrix matrix =
        matrix_sparse(SPARSE_SLICED_ELL, rows, columns, count, major, minor, values, type);
    matrix.nonzeros = nonzeros;
    matrix.width = slice;
    return call_require(&call, slice > 0 && count >= nonzeros,
                        "a sliced ELL matrix has empty slices, or fewer values than entries")
               ? create_sparse(descr, matrix, major_type, minor_type, base)
               : call.status;
}

#define CONSTANT(name) CALL_ALIAS(cusparseCreateConst##name, cusparseCreate##name)
CONSTANT(DnVec);
CONSTANT(DnMat);
CONSTANT(SpVec);
CONSTANT(Coo);
CONSTANT(Csr);
CONSTANT(Csc);
CONSTANT(Bsr);
CONSTANT(BlockedEll);
CONSTANT(SlicedEll);
