/* The generic API's products with a dense operand. None needs a workspace or any preparation. */
#include "libs/sparse/front/call.h"

enum {
    LAST_SPMV_ALGORITHM = 6,
    LAST_SPMM_ALGORITHM = 14
};

/* Of the task's A, B and D. */
static void describe(struct call *call, enum call_family family, const void *alpha,
                     const void *beta, int type)
{
    struct task *task = &call->task;
    call_require(call,
                 matrix_rows(&task->a) == task->d.rows &&
                     matrix_columns(&task->a) == matrix_rows(&task->b) &&
                     matrix_columns(&task->b) == task->d.columns,
                 "the sizes of a product's operands do not fit together");
    call_require(call,
                 (task->a.batches == 1 || task->a.batches == task->d.batches) &&
                     (task->b.batches == 1 || task->b.batches == task->d.batches),
                 "a factor must be one matrix, or a batch as large as the result");
    call_types(call, family, type);
    task->alpha = call_scalar(call, alpha, type);
    task->beta = call_scalar(call, beta, type);
}

#define SPMV_PARAMETERS                                                                            \
    void *h, int op, const void *alpha, void *a, void *x, const void *beta, void *y, int type,     \
        int algorithm
#define SPMV_ARGUMENTS h, op, alpha, a, x, beta, y, type, algorithm

static struct call describe_SpMV(SPMV_PARAMETERS)
{
    struct call call = call_begin(h, TASK_multiply);
    call.task.a = call_operand(&call, a, OBJECT_SPARSE_MATRIX, op);
    call.task.b = call_operand(&call, x, OBJECT_DENSE_VECTOR, SPARSE_AS_IS);
    call.task.d = call_operand(&call, y, OBJECT_DENSE_VECTOR, SPARSE_AS_IS);
    call_choice(&call, algorithm, 0, LAST_SPMV_ALGORITHM);
    describe(&call, CALL_SPMV, alpha, beta, type);
    return call;
}

#define MATRICES_PARAMETERS                                                                        \
    void *h, int op_a, int op_b, const void *alpha, void *a, void *b, const void *beta, void *c,   \
        int type, int algorithm
#define MATRICES_ARGUMENTS h, op_a, op_b, alpha, a, b, beta, c, type, algorithm

static struct call describe_SpMM(MATRICES_PARAMETERS)
{
    struct call call = call_begin(h, TASK_multiply);
    call.task.a = call_operand(&call, a, OBJECT_SPARSE_MATRIX, op_a);
    call.task.b = call_operand(&call, b, OBJECT_DENSE_MATRIX, op_b);
    call.task.d = call_operand(&call, c, OBJECT_DENSE_MATRIX, SPARSE_AS_IS);
    call_choice(&call, algorithm, 0, LAST_SPMM_ALGORITHM);
    describe(&call, CALL_SPMM, alpha, beta, type);
    return call;
}

static struct call describe_SDDMM(MATRICES_PARAMETERS)
{
    struct call call = call_begin(h, TASK_sample);
    call.task.a = call_operand(&call, a, OBJECT_DENSE_MATRIX, op_a);
    call.task.b = call_operand(&call, b, OBJECT_DENSE_MATRIX, op_b);
    call.task.d = call_operand(&call, c, OBJECT_SPARSE_MATRIX, SPARSE_AS_IS);
    call_choice(&call, algorithm, 0, 0);
    call_supports(&call, call.task.d.format == SPARSE_CSR || call.task.d.format == SPARSE_BSR,
                  "a sampled product must be CSR or BSR");
    describe(&call, CALL_SDDMM, alpha, beta, type);
    return call;
}

#define PRODUCT(name, parameters, arguments)                                                       \
    int cusparse##name##_bufferSize(parameters, size_t *size)                                      \
    {                                                                                              \
        struct call call = describe_##name(arguments);                                             \
        return call_tell_size(&call, size, CALL_SPARE_BYTES);                                      \
    }                                                                                              \
    int cusparse##name##_preprocess(parameters, void *buffer)                                      \
    {                                                                                              \
        return describe_##name(arguments).status;                                                  \
    }                                                                                              \
    int cusparse##name(parameters, void *buffer)                                                   \
    {                                                                                              \
        struct call call = describe_##name(arguments);                                             \
        return call_queue(&call);                                                                  \
    }

PRODUCT(SpMV, SPMV_PARAMETERS, SPMV_ARGUMENTS)
PRODUCT(SpMM, MATRICES_PARAMETERS, MATRICES_ARGUMENTS)
PRODUCT(SDDMM, MATRICES_PARAMETERS, MATRICES_ARGUMENTS)
