/* The few things that a compiler does not find by itself: moving between lanes and bit masks. */
#ifndef KERF_SOFT_ENGINE_LANES_VECTOR_H
#define KERF_SOFT_ENGINE_LANES_VECTOR_H

#include <stdalign.h>

#include "soft/engine/lanes/math.h"

#if defined(__AVX512F__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

/* A result is written to its own register, or to one that it reads lane by lane. */
#ifdef __clang__
#define INDEPENDENT /* its pragma warns about the loops that must stay scalar */
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

typedef u32 vector_u32 __attribute__((vector_size(VECTOR_BYTES)));
typedef u64 vector_u64 __attribute__((vector_size(VECTOR_BYTES)));
typedef s32 vector_s32 __attribute__((vector_size(VECTOR_BYTES)));
typedef s64 vector_s64 __attribute__((vector_size(VECTOR_BYTES)));
typedef f32 vector_f32 __attribute__((vector_size(VECTOR_BYTES)));
typedef f64 vector_f64 __attribute__((vector_size(VECTOR_BYTES)));

typedef u32 loose_vector __attribute__((vector_size(VECTOR_BYTES), aligned(1)));

#define VECTOR_LANES(type) ((int)(VECTOR_BYTES / sizeof(type)))

#define FOUR_FROM(f, n) f(n), f((n) + 1), f((n) + 2), f((n) + 3)
#define EIGHT_FROM(f, n) FOUR_FROM(f, n), FOUR_FROM(f, (n) + 4)
#define EACH_LANE(f) EIGHT_FROM(f, 0), EIGHT_FROM(f, 8), EIGHT_FROM(f, 16), EIGHT_FROM(f, 24)
#define LANE_NUMBER(n) (n)
#define LANE_MASK(n) (UINT32_C(1) << (n))
static alignas(64) const u32 numbers_u32[LANES] = {EACH_LANE(LANE_NUMBER)};
static alignas(64) const u64 numbers_u64[LANES] = {EACH_LANE(LANE_NUMBER)};
static alignas(64) const u32 masks_u32[LANES] = {EACH_LANE(LANE_MASK)};
static alignas(64) const u64 masks_u64[LANES] = {EACH_LANE(LANE_MASK)};

/* The bits of a comparison's result, whose lanes are all ones or all zeros. */
LANE_INLINE u32 mask_of_u32(vector_u32 truth)
{
#if VECTOR_BYTES == 64
    return _mm512_movepi32_mask((__m512i)truth);
#elif VECTOR_BYTES == 32
    return _mm256_movemask_ps((__m256)truth);
#else
    truth &= *(const vector_u32 *)masks_u32;
    return truth[0] | truth[1] | truth[2] | truth[3];
#endif
}

LANE_INLINE u32 mask_of_u64(vector_u64 truth)
{
#if VECTOR_BYTES == 64
    return _mm512_movepi64_mask((__m512i)truth);
#elif VECTOR_BYTES == 32
    return _mm256_movemask_pd((__m256d)truth);
#else
    return (truth[0] & 1) | (truth[1] & 2);
#endif
}

LANE_INLINE bool is_zero(vector_u64 bits)
{
#if VECTOR_BYTES == 64
    return _mm512_test_epi64_mask((__m512i)bits, (__m512i)bits) == 0;
#elif VECTOR_BYTES == 32
    return _mm256_testz_si256((__m256i)bits, (__m256i)bits);
#else
    return (bits[0] | bits[1]) == 0;
#endif
}

/* select_T: the lanes of `yes` that `mask` names, and the others of `no`. */
#if VECTOR_BYTES == 64
#define SELECT_VECTOR(type, bits, mask, i, yes, no)                                                \
    (vector_##type) _mm512_mask_blend_epi##bits((mask) >> (i)*VECTOR_LANES(type), (__m512i)(no),   \
                                                (__m512i)(yes))
#else
#define SELECT_VECTOR(type, bits, mask, i, yes, no)                                                \
    ((yes) ^                                                                                       \
     (((yes) ^ (no)) & (vector_##type)((((const vector_##type *)masks_##type)[i] & (mask)) == 0)))
#endif

/* steps_T: whether `count` values, a multiple of 16, go up by `step` from the first. */
#define DEFINE_VECTOR_HELPERS(type, bits)                                                          \
    LANE_INLINE void select_##type(void *out, const void *yes, const void *no, u32 mask)           \
    {                                                                                              \
        const vector_##type *yeses = yes, *noes = no;                                              \
        for (int i = 0; i < LANES / VECTOR_LANES(type); i++)                                       \
            ((vector_##type *)out)[i] = SELECT_VECTOR(type, bits, mask, i, yeses[i], noes[i]);     \
    }                                                                                              \
    LANE_INLINE bool steps_##type(const type *values, int count, type step)                        \
    {                                                                                              \
        const vector_##type *have = (const void *)values, *numbers = (const void *)numbers_##type; \
        vector_##type wrong = {0};                                                                 \
        for (int i = 0; i < count / VECTOR_LANES(type); i++)                                       \
            wrong |= have[i] ^ (numbers[i] * step + values[0]);                                    \
        return is_zero((vector_u64)wrong);                                                         \
    }
DEFINE_VECTOR_HELPERS(u32, 32)
DEFINE_VECTOR_HELPERS(u64, 64)

#endif
