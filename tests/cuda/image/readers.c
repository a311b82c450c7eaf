#include <errno.h>
#include <stdio.h>

#include "cuda/image/read_all.h"
#include "support/unit.h"

static const char *const files[] = {"zstd.fatbin", "lz4.fatbin", "lines.fatbin", "bare.cubin"};
static const char archive[] = "!<arch>\n"
                              "a.o/            0           0     0     644     3         `\nabc\n"
                              "b.o/            0           0     0     644     2         `\nde";

/* Good until the next call. */
static struct image load(const char *name)
{
    static uint8_t bytes[64 * KIB];
    char path[4096];
    snprintf(path, sizeof path, "%s/images/image_%s", getenv("TEST_BUILD_DIR"), name);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    struct image image = {bytes, fread(bytes, 1, sizeof bytes, file)};
    fclose(file);
    return image;
}

static void assert_picks(const char *name, unsigned device, const char *target)
{
    struct image_error error;
    struct image_ptx ptx;
    assert_int_equal(image_best_ptx(load(name), device, &ptx, &error), 0);
    assert_true(strstr(ptx.text, target) && strstr(ptx.text, ".entry tiny"));
    free(ptx.text);
}

static void the_newest_ptx_that_can_run_is_picked(void **state)
{
    assert_picks("zstd.fatbin", 80, "sm_75");
    assert_picks("zstd.fatbin", 120, "sm_90");
    assert_picks("zstd.fatbin", 70, "sm_75");
    assert_picks("lz4.fatbin", 80, "sm_80");
}

static void a_cubin_has_ptx_only_with_line_information(void **state)
{
    struct image_error error;
    struct image_ptx ptx;
    assert_picks("lines.fatbin", 80, "sm_80");
    assert_int_equal(image_best_ptx(load("bare.cubin"), 80, &ptx, &error), -ENOEXEC);
    assert_non_null(strstr(error.text, "-gencode"));
}

static void a_bare_pointer_gives_the_size_of_the_file(void **state)
{
    struct image_error error;
    struct image measured;
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        struct image image = load(files[i]);
        const void *parts[] = {image.bytes, NULL};
        const struct {
            uint32_t magic, version;
            const void *fatbin, *parts;
        } wrapper = {FATBIN_WRAPPER_MAGIC, 2, image.bytes, parts};
        assert_int_equal(image_measure(&wrapper, &measured, &error), 0);
        assert_true(measured.bytes == image.bytes && measured.size == image.size);
        assert_ptr_equal(image_linked_parts(&wrapper), parts);
    }
    assert_int_equal(image_measure(".version 8.0", &measured, &error), 0);
    assert_int_equal(measured.size, sizeof ".version 8.0");
    assert_int_equal(image_measure("", &measured, &error), -EINVAL);
}

static void an_archive_gives_its_members(void **state)
{
    struct image_error error;
    struct image whole = {(const uint8_t *)archive, strlen(archive)}, member;
    size_t offset = 0;
    assert_int_equal(archive_next_member(whole, &offset, &member, &error), 1);
    assert_int_equal(archive_next_member(whole, &offset, &member, &error), 1);
    assert_true(member.size == 2 && member.bytes[0] == 'd');
    assert_int_equal(archive_next_member(whole, &offset, &member, &error), 0);
}

static void a_cut_image_is_called_damaged(void **state)
{
    struct image_error error;
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        struct image image = load(files[i]);
        image.size /= 2;
        assert_int_equal(image_validate(image, &error), -EINVAL);
        assert_non_null(strstr(error.text, "damaged"));
    }
}

static void no_damage_leads_a_reader_outside_the_image(void **state)
{
    uint64_t seed = 4;
    for (size_t i = 0; i <= ARRAY_SIZE(files); i++) {
        struct image image = i < ARRAY_SIZE(files)
                                 ? load(files[i])
                                 : (struct image){(const uint8_t *)archive, sizeof archive};
        for (int round = 0; round < 3000; round++) {
            size_t size = round % 8 ? image.size : 1 + random_below(&seed, image.size);
            uint8_t *bytes = malloc(size);
            assert_non_null(bytes);
            memcpy(bytes, image.bytes, size);
            for (int change = 0; change < 3; change++)
                bytes[random_below(&seed, change ? size : min_u64(size, 128))] = random_next(&seed);
            read_all((struct image){bytes, size});
            free(bytes);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_ptx_that_can_run_is_picked),
        cmocka_unit_test(a_cubin_has_ptx_only_with_line_information),
        cmocka_unit_test(a_bare_pointer_gives_the_size_of_the_file),
        cmocka_unit_test(an_archive_gives_its_members),
        cmocka_unit_test(a_cut_image_is_called_damaged),
        cmocka_unit_test(no_damage_leads_a_reader_outside_the_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
