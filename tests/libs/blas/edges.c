/*
 * Each operand lies right against a page without access, as the last in a mapping of the device
 * may. Some of OpenBLAS's kernels load more than they use.
 */
#include "support/unit.h"

#include <sys/mman.h>

#include "libs/blas/compute/run.h"
#include "libs/blas/exported.h"

enum {
    ROOM = 512 * 1024,
    ROLES = BLAS_INFO + 1,
    ROUNDS = 800
};

static const int types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
static char *mapping;
static uint64_t seed = 1;

static bool allows(const struct native_device *device, uint64_t address, uint64_t size,
                   bool writing)
{
    return true;
}

static bool is_aborted(const struct native_device *device)
{
    return false;
}

static int draw(int bound)
{
    return (int)random_below(&seed, bound);
}

static char *room_of(int role)
{
    return mapping + (2 * role + 1) * (size_t)ROOM;
}

static struct blas_task draw_task(enum blas_routine routine, int type)
{
    int most = draw(16) ? 8 : draw(3) ? 40 : 170;
    bool turns = routine < BLAS_GETRI;
    struct blas_task task = {.name = "a test",
                             .routine = routine,
                             .type = type,
                             .has_device_scalars = true,
                             .trans_a = turns * draw(3),
                             .trans_b = draw(3),
                             .side = draw(2),
                             .fill = draw(2),
                             .diagonal = draw(2),
                             .m = 1 + draw(most),
                             .n = 1 + draw(most),
                             .k = 1 + draw(most),
                             .below = draw(4),
                             .above = draw(4),
                             .batch = 1};
    /* Planning finds the shapes, and then each operand gets its own step and place. */
    for (int role = 0; role < ROLES; role++)
        task.operands[role] = (struct blas_operand){room_of(role), ROOM, .type = BLAS_IMPLIED};
    return task;
}

static void place(struct blas_operand *operand, int role, bool is_last)
{
    bool is_vector = operand->form == BLAS_VECTOR;
    operand->step = (is_vector ? 1 : operand->rows) + draw(2) * draw(4);
    int64_t count = is_vector ? (operand->rows - 1) * operand->step + 1
                              : (operand->columns - 1) * operand->step + operand->rows;
    size_t size = numbers_size(operand->type);
    char *start = room_of(role) + (is_last ? ROOM - count * size : 0);
    for (int64_t at = 0; at < count; at++)
        numbers_set(start + at * size, operand->type, role == BLAS_PIVOTS ? at + 1 : 1 + draw(9));
    operand->address = start;
}

static void no_routine_loads_beyond_an_operand(void **state)
{
    const struct native_device device = {.allows = allows, .is_aborted = is_aborted};
    int ran = 0;
    for (int round = 0; round < ROUNDS * BLAS_MATMUL * 4; round++) {
        struct blas_task task = draw_task(round / 4 % BLAS_MATMUL, types[round % 4]);
        if (!is_exported(task.routine, task.type) || blas_plan(&task, &(const char *){0}))
            continue;
        bool is_last = draw(4);
        for (int role = 0; role < ROLES; role++)
            if (task.operands[role].access)
                place(&task.operands[role], role, is_last);
        assert_int_equal(run_task(&task, &device), CUDA_SUCCESS);
        ran++;
    }
    assert_true(ran > ROUNDS * BLAS_MATMUL * 3);
}

int main(void)
{
    mapping =
        mmap(NULL, (2 * ROLES + 1) * (size_t)ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int role = 0; role < ROLES; role++)
        if (mapping == MAP_FAILED || mprotect(room_of(role), ROOM, PROT_READ | PROT_WRITE))
            return 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_routine_loads_beyond_an_operand)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
