/* Eigenvalues and eigenvectors. Jacobi's forms get the same direct method as the others. */
#include <complex.h>

#include "libs/solver/routines/call.h"

static const char *describe_symmetric(const struct solver_task *task, struct solver_shape *shapes)
{
    DEMAND(task->job_v, jobz);
    DEMAND(task->uplo, uplo);
    enum solver_access access = task->job_v == 'V' ? SOLVER_WRITES : SOLVER_WRITES_TRIANGLE;
    shapes[SOLVER_A] = (struct solver_shape){task->n, task->n, access, task->type};
    shapes[SOLVER_W] = (struct solver_shape){task->n, 1, SOLVER_WRITES, numbers_part(task->type)};
    return NULL;
}

static const char *describe_pair(const struct solver_task *task, struct solver_shape *shapes)
{
    DEMAND(task->problem >= 1 && task->problem <= 3, itype);
    shapes[SOLVER_B] = (struct solver_shape){task->n, task->n, SOLVER_WRITES_TRIANGLE, task->type};
    return describe_symmetric(task, shapes);
}

/* The complex routines take a second workspace, of real numbers. This many elements hold it. */
static uint64_t real_work_size(const struct solver_task *task)
{
    uint64_t n = task->n;
    return numbers_is_complex(task->type) ? (task->job_v == 'V' ? n * n : 0) + 3 * n + 1 : 0;
}

/* What LAPACK needs at least, and room for it to work in blocks. */
static uint64_t symmetric_work_size(const struct solver_task *task)
{
    uint64_t n = task->n, block = min_u64(n, SOLVER_BLOCK);
    uint64_t squares = task->job_v != 'V' ? 0 : numbers_is_complex(task->type) ? 1 : 2;
    return squares * n * n + (6 + block) * (n + block + 1) + real_work_size(task);
}

static bool solve_symmetric(struct solver_call *call)
{
    const struct solver_task *task = call->task;
    if (!solver_is_finite(&call->a, task->uplo) ||
        (call->b.start && !solver_is_finite(&call->b, task->uplo))) {
        if (task->job_v == 'V')
            call->v = call->a;
        return solver_give_up(call, call->n + 1);
    }
    int size = symmetric_work_size(task) - real_work_size(task);
    int real_size = min_u64(2 * real_work_size(task), INT32_MAX), index_size = 5 * call->n + 3;
    void *work = solver_borrow(call, size, 1, task->type).start;
    void *indexes = solver_scratch(call, index_size, sizeof(int));
    /* A real routine's list ends two places sooner, where the lengths of its letters start. */
    void *all[] = {call->work, &real_size, indexes, &index_size, &call->info, (void *)1, (void *)1};
    void **rest = numbers_is_complex(task->type) ? all : all + 2;
#define RESULTS call->w.start, work, &size, rest[0], rest[1], rest[2], rest[3], rest[4]
    if (call->b.start)
        return indexes && LAPACK("sygvd/hegvd", &task->problem, &task->job_v, &task->uplo, &call->n,
                                 MATRIX(call->a), MATRIX(call->b), RESULTS);
    return indexes &&
           LAPACK("syevd/heevd", &task->job_v, &task->uplo, &call->n, MATRIX(call->a), RESULTS);
}

/* A real matrix's values are complex numbers, or all real parts and then all imaginary ones. */
static const char *describe_general(const struct solver_task *task, struct solver_shape *shapes)
{
    int type = task->values_type;
    bool is_complex = numbers_size(type) && numbers_is_complex(type);
    DEMAND(task->job_u, jobvl);
    DEMAND(task->job_v, jobvr);
    DEMAND(type == task->type || (is_complex && numbers_part(type) == task->type), w_type);
    struct solver_shape square = {task->n, task->n, SOLVER_WRITES, task->type};
    shapes[SOLVER_A] = square;
    shapes[SOLVER_W] = (struct solver_shape){task->n, is_complex ? 1 : 2, SOLVER_WRITES, type};
    if (task->job_u == 'V')
        shapes[SOLVER_U] = square;
    if (task->job_v == 'V')
        shapes[SOLVER_V] = square;
    return NULL;
}

static bool solve_general(struct solver_call *call)
{
    const struct solver_task *task = call->task;
    if (!solver_is_finite(&call->a, 0))
        return solver_give_up(call, call->n);
    int n = call->n, part = numbers_part(task->type);
    int size = min_u64((2 * SOLVER_BLOCK + 8) * ((uint64_t)n + SOLVER_BLOCK), INT32_MAX);
    void *work = solver_scratch(call, size, numbers_size(task->type));
    struct solver_matrix parts = {solver_scratch(call, n, 2 * numbers_size(part)), n, 2, n, part};
    if (!work || !parts.start)
        return false;
    if (numbers_is_complex(task->type))
        return LAPACK("geev", &task->job_u, &task->job_v, &n, MATRIX(call->a), call->w.start,
                      MATRIX(call->u), MATRIX(call->v), work, &size, parts.start, &call->info);
    if (call->w.type == part)
        parts = call->w;
    if (!LAPACK("geev", &task->job_u, &task->job_v, &n, MATRIX(call->a), parts.start,
                solver_at(&parts, 0, 1), MATRIX(call->u), MATRIX(call->v), work, &size,
                &call->info))
        return false;
    for (int i = 0; call->w.type != part && i < n; i++)
        numbers_set(solver_at(&call->w, i, 0), call->w.type,
                    solver_get(&parts, i, 0) + solver_get(&parts, i, 1) * I);
    return true;
}

const struct solver_routine solver_syevd = {describe_symmetric, symmetric_work_size,
                                            .compute = solve_symmetric};
const struct solver_routine solver_sygvd = {describe_pair, symmetric_work_size,
                                            .compute = solve_symmetric};
const struct solver_routine solver_geev = {describe_general, .compute = solve_general};
