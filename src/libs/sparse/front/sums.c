/* csrgeam2: the sum of two CSR matrices, whose offsets are made first. */
#include "libs/sparse/front/legacy.h"

#define PARAMETERS                                                                                 \
    void *h, int m, int n, const void *alpha, void *a, int a_count, const void *a_values,          \
        const int *a_major, const int *a_minor, const void *beta, void *b, int b_count,            \
        const void *b_values, const int *b_major, const int *b_minor, void *c, void *c_values,     \
        int *c_major, int *c_minor
#define ARGUMENTS                                                                                  \
    h, m, n, alpha, a, a_count, a_values, a_major, a_minor, beta, b, b_count, b_values, b_major,   \
        b_minor, c, c_values, c_major, c_minor

static struct call describe(int type, PARAMETERS)
{
    struct call call = call_begin(h, TASK_combine);
    struct task *task = &call.task;
    task->a = legacy_csr(&call, m, n, a_count, a, LEGACY_ARRAYS(a_values, a_major, a_minor, type));
    task->c = legacy_csr(&call, m, n, b_count, b, LEGACY_ARRAYS(b_values, b_major, b_minor, type));
    task->d = legacy_csr(&call, m, n, MATRIX_ANY_COUNT, c,
                         LEGACY_ARRAYS(c_values, c_major, c_minor, type));
    if (type != LEGACY_NO_VALUES) {
        task->alpha = call_scalar(&call, alpha, type);
        task->beta = call_scalar(&call, beta, type);
    }
    return call;
}

int cusparseXcsrgeam2Nnz(void *h, int m, int n, void *a, int a_count, const int *a_major,
                         const int *a_minor, void *b, int b_count, const int *b_major,
                         const int *b_minor, void *c, int *c_major, int *total, void *buffer)
{
    struct call call = describe(LEGACY_NO_VALUES, h, m, n, NULL, a, a_count, NULL, a_major, a_minor,
                                NULL, b, b_count, NULL, b_major, b_minor, c, NULL, c_major, NULL);
    call.task.d.parts[MATRIX_MINOR].is_used = false;
    return call_answer(&call, total, CUDA_R_32I);
}

#define SUMS(letter, type)                                                                         \
    int cusparse##letter##csrgeam2_bufferSizeExt(PARAMETERS, size_t *size)                         \
    {                                                                                              \
        struct call call = describe(LEGACY_NO_VALUES, ARGUMENTS);                                  \
        return call_tell_size(&call, size, CALL_SPARE_BYTES);                                      \
    }                                                                                              \
    int cusparse##letter##csrgeam2(PARAMETERS, void *buffer)                                       \
    {                                                                                              \
        struct call call = describe(type, ARGUMENTS);                                              \
        return call_queue(&call);                                                                  \
    }
CALL_LETTERS(SUMS)
