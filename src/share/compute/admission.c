/* A launch needs room in the queue, credit, and the turn. */
#include "share/compute/lane.h"

/* What a launch with no forecast pays ahead. */
#define UNKNOWN_ADVANCE_NS NS_PER_MS
/* Work that is queued cannot be held back, so a neighbour may have to wait for this much. */
#define QUEUE_ALONE_NS (50 * NS_PER_MS)
#define QUEUE_SHORT_NS (4 * NS_PER_MS)
#define QUEUE_LAUNCHES 4096
/* A tenant at its limit saves up for a batch, which costs fewer changes of turn. */
#define BATCH_NS (30 * NS_PER_MS)
/* For so long after a launch has waited for a peer, there are no batches: it would wait for those.
 */
#define IN_STEP_NS (10 * NS_PER_S)
/* Arrears under this are the noise of ordinary launches. */
#define NOTABLE_NS (200 * NS_PER_US)
/* Refunds and `kerf set` can end a wait early. */
#define RECHECK_NS (20 * NS_PER_MS)

/* One launch's way to the device. */
struct admission {
    struct lane *lane;
    uint64_t now;
    uint64_t turn_wait_ns;
    bool is_run, batching, hurried;
};

/* Behind work that is stuck the queue grows with time, so whatever that waits for gets its chance.
 */
static bool has_room(const struct lane *lane, uint64_t now)
{
    const struct meter *meter = &lane->meter;
    uint64_t stuck_ns = lane_stuck_for(lane, now);
    uint64_t most =
        turns_contended(&lane->turns) || meter->overdue.ns ? QUEUE_SHORT_NS : QUEUE_ALONE_NS;
    return meter->queued_ns < most + stuck_ns / 4 && (stuck_ns || meter->launches < QUEUE_LAUNCHES);
}

static bool waited_for_room(struct admission *admission)
{
    struct lane *lane = admission->lane;
    if (has_room(lane, admission->now))
        return false;
    lane->want_room++;
    monitor_await(lane, !admission->hurried, admission->now + RECHECK_NS);
    lane->want_room--;
    admission->hurried = true;
    return true;
}

static bool waited_for_credit(struct admission *admission)
{
    struct lane *lane = admission->lane;
    uint64_t now = admission->now, due = pace_due(&lane->meter.pace);
    bool contended = turns_contended(&lane->turns);
    admission->batching |= due > now;
    if (admission->batching && contended && now > lane->meter.waited_at + IN_STEP_NS)
        due += BATCH_NS;
    admission->batching = lane->out_of_credit = due > now;
    if (due <= now)
        return false;
    lane->excused_ns = 0;
    if (lane->turns.state > ACTIVITY_IDLE && !lane->want_turn && !lane->meter.in_flight &&
        contended)
        turns_release(&lane->turns, ACTIVITY_IDLE, now);
    /*
     * What is in flight may give back some of its advance. Or it may have waited for a peer, and
     * until that is known each launch would come too early again.
     */
    uint64_t deadline = min_u64(due, now + RECHECK_NS);
    if (lane->meter.in_flight) {
        monitor_await(lane,
                      !admission->hurried && !admission->is_run &&
                          pace_deferred(&lane->meter.pace) > NOTABLE_NS,
                      deadline);
        admission->hurried = true;
    } else {
        pthread_mutex_unlock(&lane->lock);
        clock_sleep_until(deadline);
        pthread_mutex_lock(&lane->lock);
    }
    return true;
}

static bool waited_for_turn(struct admission *admission)
{
    struct lane *lane = admission->lane;
    uint64_t now = admission->now;
    bool ending = turns_ending(&lane->turns, now);
    if (lane_stuck_for(lane, now) || (!ending && turns_try(&lane->turns, now)))
        return false;
    lane->want_turn++;
    if (ending) {
        monitor_await(lane, !lane->meter.in_flight, now + RECHECK_NS);
    } else {
        struct turn_wait wait = lane->turns.wait;
        pthread_mutex_unlock(&lane->lock);
        activity_wait(wait.bell, wait.heard, now + min_u64(wait.most_ns, RECHECK_NS));
        pthread_mutex_lock(&lane->lock);
    }
    lane->want_turn--;
    admission->turn_wait_ns += clock_now_ns() - now;
    return true;
}

/* Returns its advance. A run pays once it is closed, and what it holds is known. */
static uint64_t draw_up(const struct lane *lane, uint64_t key, bool is_run, struct bill *bill)
{
    *bill = (struct bill){0};
    if (is_run)
        return 0;
    struct forecast forecast = forecast_of(&lane->meter.forecasts, key);
    bill->overrun = (struct overrun){.key = key, .is_first = !forecast.mean_ns};
    bill->usual_ns = forecast.usual_ns;
    if (forecast.usual_ns)
        return forecast.usual_ns;
    return forecast.mean_ns ? forecast.mean_ns : UNKNOWN_ADVANCE_NS;
}

void lane_admit(struct lane *lane, uint64_t key, bool is_run, struct bill *bill)
{
    struct governor *governor = lane->governor;
    struct pace *pace = &lane->meter.pace;
    uint64_t began_at = clock_now_ns();
    struct admission admission = {.lane = lane, .now = began_at, .is_run = is_run};
    draw_up(lane, key, is_run, bill);
    if (!governor->tenant->has_share && !turns_contended(&lane->turns))
        return;
    pace_take_instalment(pace, bill);
    for (; !governor->stopping; admission.now = clock_now_ns()) {
        tenant_refresh(governor->tenant);
        if (waited_for_room(&admission) || waited_for_credit(&admission) ||
            waited_for_turn(&admission))
            continue;
        lane->excused_ns = max_u64(lane->excused_ns, admission.turn_wait_ns);
        pace_expire_credit(pace, admission.now, lane->excused_ns);
        if (pace_admit(pace, bill, admission.now, draw_up(lane, key, is_run, bill)))
            break;
    }
    if (lane->turns.state == ACTIVITY_WAITING && !lane->want_turn)
        turns_release(&lane->turns, ACTIVITY_IDLE, admission.now);
    if (admission.now > began_at)
        pace_count_wait(pace, admission.now - began_at);
}
