#include "libs/blas/device/execute.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/diag.h"
#include "libs/blas/device/openblas.h"

struct run {
    struct blas_task task;
    const struct blas_memory *memory;
    double alpha, beta;
    /* Each operand as the program has it, and in the type that OpenBLAS computes in. */
    struct view given[BLAS_ROLES], working[BLAS_ROLES];
    void *buffers[BLAS_ROLES];
};

static const char *const role_names[BLAS_ROLES] = {"first operand", "second operand", "addend",
                                                   "result", "bias"};

static CUresult check_range(const struct run *run, const char *what, uint64_t address,
                            uint64_t count, unsigned unit, bool writing)
{
    uint64_t size = 0;
    bool wraps = __builtin_mul_overflow(count, unit, &size) || address + size < address;
    if (address % unit == 0 && !wraps &&
        run->memory->allows(run->memory->context, address, size, writing))
        return CUDA_SUCCESS;
    diag("a cuBLAS call's %s, %" PRIu64 " elements at 0x%" PRIx64
         ", is %s; check its sizes, leading "
         "dimension and stride",
         what, count, address, address % unit ? "misaligned" : "not all in device memory");
    return address % unit ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

static CUresult read_scalar(const struct run *run, uint64_t *bits, double *value)
{
    struct view scalar = {(char *)bits, .type = blas_scalar_type(run->task.compute)};
    if (run->task.flags & BLAS_DEVICE_SCALARS) {
        CUresult result = check_range(run, "scalar", *bits, 1, blas_type_size(scalar.type), false);
        if (result)
            return result;
        scalar.start = (char *)*bits;
    }
    *value = view_get(&scalar, 0);
    return CUDA_SUCCESS;
}

/* As in BLAS, an operand whose factor is zero is not read, and need not exist. */
static bool is_needed(const struct run *run, enum blas_role role)
{
    if (role == BLAS_C)
        return run->beta != 0;
    return role > BLAS_B || run->alpha != 0;
}

static CUresult locate(struct run *run, enum blas_role role, int64_t index)
{
    const struct blas_operand *operand = &run->task.operands[role];
    struct blas_shape shape = blas_shape(&run->task, role);
    struct view *view = &run->given[role];
    *view = (struct view){.type = operand->type, .step = 1};
    if (!shape.rows || !shape.columns || !is_needed(run, role))
        return CUDA_SUCCESS;

    unsigned unit = blas_type_size(operand->type);
    uint64_t address = operand->address + (uint64_t)index * (uint64_t)operand->stride * unit;
    if (run->task.flags & BLAS_POINTER_ARRAYS) {
        address = operand->address + index * sizeof address;
        CUresult result = check_range(run, "list of pointers", address, 1, sizeof address, false);
        if (result)
            return result;
        address = *(volatile uint64_t *)address;
    }
    *view = (struct view){(char *)address, shape.rows, shape.columns, llabs(operand->step),
                          operand->type};
    return check_range(run, role_names[role], address,
                       (shape.columns - 1) * view->step + shape.rows, unit, role == BLAS_D);
}

/* Half-size numbers are computed as floats, in a buffer that the whole batch shares. */
static CUresult widen(struct run *run, enum blas_role role)
{
    const struct view *given = &run->given[role];
    struct view *working = &run->working[role];
    *working = *given;
    if (!given->start || blas_type_size(given->type) >= sizeof(float))
        return CUDA_SUCCESS;

    int64_t columns = given->step ? given->columns : 1;
    if (!run->buffers[role])
        run->buffers[role] = calloc(given->rows * columns, sizeof(float));
    if (!run->buffers[role]) {
        diag("a cuBLAS call needs more host memory than there is, to widen its %s",
             role_names[role]);
        return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    }
    *working = (struct view){run->buffers[role], given->rows, given->columns,
                             given->step ? given->rows : 0, CUDA_R_32F};
    if (role != BLAS_D || run->task.kind != BLAS_GEMM)
        view_convert(working, given);
    return CUDA_SUCCESS;
}

static double activate(int epilogue, double x)
{
    if (epilogue & BLAS_GELU)
        return 0.5 * x * (1 + tanh(M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * x * x * x)));
    return epilogue & BLAS_RELU && x < 0 ? 0 : x;
}

static void apply_epilogue(const struct run *run)
{
    const struct view *d = &run->working[BLAS_D], *bias = &run->working[BLAS_BIAS_VECTOR];
    for (int64_t column = 0; column < d->columns; column++) {
        for (int64_t row = 0, at = column * d->step; row < d->rows; row++, at++) {
            double x = view_get(d, at) + (bias->start ? view_get(bias, row * bias->step) : 0);
            view_set(d, at, activate(run->task.epilogue, x));
        }
    }
}

static void report_written(const struct run *run)
{
    const struct view *d = &run->given[BLAS_D];
    uint64_t unit = blas_type_size(d->type), whole = d->step == d->rows ? d->columns : 1;
    for (int64_t column = 0; run->memory->written && column < d->columns; column += (int64_t)whole)
        run->memory->written(run->memory->context, (uintptr_t)d->start + column * d->step * unit,
                             whole * d->rows * unit);
}

static CUresult run_one(struct run *run, int64_t index)
{
    for (int role = 0; role < BLAS_ROLES; role++) {
        CUresult result = locate(run, role, index);
        if (!result && role != BLAS_C)
            result = widen(run, role);
        if (result)
            return result;
    }
    struct view *d = &run->working[BLAS_D];
    if (!d->start)
        return CUDA_SUCCESS;

    if (run->given[BLAS_C].start && run->given[BLAS_C].start != d->start)
        view_convert(d, &run->given[BLAS_C]);
    openblas_compute(&run->task, run->working, run->alpha, run->beta);
    if (run->task.kind == BLAS_GEMM && run->task.epilogue > BLAS_NO_EPILOGUE)
        apply_epilogue(run);
    if (d->start != run->given[BLAS_D].start)
        view_convert(&run->given[BLAS_D], d);
    report_written(run);
    return CUDA_SUCCESS;
}

CUresult blas_execute(const void *arguments, const struct blas_memory *memory)
{
    struct run run = {.memory = memory, .alpha = 1};
    memcpy(&run.task, arguments, sizeof run.task);
    if (blas_check(&run.task) != BLAS_SUCCESS) {
        diag("the arguments of " BLAS_KERNEL " are not a BLAS operation");
        return CUDA_ERROR_LAUNCH_FAILED;
    }
    if (!openblas_load())
        return CUDA_ERROR_LAUNCH_FAILED;

    CUresult result =
        run.task.kind == BLAS_DOT ? CUDA_SUCCESS : read_scalar(&run, &run.task.alpha, &run.alpha);
    if (!result && run.task.kind <= BLAS_GEMV)
        result = read_scalar(&run, &run.task.beta, &run.beta);
    for (int64_t index = 0; index < run.task.batch && !result; index++)
        result = run_one(&run, index);
    for (int role = 0; role < BLAS_ROLES; role++)
        free(run.buffers[role]);
    return result;
}
