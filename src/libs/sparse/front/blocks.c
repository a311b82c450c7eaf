/* The older products and triangular solves with a matrix of blocks. */
#include "libs/sparse/front/legacy.h"

#define MATRIX void *descr, const void *values, const int *major, const int *minor, int block
/* Of the call's A, from the parameters of MATRIX. */
#define DESCRIBE(kind, op, mb, nb, type)                                                           \
    describe(h, kind, direction, op, mb, nb, count, descr,                                         \
             LEGACY_ARRAYS(values, major, minor, type), block)

static struct call describe(void *h, enum task_kind kind, int direction, int op, int mb, int nb,
                            int count, void *descr, struct legacy_arrays arrays, int block)
{
    struct call call = call_begin(h, kind);
    struct matrix matrix = legacy_csr(&call, mb, nb, count, descr, arrays);
    call.task.a = legacy_blocks(&call, matrix, direction, block, block);
    call_apply(&call, &call.task.a, op);
    return call;
}

static int multiply(struct call call, struct matrix b, struct matrix d, const void *alpha,
                    const void *beta)
{
    call_supports(&call, !call.task.a.is_transposed, "a product cannot transpose its blocks");
    call.task.b = b;
    call.task.d = d;
    call.task.alpha = call_scalar(&call, alpha, d.type);
    call.task.beta = call_scalar(&call, beta, d.type);
    return call_queue(&call);
}

static struct call with_info(struct call call, void *info, int policy)
{
    call_object(&call, info, OBJECT_INFO);
    call_choice(&call, policy, 0, 1);
    call.task.info = info;
    return call;
}

static int solve(struct call call, struct matrix b, struct matrix d, const void *alpha)
{
    call.task.b = b;
    call.task.d = d;
    call.task.alpha = call_scalar(&call, alpha, d.type);
    return call_queue(&call);
}

#define PRODUCTS(letter, type)                                                                     \
    int cusparse##letter##bsrmv(void *h, int direction, int op, int mb, int nb, int count,         \
                                const void *alpha, MATRIX, const void *x, const void *beta,        \
                                void *y)                                                           \
    {                                                                                              \
        struct call call = DESCRIBE(TASK_multiply, op, mb, nb, type);                              \
        return multiply(call, matrix_vector(call.task.a.columns, x, type),                         \
                        matrix_vector(call.task.a.rows, y, type), alpha, beta);                    \
    }                                                                                              \
    int cusparse##letter##bsrmm(void *h, int direction, int op, int op_b, int mb, int n, int kb,   \
                                int count, const void *alpha, MATRIX, const void *b, int ldb,      \
                                const void *beta, void *c, int ldc)                                \
    {                                                                                              \
        struct call call = DESCRIBE(TASK_multiply, op, mb, kb, type);                              \
        struct matrix from = legacy_dense(&call, call.task.a.columns, n, op_b, b, ldb, type);      \
        struct matrix to = legacy_dense(&call, call.task.a.rows, n, SPARSE_AS_IS, c, ldc, type);   \
        return multiply(call, from, to, alpha, beta);                                              \
    }
CALL_LETTERS(PRODUCTS)

#define TRIANGLE(kind, type, policy) with_info(DESCRIBE(kind, op, mb, mb, type), info, policy)
#define VECTOR_SHAPE void *h, int direction, int op, int mb, int count
#define MATRIX_SHAPE void *h, int direction, int op, int op_x, int mb, int n, int count

#define STAGES(name, shape)                                                                        \
    int name##_bufferSize(shape, MATRIX, void *info, int *size)                                    \
    {                                                                                              \
        struct call call = TRIANGLE(TASK_solve, LEGACY_NO_VALUES, 0);                              \
        return call_tell(&call, size, CALL_SPARE_BYTES);                                           \
    }                                                                                              \
    int name##_analysis(shape, MATRIX, void *info, int policy, void *buffer)                       \
    {                                                                                              \
        struct call call = TRIANGLE(TASK_find_gap, LEGACY_NO_VALUES, policy);                      \
        return call_queue(&call);                                                                  \
    }

#define SOLVES(letter, type)                                                                       \
    STAGES(cusparse##letter##bsrsv2, VECTOR_SHAPE)                                                 \
    STAGES(cusparse##letter##bsrsm2, MATRIX_SHAPE)                                                 \
    int cusparse##letter##bsrsv2_solve(VECTOR_SHAPE, const void *alpha, MATRIX, void *info,        \
                                       const void *b, void *x, int policy, void *buffer)           \
    {                                                                                              \
        struct call call = TRIANGLE(TASK_solve, type, policy);                                     \
        return solve(call, matrix_vector(call.task.a.rows, b, type),                               \
                     matrix_vector(call.task.a.rows, x, type), alpha);                             \
    }                                                                                              \
    int cusparse##letter##bsrsm2_solve(MATRIX_SHAPE, const void *alpha, MATRIX, void *info,        \
                                       const void *b, int ldb, void *x, int ldx, int policy,       \
                                       void *buffer)                                               \
    {                                                                                              \
        struct call call = TRIANGLE(TASK_solve, type, policy);                                     \
        call_supports(&call, op_x != SPARSE_CONJUGATE_TRANSPOSE, "X cannot be conjugated");        \
        struct matrix from = legacy_dense(&call, call.task.a.rows, n, op_x, b, ldb, type);         \
        struct matrix to = legacy_dense(&call, call.task.a.rows, n, op_x, x, ldx, type);           \
        return solve(call, from, to, alpha);                                                       \
    }
CALL_LETTERS(SOLVES)
