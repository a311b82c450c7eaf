/* The marks by which exported memory is followed, on plain files. */
#include "share/hook/loans.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "support/unit.h"

static void a_mark_of_any_size_reads_back_and_lasts_as_long_as_a_copy(void **state)
{
    struct loan_file *files = NULL;
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        uint64_t bytes =
            (1 + random_below(&seed, UINT64_C(1) << random_below(&seed, 19))) * 2 * MIB;
        int exported = memfd_create("export", MFD_CLOEXEC), copy = dup(exported);
        assert_int_equal(loan_mark_of(copy).offset, 0);
        struct loan *loan = loan_make(&files, exported, bytes);
        assert_non_null(loan);
        close(exported);
        struct loan_mark mark = loan_mark_of(copy);
        assert_int_equal(mark.bytes, bytes);
        assert_true(loan_is_out(loan) && loan_is_paid(copy, mark));
        close(copy);
        assert_false(loan_is_out(loan));
        loan_end(&files, loan);
    }
    assert_null(files);
}

static void a_damaged_line_gives_a_whole_mark_or_none(void **state)
{
    static const char sound[] = "lock:\t1: OFDLCK ADVISORY  WRITE -1 00:01:7 "
                                "4611686018427387905 4611686018427388416\n";
    uint64_t seed = 1;
    assert_int_equal(loan_mark_in(sound).bytes, 2 * MIB);
    for (int round = 0; round < 20000; round++) {
        char line[sizeof sound];
        memcpy(line, sound, sizeof line);
        for (int change = 0; change < 3; change++)
            line[random_below(&seed, sizeof line - 1)] = "0199 -EOF"[random_below(&seed, 10)];
        struct loan_mark mark = loan_mark_in(line);
        assert_true(mark.offset >= 0 && !mark.offset == !mark.bytes && mark.bytes <= 2048 * GIB);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mark_of_any_size_reads_back_and_lasts_as_long_as_a_copy),
        cmocka_unit_test(a_damaged_line_gives_a_whole_mark_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
