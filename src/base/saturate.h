/* Arithmetic on sizes that stops at UINT64_MAX, where it would otherwise wrap to a small size. */
#ifndef KERF_BASE_SATURATE_H
#define KERF_BASE_SATURATE_H

#include "base/macros.h"

static inline uint64_t size_add(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static inline uint64_t size_subtract(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t size_multiply(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static inline uint64_t size_round_up(uint64_t bytes, uint64_t unit)
{
    return bytes > UINT64_MAX - unit ? UINT64_MAX : align_up(bytes, unit);
}

#endif
