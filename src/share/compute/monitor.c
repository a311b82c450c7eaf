/* The governor's own thread: it reads events, keeps the activity file current, and ends turns. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/futex.h"
#include "share/compute/governor_state.h"

/* The time between looks: with nothing to do, alone on a device, beside others, and at the least.
 */
#define LOOK_IDLE_NS (50 * NS_PER_MS)
#define LOOK_ALONE_NS (4 * NS_PER_MS)
#define LOOK_CONTENDED_NS NS_PER_MS
#define LOOK_SOONEST_NS (100 * NS_PER_US)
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

struct lane *lane_of(struct governor *governor, struct tenant_device *device)
{
    struct lane **lane = &governor->lanes[device->number];
    if (!*lane && (*lane = calloc(1, sizeof **lane))) {
        (*lane)->governor = governor;
        meter_init(&(*lane)->meter, &governor->driver, device);
        turns_init(&(*lane)->turns, device);
        turns_update(&(*lane)->turns, clock_now_ns());
    }
    return *lane;
}

bool lane_is_measured(const struct lane *lane, uint64_t now)
{
    return lane->governor->tenant->has_share || turns_contended(&lane->turns) ||
           pace_watched(lane->meter.device, now);
}

uint64_t lane_patience(const struct lane *lane)
{
    return max_u64(PATIENCE_NS, 2 * lane->meter.longest_ns);
}

bool lane_is_stuck(const struct lane *lane, uint64_t now)
{
    return lane->meter.in_flight && now > lane->meter.progress_at + lane_patience(lane);
}

static uint64_t look_interval(const struct lane *lane, uint64_t now)
{
    const struct meter *meter = &lane->meter;
    bool holding = lane->turns.state == ACTIVITY_RUNNING;
    if (!meter->in_flight && !holding)
        return now - lane->active_at < STAY_ALERT_NS && !turns_contended(&lane->turns)
                   ? LOOK_ALONE_NS
                   : LOOK_IDLE_NS;
    uint64_t usual = turns_contended(&lane->turns) ? LOOK_CONTENDED_NS : LOOK_ALONE_NS;
    if (!lane->want_room && !(holding && lane->turns.rivals.busy))
        return usual;
    /* Somebody waits for our launches to end. Back off where we cannot tell when they will. */
    uint64_t overdue = (now - min_u64(now, meter->progress_at)) / 8;
    uint64_t expected = meter->unknown || !meter->queued_ns ? overdue : meter->queued_ns / 2;
    return clamp(meter->in_flight ? expected : 0, LOOK_SOONEST_NS, usual);
}

/* A program that waits for each kernel needs a moment to launch the next, and keeps its turn. */
static bool turn_is_over(const struct lane *lane, uint64_t now)
{
    if (lane->meter.in_flight)
        return lane_is_stuck(lane, now);
    if (!turns_contended(&lane->turns))
        return now - lane->active_at > STAY_ALERT_NS;
    uint64_t grace = clamp(lane->meter.last_ns / 8, GRACE_LEAST_NS, GRACE_MOST_NS);
    return lane->out_of_credit || turns_ending(&lane->turns, now) || now - lane->active_at > grace;
}

/* Returns the time until the lane's next look. */
static uint64_t look_at(struct lane *lane)
{
    bool was_busy = lane->meter.in_flight;
    meter_collect(&lane->meter);
    uint64_t now = clock_now_ns();
    if (was_busy)
        lane->active_at = now;
    if (!lane_is_stuck(lane, now))
        lane->escapes = 0;
    turns_update(&lane->turns, now);
    if (lane->turns.state == ACTIVITY_RUNNING && turn_is_over(lane, now))
        turns_release(&lane->turns, lane->want_turn ? ACTIVITY_WAITING : ACTIVITY_IDLE, now);
    return look_interval(lane, now);
}

static void look(struct governor *governor)
{
    struct tenant *tenant = governor->tenant;
    uint64_t interval = LOOK_IDLE_NS;
    tenant_refresh(tenant);
    bool active = tenant->has_share, awaited = false;
    for (unsigned number = 0; number < tenant->device_count; number++) {
        struct lane *lane = lane_of(governor, tenant->devices[number]);
        if (!lane)
            continue;
        interval = min_u64(interval, look_at(lane));
        active |= lane_is_measured(lane, clock_now_ns());
        awaited |= lane->want_room || lane->want_turn;
    }
    governor->active = active;
    governor->next_look = clock_now_ns() + interval;
    governor->looks++;
    if (awaited)
        futex_wake_all(&governor->looks);
}

static void *monitor(void *argument)
{
    struct governor *governor = argument;
    /* Otherwise a query from here would end another thread's capture. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (governor->driver.thread_exchange_stream_capture_mode)
        governor->driver.thread_exchange_stream_capture_mode(&mode);

    for (bool last = false; !last;) {
        pthread_mutex_lock(&governor->lock);
        uint32_t alarm = governor->alarm;
        last = governor->stopping;
        look(governor);
        uint64_t deadline = governor->next_look;
        for (unsigned number = 0; last && number < LEDGER_DEVICES; number++)
            if (governor->lanes[number])
                turns_release(&governor->lanes[number]->turns, ACTIVITY_ABSENT, clock_now_ns());
        pthread_mutex_unlock(&governor->lock);
        if (!last)
            futex_wait(&governor->alarm, alarm, deadline);
    }
    governor->ended = 1;
    futex_wake_all(&governor->ended);
    return NULL;
}

static void sound_alarm(struct governor *governor)
{
    governor->alarm++;
    futex_wake_all(&governor->alarm);
}

/*
 * Charges the last launches, and ends the monitor before the driver shuts down. The wait is
 * bounded, since exit may come from a signal handler that interrupted a holder of the lock.
 */
static void stop_at_exit(int status, void *argument)
{
    struct governor *governor = argument;
    if (governor->monitor_pid != getpid())
        return;
    uint64_t deadline = clock_now_ns() + EXIT_WAIT_NS;
    governor->stopping = true;
    sound_alarm(governor);
    while (!governor->ended && clock_now_ns() < deadline)
        futex_wait(&governor->ended, 0, deadline);
}

bool monitor_start(struct governor *governor)
{
    if (governor->monitor_pid)
        return true;
    /* The program's signals must go to the program's threads. */
    sigset_t all, old;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int error = pthread_create(&thread, NULL, monitor, governor);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (error) {
        DIAG_ONCE(
            "cannot start the thread that measures device time, so no compute limit holds: %s",
            strerror(error));
        return false;
    }
    pthread_setname_np(thread, "kerf-governor");
    pthread_detach(thread);
    governor->monitor_pid = getpid();
    on_exit(stop_at_exit, governor);
    return true;
}

void monitor_attend(struct lane *lane, uint64_t now)
{
    struct governor *governor = lane->governor;
    if (governor->next_look > now + 2 * look_interval(lane, now)) {
        governor->next_look = now;
        sound_alarm(governor);
    }
}

void monitor_await(struct governor *governor, bool hurry, uint64_t deadline_ns)
{
    uint32_t looks = governor->looks;
    pthread_mutex_unlock(&governor->lock);
    if (hurry)
        sound_alarm(governor);
    futex_wait(&governor->looks, looks, deadline_ns);
    pthread_mutex_lock(&governor->lock);
}
