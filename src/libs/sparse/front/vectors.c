/* Operations on a sparse vector X and a dense vector Y. */
#include "libs/sparse/front/call.h"
#include "libs/sparse/rules.h"

/* X becomes the task's A, and Y its D. */
static struct call describe(void *h, enum task_kind kind, void *x, void *y)
{
    struct call call = call_begin(h, kind);
    call.task.a = call_operand(&call, x, OBJECT_SPARSE_VECTOR, SPARSE_AS_IS);
    call.task.d = call_operand(&call, y, OBJECT_DENSE_VECTOR, SPARSE_AS_IS);
    call_require(&call, call.task.a.rows == call.task.d.rows, "the vectors' sizes differ");
    call_supports(&call, call.task.a.type == call.task.d.type, "the vectors' types differ");
    return call;
}

static int queue_with(struct call *call, const void *alpha, const void *beta)
{
    int type = sparse_scalar_type(call->task.d.type);
    call_supports(call, type != CUDA_R_8I && type != CUDA_R_32I, "the vectors must hold floats");
    call->task.alpha = call_scalar(call, alpha, type);
    call->task.beta = call_scalar(call, beta, type);
    return call_queue(call);
}

int cusparseAxpby(void *h, const void *alpha, void *x, const void *beta, void *y)
{
    struct call call = describe(h, TASK_add, x, y);
    return queue_with(&call, alpha, beta);
}

int cusparseRot(void *h, const void *cosine, const void *sine, void *x, void *y)
{
    struct call call = describe(h, TASK_rotate, x, y);
    return queue_with(&call, cosine, sine);
}

int cusparseScatter(void *h, void *x, void *y)
{
    struct call call = describe(h, TASK_scatter, x, y);
    return call_queue(&call);
}

int cusparseGather(void *h, void *y, void *x)
{
    struct call call = describe(h, TASK_gather, x, y);
    call.task = (struct task){TASK_gather, .a = call.task.d, .d = call.task.a};
    return call_queue(&call);
}

static struct call describe_dot(void *h, int op, void *x, void *y, int type)
{
    struct call call = describe(h, TASK_dot, x, y);
    call_apply(&call, &call.task.a, op);
    call.task.a.is_transposed = true;
    call.task.b = call.task.d;
    call.task.d = (struct matrix){.type = type};
    call_types(&call, CALL_SPVV, type);
    return call;
}

int cusparseSpVV_bufferSize(void *h, int op, void *x, void *y, const void *result, int type,
                            size_t *size)
{
    struct call call = describe_dot(h, op, x, y, type);
    return call_tell_size(&call, size, CALL_SPARE_BYTES);
}

int cusparseSpVV(void *h, int op, void *x, void *y, void *result, int type, void *buffer)
{
    struct call call = describe_dot(h, op, x, y, type);
    call_require(&call, result, "the pointer for a result is null");
    return call_answer(&call, result, type);
}
