/* The order in which tenants give and get room. */
#include <string.h>

#include "base/macros.h"
#include "share/swap/judge.h"
#include "support/unit.h"

#define CLAIMS_MAX 8

static struct claim holder(uint64_t tenant, enum stance stance, uint64_t since, uint64_t movable)
{
    return (struct claim){.stance = stance, .tenant = tenant, .since = since, .movable = movable};
}

static struct claim taker(uint64_t tenant, enum stance stance, uint64_t since, uint64_t wanted)
{
    return (struct claim){.stance = stance, .tenant = tenant, .since = since, .wanted = wanted};
}

static struct verdict verdict_of(const struct claim *all, size_t count, size_t index, uint64_t free)
{
    struct claim others[CLAIMS_MAX];
    for (size_t slot = 0; slot < count; slot++) {
        others[slot] = all[slot];
        others[slot].slot = (uint16_t)slot;
    }
    struct claim own = others[index];
    own.free = free;
    others[index] = others[count - 1];
    return judge(&own, others, count - 1);
}

#define GIVES(all, index, free) verdict_of(all, ARRAY_SIZE(all), index, free).give
#define IS_FIRST(all, index) verdict_of(all, ARRAY_SIZE(all), index, 0).is_first

static void the_idle_give_before_the_waiting_and_those_before_the_busy(void **state)
{
    struct claim all[] = {
        holder(1, STANCE_BUSY, 1, 10), holder(2, STANCE_QUEUED, 50, 10),
        holder(3, STANCE_IDLE, 9, 10), holder(4, STANCE_IDLE, 8, 10),
        taker(5, STANCE_ASKS, 40, 40),
    };
    static const uint64_t gifts[][5] = {{0, 0, 0, 0, 40},
                                        {0, 0, 0, 5, 35},
                                        {0, 0, 5, 10, 25},
                                        {0, 5, 10, 10, 15},
                                        {5, 10, 10, 10, 5}};
    for (size_t row = 0; row < ARRAY_SIZE(gifts); row++)
        for (size_t giver = 0; giver < 4; giver++)
            assert_int_equal(GIVES(all, giver, gifts[row][4]), gifts[row][giver]);
}

static void a_tenant_in_its_turn_goes_before_the_queue(void **state)
{
    struct claim all[] = {taker(1, STANCE_QUEUED, 1, 5), taker(2, STANCE_ASKS, 2, 5),
                          taker(3, STANCE_ASKS_IN_TURN, 3, 5)};
    assert_true(!IS_FIRST(all, 0) && !IS_FIRST(all, 1) && IS_FIRST(all, 2));
    all[2].stance = STANCE_ASKS;
    assert_true(IS_FIRST(all, 0) && !IS_FIRST(all, 1) && !IS_FIRST(all, 2));
}

static void nobody_gives_in_vain_or_to_its_own_tenant(void **state)
{
    struct claim all[] = {holder(1, STANCE_IDLE, 1, 10), holder(2, STANCE_BUSY, 1, 10),
                          taker(3, STANCE_BORROWS, 1, 11)};
    assert_int_equal(GIVES(all, 0, 0) + GIVES(all, 1, 0), 0);
    all[2] = taker(3, STANCE_ASKS, 1, 21);
    assert_int_equal(GIVES(all, 0, 0) + GIVES(all, 1, 0), 0);
    all[2] = taker(1, STANCE_ASKS, 1, 5);
    assert_true(GIVES(all, 0, 0) == 0 && GIVES(all, 1, 0) == 5);
}

static void all_agree_who_is_first_and_together_give_what_it_lacks_or_nothing(void **state)
{
    uint64_t seed = 18;
    for (int round = 0; round < 20000; round++) {
        struct claim all[CLAIMS_MAX];
        uint64_t free = random_below(&seed, 20), given = 0, first = 0, wanted = 0;
        size_t count = 1 + random_below(&seed, CLAIMS_MAX);
        for (size_t i = 0; i < count; i++) {
            all[i] =
                holder(1 + i, 1 + random_below(&seed, STANCE_COUNT - 1), random_below(&seed, 4), 0);
            all[i].movable = all[i].stance <= STANCE_QUEUED ? random_below(&seed, 30) : 0;
            all[i].wanted = all[i].stance >= STANCE_QUEUED ? random_below(&seed, 60) : 0;
        }
        for (size_t i = 0; i < count; i++) {
            struct verdict verdict = verdict_of(all, count, i, free);
            assert_true(verdict.give <= all[i].movable && (!i || verdict.first == first));
            first = verdict.first;
            wanted += verdict.is_first ? all[i].wanted : 0;
            given += verdict.give;
        }
        assert_true(!given || given + free == wanted);
    }
}

static void no_bytes_make_a_process_give_more_than_it_has(void **state)
{
    uint64_t seed = 19, words[CLAIMS_MAX * sizeof(struct claim) / sizeof(uint64_t)];
    for (int round = 0; round < 20000; round++) {
        struct claim all[CLAIMS_MAX];
        for (size_t i = 0; i < ARRAY_SIZE(words); i++)
            words[i] = random_next(&seed) >> random_below(&seed, 64);
        memcpy(all, words, sizeof all);
        for (size_t i = 0; i < CLAIMS_MAX; i++)
            all[i].stance = (uint16_t)random_below(&seed, STANCE_COUNT + 1);
        assert_true(GIVES(all, 0, all[0].free) <= all[0].movable);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_idle_give_before_the_waiting_and_those_before_the_busy),
        cmocka_unit_test(a_tenant_in_its_turn_goes_before_the_queue),
        cmocka_unit_test(nobody_gives_in_vain_or_to_its_own_tenant),
        cmocka_unit_test(all_agree_who_is_first_and_together_give_what_it_lacks_or_nothing),
        cmocka_unit_test(no_bytes_make_a_process_give_more_than_it_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
