#include "soft/driver/machine/hardware.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "support/unit.h"

static bool read_with(const char *name, const char *value, struct hardware *hardware)
{
    *hardware = (struct hardware){0};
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
        {"KERF_SOFT_CAPABILITY", "8.1"},   {"KERF_SOFT_STRICT", "yes"},
    };
    struct hardware hardware;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_false(read_with(cases[i][0], cases[i][1], &hardware));
}

static void every_capability_that_is_advised_is_taken(void **state)
{
    for (unsigned architecture = 50; architecture <= 121; architecture++) {
        struct hardware hardware;
        char text[16];
        const struct chip *chip = chip_for(architecture);
        snprintf(text, sizeof text, "%u.%u", chip->architecture / 10, chip->architecture % 10);
        assert_true(read_with("KERF_SOFT_CAPABILITY", text, &hardware));
        assert_true(hardware.chip->architecture >= architecture);
    }
    assert_null(chip_for(130));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_are_read_as_people_type_them),
        cmocka_unit_test(unreadable_settings_are_refused),
        cmocka_unit_test(every_capability_that_is_advised_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
