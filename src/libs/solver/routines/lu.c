/* LU factorisation. Without pivots, which LAPACK does not offer, no rows change places. */
#include "libs/solver/routines/call.h"

static const char *describe_factor(const struct solver_task *task, struct solver_shape *shapes)
{
    shapes[SOLVER_A] = (struct solver_shape){task->m, task->n, SOLVER_WRITES, task->type};
    shapes[SOLVER_PIVOTS] = (struct solver_shape){min_u64(task->m, task->n), 1, SOLVER_WRITES, 0};
    return NULL;
}

/* A zero pivot leaves its column as it is, as in LAPACK. A reciprocal could overflow. */
static void factor_column(struct solver_call *call, int at)
{
    double _Complex pivot = solver_get(&call->a, at, at);
    if (pivot == 0 && !call->info)
        call->info = at + 1;
    for (int row = at + 1; pivot != 0 && row < call->m; row++)
        numbers_set(solver_at(&call->a, row, at), call->a.type,
                    solver_get(&call->a, row, at) / pivot);
}

/* Factors the columns from `first` to `end` by halves, so that most of the work is in products. */
static bool factor_in_order(struct solver_call *call, int first, int end)
{
    int count = (end < call->m ? end : call->m) - first;
    if (end - first == 1) {
        factor_column(call, first);
        return true;
    }
    int left = (count + 1) / 2, middle = first + left, right = end - middle;
    int below = call->m - middle;
    if (!factor_in_order(call, first, middle) ||
        !LAPACK("trsm", "L", "L", "N", "U", &left, &right, NUMBER(1), CORNER(call->a, first, first),
                CORNER(call->a, first, middle)))
        return false;
    return !below || (LAPACK("gemm", "N", "N", &below, &right, &left, NUMBER(-1),
                             CORNER(call->a, middle, first), CORNER(call->a, first, middle),
                             NUMBER(1), CORNER(call->a, middle, middle)) &&
                      factor_in_order(call, middle, end));
}

static bool factor(struct solver_call *call)
{
    if (!call->pivots)
        return factor_in_order(call, 0, call->n);
    return LAPACK("getrf", &call->m, &call->n, MATRIX(call->a), call->pivots, &call->info);
}

static const char *describe_solve(const struct solver_task *task, struct solver_shape *shapes)
{
    DEMAND(task->trans, trans);
    shapes[SOLVER_A] = (struct solver_shape){task->n, task->n, SOLVER_READS, task->type};
    shapes[SOLVER_B] = (struct solver_shape){task->n, task->nrhs, SOLVER_WRITES, task->type};
    shapes[SOLVER_PIVOTS] = (struct solver_shape){task->n, 1, SOLVER_READS, 0};
    return NULL;
}

static bool solve(struct solver_call *call)
{
    int *pivots = call->pivots ?: solver_scratch(call, call->n, sizeof *pivots);
    for (int i = 0; pivots && i < call->n; i++) {
        if (!call->pivots)
            pivots[i] = i + 1;
        else if (pivots[i] < 1 || pivots[i] > call->n)
            return solver_bad_pivot(call, i);
    }
    return pivots && LAPACK("getrs", &call->task->trans, &call->n, &call->nrhs, MATRIX(call->a),
                            pivots, MATRIX(call->b), &call->info);
}

const struct solver_routine solver_getrf = {describe_factor, .compute = factor};
const struct solver_routine solver_getrs = {describe_solve, .compute = solve};
