#include "cuda/visible.h"

#include <errno.h>

#include "base/macros.h"
#include "soft/driver/machine/hardware.h"
#include "support/unit.h"

static void visible_devices_follow_the_rules_of_cuda(void **state)
{
    static const char *const cases[][2] = {
        {NULL, "012"},
        {"", ""},
        {"-1", ""},
        {"2,0", "20"},
        {" 1, 2", "12"},
        {"1,7,0", "1"},
        {"GPU-50f70002,0", "20"},
        {"GPU-50f7", ""},
        {"GPU-50f70001-6b65-7266-8000-736f66740001", "1"},
    };
    unsigned indexes[HARDWARE_DEVICES_MAX];
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        int count = visible_devices(cases[i][0], 3, hardware_uuid, indexes);
        assert_int_equal(count, strlen(cases[i][1]));
        for (int k = 0; k < count; k++)
            assert_int_equal(indexes[k], cases[i][1][k] - '0');
    }
    assert_int_equal(visible_devices("1,GPU-50f70001", 3, hardware_uuid, indexes), -EINVAL);
}

static void any_list_names_only_devices_that_exist(void **state)
{
    static const char *const words[] = {
        "0", "1", "15", "16", ",", " ", "-", "GPU-", "50f7000", "f", "99999999999999999999"};
    uint64_t seed = 2;
    for (int round = 0; round < 5000; round++) {
        char list[256] = "", *end = list;
        unsigned indexes[HARDWARE_DEVICES_MAX],
            count = random_below(&seed, HARDWARE_DEVICES_MAX + 1);
        for (int i = 0; i < 10; i++)
            end = stpcpy(end, words[random_below(&seed, ARRAY_SIZE(words))]);
        int visible = visible_devices(list, count, hardware_uuid, indexes);
        assert_true(visible <= (int)count);
        for (int i = 0; i < visible; i++)
            assert_true(indexes[i] < count);
    }
}

static void an_ordinal_has_an_index_unless_a_uuid_names_it(void **state)
{
    assert_int_equal(visible_index(NULL, 3), 3);
    assert_int_equal(visible_index("4, 2", 1), 2);
    assert_int_equal(visible_index("4,GPU-12", 1), -1);
    assert_int_equal(visible_index("4", 1), -1);
    assert_int_equal(visible_word_count("4,GPU-12"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(visible_devices_follow_the_rules_of_cuda),
        cmocka_unit_test(any_list_names_only_devices_that_exist),
        cmocka_unit_test(an_ordinal_has_an_index_unless_a_uuid_names_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
