/* Symmetric indefinite matrices. A complex one is symmetric too, not Hermitian. */
#include "libs/solver/routines/call.h"

static const char *describe_factor(const struct solver_task *task, struct solver_shape *shapes)
{
    DEMAND(task->uplo, uplo);
    shapes[SOLVER_A] = (struct solver_shape){task->n, task->n, SOLVER_WRITES_TRIANGLE, task->type};
    shapes[SOLVER_PIVOTS] = (struct solver_shape){task->n, 1, SOLVER_WRITES, 0};
    return NULL;
}

/* Without pivots. The upper form starts from the last column. */
static bool factor_in_order(struct solver_call *call)
{
    bool is_lower = call->task->uplo == 'L';
    for (int rest = call->n - 1; rest >= 0; rest--) {
        int at = is_lower ? call->n - 1 - rest : rest, first = is_lower ? at + 1 : 0;
        double _Complex pivot = solver_get(&call->a, at, at);
        char *column = solver_at(&call->a, first, at);
        if (pivot == 0)
            call->info = call->info ?: at + 1;
        else if (!LAPACK("syr", &call->task->uplo, &rest, NUMBER(-1 / pivot), column, INTEGER(1),
                         CORNER(call->a, first, first)) ||
                 !LAPACK("scal", &rest, NUMBER(1 / pivot), column, INTEGER(1)))
            return false;
    }
    return true;
}

static bool factor(struct solver_call *call)
{
    if (!call->pivots)
        return factor_in_order(call);
    int size = min_u64((uint64_t)call->n * SOLVER_BLOCK, INT32_MAX);
    void *work = solver_scratch(call, size, numbers_size(call->a.type));
    return work && LAPACK("sytrf", &call->task->uplo, &call->n, MATRIX(call->a), call->pivots, work,
                          &size, &call->info);
}

static const char *describe_solve(const struct solver_task *task, struct solver_shape *shapes)
{
    DEMAND(task->uplo, uplo);
    shapes[SOLVER_A] = (struct solver_shape){task->n, task->n, SOLVER_READS, task->type};
    shapes[SOLVER_B] = (struct solver_shape){task->n, task->nrhs, SOLVER_WRITES, task->type};
    shapes[SOLVER_PIVOTS] = (struct solver_shape){task->n, 1, SOLVER_READS, 0};
    return NULL;
}

/* Two negative pivots in a row stand for a block of two, and LAPACK trusts that there are two. */
static bool are_pivots_valid(const struct solver_call *call)
{
    bool is_in_block = false;
    for (int i = 0; i < call->n; i++) {
        int pivot = call->pivots[i];
        if (!pivot || pivot > call->n || pivot < -call->n || (is_in_block && pivot > 0))
            return solver_bad_pivot(call, i);
        is_in_block = pivot < 0 && !is_in_block;
    }
    return !is_in_block || solver_bad_pivot(call, call->n - 1);
}

static bool solve(struct solver_call *call)
{
    if (call->pivots && !are_pivots_valid(call))
        return false;
    int *pivots = call->pivots ?: solver_scratch(call, call->n, sizeof *pivots);
    for (int i = 0; pivots && !call->pivots && i < call->n; i++)
        pivots[i] = i + 1;
    return pivots && LAPACK("sytrs", &call->task->uplo, &call->n, &call->nrhs, MATRIX(call->a),
                            pivots, MATRIX(call->b), &call->info);
}

const struct solver_routine solver_sytrf = {describe_factor, .compute = factor};
const struct solver_routine solver_sytrs = {describe_solve, .compute = solve};
