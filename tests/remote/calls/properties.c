/* Seeded properties of what both ends share. */
#include "remote/calls/kernel.h"
#include "support/unit.h"

static void a_damaged_kernel_description_is_refused_or_stays_in_bounds(void **state)
{
    struct kernel *kernel = kernel_new("name", 2);
    kernel->parameters[1] = (struct kernel_parameter){8, 4};
    uint64_t seed = 4;
    for (int round = 0; round < 5000; round++) {
        struct codec codec;
        codec_init(&codec);
        codec_start_writing(&codec);
        kernel_write(&codec, kernel);
        size_t size = codec_size(&codec);
        if (round)
            codec.start[random_below(&seed, size)] = random_next(&seed);
        codec_start_reading(&codec, codec.start, size - (round % 7 == 1));
        struct kernel *read = kernel_read(&codec);
        assert_true(round || (read && read->arguments_size == 12 && !strcmp(read->name, "name")));
        for (uint32_t i = 0; read && i < read->parameter_count; i++)
            assert_in_range((uint64_t)read->parameters[i].offset + read->parameters[i].size, 0,
                            min_u64(read->arguments_size, KERNEL_ARGUMENTS_MAX));
        free(read);
        codec_release(&codec);
    }
    free(kernel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_kernel_description_is_refused_or_stays_in_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
