/* Seeded properties of what both ends share. */
#include "remote/calls/kernel.h"
#include "remote/calls/mirror.h"
#include "remote/wire/protocol.h"
#include "support/unit.h"

#define MIRROR_SIZE (WIRE_PIECE + 1003)

static struct end {
    struct mirrors mirrors;
    struct mirror mirror;
    uint8_t memory[MIRROR_SIZE];
    /* The notices that it has sent and the other has not yet got, each after its size. */
    uint8_t outbox[4 * MIRROR_SIZE];
    size_t sent;
} ends[2];

static void post(struct mirrors *mirrors, const void *notice, size_t size)
{
    struct end *end = CONTAINER_OF(mirrors, struct end, mirrors);
    wire_put64(end->outbox + end->sent, size);
    memcpy(end->outbox + end->sent + 8, notice, size);
    end->sent += 8 + size;
}

static void deliver(struct end *from, struct end *to)
{
    for (size_t at = 0; at < from->sent; at += 8 + wire_get64(from->outbox + at))
        mirrors_receive(&to->mirrors, from->outbox + at + 8, wire_get64(from->outbox + at));
    from->sent = 0;
}

static void mirrors_merge_interleaved_bytes_also_when_their_notices_cross(void **state)
{
    static uint8_t expected[MIRROR_SIZE];
    uint64_t seed = 3;
    for (int side = 0; side < 2; side++) {
        ends[side].mirror = (struct mirror){.id = 1, ends[side].memory, MIRROR_SIZE};
        mirrors_init(&ends[side].mirrors, post);
        assert_int_equal(mirrors_add(&ends[side].mirrors, &ends[side].mirror), 0);
    }
    for (int round = 0; round < 60; round++) {
        uint64_t stripe = 1 + random_below(&seed, 20);
        for (int run = 0; run < 20; run++) {
            size_t at = run ? random_below(&seed, MIRROR_SIZE) : MIRROR_SIZE - 5;
            for (size_t end = min_u64(at + random_below(&seed, 900), MIRROR_SIZE); at < end; at++)
                expected[at] = ends[at / stripe % 2].memory[at] = random_next(&seed);
        }
        mirrors_publish(&ends[0].mirrors, false);
        if (round % 2)
            deliver(&ends[0], &ends[1]);
        mirrors_publish(&ends[1].mirrors, false);
        deliver(&ends[0], &ends[1]);
        deliver(&ends[1], &ends[0]);
        assert_memory_equal(ends[0].memory, expected, MIRROR_SIZE);
        assert_memory_equal(ends[1].memory, expected, MIRROR_SIZE);
    }
    mirrors_publish(&ends[0].mirrors, false);
    assert_int_equal(ends[0].sent, 0);

    uint64_t outside[] = {1, MIRROR_SIZE - 7, UINT64_MAX};
    mirrors_receive(&ends[0].mirrors, outside, sizeof outside);
    assert_memory_equal(ends[0].memory, expected, MIRROR_SIZE);
}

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
        cmocka_unit_test(mirrors_merge_interleaved_bytes_also_when_their_notices_cross),
        cmocka_unit_test(a_damaged_kernel_description_is_refused_or_stays_in_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
