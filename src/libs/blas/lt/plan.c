#include "libs/blas/lt/plan.h"

#include "libs/numbers/numbers.h"

static bool is_byte_float(int type)
{
    return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2;
}

bool lt_is_narrow(int type)
{
    return is_byte_float(type) || type == CUDA_R_4F_E2M1;
}

static bool is_wide_float(int type)
{
    return type == CUDA_R_16F || type == CUDA_R_16BF || type == CUDA_R_32F;
}

bool lt_types_fit(int compute, int scale_type, const int types[4])
{
    int a = types[0], b = types[1], c = types[2], d = types[3];
    int scalars = blas_scalar_type(compute, a);
    if (lt_is_narrow(a))
        return scalars == CUDA_R_32F && scale_type == scalars &&
               (is_byte_float(a) ? is_byte_float(b) && !(a == b && a == CUDA_R_8F_E5M2) : b == a) &&
               is_wide_float(c) && (is_wide_float(d) || is_byte_float(d));
    if (scalars == CUDA_R_32I && scale_type == CUDA_R_32F)
        return a == CUDA_R_8I && b == a && c == a && d == a;
    return scale_type == scalars && b == a && blas_types_multiply(scalars, a, c) &&
           blas_types_multiply(scalars, a, d);
}

/* Whether the layout, after `op`, is a valid one of that shape in the task's batch. */
static bool has_shape(const struct blas_task *task, const struct lt_layout *layout, int op,
                      int64_t rows, int64_t columns)
{
    int64_t line = layout->order == LT_BY_ROWS ? layout->columns : layout->rows;
    return (unsigned)op <= BLAS_OP_C && rows >= 0 && columns >= 0 &&
           layout->rows == (op ? columns : rows) && layout->columns == (op ? rows : columns) &&
           layout->step > 0 && (layout->step >= line || layout->order > LT_BY_ROWS) &&
           task->batch >= 0 && (layout->batch == task->batch || layout->batch == 1);
}

static bool is_served(const struct lt_layout *layout)
{
    if (layout->type == CUDA_R_4F_E2M1 && (layout->rows | layout->step | layout->stride) & 1)
        return false;
    return (unsigned)layout->order <= LT_BY_ROWS && !layout->plane_offset &&
           (unsigned)layout->has_lists <= 1;
}

static struct blas_operand matrix_of(const struct lt_layout *layout, enum blas_access access)
{
    /* Numbers of four bits are taken as bytes, each with two rows. */
    bool is_packed = layout->type == CUDA_R_4F_E2M1;
    return (struct blas_operand){
        .step = layout->step >> is_packed,
        .stride = layout->batch > 1 ? layout->stride >> is_packed : 0,
        .type = is_packed ? CUDA_R_8U : layout->type,
        .access = access,
        .form = layout->order == LT_BY_ROWS ? BLAS_BY_ROWS : BLAS_MATRIX,
        .place = layout->has_lists ? BLAS_LISTED : BLAS_ON_DEVICE,
        .is_raw = is_packed,
        .rows = layout->rows >> is_packed,
        .columns = layout->columns,
    };
}

static struct blas_operand factor_of(int type, bool on_device, int64_t count)
{
    return (struct blas_operand){.type = type,
                                 .access = BLAS_READ,
                                 .form = BLAS_DENSE,
                                 .place = on_device ? BLAS_ON_DEVICE : BLAS_ON_HOST,
                                 .is_raw = true,
                                 .rows = count,
                                 .columns = 1};
}

static void plan_factors(struct blas_task *task, const struct lt_matmul *matmul)
{
    int mode = matmul->pointer_mode;
    struct blas_operand *alpha = &task->operands[BLAS_ALPHA], *beta = &task->operands[BLAS_BETA];
    *alpha = factor_of(task->type, mode, mode >= LT_DEVICE_VECTORS ? task->m : 1);
    alpha->stride = mode == LT_VECTOR_AND_HOST ? matmul->alpha_stride : 0;
    *beta = factor_of(task->type, mode == LT_DEVICE_SCALARS || mode == LT_DEVICE_VECTORS,
                      mode == LT_DEVICE_VECTORS ? task->m : 1);
}

enum blas_status lt_plan_product(struct blas_task *task, const struct lt_product *product,
                                 void *const addresses[LT_ADDRESSES])
{
    const struct lt_matmul *matmul = &product->matmul;
    const struct lt_layout *a = product->layouts, *b = a + 1, *c = a + 2, *d = a + 3;
    *task =
        (struct blas_task){.name = "cublasLtMatmul",
                           .routine = BLAS_MATMUL,
                           .type = matmul->scale_type,
                           .working = blas_working_type(blas_scalar_type(matmul->compute, a->type)),
                           .trans_a = matmul->trans_a,
                           .trans_b = matmul->trans_b,
                           .m = d->rows,
                           .n = d->columns,
                           .k = matmul->trans_a ? a->rows : a->columns,
                           .batch = d->batch};
    if (!has_shape(task, a, task->trans_a, task->m, task->k) ||
        !has_shape(task, b, task->trans_b, task->k, task->n) ||
        !has_shape(task, c, BLAS_OP_N, task->m, task->n) ||
        !has_shape(task, d, BLAS_OP_N, task->m, task->n) ||
        (unsigned)matmul->pointer_mode > LT_VECTOR_AND_HOST)
        return BLAS_INVALID_VALUE;
    if (!is_served(a) || !is_served(b) || !is_served(c) || !is_served(d) || c->order != d->order ||
        matmul->trans_c != BLAS_OP_N || matmul->fill != BLAS_FULL ||
        !lt_types_fit(matmul->compute, task->type, (int[]){a->type, b->type, c->type, d->type}))
        return BLAS_NOT_SUPPORTED;

    plan_factors(task, matmul);
    task->operands[BLAS_A] = matrix_of(a, matmul->epilogue == LT_SUMS_OF_A ? BLAS_READ : BLAS_TERM);
    task->operands[BLAS_B] = matrix_of(b, matmul->epilogue == LT_SUMS_OF_B ? BLAS_READ : BLAS_TERM);
    task->operands[BLAS_C] = matrix_of(c, BLAS_ADDEND);
    task->operands[BLAS_C].is_raw = true;
    task->operands[BLAS_D] = matrix_of(d, BLAS_WRITTEN);
    return lt_plan_extras(task, product, addresses);
}

enum blas_status lt_plan_sum(struct blas_task *task, const struct lt_sum *sum)
{
    static const enum blas_access accesses[] = {BLAS_TERM, BLAS_ADDEND, BLAS_WRITTEN};
    const struct lt_transform *transform = &sum->transform;
    const struct lt_layout *c = &sum->layouts[2];
    const int ops[] = {transform->trans_a, transform->trans_b, BLAS_OP_N};
    *task = (struct blas_task){.name = "cublasLtMatrixTransform",
                               .routine = BLAS_GEAM,
                               .trans_a = ops[0],
                               .trans_b = ops[1],
                               .batch = c->batch};
    if (!c->tag || (unsigned)transform->pointer_mode > LT_DEVICE_SCALARS)
        return BLAS_INVALID_VALUE;
    for (int i = 0; i < 3; i++) {
        const struct lt_layout *layout = &sum->layouts[i];
        if (!layout->tag)
            continue;
        if (!has_shape(task, layout, ops[i], c->rows, c->columns))
            return BLAS_INVALID_VALUE;
        if (!is_served(layout) || !numbers_size(layout->type) ||
            !numbers_size(transform->scale_type))
            return BLAS_NOT_SUPPORTED;
        task->operands[BLAS_A + i] = matrix_of(layout, accesses[i]);
        task->operands[BLAS_A + i].is_raw = true;
        if (i < 2)
            task->operands[BLAS_ALPHA + i] =
                factor_of(transform->scale_type, transform->pointer_mode, 1);
    }
    return BLAS_SUCCESS;
}
