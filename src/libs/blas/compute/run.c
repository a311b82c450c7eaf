/* Finds and checks each operand, brings it into the working type, and puts the results back. */
#include "libs/blas/compute/run.h"

#include <stdlib.h>

#include "base/diag.h"
#include "base/saturate.h"
#include "libs/operation/operation.h"

#define OF_CALL(what) "a cuBLAS call's " what

static const char *const role_names[BLAS_ROLES] = {
    [BLAS_ALPHA] = OF_CALL("first scalar"),
    [BLAS_BETA] = OF_CALL("second scalar"),
    [BLAS_A] = OF_CALL("matrix A"),
    [BLAS_B] = OF_CALL("matrix B"),
    [BLAS_C] = OF_CALL("matrix C"),
    [BLAS_X] = OF_CALL("vector x"),
    [BLAS_Y] = OF_CALL("vector y"),
    [BLAS_RESULT] = OF_CALL("result"),
    [BLAS_PIVOTS] = OF_CALL("list of pivots"),
    [BLAS_INFO] = OF_CALL("info"),
    [BLAS_D] = OF_CALL("matrix D"),
    [BLAS_BIAS] = OF_CALL("bias"),
    [BLAS_AUXILIARY] = OF_CALL("auxiliary matrix"),
    [BLAS_SCALE_A... BLAS_SCALE_AUXILIARY] = OF_CALL("scale"),
    [BLAS_LARGEST_D... BLAS_LARGEST_AUXILIARY] = OF_CALL("amax"),
};

struct view run_buffer(struct run *run, int buffer, int64_t rows, int64_t columns, int type)
{
    uint64_t size = size_multiply(size_multiply(rows, columns), numbers_size(type));
    if (size > run->buffer_sizes[buffer] || !run->buffers[buffer]) {
        free(run->buffers[buffer]);
        /* Some of OpenBLAS's kernels read a little beyond a vector. */
        run->buffers[buffer] = size < PTRDIFF_MAX / 2 ? malloc(size + 64) : NULL;
        run->buffer_sizes[buffer] = size;
    }
    if (!run->buffers[buffer])
        diag("%s needs more host memory than there is", run->task->name);
    return view_dense(run->buffers[buffer], rows, columns, type);
}

static bool is_needed(const struct run *run, const struct blas_operand *operand)
{
    /* A vector of factors is no reason to leave anything out. */
    int factor = operand->access == BLAS_TERM ? BLAS_ALPHA : BLAS_BETA;
    bool is_zero =
        (factor == BLAS_ALPHA ? run->alpha : run->beta) == 0 && run->given[factor].rows == 1;
    return operand->rows && operand->columns &&
           !(is_zero && (operand->access == BLAS_TERM || operand->access == BLAS_ADDEND));
}

static CUresult find_address(const struct run *run, enum blas_role role, int64_t index,
                             uint64_t *address)
{
    const struct blas_operand *operand = &run->task->operands[role];
    *address =
        (uintptr_t)(operand->place == BLAS_IN_TASK ? run->task->values[role] : operand->address);
    if (operand->place != BLAS_LISTED) {
        *address += (uint64_t)index * operand->stride * run->given[role].unit;
        return CUDA_SUCCESS;
    }
    struct operand entry = {OF_CALL("list of pointers"), *address + index * sizeof *address, 1,
                            sizeof *address, false};
    CUresult result = operation_check(run->device, entry);
    if (!result)
        *address = *(volatile uint64_t *)entry.address;
    return result;
}

/* All but where it starts, which alone changes within a batch. */
static struct view shape_of(const struct blas_operand *operand)
{
    struct view view = view_dense(NULL, operand->rows, operand->columns, operand->type);
    if (operand->form == BLAS_BY_ROWS)
        view.across = 1;
    if (operand->form == BLAS_BY_ROWS || (operand->form == BLAS_VECTOR && view.rows > 1))
        view.down = operand->step;
    else if (operand->form <= BLAS_TRIANGLE)
        view.across = operand->step;
    return view;
}

static CUresult locate(struct run *run, enum blas_role role, int64_t index)
{
    const struct blas_operand *operand = &run->task->operands[role];
    struct view *view = &run->given[role];
    view->start = NULL;
    if (!is_needed(run, operand))
        return CUDA_SUCCESS;
    uint64_t address, down = view->down < 0 ? -(uint64_t)view->down : (uint64_t)view->down;
    uint64_t last = size_add(size_multiply(view->rows - 1, down),
                             size_multiply(view->columns - 1, view->across));
    /* A complex number need only be aligned as its parts are. */
    unsigned has_parts = numbers_is_complex(view->type);
    CUresult result = find_address(run, role, index, &address);
    if (!result && operand->place <= BLAS_LISTED)
        result = operation_check(run->device,
                                 (struct operand){role_names[role], address,
                                                  size_multiply(size_add(last, 1), 1 + has_parts),
                                                  view->unit >> has_parts,
                                                  operand->access >= BLAS_WRITTEN});
    /* A negative increment walks a vector from its end. */
    if (!result)
        view->start = (char *)(address + (view->down < 0 ? last * view->unit : 0));
    return result;
}

static CUresult stage(struct run *run, enum blas_role role)
{
    const struct blas_operand *operand = &run->task->operands[role];
    const struct view *given = &run->given[role];
    struct view *view = &run->views[role];
    *view = *given;
    /* OpenBLAS loads one element beyond a complex vector, where the device's memory may end. */
    bool needs_copy =
        given->type != run->task->working ||
        (operand->form == BLAS_VECTOR && (given->down != 1 || numbers_is_complex(given->type)));
    if (!given->start || operand->is_raw || !needs_copy)
        return CUDA_SUCCESS;

    int op = operand->form == BLAS_BY_ROWS ? BLAS_OP_T : BLAS_OP_N;
    struct view stored = view_op(*given, op);
    *view = view_op(run_buffer(run, role, stored.rows, stored.columns, run->task->working), op);
    if (!view->start)
        return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    bool is_overwritten = run->beta == 0 && operand->form == BLAS_MATRIX;
    if (operand->access != BLAS_WRITTEN && !(operand->access == BLAS_UPDATED && is_overwritten))
        view_copy(view, given);
    return CUDA_SUCCESS;
}

static void report(const struct native_device *device, struct view view, int fill)
{
    if (view.columns == 1 && view.down != 1)
        view.across = 1;
    if (view.down != 1)
        view = view_op(view, BLAS_OP_T);
    if (fill == BLAS_FULL && view.across == view.rows)
        view = view_part(view, 0, view.rows * view.columns, 0, 1);
    for (int64_t column = 0; column < view.columns; column++) {
        struct view line = view_column(&view, column, fill);
        device->written(device, (uintptr_t)line.start, line.rows * line.unit);
    }
}

static void put_back(const struct run *run, enum blas_role role)
{
    const struct blas_operand *operand = &run->task->operands[role];
    if (operand->access < BLAS_WRITTEN || !run->given[role].start)
        return;
    if (run->views[role].start != run->given[role].start)
        view_copy(&run->given[role], &run->views[role]);
    if (operand->place <= BLAS_LISTED && run->device->is_checked)
        report(run->device, run->given[role],
               operand->form == BLAS_TRIANGLE ? run->task->fill : BLAS_FULL);
}

static run_routine *routine_of(enum blas_routine routine)
{
    static run_routine *const *const tables[] = {
        vector_routines,  rotation_routines, direct_routines, product_routines,
        element_routines, factor_routines,   matmul_routines};
    run_routine *const *const *table = tables;
    while (!(*table)[routine])
        table++;
    return (*table)[routine];
}

/* An input that the whole batch shares is found and widened once. */
static bool is_at_hand(const struct run *run, enum blas_role role)
{
    const struct blas_operand *operand = &run->task->operands[role];
    return run->given[role].start && !operand->stride && operand->place != BLAS_LISTED &&
           operand->access < BLAS_WRITTEN;
}

/* `roles` has a bit for each role that is used. */
static CUresult run_one(struct run *run, run_routine *routine, unsigned roles, int64_t index)
{
    for (unsigned rest = roles; rest; rest &= rest - 1) {
        int role = __builtin_ctz(rest);
        if (is_at_hand(run, role))
            continue;
        CUresult result = locate(run, role, index);
        if (result || (result = stage(run, role)))
            return result;
        if (role <= BLAS_BETA && run->task->operands[role].access == BLAS_READ &&
            run->given[role].start)
            *(role == BLAS_ALPHA ? &run->alpha : &run->beta) = view_get(&run->given[role], 0, 0);
    }
    if (!routine(run))
        return CUDA_ERROR_LAUNCH_FAILED;
    for (unsigned rest = roles; rest; rest &= rest - 1)
        put_back(run, __builtin_ctz(rest));
    return CUDA_SUCCESS;
}

/* OpenBLAS counts in 32 bits. Vectors reach it in pieces, and without their increments. */
bool run_is_too_large(const struct blas_task *task)
{
    int64_t all = task->m | task->n | task->k;
    for (int role = 0; role < BLAS_ROLES; role++)
        if (task->operands[role].access && task->operands[role].form <= BLAS_BY_ROWS)
            all |= task->operands[role].step;
    return task->routine >= BLAS_FIRST_WITH_MATRIX && all > INT_MAX;
}

CUresult run_task(const void *arguments, const struct native_device *device)
{
    const struct blas_task *task = arguments;
    bool is_double = numbers_part(task->working) == CUDA_R_64F;
    struct run run = {.task = task,
                      .device = device,
                      .letter = "sdcz"[2 * numbers_is_complex(task->working) + is_double],
                      .alpha = 1,
                      .beta = 1};
    unsigned roles = 0;
    for (int role = 0; role < BLAS_ROLES; role++) {
        if (task->operands[role].access) {
            roles |= 1U << role;
            run.given[role] = shape_of(&task->operands[role]);
        }
    }
    run_routine *routine = routine_of(task->routine);
    CUresult result = CUDA_SUCCESS;
    for (int64_t index = 0; index < task->batch && !result; index++)
        result = index && device->is_aborted(device) ? CUDA_ERROR_LAUNCH_FAILED
                                                     : run_one(&run, routine, roles, index);
    for (int buffer = 0; buffer < RUN_BUFFERS; buffer++)
        free(run.buffers[buffer]);
    return result;
}
