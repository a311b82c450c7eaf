/* The token bucket, the timeline and the order of turns, on a clock of the test's own. */
#include <string.h>

#include "base/clock.h"
#include "share/compute/rivals.h"
#include "share/ledger/bucket.h"
#include "share/ledger/timeline.h"
#include "support/unit.h"

#define START (1000 * NS_PER_S)

static struct bucket_shape shape_of(double rate, double burst)
{
    struct limits limits = {0};
    limits.value[SETTING_RATE] = (uint64_t)(rate * SETTING_ONE);
    limits.value[SETTING_BURST] = (uint64_t)(burst * SETTING_ONE);
    return bucket_shape(&limits);
}

static int granted_of(int launches, _Atomic uint64_t *bucket, struct bucket_shape shape,
                      uint64_t now)
{
    int granted = 0;
    while (launches--)
        granted += bucket_take(bucket, shape, now, false) == 0;
    return granted;
}

static int held_at_first(struct bucket_shape shape, uint64_t now)
{
    _Atomic uint64_t bucket = 0;
    return granted_of(99, &bucket, shape, now);
}

static void a_bucket_starts_full_and_refills_to_its_size(void **state)
{
    _Atomic uint64_t bucket = 0;
    struct bucket_shape shape = shape_of(5, 3);
    assert_int_equal(granted_of(10, &bucket, shape, START), 3);
    assert_float_equal(bucket_tokens(bucket, shape, START + 80 * NS_PER_MS), 0.4, 1e-6);
    assert_int_equal(granted_of(10, &bucket, shape, START + 400 * NS_PER_MS), 2);
    assert_int_equal(granted_of(10, &bucket, shape, 2 * START), 3);
}

static void without_a_size_a_bucket_holds_a_second_and_at_least_one(void **state)
{
    assert_int_equal(held_at_first(shape_of(7, 0), START), 7);
    assert_int_equal(held_at_first(shape_of(0.1, 0), START), 1);
    assert_int_equal(held_at_first(shape_of(5, 0.5), START), 1);
    assert_int_equal(held_at_first(shape_of(1e-6, 1e9), 1), 99);
}

static void those_who_wait_are_served_in_order(void **state)
{
    _Atomic uint64_t bucket = 0;
    for (uint64_t place = 0; place < 5; place++)
        assert_int_equal(bucket_take(&bucket, shape_of(10, 1), START, true), place * NS_PER_S / 10);
}

static void a_new_rate_keeps_the_tokens_and_forgives_the_borrowed(void **state)
{
    _Atomic uint64_t bucket = 0;
    granted_of(8, &bucket, shape_of(1, 10), START);
    bucket_reshape(&bucket, shape_of(1, 10), shape_of(100, 50), START);
    assert_int_equal(granted_of(10, &bucket, shape_of(100, 50), START), 2);
    for (int i = 0; i < 100; i++)
        bucket_take(&bucket, shape_of(100, 50), START, true);
    bucket_reshape(&bucket, shape_of(100, 50), shape_of(10, 1), START);
    assert_int_equal(bucket_take(&bucket, shape_of(10, 1), START, true), NS_PER_S / 10);
}

static void a_timeline_counts_the_union_of_spans_in_any_order(void **state)
{
    enum {
        UNIT_NS = 8192,
        UNITS = 50000
    };
    static struct timeline timeline;
    static bool model[UNITS];
    for (uint64_t seed = 1, lap = 1; lap <= 4; lap++) {
        uint64_t base = lap * 100000 * UNIT_NS, total = 0;
        memset(model, 0, sizeof model);
        for (int span = 0; span < 500; span++) {
            uint64_t start = random_below(&seed, UNITS - 200),
                     end = start + random_below(&seed, 200);
            uint64_t fresh = 0;
            for (uint64_t unit = start; unit < end; model[unit++] = true)
                fresh += model[unit] ? 0 : UNIT_NS;
            assert_int_equal(
                timeline_mark(&timeline, base + start * UNIT_NS, base + end * UNIT_NS, UINT64_MAX),
                fresh);
            total += fresh;
        }
        assert_int_equal(timeline_busy(&timeline, base, base + UNITS * UNIT_NS), total);
    }
}

static void a_span_longer_than_the_timeline_counts_in_full(void **state)
{
    static struct timeline timeline;
    assert_in_range(timeline_mark(&timeline, START, START + 9 * NS_PER_S, UINT64_MAX),
                    9 * NS_PER_S - 9000, 9 * NS_PER_S + 9000);
}

static void amounts_within_one_span_add_up_until_it_is_full(void **state)
{
    static struct timeline timeline;
    const uint64_t unit = 8192, end = START + 1000 * unit;
    assert_int_equal(timeline_mark(&timeline, START, end, 400 * unit), 400 * unit);
    assert_int_equal(timeline_mark(&timeline, START, end, 400 * unit), 400 * unit);
    assert_int_equal(timeline_mark(&timeline, START, end, 400 * unit), 200 * unit);
}

static struct activity_record record_of(uint64_t tenant, int state, uint64_t virtual_ms)
{
    return (struct activity_record){ACTIVITY_MARK,          state,      1, tenant, START,
                                    virtual_ms * NS_PER_MS, SETTING_ONE};
}

static struct rivals beside(struct activity_record rival, uint64_t now)
{
    struct activity_record own = record_of(5, ACTIVITY_RUNNING, 100);
    static struct activity activity = {.slot = -1, .count = 1};
    activity.copy.records[0] = rival;
    return rivals_survey(&activity, NULL, &own, now);
}

static void a_holder_yields_once_it_is_a_quantum_ahead(void **state)
{
    assert_false(beside(record_of(1, ACTIVITY_WAITING, 101), START).outranked);
    assert_true(beside(record_of(1, ACTIVITY_WAITING, 95), START).outranked);
    assert_false(beside(record_of(1, ACTIVITY_WAITING, 95), START).must_yield);
    assert_true(beside(record_of(1, ACTIVITY_WAITING, 80), START).must_yield);
    assert_false(beside(record_of(1, ACTIVITY_IDLE, 0), START).must_yield);
    assert_false(beside(record_of(5, ACTIVITY_WAITING, 0), START).present);
}

static void silent_future_and_malformed_records_are_ignored(void **state)
{
    assert_true(beside(record_of(1, ACTIVITY_RUNNING, 0), START + NS_PER_MS).running);
    assert_false(beside(record_of(1, ACTIVITY_RUNNING, 0), START + NS_PER_S).present);
    assert_false(beside(record_of(1, ACTIVITY_RUNNING, 0), START - NS_PER_S).present);
    assert_false(beside(record_of(1, 77, 0), START).present);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_starts_full_and_refills_to_its_size),
        cmocka_unit_test(without_a_size_a_bucket_holds_a_second_and_at_least_one),
        cmocka_unit_test(those_who_wait_are_served_in_order),
        cmocka_unit_test(a_new_rate_keeps_the_tokens_and_forgives_the_borrowed),
        cmocka_unit_test(a_timeline_counts_the_union_of_spans_in_any_order),
        cmocka_unit_test(a_span_longer_than_the_timeline_counts_in_full),
        cmocka_unit_test(amounts_within_one_span_add_up_until_it_is_full),
        cmocka_unit_test(a_holder_yields_once_it_is_a_quantum_ahead),
        cmocka_unit_test(silent_future_and_malformed_records_are_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
