#include "libs/solver/submit.h"

#include <ctype.h>
#include <string.h>

#include "libs/solver/run.h"
#include "libs/table/handles.h"
#include "libs/table/refusal.h"

static const char *const operand_names[SOLVER_ROLES] = {"a", "b", "u", "v", "w", "pivots"};
static const char *const leading_names[SOLVER_W] = {"lda", "ldb", "ldu", "ldv"};

/* From 1, without the handle, as cuSOLVER counts. A name that the list lacks is put first. */
static int place_of(const char *name, const char *list)
{
    size_t length = strlen(name);
    int place = 1;
    for (const char *at = list; *at; place += *at++ == ',')
        if (at > list && strchr(" *", at[-1]) && !strncmp(at, name, length) &&
            !isalnum(at[length]) && at[length] != '_')
            return place;
    return 1;
}

static const char *check_sizes(const struct solver_request *request, const struct solver_task *task)
{
    int type = task->type;
    if (request->has_mixed_types ||
        (type != CUDA_R_32F && type != CUDA_R_64F && type != CUDA_C_32F && type != CUDA_C_64F))
        return "type";
    /* The 64-bit calls take a null pointer for the defaults. */
    if (request->options_kind && (request->options || request->options_kind != SOLVER_PARAMS) &&
        !handles_is_live(request->options_kind, request->options))
        return "params";
    return task->m < 0       ? "m"
           : task->n < 0     ? "n"
           : task->k < 0     ? "k"
           : task->nrhs < 0  ? "nrhs"
           : task->batch < 0 ? "batch"
                             : NULL;
}

/* A query reads no operand, and programs often ask before they have them. */
static const char *check_operands(const struct solver_request *request,
                                  const struct solver_task *task, const struct solver_shape *shapes)
{
    for (int role = 0; role < SOLVER_ROLES; role++) {
        const struct solver_operand *operand = &task->operands[role];
        bool is_needed = shapes[role].rows && shapes[role].columns && task->batch;
        if (role < SOLVER_W && operand->leading < shapes[role].rows)
            return leading_names[role];
        if (operand->stride < 0 ||
            (is_needed && !request->is_query && !operand->address && role != SOLVER_PIVOTS))
            return operand_names[role];
    }
    return !request->is_query && !task->info && task->batch ? "info" : NULL;
}

static const char *check_work(const struct solver_request *request, const struct solver_task *task)
{
    int64_t needed = solver_work_size(task) * numbers_size(task->type);
    return request->work_bytes < needed ? "lwork" : needed && !task->work ? "work" : NULL;
}

/* LAPACK counts in 32 bits, its workspace too. */
static bool fits_lapack(const struct solver_task *task)
{
    int64_t all = task->m | task->n | task->k | task->nrhs;
    for (int role = 0; role < SOLVER_W; role++)
        all |= task->operands[role].leading > 0 ? task->operands[role].leading : 0;
    return all <= INT32_MAX && solver_work_size(task) <= INT32_MAX;
}

/* Never nothing, since programs take a null workspace for a failed allocation. */
static int answer(const struct solver_request *request, const struct solver_task *task)
{
    uint64_t elements = max_u64(solver_work_size(task), 1);
    if (request->elements) {
        *request->elements = (int)elements;
    } else if (request->device_bytes && request->host_bytes) {
        *request->device_bytes = elements * numbers_size(task->type);
        *request->host_bytes = 0;
    } else {
        return SOLVER_INVALID_VALUE;
    }
    return SOLVER_SUCCESS;
}

int solver_submit(const struct solver_handle *handle, struct solver_request request,
                  struct solver_task task)
{
    if (!handles_is_live(SOLVER_HANDLE, handle))
        return SOLVER_NOT_INITIALIZED;
    /* Nothing in device memory would bound the length of a batch of empty solves. */
    bool is_idle = task.routine->has_one_info && !task.n && task.batch > 0;
    task.batch = task.is_batched && !is_idle ? task.batch : 1;
    struct solver_shape shapes[SOLVER_ROLES] = {0};
    const char *wrong = check_sizes(&request, &task) ?: task.routine->describe(&task, shapes)
                                                     ?: check_operands(&request, &task, shapes);
    if (!wrong && !fits_lapack(&task)) {
        REFUSE("a cuSOLVER call with a size or a workspace of 2^31 elements or more",
               !request.is_query);
        return SOLVER_NOT_SUPPORTED;
    }
    if (request.is_query)
        return wrong ? SOLVER_INVALID_VALUE : answer(&request, &task);
    wrong = wrong ?: check_work(&request, &task);
    if (wrong && task.info)
        solver_queue_info(task.info, -place_of(wrong, request.parameters), handle->stream);
    if (wrong)
        return SOLVER_INVALID_VALUE;
    return task.batch && solver_queue(&task, shapes, handle->stream) ? SOLVER_EXECUTION_FAILED
                                                                     : SOLVER_SUCCESS;
}
