/* Where each of cuBLASLt's attributes lies in our descriptors, and what it is at first. */
#include "libs/blas/lt/descriptors.h"

_Static_assert(sizeof(struct lt_matmul) == 184 && sizeof(struct lt_layout) == 64 &&
                   sizeof(struct lt_preference) == 48 && sizeof(struct lt_sum) == 216 &&
                   sizeof(struct lt_algorithm) == 64,
               "the layouts on the wire");

// clang-format off
#define FIELD(kind, type, number, member) \
    {kind, number, offsetof(struct type, member), sizeof(((struct type *)0)->member)}
#define MATMUL(number, member) FIELD(LT_MATMUL, lt_matmul, number, member)
#define ADDRESS(number, which) MATMUL(number, addresses[LT_##which])
#define LAYOUT(number, member) FIELD(LT_LAYOUT, lt_layout, number, member)
#define PREFERENCE(number, member) FIELD(LT_PREFERENCE, lt_preference, number, member)
#define TRANSFORM(number, member) FIELD(LT_TRANSFORM, lt_transform, number, member)
#define ALGORITHM(number, member) FIELD(LT_ALGORITHM, lt_algorithm, number, member)

const struct lt_attribute lt_attributes[] = {
    MATMUL(0, compute), MATMUL(1, scale_type), MATMUL(2, pointer_mode), MATMUL(3, trans_a),
    MATMUL(4, trans_b), MATMUL(5, trans_c), MATMUL(6, fill), MATMUL(7, epilogue),
    ADDRESS(8, BIAS_ADDRESS), MATMUL(10, bias_stride), ADDRESS(11, AUXILIARY_ADDRESS),
    MATMUL(12, auxiliary_step), MATMUL(13, auxiliary_stride), MATMUL(14, alpha_stride),
    MATMUL(15, sm_target), ADDRESS(17, SCALE_A), ADDRESS(18, SCALE_B), ADDRESS(19, SCALE_C),
    ADDRESS(20, SCALE_D), ADDRESS(21, LARGEST_D), MATMUL(22, auxiliary_type),
    ADDRESS(23, SCALE_AUXILIARY), ADDRESS(24, LARGEST_AUXILIARY), MATMUL(25, fast_accumulation),
    MATMUL(26, bias_type), MATMUL(31, scale_modes[0]), MATMUL(32, scale_modes[1]),
    MATMUL(33, scale_modes[2]), MATMUL(34, scale_modes[3]), MATMUL(35, scale_modes[4]),
    ADDRESS(36, SCALES_FOUND), MATMUL(37, scale_modes[5]),

    LAYOUT(0, type), LAYOUT(1, order), LAYOUT(2, rows), LAYOUT(3, columns), LAYOUT(4, step),
    LAYOUT(5, batch), LAYOUT(6, stride), LAYOUT(7, plane_offset), LAYOUT(8, has_lists),

    PREFERENCE(0, search_mode), PREFERENCE(1, workspace_size), PREFERENCE(3, reductions),
    PREFERENCE(5, alignments[0]), PREFERENCE(6, alignments[1]), PREFERENCE(7, alignments[2]),
    PREFERENCE(8, alignments[3]), PREFERENCE(9, waves), PREFERENCE(12, implementations),

    TRANSFORM(0, scale_type), TRANSFORM(1, pointer_mode), TRANSFORM(2, trans_a),
    TRANSFORM(3, trans_b),

    ALGORITHM(0, id), ALGORITHM(1, tile), ALGORITHM(2, splits), ALGORITHM(3, reduction),
    ALGORITHM(4, swizzling), ALGORITHM(5, option), ALGORITHM(6, stages), ALGORITHM(7, inner_shape),
    ALGORITHM(8, cluster_shape),
    {0},
};
// clang-format on

struct lt_matmul lt_matmul_of(int compute, int scale_type)
{
    return (struct lt_matmul){.tag = LT_MATMUL,
                              .compute = compute,
                              .scale_type = scale_type,
                              .fill = BLAS_FULL,
                              .epilogue = LT_NO_EPILOGUE,
                              .bias_type = -1,
                              .auxiliary_type = -1};
}

struct lt_layout lt_layout_of(int type, uint64_t rows, uint64_t columns, int64_t step)
{
    return (struct lt_layout){.tag = LT_LAYOUT,
                              .type = type,
                              .batch = 1,
                              .rows = (int64_t)rows,
                              .columns = (int64_t)columns,
                              .step = step};
}

struct lt_preference lt_preference_of(void)
{
    return (struct lt_preference){.tag = LT_PREFERENCE,
                                  .reductions = 7,
                                  .alignments = {256, 256, 256, 256},
                                  .implementations = UINT64_MAX};
}

struct lt_transform lt_transform_of(int scale_type)
{
    return (struct lt_transform){.tag = LT_TRANSFORM, .scale_type = scale_type};
}
