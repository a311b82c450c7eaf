#include "share/compute/turns.h"

#include <string.h>

#include "base/diag.h"
#include "share/compute/pace.h"

/* How far a holder may get ahead of one who waits. Each change of turn idles the device briefly. */
#define QUANTUM_NS (15 * NS_PER_MS)
/* The most that a tenant can fall behind, and later catch up. */
#define LAG_NS (300 * NS_PER_MS)
/* A tenant that has been away for longer starts level with the others. */
#define ABSENCE_NS (500 * NS_PER_MS)
#define HEARTBEAT_NS (25 * NS_PER_MS)
/* How long an idle process stays in the file, and keeps the others ready to take turns. */
#define LINGER_NS (5 * NS_PER_S)
/* After the longest wait, a process runs for a while whatever the file says. */
#define LONGEST_WAIT_NS NS_PER_S
#define FORCED_NS (100 * NS_PER_MS)

#define WEIGHT_LEAST (SETTING_ONE / 100)
#define IMPLIED_WEIGHT_MOST 12.0
#define IMPLIED_WEIGHT_MARGIN 1.25

static uint64_t to_virtual(uint64_t ns, uint64_t weight)
{
    return (uint64_t)((double)ns * (double)SETTING_ONE / (double)max_u64(weight, WEIGHT_LEAST));
}

/* Virtual times may wrap, or be made up. */
static bool before(uint64_t a, uint64_t b)
{
    return (int64_t)(a - b) < 0;
}

/* The outermost level with a limit or a weight takes turns as one, so an inner run gains nothing.
 */
static unsigned acting_level(const struct tenant_device *device)
{
    for (unsigned level = 0; level < device->tenant->depth; level++)
        if (device->accounts[level].compute_limit != UNLIMITED ||
            device->tenant->levels[level].weight != UNLIMITED)
            return level;
    return 0;
}

/* Without a weight, a limit over one half brings enough weight to reach it beside one neighbour. */
static uint64_t weight_of(const struct tenant_device *device, unsigned level)
{
    uint64_t weight = device->tenant->levels[level].weight;
    uint64_t limit = device->accounts[level].compute_limit;
    if (weight != UNLIMITED)
        return weight;
    if (limit >= 100 * SETTING_ONE)
        return SETTING_ONE;
    double odds = IMPLIED_WEIGHT_MARGIN * (double)limit / (double)(100 * SETTING_ONE - limit);
    odds = odds < IMPLIED_WEIGHT_MOST ? odds : IMPLIED_WEIGHT_MOST;
    return max_u64((uint64_t)(odds * (double)SETTING_ONE), SETTING_ONE);
}

/* Brings our record up to date with the ledger, and returns the device's part of that ledger. */
static struct ledger_device *describe(struct turns *turns)
{
    const struct tenant_device *device = turns->device;
    unsigned level = acting_level(device);
    const struct tenant_level *acting = &device->tenant->levels[level];
    struct ledger_device *shared = device->accounts[level].shared;
    turns->governed =
        acting->weight != UNLIMITED || device->accounts[level].compute_limit != UNLIMITED;
    turns->own.governed = turns->governed;
    turns->own.tenant = acting->ledger.file->identity.id;
    turns->own.weight = weight_of(device, level);
    turns->own.virtual_time = shared->virtual_time;
    return shared;
}

void turns_init(struct turns *turns, struct tenant_device *device)
{
    turns->device = device;
    turns->state = ACTIVITY_IDLE;
    turns->own.mark = ACTIVITY_MARK;
    turns->wanted_at = clock_now_ns();
    activity_init(&turns->activity, device->tenant->activity_folder, device->uuid);
}

static void add_rival(struct rivals *rivals, const struct activity_record *rival,
                      const struct activity_record *own)
{
    bool busy = rival->state != ACTIVITY_IDLE, running = rival->state == ACTIVITY_RUNNING;
    bool first = rival->virtual_time == own->virtual_time
                     ? rival->tenant < own->tenant
                     : before(rival->virtual_time, own->virtual_time);
    bool behind =
        before(rival->virtual_time + to_virtual(QUANTUM_NS, own->weight), own->virtual_time);
    if (!rivals->present || busy > rivals->busy ||
        (busy == rivals->busy && before(rivals->latest, rival->virtual_time)))
        rivals->latest = rival->virtual_time;
    rivals->present = true;
    rivals->busy |= busy;
    rivals->governed |= rival->governed != 0;
    rivals->running |= running;
    rivals->outranked |= busy && first;
    rivals->must_yield |= (busy && behind) || (running && first);
    rivals->least_weight = min_u64(rivals->least_weight, rival->weight);
}

struct rivals turns_survey(const struct activity_record *records, size_t count, int skipped,
                           const struct activity_record *own, uint64_t now)
{
    struct rivals rivals = {.least_weight = own->weight};
    for (size_t slot = 0; slot < count; slot++) {
        const struct activity_record *record = &records[slot];
        if ((int)slot == skipped || !activity_is_current(record, now))
            continue;
        if (record->tenant == own->tenant)
            rivals.sibling_running |= record->state == ACTIVITY_RUNNING;
        else
            add_rival(&rivals, record, own);
    }
    return rivals;
}

static void survey_copy(struct turns *turns, uint64_t now)
{
    const struct activity *activity = &turns->activity;
    turns->rivals =
        turns_survey(activity->copy.records, activity->count, activity->slot, &turns->own, now);
}

/* Neither a long absence nor a long time alone may decide the turns from now on. */
static void keep_up(struct turns *turns, struct ledger_device *shared, uint64_t now)
{
    const struct rivals *rivals = &turns->rivals;
    bool arriving = before(atomic_exchange(&shared->wanted_at, now) + ABSENCE_NS, now);
    uint64_t least =
        rivals->latest - to_virtual(arriving ? QUANTUM_NS + 1000 : LAG_NS, rivals->least_weight);
    if (rivals->present && (arriving || before(turns->own.virtual_time, least))) {
        shared->virtual_time = turns->own.virtual_time = least;
        survey_copy(turns, now);
    }
}

/* The tenant's processes hold the turn together, so the time counts once. */
static void charge_holding(struct turns *turns, uint64_t now)
{
    struct ledger_device *shared = describe(turns);
    uint64_t until = shared->held_until;
    while (until < now && !atomic_compare_exchange_weak(&shared->held_until, &until, now)) {
    }
    uint64_t since = max_u64(until, turns->held_since);
    if (since < now)
        shared->virtual_time += to_virtual(min_u64(now - since, LAG_NS), turns->own.weight);
}

static void survey(struct turns *turns, uint64_t now)
{
    struct ledger_device *shared = describe(turns);
    int error = activity_read(&turns->activity, turns->governed);
    if (error && turns->governed)
        DIAG_ONCE("cannot use %s: %s. The compute limit holds, but counts other tenants' time too, "
                  "and weights have no effect; set " ACTIVITY_VARIABLE " to a shared folder",
                  turns->activity.path, strerror(-error));
    survey_copy(turns, now);
    if (turns->state > ACTIVITY_IDLE) {
        turns->wanted_at = now;
        keep_up(turns, shared, now);
    }
}

static void publish(struct turns *turns, uint64_t now)
{
    bool freed = turns->own.state > ACTIVITY_IDLE && turns->state != ACTIVITY_RUNNING &&
                 turns->state != turns->own.state;
    if (!turns->governed && !turns->rivals.governed && turns->own.state <= ACTIVITY_IDLE)
        return;
    turns->own.state = turns->state;
    turns->own.written_at = now;
    activity_write(&turns->activity, &turns->own, freed && turns->rivals.present);
}

void turns_update(struct turns *turns, uint64_t now)
{
    if (turns->state == ACTIVITY_RUNNING)
        charge_holding(turns, now);
    survey(turns, now);
    bool lingers = now < turns->wanted_at + LINGER_NS;
    /* Those who wait compare their virtual time with what a holder last wrote. */
    bool due = turns->state != turns->own.state || now - turns->own.written_at > HEARTBEAT_NS ||
               (turns->state == ACTIVITY_RUNNING && turns->rivals.busy);
    if (lingers && due)
        publish(turns, now);
}

bool turns_contended(const struct turns *turns)
{
    return turns->rivals.present && (turns->governed || turns->rivals.governed);
}

bool turns_ending(const struct turns *turns, uint64_t now)
{
    return turns->state == ACTIVITY_RUNNING && turns_contended(turns) && turns->rivals.must_yield &&
           now >= turns->forced_until;
}

/* Each says that it runs and then looks again, so of two who start at once, one sees the other. */
static bool compete(struct turns *turns, uint64_t now)
{
    const struct rivals *rivals = &turns->rivals;
    survey(turns, now);
    if (rivals->running || (rivals->sibling_running ? rivals->must_yield : rivals->outranked))
        return false;
    turns->state = ACTIVITY_RUNNING;
    publish(turns, now);
    survey(turns, now);
    return !rivals->running;
}

bool turns_try(struct turns *turns, uint64_t now)
{
    if (turns->state == ACTIVITY_RUNNING)
        return true;
    if (turns->state != ACTIVITY_WAITING)
        turns->waiting_since = now;
    turns->state = ACTIVITY_WAITING;
    turns->wanted_at = turns->held_since = now;
    bool granted = !turns_contended(turns) || compete(turns, now);
    if (!granted && now - turns->waiting_since >= LONGEST_WAIT_NS) {
        turns->forced_until = now + FORCED_NS;
        granted = true;
    }
    turns->heard = turns->activity.copy.bell;
    turns->state = granted ? ACTIVITY_RUNNING : ACTIVITY_WAITING;
    if (turns_contended(turns) && turns->state != turns->own.state)
        publish(turns, now);
    return granted;
}

void turns_release(struct turns *turns, enum activity_state state, uint64_t now)
{
    if (turns->state == ACTIVITY_RUNNING)
        charge_holding(turns, now);
    describe(turns);
    turns->state = state;
    turns->waiting_since = now;
    if (turns->own.state > ACTIVITY_ABSENT)
        publish(turns, now);
}
