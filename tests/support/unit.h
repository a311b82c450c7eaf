/* cmocka with the headers that it needs, and a seeded generator for property tests. */
#ifndef KERF_TESTS_SUPPORT_UNIT_H
#define KERF_TESTS_SUPPORT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#ifdef __clang_analyzer__
/* The analyser cannot see that a failed assertion leaves the test. */
#undef assert_true
#undef assert_non_null
#undef assert_int_equal
#define assert_true(condition) ((condition) ? (void)0 : abort())
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#endif

/* The only way to skip, so that scripts/skips hears of it: see tests/support/conditions.py. */
#undef skip
#define MACHINE_LACKS(what)                                                                        \
    do {                                                                                           \
        FILE *record = fopen(getenv("TEST_SKIPS") ? getenv("TEST_SKIPS") : "/dev/stdout", "a");    \
        assert_non_null(record);                                                                   \
        fprintf(record, "%s:%d\tthis machine lacks %s\n", __FILE__, __LINE__, what);               \
        fclose(record);                                                                            \
        _skip(__FILE__, __LINE__);                                                                 \
    } while (0)

/* The next number of the sequence that `*seed` stands for (SplitMix64). */
static inline uint64_t random_next(uint64_t *seed)
{
    uint64_t mixed = *seed += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    return random_next(seed) % bound;
}

#endif
