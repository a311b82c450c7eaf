/*
 * The operations that are compiled for each instruction set. An expression gives one lane's result
 * from a, b and c; the helpers that it uses are in math.h.
 */
#ifndef KERF_SOFT_ENGINE_LANES_TABLE_H
#define KERF_SOFT_ENGINE_LANES_TABLE_H

/* clang-format off */

/* Name, type of the result, type of a, expression. */
#define LANE_UNARY(X)                                                                              \
    X(move32, u32, u32, a)                                                                         \
    X(move64, u64, u64, a)                                                                         \
    X(low_word, u32, u64, a)                                                                       \
    X(high_word, u32, u64, a >> 32)                                                                \
    X(extend_u32, u64, u32, a)                                                                     \
    X(extend_s32, s64, s32, a)                                                                     \
    X(extend_s16, s32, u32, (int16_t)a)                                                            \
    X(extend_s8, s32, u32, (s32)(a << 24) >> 24)                                                   \
    X(abs_s32, u32, s32, a < 0 ? -(u32)a : (u32)a)                                                 \
    X(abs_s64, u64, s64, a < 0 ? -(u64)a : (u64)a)                                                 \
    X(count_ones, u32, u32, count_ones(a))                                                         \
    X(count_zeros, u32, u32, count_zeros(a))                                                       \
    X(reverse, u32, u32, reverse(a))                                                               \
    X(flush, f32, f32, flush(a))                                                                   \
    X(saturate_f32, f32, f32, a > 0 ? (a < 1 ? a : 1) : 0)                                         \
    X(saturate_f64, f64, f64, a > 0 ? (a < 1 ? a : 1) : 0)                                         \
    X(relu, f32, f32, a <= 0 ? 0 : a)                                                              \
    X(sqrt_f32, f32, f32, canonical(sqrtf(a)))                                                     \
    X(sqrt_f64, f64, f64, sqrt(a))                                                                 \
    X(rsqrt_f32, f32, f32, canonical(1 / sqrtf(a)))                                                \
    X(rsqrt_f64, f64, f64, 1 / sqrt(a))                                                            \
    X(exp2, f32, f32, approximate_exp2(a))                                                         \
    X(log2, f32, f32, approximate_log2(a))                                                         \
    X(sin, f32, f32, sine_of_turns(a * (0.5 / M_PI)))                                              \
    X(cos, f32, f32, sine_of_turns(a * (0.5 / M_PI) + 0.25))                                       \
    X(tanh, f32, f32, tanhf(a))                                                                    \
    X(nearest_f32, f32, f32, rintf(a))                                                             \
    X(truncate_f32, f32, f32, truncf(a))                                                           \
    X(floor_f32, f32, f32, floorf(a))                                                              \
    X(ceil_f32, f32, f32, ceilf(a))                                                                \
    X(nearest_f64, f64, f64, rint(a))                                                              \
    X(truncate_f64, f64, f64, trunc(a))                                                            \
    X(floor_f64, f64, f64, floor(a))                                                               \
    X(ceil_f64, f64, f64, ceil(a))                                                                 \
    X(f32_from_s32, f32, s32, a)                                                                   \
    X(f32_from_u32, f32, u32, a)                                                                   \
    X(f32_from_s64, f32, s64, a)                                                                   \
    X(f32_from_u64, f32, u64, fabsf((f32)a))                                                       \
    X(f32_from_f64, f32, f64, a)                                                                   \
    X(f64_from_s32, f64, s32, a)                                                                   \
    X(f64_from_u32, f64, u32, fabs((f64)a))                                                        \
    X(f64_from_s64, f64, s64, a)                                                                   \
    X(f64_from_u64, f64, u64, fabs((f64)a))                                                        \
    X(f64_from_f32, f64, f32, a)                                                                   \
    X(tf32_from_f32, u32, f32, tf32_from_f32(a))                                                   \
    X(bf16_from_f32, u32, f32, bf16_from_f32(a))                                                   \
    X(s32_from_f32, s32, f32, s32_from_f32(a))                                                     \
    X(u32_from_f32, u32, f32, a >= 0x1p32F ? UINT32_MAX : (u32)(a > 0 ? a : 0))                    \
    X(s32_from_f64, s32, f64, a > INT32_MIN ? (a < INT32_MAX ? a : INT32_MAX) : INT32_MIN)         \
    X(u32_from_f64, u32, f64, a != a ? 0x1p31 : a > 0 ? (a < UINT32_MAX ? a : UINT32_MAX) : 0)     \
    X(s64_from_f64, s64, f64, a >= 0x1p63 ? INT64_MAX : (s64)(a > -0x1p63 ? a : -0x1p63))          \
    X(u64_from_f64, u64, f64, a >= 0x1p64 ? UINT64_MAX : (u64)(a != a ? 0x1p63 : a > 0 ? a : 0))

/* Name, types of the result, a and b, expression. */
#define LANE_BINARY(X)                                                                             \
    X(add32, u32, u32, u32, a + b)                                                                 \
    X(add64, u64, u64, u64, a + b)                                                                 \
    X(sub32, u32, u32, u32, a - b)                                                                 \
    X(sub64, u64, u64, u64, a - b)                                                                 \
    X(mul32, u32, u32, u32, a * b)                                                                 \
    X(mul64, u64, u64, u64, a * b)                                                                 \
    X(mul_wide_u32, u64, u32, u32, (u64)a * b)                                                     \
    X(mul_wide_s32, s64, s32, s32, (s64)a * b)                                                     \
    X(mul_high_u32, u32, u32, u32, (u64)a * b >> 32)                                               \
    X(mul_high_s32, s32, s32, s32, (s64)a * b >> 32)                                               \
    X(mul_high_u64, u64, u64, u64, (unsigned __int128)a * b >> 64)                                 \
    X(mul_high_s64, s64, s64, s64, (__int128)a * b >> 64)                                          \
    X(div_u32, u32, u32, u32, (u32)((f64)a / (b | (b == 0))) | -(u32)(b == 0))                     \
    X(div_s32, u32, s32, s32, divide_s32(a, b))                                                    \
    X(div_u64, u64, u64, u64, b ? a / b : UINT64_MAX)                                              \
    X(div_s64, u64, s64, s64, b == 0 ? UINT64_MAX : b == -1 ? -(u64)a : (u64)(a / b))              \
    X(min_u32, u32, u32, u32, a < b ? a : b)                                                       \
    X(min_s32, s32, s32, s32, a < b ? a : b)                                                       \
    X(min_u64, u64, u64, u64, a < b ? a : b)                                                       \
    X(min_s64, s64, s64, s64, a < b ? a : b)                                                       \
    X(max_u32, u32, u32, u32, a > b ? a : b)                                                       \
    X(max_s32, s32, s32, s32, a > b ? a : b)                                                       \
    X(max_u64, u64, u64, u64, a > b ? a : b)                                                       \
    X(max_s64, s64, s64, s64, a > b ? a : b)                                                       \
    X(and32, u32, u32, u32, a & b)                                                                 \
    X(and64, u64, u64, u64, a & b)                                                                 \
    X(or32, u32, u32, u32, a | b)                                                                  \
    X(or64, u64, u64, u64, a | b)                                                                  \
    X(xor32, u32, u32, u32, a ^ b)                                                                 \
    X(xor64, u64, u64, u64, a ^ b)                                                                 \
    X(left32, u32, u32, u32, a << (b & 31) & -(u32)(b < 32))                                       \
    X(left64, u64, u64, u32, a << ((u64)b & 63) & -(u64)((u64)b < 64))                             \
    X(right_u32, u32, u32, u32, a >> (b & 31) & -(u32)(b < 32))                                    \
    X(right_u64, u64, u64, u32, a >> ((u64)b & 63) & -(u64)((u64)b < 64))                          \
    X(right_s32, s32, s32, u32, a >> (b < 31 ? b : 31))                                            \
    X(right_s64, s64, s64, u32, a >> (u64)(b < 63 ? b : 63))                                       \
    X(join_words, u64, u32, u32, a | (u64)b << 32)                                                 \
    X(join_halves, u32, u32, u32, (a & 0xffff) | b << 16)                                          \
    X(add_f32, f32, f32, f32, a + b)                                                               \
    X(add_f64, f64, f64, f64, a + b)                                                               \
    X(add_ftz, f32, f32, f32, flush(flush(a) + flush(b)))                                          \
    X(sub_f32, f32, f32, f32, a - b)                                                               \
    X(sub_f64, f64, f64, f64, a - b)                                                               \
    X(sub_ftz, f32, f32, f32, flush(flush(a) - flush(b)))                                          \
    X(mul_f32, f32, f32, f32, a * b)                                                               \
    X(mul_f64, f64, f64, f64, a * b)                                                               \
    X(mul_ftz, f32, f32, f32, flush(flush(a) * flush(b)))                                          \
    X(div_f32, f32, f32, f32, canonical(a / b))                                                    \
    X(div_f64, f64, f64, f64, a / b)                                                               \
    X(div_approx, f32, f32, f32, canonical(a / (fabsf(b) > 0x1p126F ? b * INFINITY : b)))          \
    X(min_f32, f32, f32, f32, canonical(min_f32(a, b)))                                            \
    X(min_f64, f64, f64, f64, min_f64(a, b))                                                       \
    X(max_f32, f32, f32, f32, canonical(-min_f32(-a, -b)))                                         \
    X(max_f64, f64, f64, f64, -min_f64(-a, -b))

/* Name, types of the result, a, b and c, expression. */
#define LANE_TERNARY(X)                                                                            \
    X(mad32, u32, u32, u32, u32, a * b + c)                                                        \
    X(mad_wide_u32, u64, u32, u32, u64, (u64)a * b + c)                                            \
    X(mad_wide_s32, u64, s32, s32, u64, (u64)((s64)a * b) + c)                                     \
    X(funnel_left, u32, u32, u32, u32, b << (c & 31) | a >> 1 >> (~c & 31))                        \
    X(funnel_right, u32, u32, u32, u32, a >> (c & 31) | b << 1 << (~c & 31))                       \
    X(permute, u32, u32, u32, u32, permute(a, b, c))                                               \
    X(field_u32, u32, u32, u32, u32, field_u32(a, b & 0xff, c & 0xff))                             \
    X(dot_s8, u32, u32, u32, u32, dot_bytes(a, b, 0x80, 0x80) + c)                                 \
    X(dot_u8, u32, u32, u32, u32, dot_bytes(a, b, 0, 0) + c)                                       \
    X(dot_u8_s8, u32, u32, u32, u32, dot_bytes(a, b, 0, 0x80) + c)                                 \
    X(fma_f32, f32, f32, f32, f32, fmaf(a, b, c))                                                  \
    X(fma_f64, f64, f64, f64, f64, fma(a, b, c))                                                   \
    X(fma_ftz, f32, f32, f32, f32, flush(fmaf(flush(a), flush(b), flush(c))))                      \
    X(fma_to_odd, f32, f32, f32, f32, fma_to_odd(a, b, c))

/* Name, type of a and b, the unsigned type of that size, condition. The mode is XORed in. */
#define LANE_COMPARE(X)                                                                            \
    X(equal32, u32, u32, a == b)                                                                   \
    X(equal64, u64, u64, a == b)                                                                   \
    X(less_u32, u32, u32, a < b)                                                                   \
    X(less_u64, u64, u64, a < b)                                                                   \
    X(less_s32, s32, u32, a < b)                                                                   \
    X(less_s64, s64, u64, a < b)                                                                   \
    X(equal_f32, f32, u32, a == b)                                                                 \
    X(equal_f64, f64, u64, a == b)                                                                 \
    X(less_f32, f32, u32, a < b)                                                                   \
    X(less_f64, f64, u64, a < b)                                                                   \
    X(at_most_f32, f32, u32, a <= b)                                                               \
    X(at_most_f64, f64, u64, a <= b)                                                               \
    X(apart_f32, f32, u32, (a < b) | (b < a))                                                      \
    X(apart_f64, f64, u64, (a < b) | (b < a))                                                      \
    X(ordered_f32, f32, u32, (a == a) & (b == b))                                                  \
    X(ordered_f64, f64, u64, (a == a) & (b == b))

/* Name, widths of the result, a, b and c. Each has a handler of its own. */
#define LANE_OTHER(X)                                                                              \
    X(splat32, NARROW, NONE, NONE, NONE)                                                           \
    X(splat64, WIDE, NONE, NONE, NONE)                                                             \
    X(block_index, NARROW, NONE, NONE, NONE)                                                       \
    X(f32_from_f16, NARROW, NARROW, NONE, NONE)                                                    \
    X(f16_from_f32, NARROW, NARROW, NONE, NONE)                                                    \
    X(splat_predicate, PREDICATE, NONE, NONE, NONE)                                                \
    X(select32, NARROW, NARROW, NARROW, PREDICATE)                                                 \
    X(select64, WIDE, WIDE, WIDE, PREDICATE)                                                       \
    X(move_predicate, PREDICATE, PREDICATE, NONE, NONE)                                            \
    X(and_predicate, PREDICATE, PREDICATE, PREDICATE, NONE)                                        \
    X(or_predicate, PREDICATE, PREDICATE, PREDICATE, NONE)                                         \
    X(xor_predicate, PREDICATE, PREDICATE, PREDICATE, NONE)

/* clang-format on */

#define LANE_OPS(X) LANE_UNARY(X) LANE_BINARY(X) LANE_TERNARY(X) LANE_COMPARE(X) LANE_OTHER(X)

#endif
