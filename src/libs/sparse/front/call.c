#include "libs/sparse/front/call.h"

#include <string.h>

#include "base/diag.h"
#include "libs/numbers/numbers.h"
#include "libs/table/handles.h"

#define NO_RESULT "the pointer for a result is null"

struct call call_begin(const void *handle, enum task_kind kind)
{
    struct call call = {.task.kind = kind};
    call.handle = call_object(&call, handle, OBJECT_HANDLE).handle;
    return call;
}

bool call_check(struct call *call, bool condition, int status, const char *why)
{
    if (!call->status && !condition) {
        call->status = status;
        diag("cuSPARSE: %s", why);
    }
    return !call->status;
}

bool call_require(struct call *call, bool condition, const char *why)
{
    return call_check(call, condition, SPARSE_INVALID_VALUE, why);
}

bool call_supports(struct call *call, bool condition, const char *why)
{
    return call_check(call, condition, SPARSE_NOT_SUPPORTED, why);
}

bool call_choice(struct call *call, int value, int first, int last)
{
    return call_require(call, value >= first && value <= last,
                        "an argument is none of the values of its enumeration");
}

bool call_types(struct call *call, enum call_family family, int compute_type)
{
    enum {
        PRODUCTS = CALL_SPMV | CALL_SPMM,
        ALL = PRODUCTS | CALL_SDDMM | CALL_SPGEMM | CALL_SOLVE | CALL_SPVV
    };
#define UNIFORM(type) CUDA_##type, CUDA_##type, CUDA_##type, CUDA_##type
    static const struct {
        int a, b, d, compute;
        unsigned families;
    } combinations[] = {
        {UNIFORM(R_32F), ALL},
        {UNIFORM(R_64F), ALL},
        {UNIFORM(C_32F), ALL},
        {UNIFORM(C_64F), ALL},
        {UNIFORM(R_16F), CALL_SPMM | CALL_SPGEMM},
        {UNIFORM(R_16BF), CALL_SPMM | CALL_SPGEMM},
        {UNIFORM(C_16F), CALL_SPMM | CALL_SPGEMM},
        {UNIFORM(C_16BF), CALL_SPMM | CALL_SPGEMM},
        {CUDA_R_8I, CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, PRODUCTS | CALL_SPVV},
        {CUDA_R_8I, CUDA_R_8I, CUDA_R_32F, CUDA_R_32F, PRODUCTS | CALL_SPVV},
        {CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUDA_R_32F, PRODUCTS | CALL_SDDMM | CALL_SPVV},
        {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F, PRODUCTS | CALL_SDDMM | CALL_SPVV},
        {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, PRODUCTS | CALL_SDDMM},
        {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, PRODUCTS | CALL_SDDMM},
        {CUDA_C_16F, CUDA_C_16F, CUDA_C_16F, CUDA_C_32F, PRODUCTS},
        {CUDA_C_16BF, CUDA_C_16BF, CUDA_C_16BF, CUDA_C_32F, PRODUCTS},
        {CUDA_C_16F, CUDA_C_16F, CUDA_C_32F, CUDA_C_32F, CALL_SPVV},
        {CUDA_C_16BF, CUDA_C_16BF, CUDA_C_32F, CUDA_C_32F, CALL_SPVV},
        {CUDA_R_32F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CALL_SPMV},
        {CUDA_R_32F, CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, CALL_SPMV},
        {CUDA_R_64F, CUDA_C_64F, CUDA_C_64F, CUDA_C_64F, CALL_SPMV},
    };
    const struct task *task = &call->task;
    bool is_known = false;
    for (size_t i = 0; i < ARRAY_SIZE(combinations); i++)
        is_known |= combinations[i].a == task->a.type && combinations[i].b == task->b.type &&
                    combinations[i].d == task->d.type && combinations[i].compute == compute_type &&
                    combinations[i].families & family;
    return call_supports(call, is_known, "the operation does not take this combination of types");
}

struct object call_object(struct call *call, const void *name, enum object_kind kind)
{
    struct object contents = {0};
    call_require(call, !call->status && object_get(name, kind, &contents),
                 "a handle or descriptor is null, has been destroyed, or is of another kind");
    return contents;
}

void call_apply(struct call *call, struct matrix *matrix, int operation)
{
    call_choice(call, operation, SPARSE_AS_IS, SPARSE_CONJUGATE_TRANSPOSE);
    matrix->is_transposed = operation != SPARSE_AS_IS;
    matrix->is_conjugate = operation == SPARSE_CONJUGATE_TRANSPOSE;
}

struct matrix call_operand(struct call *call, const void *name, enum object_kind kind,
                           int operation)
{
    struct matrix matrix = call_object(call, name, kind).matrix;
    call_apply(call, &matrix, operation);
    call_supports(call, matrix.index_type != SPARSE_INDEX_16U, "no operation takes 16-bit indices");
    return matrix;
}

void call_recount(struct call *call, struct matrix *matrix, int64_t count)
{
    call_check(call, matrix->index_type == SPARSE_INDEX_64I || count < INT32_MAX,
               SPARSE_INSUFFICIENT_RESOURCES, "the result is too large for 32-bit indices");
    matrix->count = count;
}

struct task_scalar call_scalar(struct call *call, const void *scalar, int type)
{
    double _Complex aligned = 0;
    if (!call_require(call, scalar, "the pointer to a scalar is null"))
        return (struct task_scalar){0};
    if (call->handle.has_device_scalars)
        return (struct task_scalar){(uintptr_t)scalar, type, 0};
    memcpy(&aligned, scalar, numbers_size(type));
    return (struct task_scalar){0, type, numbers_get(&aligned, type)};
}

int call_create(struct call *call, void **name, enum object_kind kind, struct object contents)
{
    if (call_require(call, name, NO_RESULT)) {
        *name = object_create(kind, &contents);
        call_check(call, *name, SPARSE_ALLOC_FAILED, "the host has no memory for a descriptor");
    }
    return call->status;
}

int call_update(struct call *call, const void *name, enum object_kind kind, struct object contents)
{
    if (!call->status && !object_set(name, kind, &contents))
        call_object(call, name, kind);
    return call->status;
}

int call_destroy(const void *name, enum object_kind kind)
{
    struct call call = {0};
    if (name && !handles_end(kind, name))
        call_object(&call, name, kind);
    return call.status;
}

/* Offsets may be missing for an empty matrix, unless nothing else would bound the work. */
static void require_arrays(struct call *call, struct matrix *matrix)
{
    struct matrix_place *major = &matrix->parts[MATRIX_MAJOR];
    enum task_kind kind = call->task.kind;
    bool works_by_rows = kind == TASK_combine || kind == TASK_factor || kind == TASK_find_gap;
    if (major->is_used && !major->address &&
        ((!matrix->count && !works_by_rows) || !matrix_lines(matrix)))
        major->is_used = false;
    for (int part = 0; part < MATRIX_PARTS; part++)
        call_require(call, matrix->parts[part].address || !matrix_extent(matrix, part),
                     "an array of an operand is null");
}

int call_queue(struct call *call)
{
    struct task *task = &call->task;
    struct matrix *operands[] = {&task->a, &task->b, &task->c, &task->d};
    bool takes_batches = task->kind == TASK_multiply || task->kind == TASK_sample;
    for (size_t i = 0; i < ARRAY_SIZE(operands) && !call->status; i++) {
        require_arrays(call, operands[i]);
        call_supports(call, takes_batches || operands[i]->batches <= 1,
                      "the operation does not take batches");
    }
    if (!call->status && task_queue(task, call->handle.stream))
        call->status = SPARSE_EXECUTION_FAILED;
    return call->status;
}

int call_wait(struct call *call, struct task_report *report)
{
    *report = (struct task_report){0};
    call->task.report = report;
    call_queue(call);
    call->task.report = NULL;
    return call->status;
}

int call_answer(struct call *call, void *result, int type)
{
    struct task_report report;
    if (!result || call->handle.has_device_scalars) {
        call->task.answer = (struct task_scalar){(uintptr_t)result, type, 0};
        return call_queue(call);
    }
    if (!call_wait(call, &report)) {
        numbers_set(&report.answer, type, report.answer);
        memcpy(result, &report.answer, numbers_size(type));
    }
    return call->status;
}

static int tell(struct call *call, void *result, const void *value, size_t size)
{
    if (call_require(call, result, NO_RESULT))
        memcpy(result, value, size);
    return call->status;
}

int call_tell(struct call *call, int *result, int value)
{
    return tell(call, result, &value, sizeof value);
}

int call_tell_64(struct call *call, int64_t *result, int64_t value)
{
    return tell(call, result, &value, sizeof value);
}

int call_tell_size(struct call *call, size_t *result, size_t value)
{
    return tell(call, result, &value, sizeof value);
}

int call_tell_address(struct call *call, void **result, const void *value)
{
    return tell(call, result, &value, sizeof value);
}
