/* The fuzz target on its seeds, and on seeded mutations of them. */
#include <glob.h>

#include "cuda/ptx/mutate.h"
#include "soft/engine/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
extern unsigned fuzz_kernels_finished;

static void mutated_kernels_never_harm_the_host(void **state)
{
    glob_t seeds;
    unsigned rounds = 400;
    assert_int_equal(glob(text("%s/*.ptx", getenv("SEEDS")), 0, NULL, &seeds), 0);
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        char original[MUTATE_MAX] = "", mutant[MUTATE_MAX];
        FILE *file = fopen(seeds.gl_pathv[i], "r");
        assert_non_null(file);
        size_t length = fread(original, 1, sizeof original - 1, file);
        fclose(file);
        fuzz_kernels_finished = 0;
        LLVMFuzzerTestOneInput((const uint8_t *)original, length);
        if (fuzz_kernels_finished != 1)
            fail_msg("%s does not run", seeds.gl_pathv[i]);
        for (uint64_t seed = 0; seed < rounds; seed++)
            LLVMFuzzerTestOneInput((const uint8_t *)mutant, mutate(original, seed, mutant));
        /* Enough of them must get as far as running for this to mean something. */
        assert_in_range(fuzz_kernels_finished, rounds / 20, rounds);
    }
    globfree(&seeds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(mutated_kernels_never_harm_the_host)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
