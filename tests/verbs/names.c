#include "support/unit.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "verbs/driver_list.h"
#include "verbs/driver_name.h"

static void collect(void *stream, const char *library)
{
    /* No entry may make the loader search the current folder. */
    assert_true(library[0] == '/' || !strchr(library, '/'));
    fprintf(stream, "[%s]", library);
}

static const char *entries_of(const char *text, bool is_file)
{
    static char seen[4096];
    seen[0] = '\0';
    FILE *out = fmemopen(seen, sizeof seen, "w");
    FILE *in = fmemopen((void *)text, strlen(text), "r");
    if (is_file)
        driver_list_read_file(in, "test", collect, out);
    else
        driver_list_read_variable(text, collect, out);
    fclose(in);
    fclose(out);
    return seen;
}

static void entries_are_names_or_absolute_paths(void **state)
{
    assert_string_equal(entries_of("a:/b c/d.so;;../e: %s ", false),
                        "[liba.so][/b c/d.so][lib%s.so]");
    assert_string_equal(entries_of("\xef\xbb\xbf"
                                   "driver a\r\n# driver b\n\n\tDriver\t/c.so # d\ndrivers e\n"
                                   "driver\rdriver f",
                                   true),
                        "[liba.so][/c.so][libf.so]");
}

static void no_text_yields_a_relative_path(void **state)
{
    static const char *const pieces[] = {"driver", " ", "\n", "/", "a", ":", ";", "#", "\r", "."};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char text[128], *end = text;
        for (int i = 0; i < 12; i++)
            end = stpcpy(end, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
        assert_null(strstr(entries_of(text, round & 1), "[]"));
    }
}

static const char *driver_of(const char *device_name, const char *folder)
{
    static char name[DRIVER_NAME_MAX];
    struct ibv_device device = {0};
    snprintf(device.name, sizeof device.name, "%s", device_name);
    snprintf(device.ibdev_path, sizeof device.ibdev_path, "%s", folder);
    driver_name_of(&device, name);
    return name;
}

static void the_driver_comes_from_sysfs_or_else_from_the_name(void **state)
{
    assert_string_equal(driver_of("rxe10", "/nowhere"), "rxe");
    assert_string_equal(driver_of("mlx5_0", "/nowhere"), "mlx5");
    assert_string_equal(driver_of("mlx5_bond_0", "/nowhere"), "mlx5");
    assert_string_equal(driver_of("bnxt_re1", "/nowhere"), "bnxt_re");

    char folder[] = "/tmp/kerf-sysfs-XXXXXX";
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder) | mkdir("device", 0700), 0);
    assert_int_equal(symlink("../bus/pci/drivers/mlx5_core", "device/driver"), 0);
    assert_string_equal(driver_of("rocep1s0f0", folder), "mlx5");
    assert_int_equal(unlink("device/driver") | rmdir("device") | rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_are_names_or_absolute_paths),
        cmocka_unit_test(no_text_yields_a_relative_path),
        cmocka_unit_test(the_driver_comes_from_sysfs_or_else_from_the_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
