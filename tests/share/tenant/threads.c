/* Threads of one process on the budget and the bucket, while the limits change. */
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "share/tenant/tenant_state.h"

#include "share/tenant/member.h"

#define THREADS 4
#define ROUNDS 2000

static atomic_int granted;

static void set_limits(const char *text)
{
    struct settings changes = {0};
    struct problem problem;
    assert_int_equal(settings_read_text(&changes, text, strlen(text), "test", &problem), 0);
    assert_true(ledger_revise(tenant->levels[0].ledger.file, &changes));
}

static void run_threads(void *(*body)(void *), void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, body, NULL), 0);
    if (meanwhile)
        meanwhile();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *allocate(void *unused)
{
    struct tenant_device *device = join();
    for (int round = 0; round < ROUNDS; round++)
        if (tenant_reserve(device, BUDGET / 3))
            tenant_release(device, BUDGET / 3);
    return NULL;
}

static void threads_join_at_once_and_leave_the_count_at_zero(void **state)
{
    run_threads(allocate, NULL);
    assert_exactly_free(join(), BUDGET);
}

static void *take_tokens(void *unused)
{
    for (int round = 0; round < ROUNDS; round++)
        granted += tenant_take_token(tenant, 1, 1, NULL);
    return NULL;
}

static void threads_get_exactly_the_tokens(void **state)
{
    set_limits("rate = 0.000001\nburst = 1000\non-limit = deny");
    run_threads(take_tokens, NULL);
    assert_int_equal(granted, 1000);
}

static void lift_the_rate(void)
{
    clock_sleep_until(clock_now_ns() + 20 * NS_PER_MS);
    set_limits("rate = 0");
}

static void a_new_rate_frees_those_who_wait(void **state)
{
    granted = 0;
    set_limits("on-limit = wait");
    run_threads(take_tokens, lift_the_rate);
    assert_int_equal(granted, THREADS * ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_join_at_once_and_leave_the_count_at_zero),
        cmocka_unit_test(threads_get_exactly_the_tokens),
        cmocka_unit_test(a_new_rate_frees_those_who_wait),
    };
    return cmocka_run_group_tests(tests, make_state, NULL);
}
