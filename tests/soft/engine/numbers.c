/* Arithmetic on many random inputs, against independent definitions in C. */
#include <fenv.h>
#include <math.h>

#include "soft/engine/rig.h"

#define COUNT 8192

static uint32_t *results(void)
{
    return rig.words + 3 * COUNT;
}

/* The code reads %r1 to %r3, which come from three arrays of COUNT words, and writes %r0. */
static void run_on_inputs(const char *code)
{
    RUN(text("ld.u32 %%r1, [%%mine]; ld.u32 %%r2, [%%mine+%d]; ld.u32 %%r3, [%%mine+%d]; %s; "
             "st.u32 [%%mine+%d], %%r0;",
             4 * COUNT, 8 * COUNT, code, 12 * COUNT),
        .blocks = COUNT / 256, .threads = 256);
}

/* Numbers of every length, so that small ones are as common as large ones. */
static void fill_integers(uint64_t seed)
{
    for (int i = 0; i < 3 * COUNT; i++)
        rig.words[i] = (uint32_t)((int64_t)random_next(&seed) >> (32 + random_below(&seed, 32)));
}

static void division_by_way_of_doubles_is_exact(void **state)
{
    fill_integers(1);
    run_on_inputs("div.u32 %r0, %r1, %r2");
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(results()[i],
                         rig.words[COUNT + i] ? rig.words[i] / rig.words[COUNT + i] : UINT32_MAX);
    run_on_inputs("rem.s32 %r0, %r1, %r2");
    for (int i = 0; i < COUNT; i++)
        if (rig.words[COUNT + i])
            assert_int_equal((int32_t)results()[i],
                             (int64_t)(int32_t)rig.words[i] % (int32_t)rig.words[COUNT + i]);
}

static void bit_counts_match_the_hosts(void **state)
{
    fill_integers(2);
    run_on_inputs("popc.b32 %r4, %r1; clz.b32 %r5, %r1; mad.lo.u32 %r0, %r5, 64, %r4");
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(results()[i], 64 * (rig.words[i] ? __builtin_clz(rig.words[i]) : 32) +
                                           __builtin_popcount(rig.words[i]));
}

/* With infinity one step above the largest number, as rounding sees it. */
static double half_value(uint32_t bits)
{
    int exponent = (int)(bits >> 10 & 31);
    double size = exponent ? ldexp(1024 + (bits & 1023), exponent - 25) : ldexp(bits & 1023, -24);
    return bits & 0x8000 ? -size : size;
}

/* By searching for the two halves around the number. */
static uint32_t to_half(double number, int rounding)
{
    uint32_t sign = signbit(number) ? 0x8000 : 0, below = 0;
    for (uint32_t step = 0x4000; step; step /= 2)
        if (below + step < 0x7c00 && half_value(below + step) <= fabs(number))
            below += step;
    double under = fabs(number) - half_value(below), over = half_value(below + 1) - fabs(number);
    bool outward = rounding == FE_TONEAREST
                       ? over < under || (over == under && below % 2)
                       : under > 0 && rounding == (sign ? FE_DOWNWARD : FE_UPWARD);
    return sign | (below + outward);
}

static void floats_become_halves_in_every_rounding_mode(void **state)
{
    const char *names[] = {"rn", "rz", "rm", "rp"};
    const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    uint64_t seed = 3;
    for (int i = 0; i < COUNT; i++) /* few digits, so that there are many ties */
        rig.floats[i] = ldexpf((float)random_below(&seed, 1 << 14) - (1 << 13),
                               (int)random_below(&seed, 48) - 40);
    for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++) {
        run_on_inputs(text("cvt.%s.f16.f32 %%h0, %%r1; cvt.u32.u16 %%r0, %%h0", names[mode]));
        for (int i = 0; i < COUNT; i++)
            assert_int_equal(results()[i], to_half(rig.floats[i], modes[mode]));
    }
}

static void a_half_fma_rounds_once(void **state)
{
    uint64_t seed = 4;
    for (int i = 0; i < 3 * COUNT; i++)
        rig.words[i] = random_below(&seed, 0x7c00) | random_below(&seed, 2) << 15;
    run_on_inputs("fma.rn.f16x2 %r0, %r1, %r2, %r3");
    for (int i = 0; i < COUNT; i++) {
        double exact = half_value(rig.words[i]) * half_value(rig.words[COUNT + i]) +
                       half_value(rig.words[2 * COUNT + i]);
        assert_int_equal(results()[i], to_half(exact, FE_TONEAREST));
    }
}

static void approximations_keep_the_manuals_error_bounds(void **state)
{
    const struct {
        const char *opcode;
        double (*exact)(double);
        float low, high;
        double relative, absolute;
    } functions[] = {
        {"ex2", exp2, -126, 127, 0x1p-22, 0}, {"lg2", log2, 0.5F, 2, 0, 0x1p-22},
        {"lg2", log2, 2, 1e30F, 0x1p-22, 0},  {"sin", sin, -300, 300, 0, 0x1p-22},
        {"cos", cos, -300, 300, 0, 0x1p-22},  {"tanh", tanh, -9, 9, 0x1p-11, 0},
    };
    uint64_t seed = 5;
    for (size_t f = 0; f < ARRAY_SIZE(functions); f++) {
        for (int i = 0; i < COUNT; i++)
            rig.floats[i] = functions[f].low + (functions[f].high - functions[f].low) *
                                                   (float)random_below(&seed, 1 << 24) / (1 << 24);
        run_on_inputs(text("%s.approx.f32 %%r0, %%r1", functions[f].opcode));
        for (int i = 0; i < COUNT; i++) {
            double exact = functions[f].exact(rig.floats[i]), got = rig.floats[3 * COUNT + i];
            if (!(fabs(got - exact) <= functions[f].absolute + functions[f].relative * fabs(exact)))
                fail_msg("%s(%a) = %a, not %a", functions[f].opcode, rig.floats[i], got, exact);
        }
    }
}

static void the_callers_rounding_mode_neither_counts_nor_changes(void **state)
{
    fesetround(FE_UPWARD);
    RUN("add.f32 %r0, 1.0, 0f00000001; st.u32 [%data], %r0;");
    int after = fegetround();
    fesetround(FE_TONEAREST);
    assert_int_equal(after, FE_UPWARD);
    assert_int_equal(rig.words[0], 0x3f800000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(division_by_way_of_doubles_is_exact),
        RIG_TEST(bit_counts_match_the_hosts),
        RIG_TEST(floats_become_halves_in_every_rounding_mode),
        RIG_TEST(a_half_fma_rounds_once),
        RIG_TEST(approximations_keep_the_manuals_error_bounds),
        RIG_TEST(the_callers_rounding_mode_neither_counts_nor_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
