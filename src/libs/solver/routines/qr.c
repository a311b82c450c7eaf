/* QR factorisation, and the two things that can be done with its reflectors. */
#include "libs/solver/routines/call.h"

/* LAPACK's blocks of columns are no wider than the number of reflectors. */
static int work_size(int columns, int reflectors)
{
    return min_u64(columns * max_u64(1, min_u64(reflectors, SOLVER_BLOCK)), INT32_MAX);
}

static const char *describe_factor(const struct solver_task *task, struct solver_shape *shapes)
{
    shapes[SOLVER_A] = (struct solver_shape){task->m, task->n, SOLVER_WRITES, task->type};
    shapes[SOLVER_W] =
        (struct solver_shape){min_u64(task->m, task->n), 1, SOLVER_WRITES, task->type};
    return NULL;
}

static bool factor(struct solver_call *call)
{
    int size = work_size(call->n, call->w.rows);
    void *work = solver_scratch(call, size, numbers_size(call->a.type));
    return work && LAPACK("geqrf", &call->m, &call->n, MATRIX(call->a), call->w.start, work, &size,
                          &call->info);
}

static const char *describe_form(const struct solver_task *task, struct solver_shape *shapes)
{
    DEMAND(task->n <= task->m, n);
    DEMAND(task->k <= task->n, k);
    shapes[SOLVER_A] = (struct solver_shape){task->m, task->n, SOLVER_WRITES, task->type};
    shapes[SOLVER_W] = (struct solver_shape){task->k, 1, SOLVER_READS, task->type};
    return NULL;
}

static bool form(struct solver_call *call)
{
    int size = work_size(call->n, call->k);
    void *work = solver_scratch(call, size, numbers_size(call->a.type));
    return work && LAPACK("orgqr/ungqr", &call->m, &call->n, &call->k, MATRIX(call->a),
                          call->w.start, work, &size, &call->info);
}

static const char *describe_apply(const struct solver_task *task, struct solver_shape *shapes)
{
    int64_t order = task->side == 'L' ? task->m : task->n;
    DEMAND(task->side, side);
    DEMAND(task->trans && !(task->trans == 'T' && numbers_is_complex(task->type)), trans);
    DEMAND(task->k <= order, k);
    shapes[SOLVER_A] = (struct solver_shape){order, task->k, SOLVER_READS, task->type};
    shapes[SOLVER_W] = (struct solver_shape){task->k, 1, SOLVER_READS, task->type};
    shapes[SOLVER_B] = (struct solver_shape){task->m, task->n, SOLVER_WRITES, task->type};
    return NULL;
}

/* LAPACK's ormqr changes A for a moment, while another stream may be reading it. These do not. */
static bool apply(struct solver_call *call)
{
    bool is_left = call->task->side == 'L', is_plain = call->task->trans == 'N';
    const char *trans = is_plain ? "N" : numbers_is_complex(call->a.type) ? "C" : "T";
    int width = min_u64(call->k, SOLVER_BLOCK), across = is_left ? call->n : call->m;
    int blocks = (call->k - 1) / width + 1;
    void *factor = solver_scratch(call, width * width, numbers_size(call->a.type));
    void *work = solver_scratch(call, (uint64_t)across * width, numbers_size(call->a.type));
    bool is_done = factor && work;
    for (int i = 0; is_done && i < blocks; i++) {
        int at = width * (is_left == is_plain ? blocks - 1 - i : i);
        int count = min_u64(width, call->k - at), row = is_left ? at : 0, column = at - row;
        is_done = LAPACK("larft", "F", "C", INTEGER(call->a.rows - at), &count,
                         CORNER(call->a, at, at), solver_at(&call->w, at, 0), factor, &width) &&
                  LAPACK("larfb", &call->task->side, trans, "F", "C", INTEGER(call->m - row),
                         INTEGER(call->n - column), &count, CORNER(call->a, at, at), factor, &width,
                         CORNER(call->b, row, column), work, &across);
    }
    return is_done;
}

const struct solver_routine solver_geqrf = {describe_factor, .compute = factor};
const struct solver_routine solver_orgqr = {describe_form, .compute = form};
const struct solver_routine solver_ormqr = {describe_apply, .compute = apply};
