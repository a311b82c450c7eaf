/* Reading, changing and destroying the generic API's descriptors. */
#include <string.h>

#include "libs/sparse/front/call.h"
#include "libs/sparse/rules.h"

#define ANY_FORMAT (-1)

/* A call on one descriptor, which is its task's D. */
static struct call begin(const void *descr, enum object_kind kind, int format)
{
    struct call call = {0};
    call.task.d = call_object(&call, descr, kind).matrix;
    call_require(&call, format == ANY_FORMAT || call.task.d.format == format,
                 "the matrix is of another format than the call is for");
    return call;
}

static int tell_part(struct call *call, void **result, enum matrix_part part)
{
    return call_tell_address(call, result, matrix_array(&call->task.d, part));
}

static int tell_values(struct call *call, void **values, int *type)
{
    tell_part(call, values, MATRIX_VALUES);
    return call_tell(call, type, call->task.d.type);
}

static int tell_base(struct call *call, int *base)
{
    return call_tell(call, base, call->task.d.settings[MATRIX_BASE]);
}

static void tell_indices(struct call *call, void **indices, enum matrix_part part, int *type)
{
    tell_part(call, indices, part);
    call_tell(call, type, call->task.d.index_type);
}

static void tell_shape(struct call *call, int64_t *rows, int64_t *columns)
{
    call_tell_64(call, rows, call->task.d.rows);
    call_tell_64(call, columns, call->task.d.columns);
}

static int set_values(struct call *call, void *descr, enum object_kind kind, const void *values)
{
    call_require(call, sparse_values_fit(values, call->task.d.type), "the values are misaligned");
    call->task.d.parts[MATRIX_VALUES].address = (uintptr_t)values;
    return call_update(call, descr, kind, (struct object){.matrix = call->task.d});
}

#define DESCRIPTOR(name, kind)                                                                     \
    int cusparseDestroy##name(void *descr)                                                         \
    {                                                                                              \
        return call_destroy(descr, kind);                                                          \
    }                                                                                              \
    int cusparse##name##GetValues(void *descr, void **values)                                      \
    {                                                                                              \
        struct call call = begin(descr, kind, ANY_FORMAT);                                         \
        return tell_part(&call, values, MATRIX_VALUES);                                            \
    }                                                                                              \
    int cusparse##name##SetValues(void *descr, void *values)                                       \
    {                                                                                              \
        struct call call = begin(descr, kind, ANY_FORMAT);                                         \
        return set_values(&call, descr, kind, values);                                             \
    }                                                                                              \
    CALL_ALIAS(cusparseConst##name##GetValues, cusparse##name##GetValues)

DESCRIPTOR(SpVec, OBJECT_SPARSE_VECTOR);
DESCRIPTOR(DnVec, OBJECT_DENSE_VECTOR);
DESCRIPTOR(SpMat, OBJECT_SPARSE_MATRIX);
DESCRIPTOR(DnMat, OBJECT_DENSE_MATRIX);

int cusparseDnVecGet(void *descr, int64_t *size, void **values, int *type)
{
    struct call call = begin(descr, OBJECT_DENSE_VECTOR, ANY_FORMAT);
    call_tell_64(&call, size, call.task.d.rows);
    return tell_values(&call, values, type);
}

int cusparseDnMatGet(void *descr, int64_t *rows, int64_t *columns, int64_t *leading, void **values,
                     int *type, int *order)
{
    struct call call = begin(descr, OBJECT_DENSE_MATRIX, ANY_FORMAT);
    tell_shape(&call, rows, columns);
    call_tell_64(&call, leading, call.task.d.width);
    call_tell(&call, order, call.task.d.order);
    return tell_values(&call, values, type);
}

int cusparseSpVecGet(void *descr, int64_t *size, int64_t *count, void **indices, void **values,
                     int *index_type, int *base, int *type)
{
    struct call call = begin(descr, OBJECT_SPARSE_VECTOR, ANY_FORMAT);
    call_tell_64(&call, size, call.task.d.rows);
    call_tell_64(&call, count, call.task.d.count);
    tell_indices(&call, indices, MATRIX_MAJOR, index_type);
    tell_base(&call, base);
    return tell_values(&call, values, type);
}

static int get_sparse(struct call call, int64_t *rows, int64_t *columns, int64_t *count,
                      void **major, void **minor, void **values, int *major_type, int *minor_type,
                      int *base, int *type)
{
    tell_shape(&call, rows, columns);
    call_tell_64(&call, count, call.task.d.count);
    tell_indices(&call, major, MATRIX_MAJOR, major_type);
    tell_indices(&call, minor, MATRIX_MINOR, minor_type);
    tell_base(&call, base);
    return tell_values(&call, values, type);
}

#define GET_COMPRESSED(name, format)                                                               \
    int name(void *descr, int64_t *rows, int64_t *columns, int64_t *count, void **major,           \
             void **minor, void **values, int *major_type, int *minor_type, int *base, int *type)  \
    {                                                                                              \
        return get_sparse(begin(descr, OBJECT_SPARSE_MATRIX, format), rows, columns, count, major, \
                          minor, values, major_type, minor_type, base, type);                      \
    }

GET_COMPRESSED(cusparseCsrGet, SPARSE_CSR)
GET_COMPRESSED(cusparseCscGet, SPARSE_CSC)

int cusparseCooGet(void *descr, int64_t *rows, int64_t *columns, int64_t *count, void **major,
                   void **minor, void **values, int *index_type, int *base, int *type)
{
    return get_sparse(begin(descr, OBJECT_SPARSE_MATRIX, SPARSE_COO), rows, columns, count, major,
                      minor, values, index_type, index_type, base, type);
}

int cusparseBlockedEllGet(void *descr, int64_t *rows, int64_t *columns, int64_t *size,
                          int64_t *width, void **minor, void **values, int *index_type, int *base,
                          int *type)
{
    struct call call = begin(descr, OBJECT_SPARSE_MATRIX, SPARSE_BLOCKED_ELL);
    tell_shape(&call, rows, columns);
    call_tell_64(&call, size, call.task.d.block_rows);
    call_tell_64(&call, width, call.task.d.width);
    tell_indices(&call, minor, MATRIX_MINOR, index_type);
    tell_base(&call, base);
    return tell_values(&call, values, type);
}

#define CONSTANT(name) CALL_ALIAS(cusparseConst##name##Get, cusparse##name##Get)
CONSTANT(DnVec);
CONSTANT(DnMat);
CONSTANT(SpVec);
CONSTANT(Csr);
CONSTANT(Csc);
CONSTANT(Coo);
CONSTANT(BlockedEll);

int cusparseSpVecGetIndexBase(void *descr, int *base)
{
    struct call call = begin(descr, OBJECT_SPARSE_VECTOR, ANY_FORMAT);
    return tell_base(&call, base);
}

int cusparseSpMatGetIndexBase(void *descr, int *base)
{
    struct call call = begin(descr, OBJECT_SPARSE_MATRIX, ANY_FORMAT);
    return tell_base(&call, base);
}

int cusparseSpMatGetFormat(void *descr, int *format)
{
    struct call call = begin(descr, OBJECT_SPARSE_MATRIX, ANY_FORMAT);
    return call_tell(&call, format, call.task.d.format);
}

int cusparseSpMatGetSize(void *descr, int64_t *rows, int64_t *columns, int64_t *count)
{
    struct call call = begin(descr, OBJECT_SPARSE_MATRIX, ANY_FORMAT);
    const struct matrix *matrix = &call.task.d;
    tell_shape(&call, rows, columns);
    return call_tell_64(&call, count,
                        matrix->format > SPARSE_COO ? matrix->nonzeros : matrix->count);
}

#define SET_POINTERS(name, format)                                                                 \
    int name(void *descr, void *major, void *minor, void *values)                                  \
    {                                                                                              \
        struct call call = begin(descr, OBJECT_SPARSE_MATRIX, format);                             \
        call_require(&call, sparse_indices_fit(major, minor, call.task.d.index_type, 0),           \
                     "the indices are misaligned");                                                \
        call.task.d.parts[MATRIX_MAJOR].address = (uintptr_t)major;                                \
        call.task.d.parts[MATRIX_MINOR].address = (uintptr_t)minor;                                \
        return set_values(&call, descr, OBJECT_SPARSE_MATRIX, values);                             \
    }

SET_POINTERS(cusparseCsrSetPointers, SPARSE_CSR)
SET_POINTERS(cusparseCscSetPointers, SPARSE_CSC)
SET_POINTERS(cusparseCooSetPointers, SPARSE_COO)

static int set_batches(void *descr, int format, int batches, const int64_t strides[MATRIX_PARTS])
{
    enum object_kind kind = format == SPARSE_DENSE ? OBJECT_DENSE_MATRIX : OBJECT_SPARSE_MATRIX;
    struct call call = begin(descr, kind, format);
    struct matrix *matrix = &call.task.d;
    call_require(&call, batches > 0, "a batch must have at least one matrix");
    for (int part = 0; part < MATRIX_PARTS; part++) {
        int64_t stride = matrix->parts[part].stride = strides[part];
        call_require(&call,
                     stride >= 0 && (!stride || batches == 1 ||
                                     (uint64_t)stride >= matrix_extent(matrix, part)),
                     "a batch's stride must be 0, or at least the size of one matrix");
    }
    matrix->batches = batches;
    return call_update(&call, descr, kind, (struct object){.matrix = *matrix});
}

int cusparseDnMatSetStridedBatch(void *descr, int batches, int64_t stride)
{
    return set_batches(descr, SPARSE_DENSE, batches, (int64_t[]){0, 0, stride});
}

int cusparseCooSetStridedBatch(void *descr, int batches, int64_t stride)
{
    return set_batches(descr, SPARSE_COO, batches, (int64_t[]){stride, stride, stride});
}

int cusparseCsrSetStridedBatch(void *descr, int batches, int64_t major, int64_t stride)
{
    return set_batches(descr, SPARSE_CSR, batches, (int64_t[]){major, stride, stride});
}

int cusparseBsrSetStridedBatch(void *descr, int batches, int64_t major, int64_t minor,
                               int64_t values)
{
    return set_batches(descr, SPARSE_BSR, batches, (int64_t[]){major, minor, values});
}

int cusparseSpMatGetStridedBatch(void *descr, int *batches)
{
    struct call call = begin(descr, OBJECT_SPARSE_MATRIX, ANY_FORMAT);
    return call_tell(&call, batches, call.task.d.batches);
}

int cusparseDnMatGetStridedBatch(void *descr, int *batches, int64_t *stride)
{
    struct call call = begin(descr, OBJECT_DENSE_MATRIX, ANY_FORMAT);
    call_tell(&call, batches, call.task.d.batches);
    return call_tell_64(&call, stride, call.task.d.parts[MATRIX_VALUES].stride);
}

/* The attributes have the numbers of their settings. */
static bool has_attribute(struct call *call, int attribute, const void *data, size_t size)
{
    call_choice(call, attribute, MATRIX_IS_UPPER, MATRIX_HAS_UNIT_DIAGONAL);
    return call_require(call, data && size == sizeof(int), "an attribute has the size of an int");
}

int cusparseSpMatGetAttribute(void *descr, int attribute, void *data, size_t size)
{
    struct call call = begin(descr, OBJECT_SPARSE_MATRIX, ANY_FORMAT);
    if (has_attribute(&call, attribute, data, size))
        memcpy(data, &call.task.d.settings[attribute], size);
    return call.status;
}

int cusparseSpMatSetAttribute(void *descr, int attribute, const void *data, size_t size)
{
    struct call call = begin(descr, OBJECT_SPARSE_MATRIX, ANY_FORMAT);
    if (!has_attribute(&call, attribute, data, size))
        return call.status;
    memcpy(&call.task.d.settings[attribute], data, size);
    call_choice(&call, call.task.d.settings[attribute], 0, 1);
    return call_update(&call, descr, OBJECT_SPARSE_MATRIX, (struct object){.matrix = call.task.d});
}
