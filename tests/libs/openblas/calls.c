#include "support/unit.h"

#include <complex.h>

#include "libs/openblas/openblas.h"

#ifndef KERF_SANITIZED
/* LAPACK's QR calls a routine of this name. */
EXPORT void dlarfg_(void)
{
    fail_msg("OpenBLAS called the program's BLAS");
}
#endif

static void openblas_keeps_to_its_own_routines(void **state)
{
    double a[] = {3, 4}, tau, work;
    int one = 1, two = 2, info;
    assert_true(OPENBLAS('d', "geqrf", &two, &one, a, &two, &tau, &work, &one, &info));
    assert_float_equal(a[0], -5, 1e-6);
}

static void the_letter_picks_the_name(void **state)
{
    float complex x = 2 * I, alpha = 1, real = 0, conjugated = 0;
    int one = 1;
    for (const char *letter = "sc"; *letter; letter++) {
        const void *vector = *letter == 's' ? (float *)&x + 1 : (float *)&x;
        assert_true(OPENBLAS(*letter, "ger/gerc", &one, &one, &alpha, vector, &one, vector, &one,
                             *letter == 's' ? &real : &conjugated, &one));
    }
    assert_true(real == 4 && conjugated == 4);
    assert_false(OPENBLAS('s', "nothing", &one));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(openblas_keeps_to_its_own_routines),
        cmocka_unit_test(the_letter_picks_the_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
