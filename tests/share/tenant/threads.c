/* Threads of one process on the budget, the bucket and the governor, while the limits change. */
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "share/compute/governor.h"
#include "share/tenant/tenant_state.h"

#include "share/tenant/member.h"

#define THREADS 4
#define ROUNDS 2000

static struct governor *governor;
static atomic_int live_events, granted;
static atomic_bool device_hangs;

/* A driver on which every launch takes 10 us and is over at once, unless the device hangs. */
static CUresult get_context(CUcontext *context)
{
    *context = (CUcontext)&governor;
    return CUDA_SUCCESS;
}

static CUresult set_context(CUcontext context)
{
    return CUDA_SUCCESS;
}

static CUresult create_event(CUevent *event, unsigned flags)
{
    live_events++;
    *event = malloc(1);
    return CUDA_SUCCESS;
}

static CUresult destroy_event(CUevent event)
{
    live_events--;
    free(event);
    return CUDA_SUCCESS;
}

static CUresult record_event(CUevent event, CUstream stream)
{
    return CUDA_SUCCESS;
}

static CUresult query_event(CUevent event)
{
    return device_hangs ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult time_events(float *ms, CUevent start, CUevent end)
{
    *ms = 0.01F;
    return CUDA_SUCCESS;
}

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

static void *launch(void *unused)
{
    struct tenant_device *device = join();
    for (int round = 0; round < ROUNDS / 4; round++)
        governor_after(governor, governor_before(governor, device, NULL, &governor, 1), round % 7);
    return NULL;
}

static void forget_the_context(void)
{
    for (int round = 0; round < 20; round++)
        governor_forget_context(governor, (CUcontext)&governor);
}

static void a_context_can_go_while_threads_launch(void **state)
{
    static const struct governor_driver driver = {get_context,   set_context,  create_event,
                                                  destroy_event, record_event, query_event,
                                                  time_events,   NULL,         NULL};
    set_limits("compute = 90");
    governor = governor_create(tenant, &driver);
    run_threads(launch, forget_the_context);
    forget_the_context();
    assert_int_equal(live_events, 0);
    assert_true(join()->accounts[0].shared->busy_ns > 0);
}

static void a_kernel_that_waits_for_a_later_launch_gets_it(void **state)
{
    struct tenant_device *device = join();
    device_hangs = true;
    for (uint64_t shape = 2; shape < 20; shape++) {
        struct meter_span *span = governor_before(governor, device, NULL, &governor, shape);
        assert_non_null(span);
        governor_after(governor, span, true);
    }
    device_hangs = false;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_join_at_once_and_leave_the_count_at_zero),
        cmocka_unit_test(threads_get_exactly_the_tokens),
        cmocka_unit_test(a_new_rate_frees_those_who_wait),
        cmocka_unit_test(a_context_can_go_while_threads_launch),
        cmocka_unit_test(a_kernel_that_waits_for_a_later_launch_gets_it),
    };
    return cmocka_run_group_tests(tests, make_state, NULL);
}
