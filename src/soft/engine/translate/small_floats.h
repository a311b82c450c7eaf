/* Floating-point formats narrower than f32, one number at a time and in every rounding mode. */
#ifndef KERF_SOFT_ENGINE_TRANSLATE_SMALL_FLOATS_H
#define KERF_SOFT_ENGINE_TRANSLATE_SMALL_FLOATS_H

#include "cuda/ptx/ptx.h"

/* In the order of "rn rz rm rp rna". */
enum rounding {
    ROUND_NEAREST,
    ROUND_ZERO,
    ROUND_DOWN,
    ROUND_UP,
    ROUND_NEAREST_AWAY
};

/* The type is f16, bf16, tf32, e4m3 or e5m2. With `finite`, an overflow gives the largest number.
 */
uint32_t small_float_encode(long double number, enum ptx_type type, enum rounding rounding,
                            bool finite);
float small_float_decode(uint32_t bits, enum ptx_type type);

#endif
