/* One lane of arithmetic, written without branches so that loops over it become vector code. */
#ifndef KERF_SOFT_ENGINE_LANES_MATH_H
#define KERF_SOFT_ENGINE_LANES_MATH_H

#include <math.h>
#include <string.h>

#include "soft/engine/lanes/kit.h"

#define LANE_INLINE static inline __attribute__((always_inline))

#define F32_SIGN UINT32_C(0x80000000)
#define F32_EXPONENT UINT32_C(0x7f800000)
#define F32_NAN UINT32_C(0x7fffffff)
#define HALF_NAN 0x7fff

#define DEFINE_BIT_CAST(name, to, from)                                                            \
    LANE_INLINE to name(from value)                                                                \
    {                                                                                              \
        to result;                                                                                 \
        memcpy(&result, &value, sizeof result);                                                    \
        return result;                                                                             \
    }
DEFINE_BIT_CAST(f32_bits, u32, f32)
DEFINE_BIT_CAST(f64_bits, u64, f64)
DEFINE_BIT_CAST(as_f32, f32, u32)
DEFINE_BIT_CAST(as_f64, f64, u64)

LANE_INLINE u32 count_ones(u32 a)
{
    /* Not the usual subtraction, which compilers turn into a scalar instruction for each lane. */
    a = (a & 0x55555555) + (a >> 1 & 0x55555555);
    a = (a & 0x33333333) + (a >> 2 & 0x33333333);
    return ((a + (a >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

/* Those that lead. */
LANE_INLINE u32 count_zeros(u32 a)
{
    for (int shift = 1; shift < 32; shift *= 2)
        a |= a >> shift;
    return count_ones(~a);
}

LANE_INLINE u32 reverse(u32 a)
{
    a = (a >> 1 & 0x55555555) | (a & 0x55555555) << 1;
    a = (a >> 2 & 0x33333333) | (a & 0x33333333) << 2;
    a = (a >> 4 & 0x0f0f0f0f) | (a & 0x0f0f0f0f) << 4;
    return __builtin_bswap32(a);
}

/* No processor divides vectors of integers, but a double holds their quotient closely enough. */
LANE_INLINE u32 divide_s32(s32 a, s32 b)
{
    s32 quotient = (s32)((f64)a / ((u32)b + 1 < 2 ? 1 : b));
    return (b == -1 ? -(u32)quotient : (u32)quotient) | -(u32)(b == 0);
}

LANE_INLINE u32 permute(u32 a, u32 b, u32 selectors)
{
    u32 result = 0;
    for (int i = 0; i < 4; i++) {
        u32 selector = selectors >> 4 * i;
        u32 byte = (selector & 4 ? b : a) >> 8 * (selector & 3) & 0xff;
        result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

LANE_INLINE u32 field_u32(u32 a, u32 start, u32 length)
{
    u32 above = UINT32_MAX << (length & 31) & -(u32)(length < 32);
    return a >> (start & 31) & -(u32)(start < 32) & ~above;
}

/* A sign of 0x80 makes that side's bytes signed. */
LANE_INLINE u32 dot_bytes(u32 a, u32 b, u32 a_sign, u32 b_sign)
{
    u32 sum = 0;
    for (int shift = 0; shift < 32; shift += 8)
        sum +=
            (((a >> shift & 0xff) ^ a_sign) - a_sign) * (((b >> shift & 0xff) ^ b_sign) - b_sign);
    return sum;
}

LANE_INLINE f32 flush(f32 a)
{
    u32 bits = f32_bits(a);
    return as_f32(bits & F32_EXPONENT ? bits : bits & F32_SIGN);
}

/* The host's default NaN is negative, which printf would show. */
LANE_INLINE f32 canonical(f32 a)
{
    return as_f32(isnan(a) ? F32_NAN : f32_bits(a));
}

/* A number beats a NaN, and -0 is below +0. */
LANE_INLINE f32 min_f32(f32 a, f32 b)
{
    f32 least = (a < b) | isnan(b) ? a : b;
    return as_f32(f32_bits(least) | (a == b ? f32_bits(a) : 0));
}

LANE_INLINE f64 min_f64(f64 a, f64 b)
{
    f64 least = (a < b) | isnan(b) ? a : b;
    return as_f64(f64_bits(least) | (a == b ? f64_bits(a) : 0));
}

LANE_INLINE s32 s32_from_f32(f32 a)
{
    s32 inside = (s32)(fabsf(a) < 0x1p31F ? a : 0);
    return a >= 0x1p31F ? INT32_MAX : a <= -0x1p31F ? INT32_MIN : inside;
}

LANE_INLINE f32 f32_from_f16(u32 a)
{
    u32 magnitude = a & 0x7fff;
    u32 normal = (magnitude << 13) + ((127 - 15) << 23);
    u32 tiny = f32_bits((f32)(s32)magnitude * 0x1p-24F);
    u32 bits = magnitude >= 0x7c00 ? normal | F32_EXPONENT : magnitude < 0x400 ? tiny : normal;
    u32 quiet = magnitude > 0x7c00 ? 1U << 22 : 0; /* as the processor's own conversion does */
    return as_f32(bits | quiet | (a & 0x8000) << 16);
}

/* To the nearest even value. */
LANE_INLINE u32 f16_from_f32(f32 a)
{
    u32 magnitude = f32_bits(a) & ~F32_SIGN;
    u32 normal = (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* Next to 0.5 a float's last place is 2^-24, as a subnormal half's is. */
    u32 tiny = f32_bits(fabsf(a) + 0.5F) - f32_bits(0.5F);
    u32 bits = fabsf(a) < 0x1p-14F ? tiny : normal < 0x7c00 ? normal : 0x7c00;
    return isnan(a) ? HALF_NAN : bits | (f32_bits(a) >> 16 & 0x8000);
}

LANE_INLINE u32 bf16_from_f32(f32 a)
{
    u32 bits = f32_bits(a);
    return isnan(a) ? HALF_NAN : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#define TF32_MASK UINT32_C(0xffffe000)

/* To the nearest value, and ties away from zero. */
LANE_INLINE u32 tf32_from_f32(f32 a)
{
    return (isnan(a) ? ~F32_SIGN : f32_bits(a) + 0x1000) & TF32_MASK;
}

/* An inexact result gets an odd last bit, so that rounding it to 16 bits rounds only once. */
LANE_INLINE f32 fma_to_odd(f32 a, f32 b, f32 c)
{
    f64 product = (f64)a * b, sum = product + c;
    f64 c_part = sum - product;
    f64 lost = (product - (sum - c_part)) + (c - c_part);
    f32 nearest = (f32)sum;
    f64 error = ((sum - nearest) + lost) * copysign(1, sum);
    u32 toward_zero = f32_bits(nearest) - (error < 0);
    return as_f32(toward_zero | (error < 0) | (error > 0));
}

LANE_INLINE f32 approximate_exp2(f32 a)
{
    f32 bounded = a > -160 ? (a < 160 ? a : 160) : -160;
    f32 whole = rintf(bounded), x = (bounded - whole) * (f32)M_LN2;
    f32 tail = 1.F / 6 + x * (1.F / 24 + x * (1.F / 120 + x * (1.F / 720 + x * (1.F / 5040))));
    f32 power = 1 + (x + x * x * (0.5F + x * tail));
    /* Two steps reach the subnormal numbers and infinity. */
    s32 first = (s32)whole / 2, second = (s32)whole - first;
    power = power * as_f32((u32)(first + 127) << 23) * as_f32((u32)(second + 127) << 23);
    return isnan(a) ? as_f32(F32_NAN) : power;
}

LANE_INLINE f32 approximate_log2(f32 a)
{
    bool tiny = a < 0x1p-126F;
    u32 bits = f32_bits(tiny ? a * 0x1p24F : a);
    s32 exponent = (s32)(bits - f32_bits((f32)M_SQRT1_2)) >> 23;
    f32 mantissa = as_f32(bits - ((u32)exponent << 23));
    f32 s = (mantissa - 1) / (mantissa + 1), z = s * s;
    f32 atanh = s + s * z * (1.F / 3 + z * (1.F / 5 + z * (1.F / 7 + z * (1.F / 9))));
    f32 result = (f32)(exponent - (tiny ? 24 : 0)) + atanh * (f32)(2 / M_LN2);
    return a > 0 ? (a < INFINITY ? result : a) : a == 0 ? -INFINITY : as_f32(F32_NAN);
}

LANE_INLINE f32 sine_of_turns(f64 turns)
{
    f64 part = turns - rint(turns);
    f64 x = (fabs(part) > 0.25 ? copysign(0.5, part) - part : part) * (2 * M_PI), z = x * x;
    f64 tail = 1. / 362880 - z * (1. / 39916800 - z * (1. / 6227020800));
    return canonical((f32)(x - x * z * (1. / 6 - z * (1. / 120 - z * (1. / 5040 - z * tail)))));
}

#endif
