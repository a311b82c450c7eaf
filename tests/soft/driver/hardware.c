#include "soft/driver/machine/hardware.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "support/unit.h"

static bool read_with(const char *name, const char *value, struct hardware *hardware)
{
    clearenv();
    setenv(name, value, 1);
    return hardware_read(hardware);
}

static void settings_are_read_as_people_type_them(void **state)
{
    struct hardware hardware;
    assert_true(read_with("KERF_SOFT_MEMORY", "0.5g", &hardware));
    assert_true(hardware.memory == 512 * MIB && hardware.device_count == 1 &&
                hardware.chip->architecture == 80);
    assert_true(read_with("KERF_SOFT_CAPABILITY", "12.0", &hardware) &&
                hardware.chip->architecture == 120);
    assert_true(read_with("KERF_SOFT_CAPABILITY", "86", &hardware) &&
                hardware.chip->architecture == 86);
    assert_true(read_with("KERF_SOFT_DEVICES", "0", &hardware) && hardware.device_count == 0);
}

static void unreadable_settings_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"KERF_SOFT_MEMORY", "lots"},      {"KERF_SOFT_MEMORY", "1"},
        {"KERF_SOFT_MEMORY", "99999999T"}, {"KERF_SOFT_DEVICES", "17"},
        {"KERF_SOFT_DEVICES", "-1"},       {"KERF_SOFT_DEVICES", "2x"},
        {"KERF_SOFT_CAPABILITY", "8.1"},
    };
    struct hardware hardware;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_false(read_with(cases[i][0], cases[i][1], &hardware));
}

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
        int count = hardware_visible(cases[i][0], 3, indexes);
        assert_int_equal(count, strlen(cases[i][1]));
        for (int k = 0; k < count; k++)
            assert_int_equal(indexes[k], cases[i][1][k] - '0');
    }
    assert_int_equal(hardware_visible("1,GPU-50f70001", 3, indexes), -EINVAL);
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
        int visible = hardware_visible(list, count, indexes);
        assert_true(visible <= (int)count);
        for (int i = 0; i < visible; i++)
            assert_true(indexes[i] < count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_are_read_as_people_type_them),
        cmocka_unit_test(unreadable_settings_are_refused),
        cmocka_unit_test(visible_devices_follow_the_rules_of_cuda),
        cmocka_unit_test(any_list_names_only_devices_that_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
