/* Positive definite and triangular matrices. The other triangle is never touched. */
#include <complex.h>
#include <math.h>

#include "libs/solver/routines/call.h"

static const char *describe_triangle(const struct solver_task *task, struct solver_shape *shapes)
{
    DEMAND(task->uplo, uplo);
    shapes[SOLVER_A] = (struct solver_shape){task->n, task->n, SOLVER_WRITES_TRIANGLE, task->type};
    return NULL;
}

/* OpenBLAS takes a NaN for a positive number, which LAPACK does not. */
static bool factor(struct solver_call *call)
{
    if (!LAPACK("potrf", &call->task->uplo, &call->n, MATRIX(call->a), &call->info))
        return false;
    for (int i = 0; i < (call->info ? call->info : call->n); i++)
        if (isnan(creal(solver_get(&call->a, i, i))))
            call->info = i + 1;
    return true;
}

static const char *describe_solve(const struct solver_task *task, struct solver_shape *shapes)
{
    DEMAND(task->uplo, uplo);
    DEMAND(!task->is_batched || task->nrhs <= 1, nrhs);
    shapes[SOLVER_A] = (struct solver_shape){task->n, task->n, SOLVER_READS, task->type};
    shapes[SOLVER_B] = (struct solver_shape){task->n, task->nrhs, SOLVER_WRITES, task->type};
    return NULL;
}

static bool solve(struct solver_call *call)
{
    return LAPACK("potrs", &call->task->uplo, &call->n, &call->nrhs, MATRIX(call->a),
                  MATRIX(call->b), &call->info);
}

static const char *describe_inverse(const struct solver_task *task, struct solver_shape *shapes)
{
    DEMAND(task->diag, diag);
    return describe_triangle(task, shapes);
}

static bool invert_triangle(struct solver_call *call)
{
    return LAPACK("trtri", &call->task->uplo, &call->task->diag, &call->n, MATRIX(call->a),
                  &call->info);
}

static bool invert(struct solver_call *call)
{
    return LAPACK("potri", &call->task->uplo, &call->n, MATRIX(call->a), &call->info);
}

const struct solver_routine solver_potrf = {describe_triangle, .compute = factor};
const struct solver_routine solver_potrs = {describe_solve, .compute = solve, .has_one_info = true};
const struct solver_routine solver_potri = {describe_triangle, .compute = invert};
const struct solver_routine solver_trtri = {describe_inverse, .compute = invert_triangle};
