/*
 * Singular values and vectors, in all of cuSOLVER's forms, by LAPACK's fastest routine. That gives
 * both sets of vectors or neither, and V as its adjoint, so what does not fit goes through the
 * workspace. A job is 'A' for all vectors, 'S' for those with a value, 'O' for those in A's place,
 * and 'N' for none.
 */
#include <complex.h>
#include <math.h>
#include <string.h>

#include "base/saturate.h"
#include "libs/solver/routines/call.h"

static bool is_job(char job)
{
    return job && strchr("ASON", job);
}

static const char *describe(const struct solver_task *task, struct solver_shape *shapes)
{
    int64_t m = task->m, n = task->n, count = task->is_truncated ? task->k : m < n ? m : n;
    DEMAND(is_job(task->job_u), jobu);
    DEMAND(is_job(task->job_v) && (task->job_u != 'O' || task->job_v != 'O'), jobv);
    DEMAND(m >= n || !(task->has_adjoint_v || task->is_truncated), n);
    DEMAND(count <= n && (count || !n || !task->is_truncated), k);
    shapes[SOLVER_A] =
        (struct solver_shape){m, n, task->is_truncated ? SOLVER_READS : SOLVER_WRITES, task->type};
    shapes[SOLVER_W] = (struct solver_shape){count, 1, SOLVER_WRITES, numbers_part(task->type)};
    if (m && n && strchr("AS", task->job_u))
        shapes[SOLVER_U] =
            (struct solver_shape){m, task->job_u == 'A' ? m : count, SOLVER_WRITES, task->type};
    if (m && n && strchr("AS", task->job_v))
        shapes[SOLVER_V] =
            (struct solver_shape){n, task->job_v == 'A' ? n : count, SOLVER_WRITES, task->type};
    return NULL;
}

/* LAPACK's job, and the parts of the workspace in elements. */
struct plan {
    char job;
    uint64_t a, u, v, w, work, real_work;
};

static struct plan plan_for(const struct solver_task *task)
{
    uint64_t m = task->m, n = task->n, least = min_u64(m, n), most = max_u64(m, n);
    bool is_complex = numbers_is_complex(task->type);
    struct plan plan = {.job = task->job_u == 'A'                         ? 'A'
                               : task->job_u == 'N' && task->job_v == 'N' ? 'N'
                                                                          : 'S',
                        .a = task->is_truncated ? m * n : 0,
                        .w = least,
                        .work = 10 * least + (1 + min_u64(least, SOLVER_BLOCK)) * (m + n),
                        .real_work = is_complex ? 4 * least : 0};
    if (plan.job == 'N')
        return plan;
    plan.u = task->is_truncated || !strchr("AS", task->job_u) ? m * least : 0;
    plan.v = (plan.job == 'A' ? n : least) * n;
    plan.work = size_add(plan.work, (is_complex ? 1 : 4) * least * least);
    if (is_complex)
        plan.real_work += least * least + max_u64(most * least, 2 * least * least);
    return plan;
}

static uint64_t work_size(const struct solver_task *task)
{
    struct plan plan = plan_for(task);
    return size_add(size_add(plan.a + plan.u + plan.v + plan.w, plan.real_work), plan.work);
}

/* As much as `to` has room for. */
static void copy(const struct solver_matrix *to, const struct solver_matrix *from)
{
    for (int column = 0; to->start && to->start != from->start && column < to->columns; column++)
        memmove(solver_at(to, 0, column), solver_at(from, 0, column),
                (size_t)to->rows * numbers_size(to->type));
}

static void copy_adjoint(const struct solver_matrix *to, const struct solver_matrix *from)
{
    for (int first = 0; first < to->rows; first += SOLVER_BLOCK)
        for (int column = 0; column < to->columns; column++)
            for (int row = first; row < to->rows && row - first < SOLVER_BLOCK; row++)
                numbers_set(solver_at(to, row, column), to->type,
                            conj(solver_get(from, column, row)));
}

static void deliver(struct solver_call *call, const struct solver_matrix *u,
                    const struct solver_matrix *adjoint, const struct solver_matrix *values)
{
    const struct solver_task *task = call->task;
    struct solver_matrix top = call->a;
    top.rows = call->n;
    copy(&call->w, values);
    copy(task->job_u == 'O' ? &call->a : &call->u, u);
    if (task->has_adjoint_v)
        copy(task->job_v == 'O' ? &top : &call->v, adjoint);
    else
        copy_adjoint(&call->v, adjoint);
    /* The distance from A to what is left of it. */
    for (int i = call->w.rows; i < values->rows; i++)
        call->residual = hypot(call->residual, creal(solver_get(values, i, 0)));
}

static bool decompose(struct solver_call *call)
{
    int m = call->m, n = call->n, least = m < n ? m : n, type = call->a.type;
    if (!solver_is_finite(&call->a, 0)) {
        call->residual = NAN;
        return solver_give_up(call, least + 1);
    }
    struct plan plan = plan_for(call->task);
    struct solver_matrix a = plan.a ? solver_borrow(call, m, n, type) : call->a;
    struct solver_matrix u = plan.u ? solver_borrow(call, m, least, type) : call->u;
    struct solver_matrix adjoint = plan.v ? solver_borrow(call, plan.v / n, n, type) : call->v;
    struct solver_matrix values = solver_borrow(call, least, 1, type);
    values.type = call->w.type;
    int size = plan.work;
    void *work = solver_borrow(call, size, 1, type).start;
    void *indexes = solver_scratch(call, least, 8 * sizeof(int));
    copy(&a, &call->a);
#define ARGUMENTS                                                                                  \
    &plan.job, &m, &n, MATRIX(a), values.start, MATRIX(u), MATRIX(adjoint), work, &size
    if (!indexes || !(plan.real_work ? LAPACK("gesdd", ARGUMENTS, call->work, indexes, &call->info)
                                     : LAPACK("gesdd", ARGUMENTS, indexes, &call->info)))
        return false;
    deliver(call, &u, &adjoint, &values);
    return true;
}

const struct solver_routine solver_gesvd = {describe, work_size, .compute = decompose};
