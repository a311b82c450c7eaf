#include "soft/engine/translate/small_floats.h"

#include <math.h>

struct format {
    int exponent_bits, fraction_bits;
    int padding;      /* zero bits below the fraction */
    uint32_t largest; /* finite; the next pattern is infinity, or NaN for e4m3 */
};

static const struct format formats[] = {
    [PTX_F16] = {5, 10, 0, 0x7bff},    [PTX_BF16] = {8, 7, 0, 0x7f7f},
    [PTX_TF32] = {8, 10, 13, 0x3fbff}, [PTX_E4M3] = {4, 3, 0, 0x7e},
    [PTX_E5M2] = {5, 2, 0, 0x7b},
};

/* The exponent of the smallest normal number. */
static int lowest_exponent(struct format format)
{
    return 2 - (1 << (format.exponent_bits - 1));
}

uint32_t small_float_encode(long double number, enum ptx_type type, enum rounding rounding,
                            bool finite)
{
    struct format format = formats[type];
    uint32_t sign_bit = 1U << (format.exponent_bits + format.fraction_bits);
    if (isnan(number))
        return (sign_bit - 1) << format.padding;
    bool negative = signbit(number);
    bool inward = rounding == ROUND_ZERO || rounding == (negative ? ROUND_UP : ROUND_DOWN);
    uint32_t sign = negative ? sign_bit : 0, overflow = format.largest + !finite;
    if (isinf(number) || number == 0)
        return (sign | (number == 0 ? 0 : overflow)) << format.padding;

    int exponent = ilogbl(number);
    exponent = exponent < lowest_exponent(format) ? lowest_exponent(format) : exponent;
    long double scaled = ldexpl(fabsl(number), format.fraction_bits - exponent);
    long double rounded = rounding == ROUND_NEAREST        ? rintl(scaled)
                          : rounding == ROUND_NEAREST_AWAY ? roundl(scaled)
                          : inward                         ? floorl(scaled)
                                                           : ceill(scaled);
    /* The leading one of a normal number adds to the exponent, as does a carry out of the rounding.
     */
    uint32_t bits = ((uint32_t)(exponent - lowest_exponent(format)) << format.fraction_bits) +
                    (uint32_t)rounded;
    if (bits > format.largest)
        bits = inward ? format.largest : overflow;
    return (sign | bits) << format.padding;
}

float small_float_decode(uint32_t bits, enum ptx_type type)
{
    struct format format = formats[type];
    uint32_t sign_bit = 1U << (format.exponent_bits + format.fraction_bits);
    uint32_t magnitude = bits >> format.padding & (sign_bit - 1), one = 1U << format.fraction_bits;
    int exponent = (int)(magnitude >> format.fraction_bits);
    float number =
        ldexpf((float)(exponent ? one + magnitude % one : magnitude),
               (exponent ? exponent - 1 : 0) + lowest_exponent(format) - format.fraction_bits);
    if (magnitude > format.largest)
        number = magnitude % one ? NAN : INFINITY;
    return bits >> format.padding & sign_bit ? -number : number;
}
