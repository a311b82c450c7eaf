/* A lane's own thread: it closes runs, reads events, keeps the activity files current, ends turns.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/futex.h"
#include "base/thread.h"
#include "share/compute/lane.h"

/* The time between looks: with nothing to do, alone on a device, beside others, among ranks that
 * wait for each other, and at the least.
 */
#define LOOK_IDLE_NS (50 * NS_PER_MS)
#define LOOK_ALONE_NS (4 * NS_PER_MS)
#define LOOK_CONTENDED_NS NS_PER_MS
#define LOOK_IN_STEP_NS (500 * NS_PER_US)
#define LOOK_SOONEST_NS (100 * NS_PER_US)
/* How often even the runs that are still growing are sealed. */
#define PROBE_NS (16 * NS_PER_MS)
/* Looking on for a while after the last launch is cheaper than being woken for the next. */
#define STAY_ALERT_NS (50 * NS_PER_MS)
#define PATIENCE_NS (250 * NS_PER_MS)
#define GRACE_LEAST_NS (200 * NS_PER_US)
#define GRACE_MOST_NS (2 * NS_PER_MS)
#define EXIT_WAIT_NS (500 * NS_PER_MS)

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return min_u64(max_u64(value, least), most);
}

bool lane_is_measured(const struct lane *lane, uint64_t now)
{
    return lane->governor->tenant->has_share || turns_contended(&lane->turns) ||
           pace_watched(&lane->meter.pace, now);
}

uint64_t lane_stuck_for(const struct lane *lane, uint64_t now)
{
    const struct meter *meter = &lane->meter;
    uint64_t still_ns = meter->in_flight ? now - min_u64(now, meter->progress_at) : 0;
    return still_ns > max_u64(PATIENCE_NS, 2 * meter->longest_ns) ? still_ns : 0;
}

static uint64_t look_interval(const struct lane *lane, uint64_t now)
{
    const struct meter *meter = &lane->meter;
    bool holding = lane->turns.state == ACTIVITY_RUNNING;
    if (lane->turns.allowance.spell == SPELL_STRANGERS && !meter->in_flight)
        return LOOK_ALONE_NS;
    if (!meter->in_flight && !holding)
        return now - lane->active_at < STAY_ALERT_NS && !turns_contended(&lane->turns)
                   ? LOOK_ALONE_NS
                   : LOOK_IDLE_NS;
    uint64_t usual = turns_contended(&lane->turns) ? LOOK_CONTENDED_NS : LOOK_ALONE_NS;
    /* Until a wait for a peer is known, each further launch comes too early and waits as well. */
    if (now - meter->waited_at < STAY_ALERT_NS)
        usual = LOOK_IN_STEP_NS;
    if (!lane->want_room && !(holding && turns_wanted(&lane->turns)))
        return usual;
    /* Somebody waits for our launches to end. Back off where we cannot tell when they will. */
    uint64_t overdue = (now - min_u64(now, meter->progress_at)) / 8;
    uint64_t expected = meter->unknown || !meter->queued_ns ? overdue : meter->queued_ns / 2;
    return clamp(meter->in_flight ? expected : 0, LOOK_SOONEST_NS, usual);
}

/*
 * A program that waits for each kernel needs a moment to launch the next, and keeps its turn. A
 * kernel that waits for a peer gives it up: the peer may be waiting for a turn, here or elsewhere.
 */
static bool turn_is_over(const struct lane *lane, uint64_t now)
{
    if (lane->meter.in_flight)
        return lane_stuck_for(lane, now) ||
               (lane->meter.overdue.waits && turns_wanted(&lane->turns));
    if (!turns_contended(&lane->turns))
        return now - lane->active_at > STAY_ALERT_NS;
    uint64_t grace = clamp(lane->meter.last_ns / 8, GRACE_LEAST_NS, GRACE_MOST_NS);
    return lane->out_of_credit || turns_ending(&lane->turns, now) || now - lane->active_at > grace;
}

/* Without the lock, as it may record events. */
static void probe_runs(struct lane *lane, bool is_last)
{
    uint64_t now = clock_now_ns();
    bool all = is_last || now - lane->probed_at > PROBE_NS || turns_ending(&lane->turns, now);
    if (all)
        lane->probed_at = now;
    pthread_mutex_unlock(&lane->lock);
    runs_probe(&lane->governor->runs, &lane->meter, all);
    pthread_mutex_lock(&lane->lock);
}

/* Without the lock, as it may load a library. */
static void check_on_strangers(struct lane *lane)
{
    pthread_mutex_unlock(&lane->lock);
    int utilisation = lane->governor->driver.utilisation(lane->turns.device->uuid);
    pthread_mutex_lock(&lane->lock);
    allowance_prove(&lane->turns.allowance, utilisation);
}

static void look(struct lane *lane, bool is_last)
{
    struct governor *governor = lane->governor;
    bool was_busy = lane->meter.in_flight;
    tenant_refresh(governor->tenant);
    lane->next_look = 0;
    if (!is_last && allowance_wants_proof(&lane->turns.allowance))
        check_on_strangers(lane);
    probe_runs(lane, is_last);
    meter_collect(&lane->meter);
    uint64_t now = clock_now_ns();
    if (was_busy)
        lane->active_at = now;
    turns_update(&lane->turns, now, lane->meter.in_flight);
    if (lane->turns.state == ACTIVITY_RUNNING && turn_is_over(lane, now))
        turns_release(&lane->turns, lane->want_turn ? ACTIVITY_WAITING : ACTIVITY_IDLE, now);

    uint64_t bit = UINT64_C(1) << lane->meter.pace.device->number;
    bool is_active = lane->meter.in_flight || lane_is_measured(lane, now);
    if (is_active != !!(governor->active & bit))
        governor->active ^= bit;
    lane->next_look = now + look_interval(lane, now);
    lane->looks++;
    if (lane->want_look)
        futex_wake_all(&lane->looks);
}

static void *monitor(void *argument)
{
    struct lane *lane = argument;
    /* Otherwise a query from here would end another thread's capture. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    lane->governor->driver.thread_exchange_stream_capture_mode(&mode);

    for (bool last = false; !last;) {
        pthread_mutex_lock(&lane->lock);
        uint32_t alarm = lane->alarm;
        last = lane->governor->stopping;
        look(lane, last);
        uint64_t deadline = lane->next_look;
        if (last)
            turns_release(&lane->turns, ACTIVITY_ABSENT, clock_now_ns());
        pthread_mutex_unlock(&lane->lock);
        if (!last)
            futex_wait(&lane->alarm, alarm, deadline);
    }
    lane->ended = 1;
    futex_wake_all(&lane->ended);
    return NULL;
}

static void sound_alarm(struct lane *lane)
{
    lane->alarm++;
    futex_wake_all(&lane->alarm);
}

/*
 * Charges the last launches, and ends the monitor before the driver shuts down. The wait is
 * bounded, since exit may come from a signal handler that interrupted a holder of the lock.
 */
static void stop_at_exit(int status, void *argument)
{
    struct lane *lane = argument;
    if (lane->governor->pid != getpid())
        return;
    uint64_t deadline = clock_now_ns() + EXIT_WAIT_NS;
    lane->governor->stopping = true;
    sound_alarm(lane);
    while (!lane->ended && clock_now_ns() < deadline)
        futex_wait(&lane->ended, 0, deadline);
}

static struct lane *start_lane(struct governor *governor, struct tenant_device *device)
{
    struct lane *lane = calloc(1, sizeof *lane);
    int error = -ENOMEM;
    if (lane) {
        lane->governor = governor;
        pthread_mutex_init(&lane->lock, NULL);
        meter_init(&lane->meter, &governor->driver, device);
        turns_init(&lane->turns, device, !governor->driver.is_remote);
        turns_update(&lane->turns, clock_now_ns(), false);
        error = thread_start(NULL, "kerf-governor", monitor, lane);
    }
    if (!error) {
        on_exit(stop_at_exit, lane);
        return lane;
    }
    DIAG_ONCE("cannot start the thread that measures device time, so launches under a compute "
              "limit or a weight fail: %s",
              strerror(-error));
    free(lane);
    return NULL;
}

struct lane *lane_of(struct governor *governor, struct tenant_device *device)
{
    struct lane *_Atomic *lane = &governor->lanes[device->number];
    if (UNLIKELY(!*lane)) {
        pthread_mutex_lock(&governor->lock);
        if (!*lane)
            *lane = start_lane(governor, device);
        pthread_mutex_unlock(&governor->lock);
    }
    return *lane;
}

void monitor_attend(struct lane *lane, uint64_t now)
{
    if (lane->next_look > now + 2 * look_interval(lane, now)) {
        lane->next_look = now;
        sound_alarm(lane);
    }
}

void monitor_await(struct lane *lane, bool hurry, uint64_t deadline_ns)
{
    uint32_t looks = lane->looks;
    lane->want_look++;
    pthread_mutex_unlock(&lane->lock);
    if (hurry)
        sound_alarm(lane);
    futex_wait(&lane->looks, looks, deadline_ns);
    pthread_mutex_lock(&lane->lock);
    lane->want_look--;
}
