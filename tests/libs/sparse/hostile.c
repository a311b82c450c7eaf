/* The fuzz target on seeded input. It aborts where an operation strays from its arrays. */
#include "support/unit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
extern unsigned operands_finished, operands_failed;

static void any_indices_and_sizes_stay_inside_their_arrays(void **state)
{
    uint64_t seed = 1, words[64];
    assert_non_null(freopen("/dev/null", "w", stderr));
    for (int run = 0; run < 30000; run++) {
        for (size_t i = 0; i < 64; i++)
            words[i] = random_next(&seed);
        LLVMFuzzerTestOneInput((const uint8_t *)words, sizeof words);
    }
    printf("%u finished, %u failed\n", operands_finished, operands_failed);
    assert_true(operands_finished > 1000 && operands_failed > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_indices_and_sizes_stay_inside_their_arrays)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
