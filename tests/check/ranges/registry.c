/* What the byte model does not cover: slots, arguments, images, events, messages and threads. */
#include <elf.h>
#include <errno.h>
#include <kerf/ranges.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "support/unit.h"

static int create(void **state)
{
    *state = kerf_ranges_create();
    return !*state;
}

static int destroy(void **state)
{
    kerf_ranges_destroy(*state);
    return 0;
}

static int allocate(struct kerf_ranges *ranges, enum kerf_source source, uint64_t address,
                    uint64_t size)
{
    struct kerf_range range = {.address = address, .size = size, .source = source};
    return kerf_ranges_allocate(ranges, &range);
}

static uint64_t writable(struct kerf_ranges *ranges, uint64_t address)
{
    struct kerf_table *table = kerf_ranges_merge(ranges);
    uint64_t size = kerf_table_permitted(table, address, UINT32_MAX, KERF_PERMIT_WRITE);
    kerf_table_release(table);
    return size;
}

static void assert_refused(int result, int expected, const char *words)
{
    assert_int_equal(result, expected);
    assert_non_null(strstr(kerf_ranges_error(), words));
}

static void bad_ranges_are_named_and_change_nothing(void **state)
{
    assert_int_equal(allocate(*state, KERF_SOURCE_DRIVER, 0x1000, 256), 0);
    assert_int_equal(allocate(*state, KERF_SOURCE_HEAP, 0x1080, 64), 0);
    assert_refused(allocate(*state, KERF_SOURCE_DRIVER, 0x10ff, 2), -EEXIST,
                   "2 bytes at 0x10ff overlaps the driver range of 256 bytes at 0x1000");
    assert_refused(allocate(*state, KERF_SOURCE_DRIVER, UINT64_MAX - 3, 8), -EINVAL, "wraps");
    assert_refused(allocate(*state, KERF_SOURCE_DRIVER, 0x9000, 0), -EINVAL, "empty");
    assert_refused(allocate(*state, KERF_SOURCE_REGION, 0x10b0, 32), -ERANGE, "outside its heap");
    assert_refused(allocate(*state, KERF_SOURCE_REGION, 0x1000, 8), -ERANGE, "in no heap");
    assert_refused(allocate(*state, KERF_SOURCE_LAUNCH, 0x1000, 8), -EINVAL, "kerf_launch_declare");
    assert_refused(kerf_ranges_free(*state, KERF_SOURCE_RUNTIME, 0x1000), -ENOENT, "no runtime");
    assert_refused(kerf_ranges_permit(*state, 0x1000, 257, 0), -ERANGE, "0x1100");
    assert_refused(kerf_ranges_permit(*state, 0x1000, 4, 8), -EINVAL, "permissions");
    assert_int_equal(kerf_ranges_count(*state), 2);
    assert_int_equal(writable(*state, 0x1000), 0x80);
}

static void a_filled_slot_counts_once(void **state)
{
    struct kerf_range range = {.address = 0x1000, .size = 64};
    assert_int_equal(kerf_ranges_fill(*state, &range), -ENOSPC);
    assert_int_equal(kerf_ranges_reserve(*state, 3), 0);
    assert_int_equal(kerf_ranges_reserve(*state, SIZE_MAX), -EOVERFLOW);
    assert_int_equal(kerf_ranges_fill(*state, &range), 0);
    assert_int_equal(kerf_ranges_count(*state), 3);
    assert_int_equal(kerf_ranges_unreserve(*state, 3), -EINVAL);
    assert_int_equal(kerf_ranges_unreserve(*state, 2), 0);

    struct kerf_launch *launch = kerf_launch_begin(*state);
    assert_int_equal(kerf_launch_reserve(launch, 2), 0);
    assert_int_equal(kerf_launch_declare(launch, &range, KERF_PERMIT_ALL), 0);
    assert_int_equal(kerf_ranges_count(*state), 3);
    kerf_launch_end(launch);
    assert_int_equal(kerf_ranges_count(*state), 1);
}

static bool is_high(void *context, uint64_t address)
{
    return address >= 0x900000;
}

static void assert_argument(struct kerf_launch *launch, size_t index, uint32_t parameter,
                            uint64_t address, uint64_t size)
{
    struct kerf_range range;
    assert_true(kerf_launch_record(launch, index, &range));
    assert_true(range.has_parameter && range.source == KERF_SOURCE_LAUNCH);
    assert_int_equal(range.parameter, parameter);
    assert_int_equal(range.address, address);
    assert_int_equal(range.size, size);
}

static void both_launch_forms_report_the_same_pointers(void **state)
{
    uint64_t packed[] = {0x1000, 0x1010, 7, 0x1020, 0x900000};
    const struct kerf_parameter layout[] = {{0, 4}, {8, 8}, {16, 16}, {32, 8}};
    void *arguments[] = {&packed[0], &packed[1], &packed[2], &packed[4]};
    assert_int_equal(allocate(*state, KERF_SOURCE_DRIVER, 0x1000, 256), 0);
    assert_int_equal(kerf_ranges_on_device(*state, 0x900000), -ENOSYS);
    kerf_ranges_set_probe(*state, is_high, NULL);
    assert_int_equal(kerf_ranges_on_device(*state, 0x900000), 1);
    for (int form = 0; form < 2; form++) {
        struct kerf_launch *launch = kerf_launch_begin(*state);
        assert_refused(kerf_launch_packed(launch, layout, 4, packed, 39), -EINVAL, "parameter 3");
        assert_int_equal(form ? kerf_launch_packed(launch, layout, 4, packed, sizeof packed)
                              : kerf_launch_arguments(launch, layout, 4, arguments),
                         0);
        assert_argument(launch, 0, 1, 0x1010, 240);
        assert_argument(launch, 1, 2, 0x1020, 224);
        assert_argument(launch, 2, 3, 0x900000, 0);
        assert_int_equal(kerf_ranges_count(*state), 4);
        kerf_launch_end(launch);
        assert_int_equal(kerf_ranges_count(*state), 1);
    }
}

struct small_elf {
    Elf64_Ehdr header;
    Elf64_Shdr sections[6];
};

static struct small_elf small_elf(void)
{
    return (struct small_elf){
        {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_ehsize = sizeof(Elf64_Ehdr),
         .e_shoff = sizeof(Elf64_Ehdr),
         .e_shentsize = sizeof(Elf64_Shdr),
         .e_shnum = 6,
         .e_shstrndx = 1},
        {{0},
         {.sh_type = SHT_STRTAB, .sh_offset = EI_PAD, .sh_size = 1},
         {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC, .sh_addr = 0x100, .sh_size = 16},
         {.sh_type = SHT_PROGBITS, .sh_addr = 0x200, .sh_size = 16},
         {.sh_type = SHT_NOBITS, .sh_flags = SHF_ALLOC, .sh_addr = 0x300, .sh_size = 4096},
         {.sh_type = SHT_NOBITS, .sh_flags = SHF_ALLOC, .sh_addr = 0x100, .sh_size = 24}},
    };
}

static void allocated_sections_are_valid_until_unload(void **state)
{
    struct small_elf elf = small_elf();
    assert_int_equal(kerf_ranges_load_image(*state, &elf, sizeof elf, 0x50000), 0);
    assert_refused(kerf_ranges_load_image(*state, &elf, sizeof elf, 0x50000), -EEXIST, "already");
    assert_int_equal(writable(*state, 0x50100), 24);
    assert_int_equal(writable(*state, 0x50200), 0);
    assert_int_equal(writable(*state, 0x50300), 4096);
    assert_int_equal(kerf_ranges_unload_image(*state, 0x50000), 0);
    assert_int_equal(kerf_ranges_count(*state), 0);
    assert_int_equal(kerf_ranges_unload_image(*state, 0x50000), -ENOENT);
}

static void a_damaged_image_leaves_nothing_behind(void **state)
{
    struct small_elf elf = small_elf();
    assert_refused(kerf_ranges_load_image(*state, &elf, sizeof elf - 1, 0), -ENOEXEC, "ELF image");
    assert_refused(kerf_ranges_load_image(*state, &elf, sizeof elf, -0x400), -ENOEXEC, "wraps");
    for (uint64_t seed = 0, round = 0; round < 5000; round++) {
        elf = small_elf();
        for (int i = 0; i < 4; i++)
            ((uint8_t *)&elf)[random_below(&seed, sizeof elf)] = random_next(&seed);
        if (!kerf_ranges_load_image(*state, &elf, sizeof elf, 0x50000))
            assert_int_equal(kerf_ranges_unload_image(*state, 0x50000), 0);
        assert_int_equal(kerf_ranges_count(*state), 0);
    }
}

static void the_sink_hears_each_event_as_a_json_line(void **state)
{
    char text[1024] = "";
    FILE *file = fmemopen(text, sizeof text, "w");
    kerf_ranges_set_sink(*state, kerf_json_lines_sink, file);
    struct kerf_range range = {0x1000, 64, KERF_SOURCE_RUNTIME, KERF_RANGE_OUTPUT, true, 2, 0};
    assert_int_equal(kerf_ranges_allocate(*state, &range), 0);
    assert_int_equal(kerf_ranges_initialise(*state, 0x1008, 8), 0);
    assert_int_equal(kerf_ranges_free(*state, KERF_SOURCE_RUNTIME, 0x1000), 0);
    fclose(file);
#define LINE(event, address, size)                                                                 \
    "{\"version\":1,\"event\":\"" event "\",\"address\":\"" address "\",\"size\":" size            \
    ",\"source\":\"runtime\",\"description\":\"output\",\"parameter\":2}\n"
    assert_string_equal(text, LINE("allocate", "0x1000", "64") LINE("initialise", "0x1008", "8")
                                  LINE("free", "0x1000", "64"));
}

struct churn {
    struct kerf_ranges *ranges;
    uint64_t address;
    int failures;
};

static void *churn(void *argument)
{
    struct churn *job = argument;
    for (uint64_t i = 0; i < 2000; i++) {
        uint64_t address = job->address + i % 50 * 0x1000;
        job->failures += allocate(job->ranges, KERF_SOURCE_DRIVER, address, 64) != 0;
        struct kerf_table *table = kerf_ranges_merge(job->ranges);
        job->failures += kerf_ranges_free(job->ranges, KERF_SOURCE_DRIVER, address) != 0;
        job->failures += kerf_table_permitted(table, address, 65, KERF_PERMIT_ALL) != 64;
        kerf_table_release(table);
    }
    return NULL;
}

static void threads_change_it_while_others_read_their_tables(void **state)
{
    struct churn jobs[4];
    pthread_t threads[ARRAY_SIZE(jobs)];
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
        jobs[i] = (struct churn){*state, 0x10000 + i * 0x100, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &jobs[i]), 0);
    }
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(jobs[i].failures, 0);
    }
    assert_int_equal(kerf_ranges_count(*state), 0);
}

#define REGISTRY_TEST(name) cmocka_unit_test_setup_teardown(name, create, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        REGISTRY_TEST(bad_ranges_are_named_and_change_nothing),
        REGISTRY_TEST(a_filled_slot_counts_once),
        REGISTRY_TEST(both_launch_forms_report_the_same_pointers),
        REGISTRY_TEST(allocated_sections_are_valid_until_unload),
        REGISTRY_TEST(a_damaged_image_leaves_nothing_behind),
        REGISTRY_TEST(the_sink_hears_each_event_as_a_json_line),
        REGISTRY_TEST(threads_change_it_while_others_read_their_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
