/* The older sorts, and conversions between COO, CSR and CSC. */
#include "libs/sparse/front/legacy.h"
#include "libs/sparse/rules.h"

#define PATTERN(major, minor) LEGACY_ARRAYS(NULL, major, minor, LEGACY_NO_VALUES)

static int convert_rows(void *h, int from_format, const int *from, int to_format, int *to,
                        int count, int m, int base)
{
    struct call call = call_begin(h, TASK_convert);
    call.task.a = legacy_matrix(&call, from_format, m, 1, count, PATTERN(from, NULL), base);
    call.task.d = legacy_matrix(&call, to_format, m, 1, count, PATTERN(to, NULL), base);
    call.task.a.parts[MATRIX_MINOR].is_used = call.task.d.parts[MATRIX_MINOR].is_used = false;
    return call_queue(&call);
}

int cusparseXcoo2csr(void *h, const int *rows, int count, int m, int *offsets, int base)
{
    return convert_rows(h, SPARSE_COO, rows, SPARSE_CSR, offsets, count, m, base);
}

int cusparseXcsr2coo(void *h, const int *offsets, int count, int m, int *rows, int base)
{
    return convert_rows(h, SPARSE_CSR, offsets, SPARSE_COO, rows, count, m, base);
}

#define CSC_PARAMETERS                                                                             \
    void *h, int m, int n, int count, const void *values, const int *major, const int *minor,      \
        void *to_values, int *to_major, int *to_minor, int type, int copies, int base,             \
        int algorithm
#define CSC_ARGUMENTS                                                                              \
    h, m, n, count, values, major, minor, to_values, to_major, to_minor, type, copies, base,       \
        algorithm

static struct call describe_csc(CSC_PARAMETERS)
{
    struct call call = call_begin(h, TASK_convert);
    call_choice(&call, copies, 0, 1);
    call_choice(&call, algorithm, 1, 1);
    call_require(&call, sparse_type_size(type), "the type of the values is unknown");
    type = copies ? type : LEGACY_NO_VALUES;
    call.task.a = legacy_matrix(&call, SPARSE_CSR, m, n, count,
                                LEGACY_ARRAYS(values, major, minor, type), base);
    call.task.d = legacy_matrix(&call, SPARSE_CSC, m, n, count,
                                LEGACY_ARRAYS(to_values, to_major, to_minor, type), base);
    return call;
}

int cusparseCsr2cscEx2_bufferSize(CSC_PARAMETERS, size_t *size)
{
    struct call call = describe_csc(CSC_ARGUMENTS);
    return call_tell_size(&call, size, CALL_SPARE_BYTES);
}

int cusparseCsr2cscEx2(CSC_PARAMETERS, void *buffer)
{
    struct call call = describe_csc(CSC_ARGUMENTS);
    return call_queue(&call);
}

int cusparseCreateIdentityPermutation(void *h, int n, int *permutation)
{
    struct call call = call_begin(h, TASK_enumerate);
    call_require(&call, n >= 0, "a size is negative");
    call.task.d = matrix_vector(n, permutation, CUDA_R_32I);
    return call_queue(&call);
}

int cusparseXcoosort_bufferSizeExt(void *h, int m, int n, int count, const int *major,
                                   const int *minor, size_t *size)
{
    struct call call = call_begin(h, TASK_convert);
    legacy_matrix(&call, SPARSE_COO, m, n, count, PATTERN(major, minor), 0);
    return call_tell_size(&call, size, CALL_SPARE_BYTES);
}

CALL_ALIAS(cusparseXcsrsort_bufferSizeExt, cusparseXcoosort_bufferSizeExt);
CALL_ALIAS(cusparseXcscsort_bufferSizeExt, cusparseXcoosort_bufferSizeExt);

/* A sort converts a matrix to itself, with the permutation for its values. */
static struct legacy_arrays sorted(const int *major, const int *minor, const int *permutation)
{
    return LEGACY_ARRAYS(permutation, major, minor, permutation ? CUDA_R_32I : LEGACY_NO_VALUES);
}

int cusparseXcoosortByRow(void *h, int m, int n, int count, int *rows, int *columns,
                          int *permutation, void *buffer)
{
    struct call call = call_begin(h, TASK_convert);
    struct matrix *a = &call.task.a;
    *a = legacy_matrix(&call, SPARSE_COO, m, n, count, sorted(rows, columns, permutation), 0);
    /* The call is not told the base, so the indices may count from 1. */
    a->rows++;
    a->columns++;
    call.task.d = *a;
    return call_queue(&call);
}

int cusparseXcoosortByColumn(void *h, int m, int n, int count, int *rows, int *columns,
                             int *permutation, void *buffer)
{
    return cusparseXcoosortByRow(h, n, m, count, columns, rows, permutation, buffer);
}

int cusparseXcsrsort(void *h, int m, int n, int count, void *descr, const int *major, int *minor,
                     int *permutation, void *buffer)
{
    struct call call = call_begin(h, TASK_convert);
    call.task.a = legacy_csr(&call, m, n, count, descr, sorted(major, minor, permutation));
    call.task.d = call.task.a;
    call.task.d.parts[MATRIX_MAJOR].is_used = false;
    return call_queue(&call);
}

int cusparseXcscsort(void *h, int m, int n, int count, void *descr, const int *major, int *minor,
                     int *permutation, void *buffer)
{
    return cusparseXcsrsort(h, n, m, count, descr, major, minor, permutation, buffer);
}
