#include "libs/solver/run.h"

#include <stdlib.h>
#include <string.h>

#include "base/saturate.h"
#include "libs/operation/operation.h"
#include "libs/solver/routines/call.h"

struct described {
    struct solver_task task;
    struct solver_shape shapes[SOLVER_ROLES];
};

static const char *const names[SOLVER_ROLES] = {
    "a cuSOLVER call's matrix A",         "a cuSOLVER call's second matrix",
    "a cuSOLVER call's left vectors",     "a cuSOLVER call's right vectors",
    "a cuSOLVER call's vector of values", "a cuSOLVER call's vector of pivots",
};

static unsigned unit_of(const struct described *work, enum solver_role role)
{
    if (role == SOLVER_PIVOTS)
        return work->task.has_wide_pivots ? sizeof(int64_t) : sizeof(int);
    return numbers_size(work->shapes[role].type);
}

/* Checks one operand of one member of the batch. An empty one stays without a start. */
static CUresult find(struct solver_matrix *matrix, const struct described *work,
                     enum solver_role role, int64_t member, const struct native_device *device)
{
    struct solver_operand operand = work->task.operands[role];
    struct solver_shape shape = work->shapes[role];
    int64_t leading = role < SOLVER_W ? operand.leading : shape.rows;
    *matrix = (struct solver_matrix){.leading = 1};
    if (!shape.rows || !shape.columns || !operand.address)
        return CUDA_SUCCESS;
    uint64_t address = (uintptr_t)operand.address, unit = unit_of(work, role);
    if (work->task.is_listed) {
        CUresult result =
            operation_check(device, (struct operand){"a cuSOLVER call's list of matrices", address,
                                                     work->task.batch, sizeof address, false});
        if (result)
            return result;
        address = ((const uint64_t *)address)[member];
    } else {
        uint64_t stride = work->task.is_packed ? leading * shape.columns : operand.stride;
        address = size_add(address, size_multiply(size_multiply(member, stride), unit));
    }
    *matrix =
        (struct solver_matrix){(char *)address, shape.rows, shape.columns, leading, shape.type};
    return operation_check(device, (struct operand){names[role], address,
                                                    (shape.columns - 1) * leading + shape.rows,
                                                    unit, shape.access != SOLVER_READS});
}

/* The rows of a column that a routine may change. */
struct stretch {
    int64_t first, count;
};

static struct stretch stretch_of(const struct described *work, enum solver_role role,
                                 int64_t column)
{
    struct solver_shape shape = work->shapes[role];
    int uplo = shape.access == SOLVER_WRITES_TRIANGLE ? work->task.uplo : 0;
    int64_t first = uplo == 'L' ? column : 0;
    return (struct stretch){first, (uplo == 'U' ? column + 1 : shape.rows) - first};
}

static void report(const struct solver_matrix *matrix, const struct described *work,
                   enum solver_role role, const struct native_device *device)
{
    int64_t unit = unit_of(work, role);
    for (int64_t column = 0; column < matrix->columns; column++) {
        struct stretch rows = stretch_of(work, role, column);
        device->written(device,
                        (uintptr_t)matrix->start + (column * matrix->leading + rows.first) * unit,
                        rows.count * unit);
    }
}

static void copy(const struct solver_matrix *to, const struct solver_matrix *from,
                 const struct described *work, enum solver_role role)
{
    for (int64_t column = 0; to->start != from->start && column < to->columns; column++) {
        struct stretch rows = stretch_of(work, role, column);
        memcpy(solver_at(to, rows.first, column), solver_at(from, rows.first, column),
               rows.count * numbers_size(to->type));
    }
}

/* A result that has no slack behind it, as solver_slack explains, is worked on in a copy. */
static bool give_slack(struct solver_call *call, struct solver_matrix *matrix,
                       const struct described *work, enum solver_role role,
                       const struct native_device *device)
{
    if (!matrix->start || !numbers_is_complex(matrix->type) ||
        work->shapes[role].access == SOLVER_READS)
        return true;
    uint64_t unit = numbers_size(matrix->type);
    char *end = solver_at(matrix, matrix->rows, matrix->columns - 1);
    if (device->allows(device, (uintptr_t)end, matrix->leading * unit, false))
        return true;
    struct solver_matrix original = *matrix;
    matrix->leading = matrix->rows;
    matrix->start = solver_scratch(call, (uint64_t)matrix->rows * matrix->columns, unit);
    if (matrix->start)
        copy(matrix, &original, work, role);
    return matrix->start;
}

/* A wide pivot that does not fit stays out of range. */
static void read_pivots(int *to, const struct solver_matrix *from, bool is_wide)
{
    for (int i = 0; i < from->rows; i++) {
        int64_t pivot = is_wide ? ((int64_t *)from->start)[i] : ((int *)from->start)[i];
        to[i] = pivot == (int)pivot ? (int)pivot : INT32_MIN;
    }
}

static void write_pivots(const struct solver_matrix *to, const int *from, bool is_wide)
{
    for (int i = 0; i < to->rows; i++) {
        if (is_wide)
            ((int64_t *)to->start)[i] = from[i];
        else
            ((int *)to->start)[i] = from[i];
    }
}

static bool compute(struct solver_call *call, const struct solver_matrix *pivots, bool reads_pivots)
{
    const struct solver_task *task = call->task;
    if (pivots->start && !(call->pivots = solver_scratch(call, pivots->rows, sizeof(int))))
        return false;
    if (pivots->start && reads_pivots)
        read_pivots(call->pivots, pivots, task->has_wide_pivots);
    if (!task->routine->compute(call))
        return false;
    if (pivots->start && !reads_pivots)
        write_pivots(pivots, call->pivots, task->has_wide_pivots);
    return true;
}

static bool compute_with_slack(struct solver_call *call, const struct solver_matrix *all,
                               const struct described *work, const struct native_device *device)
{
    struct solver_matrix used[SOLVER_W];
    memcpy(used, all, sizeof used);
    for (int role = 0; role < SOLVER_W; role++)
        if (!give_slack(call, &used[role], work, role, device))
            return false;
    call->a = used[SOLVER_A];
    call->b = used[SOLVER_B];
    call->u = used[SOLVER_U];
    call->v = used[SOLVER_V];
    if (!compute(call, &all[SOLVER_PIVOTS], work->shapes[SOLVER_PIVOTS].access == SOLVER_READS))
        return false;
    for (int role = 0; role < SOLVER_W; role++)
        copy(&all[role], &used[role], work, role);
    return true;
}

static CUresult run_member(const struct described *work, int64_t member, int *info,
                           const struct native_device *device)
{
    const struct solver_task *task = &work->task;
    struct solver_matrix all[SOLVER_ROLES];
    bool has_results = false;
    for (int role = 0; role < SOLVER_ROLES; role++) {
        CUresult result = find(&all[role], work, role, member, device);
        if (result)
            return result;
        has_results |= all[role].start && work->shapes[role].access != SOLVER_READS;
    }
    int letter = 2 * numbers_is_complex(task->type) + (numbers_part(task->type) == CUDA_R_64F);
    struct solver_call call = {
        .task = task,
        .letter = "sdcz"[letter],
        .m = task->m,
        .n = task->n,
        .k = task->k,
        .nrhs = task->nrhs,
        .w = all[SOLVER_W],
        .work = (char *)task->work,
    };
    bool is_done =
        !all[SOLVER_A].start || !has_results || compute_with_slack(&call, all, work, device);
    for (int i = 0; i < SOLVER_SCRATCH_MAX; i++)
        free(call.scratch[i]);
    if (!is_done)
        return CUDA_ERROR_LAUNCH_FAILED;
    for (int role = 0; role < SOLVER_ROLES; role++)
        if (device->is_checked && work->shapes[role].access != SOLVER_READS)
            report(&all[role], work, role, device);
    *info = call.info;
    device->written(device, (uintptr_t)info, sizeof *info);
    if (task->residuals)
        task->residuals[member] = call.residual;
    return CUDA_SUCCESS;
}

static CUresult check_info(const struct native_device *device, const int *info, int64_t count)
{
    return operation_check(device, (struct operand){"a cuSOLVER call's info", (uintptr_t)info,
                                                    count, sizeof *info, true});
}

static CUresult run(const void *arguments, const struct native_device *device)
{
    const struct described *work = arguments;
    const struct solver_task *task = &work->task;
    const struct solver_routine *routine = task->routine;
    struct operand workspace = {"a cuSOLVER call's workspace", (uintptr_t)task->work,
                                solver_work_size(task), numbers_size(task->type), true};
    CUresult result = check_info(device, task->info, routine->has_one_info ? 1 : task->batch)
                          ?: operation_check(device, workspace);
    for (int64_t i = 0; !result && i < task->batch && !device->is_aborted(device); i++)
        result = run_member(work, i, task->info + (routine->has_one_info ? 0 : i), device);
    return result;
}

CUresult solver_queue(const struct solver_task *task, const struct solver_shape *shapes,
                      CUstream stream)
{
    static struct operation solving = {
        .name = "cusolver", .size = sizeof(struct described), .run = run};
    struct described work = {.task = *task};
    memcpy(work.shapes, shapes, sizeof work.shapes);
    return (task->residuals ? operation_finish : operation_queue)(&solving, &work, stream);
}

struct verdict {
    int *info;
    int value;
};

static CUresult set_info(const void *arguments, const struct native_device *device)
{
    const struct verdict *verdict = arguments;
    CUresult result = check_info(device, verdict->info, 1);
    if (result)
        return result;
    *verdict->info = verdict->value;
    device->written(device, (uintptr_t)verdict->info, sizeof *verdict->info);
    return CUDA_SUCCESS;
}

CUresult solver_queue_info(int *info, int value, CUstream stream)
{
    static struct operation setting = {
        .name = "cusolver_info", .size = sizeof(struct verdict), .run = set_info};
    return operation_queue(&setting, &(struct verdict){info, value}, stream);
}
