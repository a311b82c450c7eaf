/* A stale handle names no later object, and those that have ended take bounded space. */
#include "libs/table/handles.h"

#include <malloc.h>

#include "base/macros.h"
#include "support/unit.h"

enum {
    KIND = 7,
    SIZE = 512
};

static void an_address_rests_while_thousands_of_objects_come_and_go(void **state)
{
    static void *ended[3000];
    for (size_t i = 0; i < ARRAY_SIZE(ended); i++) {
        ended[i] = handles_new(KIND, SIZE);
        for (size_t older = 0; older < i; older++)
            assert_ptr_not_equal(ended[older], ended[i]);
        assert_false(handles_end(KIND + 1, ended[i]));
        assert_true(handles_end(KIND, ended[i]));
    }
    assert_false(handles_is_live(KIND, ended[0]) || handles_end(KIND, ended[0]));
    assert_false(handles_is_live(KIND, NULL));
}

static void ended_objects_do_not_pile_up(void **state)
{
    size_t before = mallinfo2().uordblks;
    for (int i = 0; i < 10 * HANDLES_RESTING_SIZE / SIZE; i++)
        assert_true(handles_end(KIND, handles_new(KIND, SIZE)));
    assert_true(mallinfo2().uordblks < before + 2 * HANDLES_RESTING_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_rests_while_thousands_of_objects_come_and_go),
        cmocka_unit_test(ended_objects_do_not_pile_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
