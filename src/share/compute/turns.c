#include "share/compute/turns.h"

#include <string.h>

#include "base/diag.h"

/* The most that a tenant can fall behind, and later catch up. */
#define LAG_NS (300 * NS_PER_MS)
/* A tenant that has been away for longer starts level with the others. */
#define ABSENCE_NS (500 * NS_PER_MS)
#define HEARTBEAT_NS (25 * NS_PER_MS)
/* How long an idle process stays in the files, and keeps the others ready to take turns. */
#define LINGER_NS (5 * NS_PER_S)
/* After the longest wait, a process runs for a while whatever the files say. */
#define LONGEST_WAIT_NS NS_PER_S
#define FORCED_NS (100 * NS_PER_MS)

#define IMPLIED_WEIGHT_MOST 12.0
#define IMPLIED_WEIGHT_MARGIN 1.25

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

void turns_init(struct turns *turns, struct tenant_device *device, bool takes_part)
{
    const struct activity_places *places = &device->tenant->activity;
    turns->device = device;
    turns->state = ACTIVITY_IDLE;
    turns->own.mark = ACTIVITY_MARK;
    turns->wanted_at = clock_now_ns();
    allowance_init(&turns->allowance, turns->wanted_at);
    activity_init(&turns->private_file, places->is_given ? ACTIVITY_GIVEN : ACTIVITY_PRIVATE,
                  takes_part ? places->private_folder : "", device->uuid);
    activity_init(&turns->public_file, ACTIVITY_PUBLIC, takes_part ? places->public_folder : "",
                  device->uuid);
}

static struct activity_record in_public(const struct turns *turns)
{
    struct activity_record record = turns->own;
    record.virtual_time += turns->lead;
    return record;
}

static void survey_copies(struct turns *turns, uint64_t now)
{
    struct activity_record shown = in_public(turns);
    turns->friends = rivals_survey(&turns->private_file, NULL, &turns->own, now);
    turns->strangers = rivals_survey(&turns->public_file, &turns->private_file, &shown, now);
}

/* How far behind those rivals a tenant may be. */
static uint64_t least_beside(const struct rivals *rivals, bool is_arriving)
{
    return rivals->latest -
           virtual_time_of(is_arriving ? QUANTUM_NS + 1000 : LAG_NS, rivals->least_weight);
}

/* Neither a long absence nor a long time alone may decide the turns from now on. */
static void keep_up(struct turns *turns, struct ledger_device *shared, uint64_t now)
{
    const struct rivals *friends = &turns->friends, *strangers = &turns->strangers;
    bool arriving = virtual_time_before(atomic_exchange(&shared->wanted_at, now) + ABSENCE_NS, now);
    uint64_t own = turns->own.virtual_time, lead = turns->lead;
    uint64_t least = least_beside(friends, arriving);
    if (friends->present && (arriving || virtual_time_before(own, least)))
        shared->virtual_time = turns->own.virtual_time = least;

    uint64_t ours = friends->busy && virtual_time_before(turns->own.virtual_time, friends->latest)
                        ? friends->latest
                        : turns->own.virtual_time;
    arriving &= !friends->busy;
    least = least_beside(strangers, arriving);
    if (strangers->present && (arriving || virtual_time_before(ours + lead, least))) {
        turns->lead = least - ours;
        activity_write_lead(&turns->private_file, turns->lead);
    }
    if (turns->own.virtual_time != own || turns->lead != lead)
        survey_copies(turns, now);
}

/* The tenant's processes hold the turn together, so the time counts once. */
static void charge_holding(struct turns *turns, uint64_t now)
{
    struct ledger_device *shared = describe(turns);
    uint64_t since = max_u64(atomic_raise(&shared->held_until, now), turns->held_since);
    if (since < now)
        shared->virtual_time += virtual_time_of(min_u64(now - since, LAG_NS), turns->own.weight);
}

static bool heeds_strangers(const struct turns *turns)
{
    return !turns->allowance.is_spent;
}

/* After each change of our state, or of what we know of the others'. */
static void note_spell(struct turns *turns, uint64_t now)
{
    enum allowance_spell spell = SPELL_NOBODY;
    if (!turns->strangers.busy || !turns_contended(turns))
        spell = SPELL_QUIET;
    else if (turns->state == ACTIVITY_RUNNING)
        spell = SPELL_OWN;
    else if (turns->friends.running || turns->friends.sibling_running)
        spell = SPELL_FRIEND;
    else if (turns->state == ACTIVITY_WAITING)
        spell = SPELL_STRANGERS;
    allowance_pass(&turns->allowance, spell, turns->own.weight, now);
}

static void survey(struct turns *turns, uint64_t now)
{
    struct ledger_device *shared = describe(turns);
    int error = activity_read(&turns->public_file, turns->governed);
    if (error && turns->governed)
        DIAG_ONCE("cannot use %s: %s. The compute limit holds, but counts other users' time too, "
                  "and weights have no effect on them; set " ACTIVITY_VARIABLE
                  " to a shared folder",
                  turns->public_file.path, strerror(-error));
    error = activity_read(&turns->private_file, turns->governed || turns->strangers.governed);
    if (error && turns->governed)
        DIAG_ONCE("cannot use %s: %s. The compute limit holds, but weights may have no effect",
                  turns->private_file.path, strerror(-error));
    activity_read_lead(&turns->private_file, &turns->lead);
    survey_copies(turns, now);
    if (turns->state > ACTIVITY_IDLE) {
        turns->wanted_at = now;
        keep_up(turns, shared, now);
    }
    note_spell(turns, now);
}

static bool any_is_governed(const struct turns *turns)
{
    return turns->governed || turns->friends.governed || turns->strangers.governed;
}

static void publish(struct turns *turns, uint64_t now)
{
    bool freed = turns->own.state > ACTIVITY_IDLE && turns->state != ACTIVITY_RUNNING &&
                 turns->state != turns->own.state;
    if (!any_is_governed(turns) && turns->own.state <= ACTIVITY_IDLE)
        return;
    turns->own.state = turns->state;
    turns->own.written_at = now;
    struct activity_record shown = in_public(turns);
    activity_write(&turns->private_file, &turns->own, freed && turns->friends.present);
    activity_write(&turns->public_file, &shown, freed && turns->strangers.present);
}

void turns_update(struct turns *turns, uint64_t now, bool in_flight)
{
    if (turns->state == ACTIVITY_RUNNING || (in_flight && turns->held_since))
        charge_holding(turns, now);
    survey(turns, now);
    bool lingers = now < turns->wanted_at + LINGER_NS;
    /* Those who wait compare their virtual time with what a holder last wrote. */
    bool due = turns->state != turns->own.state || now - turns->own.written_at > HEARTBEAT_NS ||
               (turns->state == ACTIVITY_RUNNING && turns_wanted(turns));
    if (lingers && due)
        publish(turns, now);
}

bool turns_contended(const struct turns *turns)
{
    return (turns->friends.present || turns->strangers.present) && any_is_governed(turns);
}

bool turns_wanted(const struct turns *turns)
{
    return turns->friends.busy || turns->strangers.busy;
}

bool turns_ending(const struct turns *turns, uint64_t now)
{
    return turns->state == ACTIVITY_RUNNING && turns_contended(turns) &&
           (turns->friends.must_yield || (turns->strangers.must_yield && heeds_strangers(turns))) &&
           now >= turns->forced_until;
}

/* Each says that it runs and then looks again, so of two who start at once, one sees the other. */
static bool compete(struct turns *turns, uint64_t now)
{
    survey(turns, now);
    if (rivals_bar(&turns->friends) || (rivals_bar(&turns->strangers) && heeds_strangers(turns)))
        return false;
    turns->state = ACTIVITY_RUNNING;
    publish(turns, now);
    survey(turns, now);
    return !turns->friends.running && !(turns->strangers.running && heeds_strangers(turns));
}

static struct turn_wait wait_for_turn(const struct turns *turns)
{
    bool for_friend = rivals_bar(&turns->friends);
    const struct activity *file = for_friend ? &turns->private_file : &turns->public_file;
    return (struct turn_wait){file->bell, file->copy.bell,
                              for_friend ? LONGEST_WAIT_NS : turns->allowance.left_ns};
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
    turns->state = granted ? ACTIVITY_RUNNING : ACTIVITY_WAITING;
    note_spell(turns, now);
    turns->wait = wait_for_turn(turns);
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
    note_spell(turns, now);
    if (turns->own.state > ACTIVITY_ABSENT)
        publish(turns, now);
}
