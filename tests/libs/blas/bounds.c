#include "support/unit.h"

#include <fcntl.h>
#include <unistd.h>

#include "libs/blas/hostile.h"

/* A NaN as a float and, twice, as a double. Arithmetic passes its fraction on. */
static const uint32_t mark = 0x7ffdbeef;

static bool guards_are_whole(void)
{
    for (size_t at = 0; at < sizeof arena; at += sizeof mark)
        if ((at < GUARD || at >= GUARD + MEMORY_SIZE) &&
            memcmp(arena + at, &mark, sizeof mark) != 0)
            return false;
    return true;
}

/* The guards are NaNs, so a stray read shows in the result. */
static void no_call_reads_or_writes_outside_the_devices_memory(void **state)
{
    int loud = dup(STDERR_FILENO), quiet = open("/dev/null", O_WRONLY);
    unsigned ran = 0, refused = 0, strayed = 0;
    uint64_t seed = 1;
    for (size_t at = 0; at < sizeof arena; at += sizeof mark)
        memcpy(arena + at, &mark, sizeof mark);
    dup2(quiet, STDERR_FILENO);
    for (int round = 0; round < 30000; round++) {
        uint8_t bytes[HOSTILE_BYTES];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = random_below(&seed, 256);
        memset(memory, round % 4 ? 0x3f : 0, MEMORY_SIZE);
        int result = run_hostile(bytes);
        ran += result == CUDA_SUCCESS;
        refused += result == CUDA_ERROR_ILLEGAL_ADDRESS;
        strayed += memmem(memory, MEMORY_SIZE, &mark, sizeof mark) != NULL;
    }
    dup2(loud, STDERR_FILENO);
    assert_in_range(ran, 5000, 30000);
    assert_in_range(refused, 1000, 30000);
    assert_int_equal(strayed, 0);
    assert_true(guards_are_whole());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_call_reads_or_writes_outside_the_devices_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
