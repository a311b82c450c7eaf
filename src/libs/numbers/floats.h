/* The bits of small floats, one number at a time, for loops that want them inlined. */
#ifndef KERF_LIBS_NUMBERS_FLOATS_H
#define KERF_LIBS_NUMBERS_FLOATS_H

#include <math.h>
#include <stdint.h>

union floats_bits {
    uint32_t integer;
    float real;
};

/*
 * The magnitude of a number that is not a NaN, in a format with so many bits of fraction and this
 * bias, rounded to the nearest and then to even. The caller deals with overflow.
 */
static inline uint32_t floats_round(float real, unsigned fraction, unsigned bias)
{
    union floats_bits value = {.real = fabsf(real)};
    unsigned dropped = 23 - fraction;
    if (value.integer >= (128 - bias) << 23) {
        uint32_t bits = value.integer - ((127 - bias) << 23);
        return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
    }
    /* This float's last place is worth the format's smallest step, so the addition rounds. */
    union floats_bits large = {(128 - bias + dropped) << 23};
    value.real += large.real;
    return value.integer - large.integer;
}

static inline uint32_t floats_sign(float real, unsigned position)
{
    return (union floats_bits){.real = real}.integer >> 31 << position;
}

/* A subnormal half is never a subnormal float on the way, which a thread may be set to flush. */
static inline float floats_from_half(uint16_t half)
{
    uint32_t magnitude = half & 0x7fff;
    union floats_bits value = {(magnitude << 13) + ((magnitude >= 0x7c00 ? 224U : 112U) << 23)};
    if (magnitude < 0x400)
        value.real = (float)magnitude * 0x1p-24F;
    value.integer |= (uint32_t)(half & 0x8000) << 16;
    return value.real;
}

static inline uint16_t floats_to_half(float real)
{
    if (isnan(real))
        return 0x7fff;
    return floats_sign(real, 15) | (fabsf(real) >= 65520.0F ? 0x7c00 : floats_round(real, 10, 15));
}

static inline float floats_from_bfloat(uint16_t bfloat)
{
    return (union floats_bits){(uint32_t)bfloat << 16}.real;
}

static inline uint16_t floats_to_bfloat(float real)
{
    uint32_t bits = (union floats_bits){.real = real}.integer;
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static inline float floats_from_e4m3(uint8_t byte)
{
    uint16_t half = (byte & 0x80) << 8 | (byte & 0x7f) << 7;
    return (byte & 0x7f) == 0x7f ? NAN : floats_from_half(half) * 256;
}

static inline uint8_t floats_to_e4m3(float real)
{
    if (isnan(real))
        return 0x7f;
    return floats_sign(real, 7) | (fabsf(real) >= 448 ? 0x7e : floats_round(real, 3, 7));
}

static inline float floats_from_e5m2(uint8_t byte)
{
    return floats_from_half(byte << 8);
}

static inline uint8_t floats_to_e5m2(float real)
{
    if (isnan(real))
        return 0x7f;
    return floats_sign(real, 7) | (fabsf(real) >= 57344 ? 0x7b : floats_round(real, 2, 15));
}

#endif
