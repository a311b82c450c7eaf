#include "libs/blas/front/lt.h"
#include "libs/blas/front/submit.h"

int lt_open(void **handle)
{
    /* It holds nothing, but each must be distinct. */
    int status = blas_start();
    return status ? status : lt_create(handle, "", 1);
}

/* The operand as a matrix by columns, where one by rows is the transpose of one by columns. */
static struct blas_operand operand_of(const struct lt_layout *layout, const void *matrix, int op,
                                      bool flipped)
{
    bool transposed = (op != BLAS_OP_N) ^ (layout->order == LT_BY_ROWS) ^ flipped;
    return (struct blas_operand){(uintptr_t)matrix, layout->step, layout->stride, layout->type,
                                 transposed};
}

static int64_t extent(const struct lt_layout *layout, int op, bool of_rows)
{
    return (op == BLAS_OP_N) == of_rows ? layout->rows : layout->columns;
}

static int check_descriptors(const struct lt_matmul *matmul,
                             const struct lt_layout *const layouts[4])
{
    const struct lt_layout *a = layouts[BLAS_A], *b = layouts[BLAS_B], *c = layouts[BLAS_C],
                           *d = layouts[BLAS_D];
    if (!matmul || !a || !b || !c || !d || (unsigned)matmul->transa > BLAS_OP_C ||
        (unsigned)matmul->transb > BLAS_OP_C)
        return BLAS_INVALID_VALUE;
    if (extent(a, matmul->transa, true) != d->rows ||
        extent(b, matmul->transb, false) != d->columns ||
        extent(a, matmul->transa, false) != extent(b, matmul->transb, true) || c->rows != d->rows ||
        c->columns != d->columns)
        return BLAS_INVALID_VALUE;
    for (int role = 0; role <= BLAS_D; role++) {
        if (layouts[role]->batch != d->batch && layouts[role]->batch != 1)
            return BLAS_INVALID_VALUE;
        if ((unsigned)layouts[role]->order > LT_BY_ROWS)
            return BLAS_NOT_SUPPORTED;
    }
    bool served = (unsigned)matmul->pointer_mode <= 1 && matmul->transc == BLAS_OP_N &&
                  c->order == d->order && matmul->scale_type == blas_scalar_type(matmul->compute) &&
                  !(d->order == LT_BY_ROWS && matmul->epilogue & BLAS_BIAS);
    return served ? BLAS_SUCCESS : BLAS_NOT_SUPPORTED;
}

static int plan(const struct lt_matmul *matmul, const struct lt_layout *const layouts[4],
                const void *const matrices[4], struct blas_task *task)
{
    int status = check_descriptors(matmul, layouts);
    if (status)
        return status;

    /* A result by rows is its transpose by columns: the product of the transposes, turned round. */
    const struct lt_layout *d = layouts[BLAS_D];
    bool flipped = d->order == LT_BY_ROWS;
    const int ops[] = {matmul->transa, matmul->transb, BLAS_OP_N, BLAS_OP_N};
    *task = (struct blas_task){
        .kind = BLAS_GEMM,
        .flags = matmul->pointer_mode ? BLAS_DEVICE_SCALARS : 0,
        .m = flipped ? d->columns : d->rows,
        .n = flipped ? d->rows : d->columns,
        .k = extent(layouts[BLAS_A], matmul->transa, false),
        .batch = d->batch,
        .compute = matmul->compute,
        .epilogue = matmul->epilogue,
        .operands[BLAS_BIAS_VECTOR] = {matmul->bias, 1, matmul->bias_stride,
                                       matmul->bias_type < 0 ? d->type : matmul->bias_type,
                                       BLAS_OP_N},
    };
    for (int role = 0; role <= BLAS_D; role++) {
        struct blas_operand *operand =
            &task->operands[flipped && role <= BLAS_B ? BLAS_B - role : role];
        *operand = operand_of(layouts[role], matrices[role], ops[role], flipped);
        operand->stride *= layouts[role]->batch > 1;
    }
    return blas_check(task);
}

int lt_heuristic(const void *handle, const struct lt_matmul *matmul,
                 const struct lt_layout *const layouts[4], int wanted, struct lt_heuristic *results,
                 int *count)
{
    struct blas_task task;
    if (!handle || wanted < 1 || !results || !count)
        return handle ? BLAS_INVALID_VALUE : BLAS_NOT_INITIALIZED;
    int status = plan(matmul, layouts, (const void *[4]){0}, &task);
    *count = !status;
    if (!status)
        *results = (struct lt_heuristic){.waves = 1};
    return status;
}

int lt_multiply(const void *handle, const struct lt_matmul *matmul,
                const struct lt_layout *const layouts[4], const void *const matrices[4],
                const void *alpha, const void *beta, CUstream stream)
{
    struct blas_task task;
    int status = handle ? plan(matmul, layouts, matrices, &task) : BLAS_NOT_INITIALIZED;
    if (!status && matmul->epilogue & BLAS_BIAS && !matmul->bias)
        return BLAS_INVALID_VALUE;
    return status ? status : (int)blas_submit(&task, alpha, beta, stream);
}
