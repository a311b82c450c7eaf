#include "support/unit.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "base/macros.h"
#include "libs/blas/device/execute.h"
#include "libs/blas/device/view.h"

enum {
    MEMORY_SIZE = 1024,
    GUARD = 64 * 1024
};

static _Alignas(8) char arena[GUARD + MEMORY_SIZE + GUARD];
static char *const memory = arena + GUARD;

static bool allows(void *unused, uint64_t address, uint64_t size, bool writing)
{
    return address >= (uintptr_t)memory && address + size <= (uintptr_t)memory + MEMORY_SIZE;
}

static uint16_t narrowed(float value, int type)
{
    uint16_t bits;
    view_convert(&(struct view){(char *)&bits, 1, 1, 1, type},
                 &(struct view){(char *)&value, 1, 1, 1, CUDA_R_32F});
    return bits;
}

static float widened(uint16_t bits, int type)
{
    return (float)view_get(&(struct view){(char *)&bits, 1, 1, 1, type}, 0);
}

static void every_half_size_number_comes_back_and_ties_go_to_even(void **state)
{
    assert_true(widened(0x3c00, CUDA_R_16F) == 1 && widened(1, CUDA_R_16F) == 0x1p-24F);
    assert_true(widened(0xbf80, CUDA_R_16BF) == -1);
    assert_int_equal(narrowed(65520, CUDA_R_16F), 0x7c00);
    const int types[] = {CUDA_R_16F, CUDA_R_16BF};
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        for (uint32_t bits = 0; bits < UINT16_MAX; bits++) {
            float value = widened(bits, types[i]), next = widened(bits + 1, types[i]);
            uint16_t back = narrowed(value, types[i]);
            assert_true(isnan(value) ? isnan(widened(back, types[i])) : back == bits);
            if (isfinite(value) && isfinite(next))
                assert_int_equal(narrowed((float)(((double)value + next) / 2), types[i]),
                                 bits + (bits & 1));
        }
    }
}

static int64_t random_size(uint64_t *seed)
{
    static const int64_t odd[] = {-1, -3, 0, 40, 300, INT32_MAX, INT64_MAX, INT64_MIN};
    return random_below(seed, 16) ? (int64_t)random_below(seed, 6) + 1
                                  : odd[random_below(seed, ARRAY_SIZE(odd))];
}

static struct blas_task random_task(uint64_t *seed)
{
    static const int types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_16BF};
    int type = types[random_below(seed, 4)];
    struct blas_task task = {.kind = random_below(seed, BLAS_KINDS),
                             .flags = random_below(seed, 8) ? 0 : random_below(seed, 4),
                             .m = random_size(seed),
                             .n = random_size(seed),
                             .k = random_size(seed),
                             .batch = random_below(seed, 3),
                             .compute = type == CUDA_R_64F ? BLAS_COMPUTE_64F : BLAS_COMPUTE_32F,
                             .epilogue = random_below(seed, 8),
                             .side = random_below(seed, 2),
                             .alpha = random_below(seed, 4) ? 0x3ff000003f800000 : 0,
                             .beta = random_below(seed, 2) ? 0x3ff000003f800000 : 0};
    for (int role = 0; role < BLAS_ROLES; role++)
        task.operands[role] =
            (struct blas_operand){(uintptr_t)memory + 8 * random_below(seed, MEMORY_SIZE / 8),
                                  random_below(seed, 2) ? 6 : random_size(seed), random_size(seed),
                                  random_below(seed, 8) ? type : CUDA_R_32F, random_below(seed, 2)};
    return task;
}

static bool guards_are_whole(void)
{
    static char expected[GUARD];
    memset(expected, 0xff, GUARD);
    return !memcmp(arena, expected, GUARD) && !memcmp(memory + MEMORY_SIZE, expected, GUARD);
}

/* The guards are NaNs and the memory is zero, so a stray read shows in the result. */
static void no_task_reads_or_writes_outside_the_devices_memory(void **state)
{
    int loud = dup(STDERR_FILENO), quiet = open("/dev/null", O_WRONLY);
    unsigned ran = 0, refused = 0, strayed = 0;
    uint64_t seed = 1;
    memset(arena, 0xff, sizeof arena);
    dup2(quiet, STDERR_FILENO);
    for (int round = 0; round < 20000; round++) {
        struct blas_task task = random_task(&seed);
        task.diagonal = 1;
        memset(memory, 0, MEMORY_SIZE);
        CUresult result = blas_execute(&task, &(struct blas_memory){.allows = allows});
        ran += result == CUDA_SUCCESS;
        refused += result == CUDA_ERROR_ILLEGAL_ADDRESS;
        strayed += memchr(memory, 0xff, MEMORY_SIZE) != NULL;
    }
    dup2(loud, STDERR_FILENO);
    assert_true(ran > 2000 && refused > 200);
    assert_true(!strayed && guards_are_whole());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_half_size_number_comes_back_and_ties_go_to_even),
        cmocka_unit_test(no_task_reads_or_writes_outside_the_devices_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
