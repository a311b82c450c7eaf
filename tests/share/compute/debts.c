/* Forecasts, arrears and the allowance for strangers, on a clock of the test's own. */
#include "share/compute/allowance.h"
#include "share/compute/arrears.h"
#include "share/compute/forecast.h"
#include "share/settings/settings.h"
#include "support/unit.h"

#define MS NS_PER_MS
#define KEY UINT64_C(0x123456789abcdef)

static struct forecasts forecasts;
static uint64_t now = 1000 * NS_PER_S;

/* Each is made after the last has ended. */
static bool learn(uint64_t key, uint64_t ns)
{
    now += ns;
    forecast_count_single(&forecasts, key);
    return forecast_learn(&forecasts, key, ns, now - ns, now);
}

static unsigned launches_until_brief(uint64_t key)
{
    unsigned count = 0;
    for (; !forecast_brief(&forecasts, key); count++)
        learn(key, 5000);
    return count;
}

static void a_launch_that_was_long_is_measured_alone_for_ever_longer(void **state)
{
    assert_in_range(launches_until_brief(KEY), 4, 40);
    assert_int_equal(forecast_brief(&forecasts, KEY), 5000);
    learn(KEY, MS);
    unsigned first = launches_until_brief(KEY);
    learn(KEY, MS);
    assert_true(first >= 500);
    assert_int_equal(launches_until_brief(KEY), 2 * first);
    forecast_doubt(&forecasts, 3);
    assert_int_equal(launches_until_brief(KEY), 3);
}

static void a_length_is_usual_once_it_repeats_but_not_while_it_shrinks(void **state)
{
    assert_false(learn(KEY + 1, 300 * MS));
    assert_int_equal(forecast_of(&forecasts, KEY + 1).usual_ns, 0);
    assert_false(learn(KEY + 1, 5000));
    for (uint64_t ns = 200 * MS; ns > MS; ns /= 2)
        assert_false(learn(KEY + 1, ns));
    struct forecast collective = forecast_of(&forecasts, KEY + 1);
    assert_int_equal(collective.usual_ns, 5000);
    assert_true(forecast_waits(&collective));

    assert_false(learn(KEY + 1, 50 * MS));
    assert_false(learn(KEY + 1, 50 * MS));
    assert_true(learn(KEY + 1, 50 * MS));
    assert_int_equal(forecast_of(&forecasts, KEY + 1).usual_ns, 50 * MS);
}

static void what_is_deferred_is_bounded_and_all_comes_back(void **state)
{
    for (uint64_t seed = 1, round = 0; round < 50; round++) {
        _Atomic uint64_t total = 0;
        struct arrears arrears = {.total = &total};
        uint64_t deferred = 0, repaid = 0, longest = 1 + random_below(&seed, 100 * MS);
        for (int step = 0; step < 2000; step++) {
            struct overrun overrun = {1 + random_below(&seed, 20), random_below(&seed, longest),
                                      random_below(&seed, 4) == 0};
            deferred += arrears_defer(&arrears, &overrun, overrun.ns);
            repaid += arrears_instalment(&arrears, 1 + random_below(&seed, 20), 0.1);
            repaid += arrears_surcharge(&arrears, random_below(&seed, MS));
            assert_true(total <= 8 * longest + 16 * MS);
        }
        assert_int_equal(repaid + arrears_take_any(&arrears, UINT64_MAX), deferred);
    }
}

static void first_launches_share_the_grace_of_one(void **state)
{
    _Atomic uint64_t total = 0;
    for (uint64_t job = 1; job <= 10; job++)
        arrears_defer(&(struct arrears){.total = &total}, &(struct overrun){job, 100 * MS, true},
                      100 * MS);
    assert_in_range(total, 100 * MS, 116 * MS);
}

/* The per cent of 10 s that a busy process gets, beside strangers who claim the device for ever. */
static uint64_t share_beside_strangers(uint64_t weight, bool are_honest)
{
    struct allowance allowance;
    uint64_t own = 0;
    allowance_init(&allowance, 0);
    for (uint64_t time = 0; time < 10000; time++) {
        own += allowance.is_spent;
        allowance_pass(&allowance, allowance.is_spent ? SPELL_OWN : SPELL_STRANGERS,
                       weight * SETTING_ONE, time * MS);
        if (allowance_wants_proof(&allowance))
            allowance_prove(&allowance, are_honest ? 100 : (int)(100 * own / (time + 1)));
    }
    return own / 100;
}

static void false_claims_get_what_a_neighbour_of_weight_one_would(void **state)
{
    assert_in_range(share_beside_strangers(1, false), 48, 50);
    assert_in_range(share_beside_strangers(3, false), 73, 75);
    assert_int_equal(share_beside_strangers(1, true), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launch_that_was_long_is_measured_alone_for_ever_longer),
        cmocka_unit_test(a_length_is_usual_once_it_repeats_but_not_while_it_shrinks),
        cmocka_unit_test(what_is_deferred_is_bounded_and_all_comes_back),
        cmocka_unit_test(first_launches_share_the_grace_of_one),
        cmocka_unit_test(false_claims_get_what_a_neighbour_of_weight_one_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
