#include <sys/mman.h>

#include "remote/worker/rig.h"
#include "support/unit.h"

static void what_a_driver_maps_falls_inside_the_clients_arena(void **state)
{
    struct region arena = {33 * 1024 * GIB, 1024 * GIB};
    assert_int_equal(driver_start(arena), CUDA_SUCCESS);
    for (uint64_t size = 2 * MIB; size <= 128 * GIB; size *= 2) {
        void *mapped = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_in_range((uint64_t)mapped, arena.start, arena.start + arena.size - size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_driver_maps_falls_inside_the_clients_arena),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
