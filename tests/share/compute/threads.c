/* The governor over a driver of the test's own, which checks how its events and streams are used.
 */
#include <pthread.h>
#include <string.h>

#include "share/compute/launch_gate.h"

#include "share/tenant/member.h"

#define THREADS 4
#define ROUNDS 5000
#define STREAM(number) ((CUstream)(uintptr_t)(0x100 + 0x10 * (number)))
#define CONTEXT ((CUcontext)&governor)

static struct governor *governor;
static atomic_int live_events, records, late_records;
static atomic_bool device_hangs, record_blocks, is_blocked;
/* An event must not be recorded in this stream: it has ended, say. */
static _Atomic(CUstream) forbidden;

static CUresult set_context(CUcontext context)
{
    return CUDA_SUCCESS;
}

static CUresult pop_context(CUcontext *context)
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
    records++;
    late_records += stream == forbidden;
    while (record_blocks && stream == STREAM(0)) {
        is_blocked = true;
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    }
    return CUDA_SUCCESS;
}

/* Every span takes 1 us and is over at once, unless the device hangs. */
static CUresult query_event(CUevent event)
{
    return device_hangs ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult time_events(float *ms, CUevent start, CUevent end)
{
    *ms = 0.001F;
    return CUDA_SUCCESS;
}

static CUresult query_stream(CUstream stream)
{
    return CUDA_ERROR_NOT_READY;
}

static CUresult exchange_mode(CUstreamCaptureMode *mode)
{
    return CUDA_SUCCESS;
}

static int utilisation(const uint8_t *uuid)
{
    return -1;
}

static int start(void **state)
{
    static const struct governor_driver driver = {
        set_context,  set_context, pop_context, create_event, destroy_event,
        record_event, query_event, time_events, query_stream, exchange_mode,
        utilisation,  false,       false};
    if (setenv("KERF_COMPUTE", "90", 1) || make_state(state))
        return -1;
    join();
    governor = governor_create(tenant, &driver);
    return !governor;
}

static void launch_on(struct tenant_device *device, CUstream stream, uint64_t size, bool launched)
{
    struct governor_launch launch = {
        .context = CONTEXT, .stream = stream, .key = forecast_key(&governor, size)};
    struct governor_ticket ticket = {.run = runs_join(&governor->runs, &launch)};
    if (!ticket.run)
        ticket = governor_before(governor, device, &launch);
    assert_true(ticket.run || ticket.span);
    governor_after(&ticket, launched);
}

static void *launch_many(void *stream)
{
    struct tenant_device *device = join();
    for (int round = 0; round < ROUNDS; round++)
        launch_on(device, stream, 1, round % 7);
    return NULL;
}

static bool covers_all(const struct governor_ending *ending, const struct tenant_device *device,
                       CUcontext context)
{
    return true;
}

static void pause_the_context(bool ends)
{
    static const struct governor_ending ending = {covers_all};
    governor_pause(governor, &ending);
    governor_resume(governor, &ending, ends);
}

static void threads_share_runs_while_their_context_is_paused(void **state)
{
    const CUstream streams[THREADS] = {STREAM(1), STREAM(1), CU_STREAM_LEGACY,
                                       CU_STREAM_PER_THREAD};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, launch_many, streams[i]), 0);
    for (int round = 0; round < 5; round++)
        pause_the_context(false);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pause_the_context(true);
    assert_int_equal(live_events, 0);
    assert_true(join()->accounts[0].shared->busy_ns > 0);
}

static void brief_launches_share_their_events(void **state)
{
    launch_many(STREAM(1));
    records = 0;
    for (int round = 0; round < 4; round++)
        launch_many(STREAM(1));
    assert_in_range(records, 2, 4 * ROUNDS / 10);
}

static void no_event_follows_an_interruption(void **state)
{
    struct tenant_device *device = join();
    for (int round = 0; round < 300; round++) {
        CUstream stream = round % 2 ? STREAM(1) : CU_STREAM_LEGACY;
        launch_on(device, stream, 1, true);
        /* Now and then the monitor is just closing the run. */
        clock_sleep_until(clock_now_ns() + round % 30 * 300 * NS_PER_US * (round % 5 == 0));
        /* A run in the legacy stream also ends with work in any other. */
        governor_interrupt(governor, STREAM(1));
        forbidden = stream;
        clock_sleep_until(clock_now_ns() + 100 * NS_PER_US);
        forbidden = NULL;
    }
    assert_int_equal(late_records, 0);
}

/* How long the monitor means to sleep from now. */
static uint64_t time_to_next_look(struct lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    uint64_t ns = lane->next_look - min_u64(lane->next_look, clock_now_ns());
    pthread_mutex_unlock(&lane->lock);
    return ns;
}

/* Until the monitor has closed the run, the process keeps its turn on an idle device. */
static void a_run_that_opens_wakes_an_idle_monitor(void **state)
{
    struct tenant_device *device = join();
    struct lane *lane = lane_of(governor, device);
    launch_many(STREAM(1));
    for (int round = 0; round < 3; round++) {
        while (time_to_next_look(lane) < 30 * NS_PER_MS)
            clock_sleep_until(clock_now_ns() + NS_PER_MS);
        launch_on(device, STREAM(1), 1, true);
        assert_true(time_to_next_look(lane) < 10 * NS_PER_MS || !lane->governor->runs.taken);
    }
}

static int queries;

/* As if another thread went on ending runs. */
static CUresult query_amid_new_events(CUstream stream)
{
    governor->runs.pending_until = clock_now_ns() + 100 * NS_PER_MS;
    clock_sleep_until(clock_now_ns() + 10 * NS_PER_MS);
    return ++queries < 50 ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static void a_query_does_not_wait_for_a_busy_stream(void **state)
{
    assert_int_equal(governor_query(governor, query_amid_new_events, STREAM(1)),
                     CUDA_ERROR_NOT_READY);
    assert_true(queries > 1);
}

static void *launch_into_a_full_queue(void *device)
{
    launch_on(device, STREAM(0), 77, true);
    return NULL;
}

static void a_blocked_event_holds_up_neither_another_device_nor_another_stream(void **state)
{
    struct tenant_device *second = tenant_device(tenant, (uint8_t[DEVICE_UUID_SIZE]){2}, 1, GIB);
    pthread_t thread;
    record_blocks = true;
    assert_int_equal(pthread_create(&thread, NULL, launch_into_a_full_queue, join()), 0);
    while (!is_blocked)
        clock_sleep_until(clock_now_ns() + NS_PER_MS);
    launch_on(second, STREAM(2), 1, true);
    launch_on(join(), STREAM(1), 1, true);
    record_blocks = false;
    pthread_join(thread, NULL);
}

static void a_kernel_that_waits_for_a_later_launch_gets_it(void **state)
{
    struct tenant_device *device = join();
    device_hangs = true;
    for (uint64_t size = 100; size < 120; size++)
        launch_on(device, STREAM(1), size, true);
    device_hangs = false;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_runs_while_their_context_is_paused),
        cmocka_unit_test(brief_launches_share_their_events),
        cmocka_unit_test(no_event_follows_an_interruption),
        cmocka_unit_test(a_run_that_opens_wakes_an_idle_monitor),
        cmocka_unit_test(a_query_does_not_wait_for_a_busy_stream),
        cmocka_unit_test(a_blocked_event_holds_up_neither_another_device_nor_another_stream),
        cmocka_unit_test(a_kernel_that_waits_for_a_later_launch_gets_it),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
