/* The operands that a product's epilogue and its scales bring with them. */
#include "base/saturate.h"
#include "libs/blas/lt/plan.h"
#include "libs/numbers/numbers.h"

static struct blas_operand vector_of(const void *address, enum blas_access access, int type,
                                     uint64_t count)
{
    return (struct blas_operand){.address = address,
                                 .type = type,
                                 .access = access,
                                 .form = BLAS_DENSE,
                                 .is_raw = true,
                                 .rows = min_u64(count, INT64_MAX),
                                 .columns = 1};
}

static bool is_epilogue(int epilogue)
{
    int forward = epilogue & ~(LT_BIAS | LT_AUXILIARY), backward = epilogue & ~LT_BIAS_GRADIENT;
    return epilogue == LT_NO_EPILOGUE || epilogue == LT_BIAS || forward == LT_RELU ||
           forward == LT_GELU || backward == (LT_RELU_GRADIENT | LT_AUXILIARY) ||
           backward == (LT_GELU_GRADIENT | LT_AUXILIARY) || epilogue == LT_SUMS_OF_A ||
           epilogue == LT_SUMS_OF_B;
}

static bool is_real(int type)
{
    return numbers_size(type) && !numbers_is_complex(type);
}

static enum blas_status plan_bias(struct blas_task *task, const struct lt_product *product,
                                  const void *address)
{
    int type = product->matmul.bias_type, c = product->layouts[2].type,
        d = product->layouts[3].type;
    if (type == -1 && lt_is_narrow(product->layouts[0].type))
        type = c == CUDA_R_32F ? CUDA_R_16BF : c;
    else if (type == -1)
        type = d == CUDA_R_8I ? CUDA_R_32F : d;
    struct blas_operand *bias = &task->operands[BLAS_BIAS];
    *bias = vector_of(address, task->epilogue & LT_BIAS ? BLAS_READ : BLAS_WRITTEN, type,
                      task->epilogue == LT_SUMS_OF_B ? task->n : task->m);
    bias->stride = product->matmul.bias_stride;
    bias->is_raw = false;
    return is_real(type) ? BLAS_SUCCESS : BLAS_NOT_SUPPORTED;
}

/* A ReLU keeps one bit of each element, and a GELU its input. */
static enum blas_status plan_auxiliary(struct blas_task *task, const struct lt_product *product,
                                       const void *address)
{
    const struct lt_matmul *matmul = &product->matmul;
    bool has_bits = task->epilogue & (LT_RELU | LT_RELU_GRADIENT);
    int64_t per_element = has_bits ? 8 : 1, multiple = has_bits ? 128 : 8;
    if (matmul->auxiliary_step < task->m ||
        (matmul->auxiliary_step | matmul->auxiliary_stride) & (multiple - 1))
        return BLAS_INVALID_VALUE;
    int type = matmul->auxiliary_type == -1 ? product->layouts[3].type : matmul->auxiliary_type;
    task->operands[BLAS_AUXILIARY] = (struct blas_operand){
        .address = address,
        .step = matmul->auxiliary_step / per_element,
        .stride = matmul->auxiliary_stride / per_element,
        .type = has_bits ? CUDA_R_8U : type,
        .access = task->epilogue & (LT_RELU | LT_GELU) ? BLAS_WRITTEN : BLAS_READ,
        .is_raw = has_bits,
        .rows = task->m / per_element + (task->m % per_element != 0),
        .columns = task->n,
    };
    return has_bits || is_real(type) ? BLAS_SUCCESS : BLAS_NOT_SUPPORTED;
}

static enum blas_status plan_epilogue(struct blas_task *task, const struct lt_product *product,
                                      void *const *addresses)
{
    const struct lt_layout *d = &product->layouts[3];
    int epilogue = task->epilogue = product->matmul.epilogue;
    if (!is_epilogue(epilogue))
        return BLAS_INVALID_VALUE;
    bool has_bias = epilogue & (LT_BIAS | LT_BIAS_GRADIENT | LT_SUMS_OF_A | LT_SUMS_OF_B);
    if ((epilogue != LT_NO_EPILOGUE && (!is_real(d->type) || d->type == CUDA_R_32I)) ||
        ((has_bias || epilogue & LT_AUXILIARY) && (d->order == LT_BY_ROWS || d->has_lists)) ||
        (epilogue >= LT_SUMS_OF_A && lt_is_narrow(product->layouts[0].type)))
        return BLAS_NOT_SUPPORTED;
    enum blas_status status =
        has_bias ? plan_bias(task, product, addresses[LT_BIAS_ADDRESS]) : BLAS_SUCCESS;
    return status || !(epilogue & LT_AUXILIARY)
               ? status
               : plan_auxiliary(task, product, addresses[LT_AUXILIARY_ADDRESS]);
}

/* `side` is 0 for A and 1 for B. Scales of blocks lie in tiles of 128 lines by 4 blocks. */
static enum blas_status plan_scale(struct blas_task *task, const struct lt_product *product,
                                   int side, const void *address)
{
    const struct lt_layout *layout = &product->layouts[side];
    int mode = task->scale_modes[side] = product->matmul.scale_modes[side];
    uint64_t lines = side ? task->n : task->m, block = mode == LT_SCALE_16_TERMS ? 16 : 32;
    bool has_blocks = mode == LT_SCALE_16_TERMS || mode == LT_SCALE_32_TERMS;
    bool is_along_terms = layout->order == LT_BY_COLUMNS && (side ? !task->trans_b : task->trans_a);
    if ((unsigned)mode > LT_SCALE_LINES || (mode && task->batch > 1) ||
        (has_blocks && !is_along_terms) ||
        (layout->type == CUDA_R_4F_E2M1) != (mode == LT_SCALE_16_TERMS))
        return BLAS_NOT_SUPPORTED;
    struct blas_operand *scale = &task->operands[BLAS_SCALE_A + side];
    if (has_blocks)
        *scale =
            vector_of(address, BLAS_READ, CUDA_R_8U,
                      size_multiply(align_up(lines, 128), align_up(task->k, 4 * block) / block));
    else if (address)
        *scale = vector_of(address, BLAS_READ, CUDA_R_32F, mode ? lines : 1);
    return BLAS_SUCCESS;
}

static enum blas_status plan_scales(struct blas_task *task, const struct lt_product *product,
                                    void *const *addresses)
{
    const int32_t *modes = product->matmul.scale_modes;
    bool has_any = modes[0] || modes[1];
    for (int at = LT_SCALE_A; at <= LT_LARGEST_AUXILIARY; at++)
        has_any |= addresses[at] != NULL;
    if (has_any && !lt_is_narrow(product->layouts[0].type))
        return BLAS_INVALID_VALUE;
    if (modes[2] || modes[3] || modes[4] || modes[5] || addresses[LT_SCALES_FOUND] ||
        (task->batch > 1 && (addresses[LT_LARGEST_D] || addresses[LT_LARGEST_AUXILIARY])))
        return BLAS_NOT_SUPPORTED;
    for (int at = LT_SCALE_C; at <= LT_LARGEST_AUXILIARY; at++)
        if (addresses[at])
            task->operands[BLAS_SCALE_C + at - LT_SCALE_C] = vector_of(
                addresses[at], at >= LT_LARGEST_D ? BLAS_WRITTEN : BLAS_READ, CUDA_R_32F, 1);
    /* A result is scaled only to bring it into the range of 8 bits, and PyTorch relies on that. */
    if (!lt_is_narrow(product->layouts[3].type))
        task->operands[BLAS_SCALE_D].access = BLAS_UNUSED;
    if (!(task->epilogue & LT_GELU && task->epilogue & LT_AUXILIARY))
        task->operands[BLAS_LARGEST_AUXILIARY].access = BLAS_UNUSED;
    enum blas_status status = plan_scale(task, product, 0, addresses[LT_SCALE_A]);
    return status ? status : plan_scale(task, product, 1, addresses[LT_SCALE_B]);
}

enum blas_status lt_plan_extras(struct blas_task *task, const struct lt_product *product,
                                void *const addresses[LT_ADDRESSES])
{
    enum blas_status status = plan_epilogue(task, product, addresses);
    return status ? status : plan_scales(task, product, addresses);
}
