#include "libs/blas/task.h"

#include <limits.h>

#include "base/macros.h"

_Static_assert(sizeof(struct blas_task) == 240, "the layout of " BLAS_KERNEL);

unsigned blas_type_size(int type)
{
    return type == CUDA_R_64F                          ? 8
           : type == CUDA_R_32F                        ? 4
           : type == CUDA_R_16F || type == CUDA_R_16BF ? 2
                                                       : 0;
}

int blas_scalar_type(int compute)
{
    /* The rest are pedantic, reduced or emulated forms, for which full precision will do. */
    static const struct {
        int first, last, type;
    } groups[] = {{64, 65, CUDA_R_16F}, {68, 69, CUDA_R_32F}, {70, 71, CUDA_R_64F},
                  {74, 75, CUDA_R_32F}, {77, 78, CUDA_R_32F}, {79, 79, CUDA_R_64F}};
    for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
        if (compute >= groups[i].first && compute <= groups[i].last)
            return groups[i].type;
    return -1;
}

static struct blas_shape matrix(int64_t rows, int64_t columns, int op)
{
    return op == BLAS_OP_N ? (struct blas_shape){rows, columns, false}
                           : (struct blas_shape){columns, rows, false};
}

static struct blas_shape vector(int64_t length)
{
    return (struct blas_shape){1, length, true};
}

struct blas_shape blas_shape(const struct blas_task *task, enum blas_role role)
{
    int64_t m = task->m, n = task->n, order = task->side ? n : m;
    int op = task->operands[BLAS_A].op;
    struct blas_shape whole = matrix(m, n, BLAS_OP_N), none = {0};
    const struct blas_shape shapes[BLAS_KINDS][BLAS_ROLES] = {
        [BLAS_GEMM] = {matrix(m, task->k, op), matrix(task->k, n, task->operands[BLAS_B].op), whole,
                       whole, task->epilogue & BLAS_BIAS ? vector(m) : none},
        [BLAS_GEMV] = {whole, vector(op ? m : n), none, vector(op ? n : m)},
        [BLAS_DOT] = {vector(n), vector(n), none, vector(1)},
        [BLAS_AXPY] = {vector(n), none, none, vector(n)},
        [BLAS_SCAL] = {none, none, none, vector(n)},
        [BLAS_TRSM] = {matrix(order, order, BLAS_OP_N), none, none, whole},
    };
    return shapes[task->kind][role];
}

static bool is_used(const struct blas_task *task, enum blas_role role)
{
    struct blas_task sized = *task;
    sized.m = sized.n = sized.k = 1;
    return blas_shape(&sized, role).rows;
}

static enum blas_status check_operand(const struct blas_task *task, enum blas_role role)
{
    const struct blas_operand *operand = &task->operands[role];
    struct blas_shape shape = blas_shape(task, role);
    if (operand->op < BLAS_OP_N || operand->op > BLAS_OP_C)
        return BLAS_INVALID_VALUE;
    if (shape.is_vector ? task->kind == BLAS_GEMV && !operand->step
                        : operand->step < 1 || operand->step < shape.rows)
        return BLAS_INVALID_VALUE;
    if (operand->step > INT_MAX || operand->step < -INT_MAX)
        return BLAS_NOT_SUPPORTED;

    /* Doubles mix with nothing, and only a matrix product may change the type. */
    int scalar = blas_scalar_type(task->compute), first = task->operands[BLAS_A].type;
    if (!blas_type_size(operand->type) || (operand->type == CUDA_R_64F) != (scalar == CUDA_R_64F) ||
        (scalar == CUDA_R_16F && operand->type != CUDA_R_16F))
        return BLAS_NOT_SUPPORTED;
    bool may_differ = task->kind == BLAS_SCAL ||
                      (task->kind == BLAS_GEMM && role > BLAS_B && operand->type == CUDA_R_32F);
    return operand->type == first || may_differ ? BLAS_SUCCESS : BLAS_NOT_SUPPORTED;
}

enum blas_status blas_check(const struct blas_task *task)
{
    if (task->kind < 0 || task->kind >= BLAS_KINDS || task->m < 0 || task->n < 0 || task->k < 0 ||
        task->batch < 0 || ((task->side | task->fill | task->diagonal) & ~1))
        return BLAS_INVALID_VALUE;
    int activation = task->epilogue & ~BLAS_BIAS;
    if ((task->m | task->n | task->k | task->batch) > INT_MAX ||
        blas_scalar_type(task->compute) < 0 ||
        (task->epilogue > BLAS_NO_EPILOGUE && activation && activation != BLAS_RELU &&
         activation != BLAS_GELU) ||
        task->epilogue < 0)
        return BLAS_NOT_SUPPORTED;

    enum blas_status worst = BLAS_SUCCESS;
    for (int role = 0; role < BLAS_ROLES && worst != BLAS_INVALID_VALUE; role++) {
        enum blas_status status = is_used(task, role) ? check_operand(task, role) : BLAS_SUCCESS;
        worst = status ? status : worst;
    }
    return worst;
}
