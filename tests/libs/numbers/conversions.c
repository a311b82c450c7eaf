#include "support/unit.h"

#include <complex.h>
#include <math.h>

#include "base/macros.h"
#include "libs/numbers/numbers.h"

static const struct format {
    int type, fraction, bias;
    unsigned largest;
} formats[] = {{CUDA_R_16F, 10, 15, 0x7bff},
               {CUDA_R_16BF, 7, 127, 0x7f7f},
               {CUDA_R_8F_E4M3, 3, 7, 0x7e},
               {CUDA_R_8F_E5M2, 2, 15, 0x7b}};

static double value_of(const struct format *format, unsigned bits)
{
    int exponent = bits >> format->fraction, one = 1 << format->fraction;
    return ldexp(bits % one + (exponent ? one : 0),
                 (exponent ? exponent : 1) - format->bias - format->fraction);
}

static unsigned bits_of(int type, double value)
{
    uint32_t bits = 0;
    numbers_set(&bits, type, value);
    return bits;
}

static void every_small_float_has_its_value_and_rounds_once_to_even(void **state)
{
    for (const struct format *at = formats; at < formats + ARRAY_SIZE(formats); at++) {
        unsigned sign = 1U << (8 * numbers_size(at->type) - 1);
        for (unsigned bits = 0; bits < at->largest; bits++) {
            double value = value_of(at, bits), middle = (value + value_of(at, bits + 1)) / 2;
            assert_true(numbers_get(&bits, at->type) == value);
            assert_true(numbers_get(&(unsigned){bits | sign}, at->type) == -value);
            assert_int_equal(bits_of(at->type, -value), bits | sign);
            assert_int_equal(bits_of(at->type, middle), bits + bits % 2);
            assert_int_equal(bits_of(at->type, nextafter(middle, 0)), bits);
            assert_int_equal(bits_of(at->type, nextafter(middle, INFINITY)), bits + 1);
        }
        assert_true(isnan(creal(numbers_get(&(unsigned){bits_of(at->type, NAN)}, at->type))));
    }
}

static void only_integers_and_eight_bit_floats_saturate(void **state)
{
    assert_int_equal(bits_of(CUDA_R_16F, 65520), 0x7c00);
    assert_int_equal(bits_of(CUDA_R_16BF, 1e300), 0x7f80);
    assert_int_equal(bits_of(CUDA_R_8F_E4M3, -INFINITY), 0xfe);
    assert_int_equal(bits_of(CUDA_R_8F_E5M2, 1e9), 0x7b);
    assert_int_equal(bits_of(CUDA_R_8I, -300), 0x80);
    assert_int_equal(bits_of(CUDA_R_8U, 2.5), 2);
    assert_int_equal(bits_of(CUDA_R_32I, 1e10), INT32_MAX);
    assert_int_equal(bits_of(CUDA_R_32I, NAN), 0);
    assert_int_equal(numbers_size(CUDA_R_4I), 0);
    assert_int_equal(numbers_size(-1), 0);
}

static void arrays_convert_as_their_elements_do(void **state)
{
    static const int types[] = {CUDA_R_64F,     CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF, CUDA_R_8F_E4M3,
                                CUDA_R_8F_E5M2, CUDA_R_8I,  CUDA_R_8U,  CUDA_R_32I,  CUDA_C_64F,
                                CUDA_C_32F,     CUDA_C_16F, CUDA_C_8I};
    enum {
        COUNT = 301
    };
    static _Alignas(8) char from[COUNT * 16], to[COUNT * 16], one[16];
    for (size_t pair = 0; pair < ARRAY_SIZE(types) * ARRAY_SIZE(types); pair++) {
        int from_type = types[pair / ARRAY_SIZE(types)], to_type = types[pair % ARRAY_SIZE(types)];
        size_t from_size = numbers_size(from_type), to_size = numbers_size(to_type);
        for (int i = 0; i < COUNT; i++)
            numbers_set(from + i * from_size, from_type, sin(i) * exp(i % 30 - 12) + i * I);
        numbers_convert(to, to_type, from, from_type, COUNT);
        for (int i = 0; i < COUNT; i++) {
            numbers_set(one, to_type, numbers_get(from + i * from_size, from_type));
            assert_memory_equal(to + i * to_size, one, to_size);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_small_float_has_its_value_and_rounds_once_to_even),
        cmocka_unit_test(only_integers_and_eight_bit_floats_saturate),
        cmocka_unit_test(arrays_convert_as_their_elements_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
