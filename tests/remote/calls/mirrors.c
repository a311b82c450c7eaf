/* Two ends of one mirror, with the notices between them in the test's hands. */
#include <sys/mman.h>
#include <unistd.h>

#include "remote/calls/mirror.h"
#include "remote/calls/requests.h"
#include "remote/wire/protocol.h"
#include "support/unit.h"

#define SKEW 4093
#define SIZE (WIRE_PIECE + 1003)
#define MAPPED (SIZE + 16 * KIB)

static struct end {
    struct mirrors mirrors;
    struct mirror mirror;
    uint8_t *memory;
    /* The notices that it has sent and the other has not yet got, each after its size and kind. */
    uint8_t outbox[8 * SIZE];
    size_t sent;
} ends[2];

static void post(struct mirrors *mirrors, uint32_t kind, const void *notice, size_t size)
{
    struct end *end = CONTAINER_OF(mirrors, struct end, mirrors);
    assert_in_range(end->sent + 8 + size, 0, sizeof end->outbox);
    wire_put32(end->outbox + end->sent, size);
    wire_put32(end->outbox + end->sent + 4, kind);
    memcpy(end->outbox + end->sent + 8, notice, size);
    end->sent += 8 + size;
}

/* Returns where the next notice starts. */
static size_t deliver_one(const struct end *from, struct end *to, size_t at)
{
    size_t size = wire_get32(from->outbox + at);
    mirrors_receive(&to->mirrors, wire_get32(from->outbox + at + 4), from->outbox + at + 8, size);
    return at + 8 + size;
}

static void deliver(struct end *from, struct end *to)
{
    for (size_t at = 0; at < from->sent;)
        at = deliver_one(from, to, at);
    from->sent = 0;
}

static void exchange(void)
{
    mirrors_publish(&ends[0].mirrors, 0);
    mirrors_publish(&ends[1].mirrors, 0);
    deliver(&ends[0], &ends[1]);
    deliver(&ends[1], &ends[0]);
}

static int start(void **state)
{
    for (struct end *end = ends; end < ends + 2; end++) {
        uint8_t *pages =
            mmap(NULL, MAPPED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        end->memory = pages + SKEW;
        end->sent = 0;
        end->mirror = (struct mirror){.id = 1, end->memory, SIZE, MIRROR_TRACKABLE};
        if (!end->mirrors.send)
            mirrors_init(&end->mirrors, post);
        end->mirrors.is_ordered = true;
        end->mirrors.conflicted = false;
        assert_int_equal(mirrors_add(&end->mirrors, &end->mirror), 0);
        assert_int_equal(end->mirror.is_tracked, tracking_is_available());
    }
    return 0;
}

static int stop(void **state)
{
    for (struct end *end = ends; end < ends + 2; end++) {
        mirrors_remove(&end->mirrors, &end->mirror);
        munmap(end->memory - SKEW, MAPPED);
    }
    return 0;
}

static void interleaved_bytes_merge_also_when_their_notices_cross(void **state)
{
    static uint8_t expected[SIZE];
    uint64_t seed = 3;
    for (int round = 0; round < 600; round++) {
        ends[0].mirrors.is_ordered = ends[1].mirrors.is_ordered = round % 5;
        uint64_t stripe = 1 + random_below(&seed, 20), longest = 1 << random_below(&seed, 14);
        for (int run = 0; run < 1 + round % 20; run++) {
            size_t at = run > 1 ? random_below(&seed, SIZE) : run ? 0 : SIZE - 5;
            for (size_t end = min_u64(at + random_below(&seed, longest), SIZE); at < end; at++)
                expected[at] = ends[at / stripe % 2].memory[at] = random_next(&seed);
        }
        if (round % 2) {
            mirrors_publish(&ends[0].mirrors, PUBLISH_UNASKED);
            deliver(&ends[0], &ends[1]);
        }
        exchange();
        for (struct end *end = ends; end < ends + 2; end++) {
            assert_int_equal(memcmp(end->memory, expected, SIZE), 0);
            assert_false(mirrors_take_conflict(&end->mirrors));
        }
    }
    mirrors_publish(&ends[0].mirrors, 0);
    assert_int_equal(ends[0].sent, 0);
}

static void what_a_system_call_writes_is_sent(void **state)
{
    int pipe_ends[2];
    assert_int_equal(pipe(pipe_ends), 0);
    exchange();
    assert_int_equal(write(pipe_ends[1], "text", 4), 4);
    assert_int_equal(read(pipe_ends[0], ends[0].memory + 100000, 4), 4);
    exchange();
    assert_memory_equal(ends[1].memory + 100000, "text", 4);
    close(pipe_ends[0]);
    close(pipe_ends[1]);
}

static void a_flag_lands_after_its_data_wherever_it_lies(void **state)
{
    const size_t data = 20003, size = 40000, flags[] = {3, data - 8, data + size, SIZE - 8};
    for (size_t round = 0; round < ARRAY_SIZE(flags); round++) {
        memset(ends[0].memory + data, (int)round + 1, size);
        ends[0].memory[flags[round]] = 1;
        mirrors_publish(&ends[0].mirrors, 0);
        for (size_t at = 0; !ends[1].memory[flags[round]];) {
            assert_true(at < ends[0].sent);
            at = deliver_one(&ends[0], &ends[1], at);
        }
        assert_int_equal(memcmp(ends[1].memory, ends[0].memory, SIZE), 0);
        ends[0].sent = 0;
    }
}

static void two_changes_to_one_byte_are_a_conflict_whether_or_not_they_cross(void **state)
{
    for (int round = 0; round < 4; round++) {
        size_t size = round % 2 ? 50000 : 1;
        memset(ends[0].memory + 9, 0x10 + round, size);
        ends[1].memory[9 + size / 2] = 0x80 + 16 * round;
        if (round < 2) {
            mirrors_publish(&ends[0].mirrors, 0);
            deliver(&ends[0], &ends[1]);
        }
        exchange();
        assert_true(mirrors_take_conflict(&ends[1].mirrors));
        assert_int_equal(mirrors_take_conflict(&ends[0].mirrors), round >= 2);
        assert_int_equal(memcmp(ends[1].memory, ends[0].memory, SIZE), 0);
    }
}

static void a_damaged_notice_changes_nothing_outside_its_mirror(void **state)
{
    static const uint8_t zeros[SKEW];
    const uint64_t near[] = {0, 1, 8, SIZE / 8, SIZE / 8 + 1, SIZE - 7, SIZE, UINT64_MAX, 255};
    const uint32_t kinds[] = {NOTICE_MIRROR, NOTICE_CHANGES, NOTICE_WORDS};
    uint64_t seed = 5, notice[12];
    for (int round = 0; round < 200000; round++) {
        for (size_t i = 0; i < ARRAY_SIZE(notice); i++)
            notice[i] = near[random_below(&seed, ARRAY_SIZE(near))];
        mirrors_receive(&ends[0].mirrors, kinds[round % 3], notice,
                        random_below(&seed, sizeof notice + 1));
    }
    assert_true(mirrors_take_conflict(&ends[0].mirrors));
    assert_memory_equal(ends[0].memory - SKEW, zeros, SKEW);
    assert_memory_equal(ends[0].memory + SIZE, zeros, SKEW);
}

static void memory_that_the_program_has_unmapped_is_passed_over(void **state)
{
    uint8_t *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct mirror gone = {.id = 2, pages, 8192, MIRROR_FOREIGN};
    assert_int_equal(mirrors_add(&ends[0].mirrors, &gone), 0);
    mprotect(pages, 8192, PROT_NONE);
    ends[0].memory[0] = 1;
    assert_false(mirrors_have_flag(&ends[0].mirrors));
    mirrors_publish(&ends[0].mirrors, PUBLISH_UNASKED);
    deliver(&ends[0], &ends[1]);
    assert_int_equal(ends[1].memory[0], 1);
    mirrors_remove(&ends[0].mirrors, &gone);
    munmap(pages, 8192);
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, start, stop)
    const struct CMUnitTest tests[] = {
        TEST(interleaved_bytes_merge_also_when_their_notices_cross),
        TEST(what_a_system_call_writes_is_sent),
        TEST(a_flag_lands_after_its_data_wherever_it_lies),
        TEST(two_changes_to_one_byte_are_a_conflict_whether_or_not_they_cross),
        TEST(a_damaged_notice_changes_nothing_outside_its_mirror),
        TEST(memory_that_the_program_has_unmapped_is_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
