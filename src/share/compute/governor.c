/* The launching thread's side: a launch needs credit, room in the queue, and the turn. */
#include <errno.h>
#include <stdlib.h>

#include "share/compute/governor_state.h"

/* What a launch with no forecast pays ahead. */
#define UNKNOWN_ADVANCE_NS NS_PER_MS
/* Work that is queued cannot be held back, so a neighbour may have to wait for this much. */
#define QUEUE_ALONE_NS (50 * NS_PER_MS)
#define QUEUE_CONTENDED_NS (4 * NS_PER_MS)
#define QUEUE_LAUNCHES 1024
/* A tenant at its limit saves up for a batch, which costs fewer wake-ups and changes of turn. */
#define BATCH_ALONE_NS (5 * NS_PER_MS)
#define BATCH_CONTENDED_NS (30 * NS_PER_MS)
/* Refunds and `kerf set` can end a wait early. */
#define RECHECK_NS (20 * NS_PER_MS)
#define ESCAPES_MOST 16

/* One launch's way to the device. */
struct admission {
    struct lane *lane;
    uint64_t began_at, now;
    uint64_t turn_wait_ns;
    bool batching, hurried;
};

struct governor *governor_create(struct tenant *tenant, const struct governor_driver *driver)
{
    int saved = errno;
    struct governor *governor = calloc(1, sizeof *governor);
    if (governor) {
        governor->tenant = tenant;
        governor->driver = *driver;
        /* Until the monitor runs and decides. The first launch starts it at the latest. */
        governor->active = true;
        pthread_mutex_init(&governor->lock, NULL);
        /* Early, so that tenants with no limit are ready to take turns by our first launch. */
        if (tenant->has_share)
            monitor_start(governor);
    }
    errno = saved;
    return governor;
}

bool governor_active(const struct governor *governor)
{
    return atomic_load_explicit(&governor->active, memory_order_relaxed);
}

/* Sleeps if the tenant is over its limit. */
static bool waited_for_credit(struct admission *admission)
{
    struct lane *lane = admission->lane;
    uint64_t now = admission->now, due = pace_due(lane->meter.device);
    admission->batching |= due > now;
    if (admission->batching)
        due += turns_contended(&lane->turns) ? BATCH_CONTENDED_NS : BATCH_ALONE_NS;
    admission->batching = lane->out_of_credit = due > now;
    if (due <= now)
        return false;
    lane->excused_ns = 0;
    if (lane->turns.state > ACTIVITY_IDLE && !lane->want_turn && !lane->meter.in_flight &&
        turns_contended(&lane->turns))
        turns_release(&lane->turns, ACTIVITY_IDLE, now);
    pthread_mutex_unlock(&lane->governor->lock);
    clock_sleep_until(min_u64(due, now + RECHECK_NS));
    pthread_mutex_lock(&lane->governor->lock);
    return true;
}

static bool waited_for_room(struct admission *admission)
{
    struct lane *lane = admission->lane;
    uint64_t most = turns_contended(&lane->turns) ? QUEUE_CONTENDED_NS : QUEUE_ALONE_NS;
    if (lane->meter.queued_ns < most && lane->meter.in_flight < QUEUE_LAUNCHES)
        return false;
    lane->want_room++;
    monitor_await(lane->governor, !admission->hurried, admission->now + RECHECK_NS);
    lane->want_room--;
    admission->hurried = true;
    return true;
}

static bool waited_for_turn(struct admission *admission)
{
    struct lane *lane = admission->lane;
    struct governor *governor = lane->governor;
    uint64_t now = admission->now;
    bool ending = turns_ending(&lane->turns, now);
    if (!ending && turns_try(&lane->turns, now))
        return false;
    lane->want_turn++;
    if (ending) {
        monitor_await(governor, !lane->meter.in_flight, now + RECHECK_NS);
    } else {
        _Atomic uint32_t *bell = lane->turns.activity.bell;
        uint32_t heard = lane->turns.heard;
        pthread_mutex_unlock(&governor->lock);
        activity_wait(bell, heard, now + RECHECK_NS);
        pthread_mutex_lock(&governor->lock);
    }
    lane->want_turn--;
    admission->turn_wait_ns += clock_now_ns() - now;
    return true;
}

/*
 * A kernel that waits for a later launch runs up a debt that would hold that launch back for ever.
 * The wait doubles each time, so that long kernels cannot use this to get round the limit.
 */
static bool escapes(const struct admission *admission)
{
    struct lane *lane = admission->lane;
    if (admission->now - admission->began_at < 4 * lane_patience(lane) << lane->escapes)
        return false;
    lane->escapes += lane->escapes < ESCAPES_MOST;
    return true;
}

static void admit(struct admission *admission, struct meter_launch *launch)
{
    struct lane *lane = admission->lane;
    struct governor *governor = lane->governor;
    for (; !governor->stopping; admission->now = clock_now_ns()) {
        tenant_refresh(governor->tenant);
        bool stuck = lane_is_stuck(lane, admission->now);
        if (stuck && escapes(admission))
            break;
        if (waited_for_credit(admission) ||
            (!stuck && (waited_for_room(admission) || waited_for_turn(admission))))
            continue;
        uint64_t forecast = meter_forecast(&lane->meter, launch);
        lane->excused_ns = max_u64(lane->excused_ns, admission->turn_wait_ns);
        if (pace_admit(lane->meter.device, admission->now, lane->excused_ns,
                       forecast ? forecast : UNKNOWN_ADVANCE_NS, &launch->advance))
            break;
    }
    if (lane->turns.state == ACTIVITY_WAITING && !lane->want_turn)
        turns_release(&lane->turns, ACTIVITY_IDLE, admission->now);
    if (admission->now > admission->began_at)
        pace_count_wait(lane->meter.device, admission->now - admission->began_at);
}

/* Launches into a capture do not run. Where the driver cannot tell, the launch will fail too. */
static bool runs_now(const struct governor *governor, CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = governor->driver.stream_is_capturing
                          ? governor->driver.stream_is_capturing(stream, &status)
                          : CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_SUPPORTED ||
           (result == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_NONE);
}

static struct meter_span *begin(struct lane *lane, struct meter_launch *launch)
{
    uint64_t now = clock_now_ns();
    if (!lane_is_measured(lane, now) || !runs_now(lane->governor, launch->stream))
        return NULL;
    if (lane->governor->tenant->has_share || turns_contended(&lane->turns))
        admit(&(struct admission){.lane = lane, .began_at = now, .now = now}, launch);
    else if (lane->meter.in_flight >= QUEUE_LAUNCHES)
        return NULL;
    /* A launch that cannot be measured keeps its advance as its charge. */
    return lane->governor->stopping ? NULL : meter_begin(&lane->meter, launch);
}

static void mark_used(struct tenant_device *device)
{
    pthread_mutex_lock(&device->tenant->lock);
    tenant_mark_used(device);
    pthread_mutex_unlock(&device->tenant->lock);
}

struct meter_span *governor_before(struct governor *governor, struct tenant_device *device,
                                   CUstream stream, const void *work, uint64_t shape)
{
    int saved = errno;
    struct meter_launch launch = {.stream = stream, .work = work, .shape = shape};
    if (!device->used)
        mark_used(device);
    tenant_refresh(governor->tenant);
    pthread_mutex_lock(&governor->lock);
    struct lane *lane = monitor_start(governor) ? lane_of(governor, device) : NULL;
    struct meter_span *span = lane ? begin(lane, &launch) : NULL;
    pthread_mutex_unlock(&governor->lock);
    errno = saved;
    return span;
}

void governor_after(struct governor *governor, struct meter_span *span, bool launched)
{
    if (!span)
        return;
    int saved = errno;
    bool measurable = launched && meter_mark_end(span);
    struct lane *lane = CONTAINER_OF(meter_of(span), struct lane, meter);
    pthread_mutex_lock(&governor->lock);
    meter_submit(span, measurable);
    lane->active_at = clock_now_ns();
    monitor_attend(lane, lane->active_at);
    pthread_mutex_unlock(&governor->lock);
    errno = saved;
}

void governor_forget_context(struct governor *governor, CUcontext context)
{
    int saved = errno;
    pthread_mutex_lock(&governor->lock);
    for (unsigned number = 0; number < LEDGER_DEVICES; number++) {
        struct lane *lane = governor->lanes[number];
        /* Only the monitor may query events, since this thread may be capturing. */
        if (lane && lane->meter.in_flight && !governor->stopping) {
            lane->want_room++;
            monitor_await(governor, true, clock_now_ns() + RECHECK_NS);
            lane->want_room--;
        }
        if (lane)
            meter_forget_context(&lane->meter, context);
    }
    pthread_mutex_unlock(&governor->lock);
    errno = saved;
}
