#include "share/swap/keeper.h"

#include <string.h>

#include "base/diag.h"
#include "base/futex.h"
#include "base/saturate.h"
#include "base/size.h"
#include "base/thread.h"
#include "share/swap/ask.h"
#include "share/swap/drain.h"
#include "share/swap/moves.h"
#include "share/swap/neighbours.h"
#include "share/swap/pending.h"
#include "share/swap/stash.h"
#include "share/tenant/tenant_state.h"

/* How soon the keeper looks again. */
#define CALM_NS (50 * NS_PER_MS)
#define QUEUED_NS (10 * NS_PER_MS)
#define HASTE_NS NS_PER_MS
#define TRICKLE_NS (50 * NS_PER_US)

/* Without a call for this long, a tenant gives way to any neighbour. */
#define IDLE_NS (500 * NS_PER_MS)
/* A turn is this many times as long as the tenant's way out and back. */
#define TURN_PER_COST 10
#define TURN_MIN_NS (2 * NS_PER_S)
/* Weights and neighbours lengthen no turn beyond this. */
#define TURN_MAX_NS (600 * NS_PER_S)

/* When a drain is given up: of a tenant that seemed idle, at a turn's end, and for an export. */
#define PROBE_NS (250 * NS_PER_MS)
#define YIELD_PATIENCE_NS (60 * NS_PER_S)
#define ERRAND_PATIENCE_NS (15 * NS_PER_S)
/* For this long after a failure to leave, a tenant offers nothing. */
#define STUCK_NS (30 * NS_PER_S)
#define BARRED_SILENCE_NS (10 * NS_PER_S)

static struct keeper {
    struct drain drain;
    struct moves moves;
    struct frontage frontages[SWAP_DEVICES];
    uint32_t visits;
    uint64_t pulsed_at, errand_since, barred_since;
    bool has_told_of_bar;
} keeper;

/* How things stand at one step. */
struct look {
    uint64_t now;
    struct roster_file *file;
    struct roster_member *self;
    struct phase phase;
    uint32_t order;
    struct party party;
    struct standing standing;
    bool is_suspended, is_whole, is_past_idle, must_give;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `frontage` is declared here
#define for_each_frontage(frontage)                                                                \
    for (struct frontage *frontage = keeper.frontages; frontage < keeper.frontages + SWAP_DEVICES; \
         frontage++)                                                                               \
        if (frontage->device)
// NOLINTEND(bugprone-macro-parentheses)

/* Returns whether all of this process's memory is on its devices. */
static bool report_memory(void)
{
    struct roster_member *self = swap.roster.self;
    bool is_whole = true;
    for (unsigned ordinal = 0; ordinal < SWAP_DEVICES; ordinal++) {
        struct swap_device *device = &swap.devices[ordinal];
        if (!device->budget)
            continue;
        keeper.frontages[ordinal].device = device;
        self->devices[device->number].resident = device->resident;
        self->devices[device->number].swapped = device->swapped;
        is_whole &= !device->swapped;
    }
    self->written_at = keeper.pulsed_at = clock_now_ns();
    return is_whole;
}

static void pulse(bool is_urgent)
{
    if (!is_urgent && clock_now_ns() - keeper.pulsed_at < CALM_NS)
        return;
    report_memory();
    for_each_frontage (frontage)
        frontage_announce(frontage);
}

static bool change_phase(struct look *look, struct phase next)
{
    bool has_changed = atomic_compare_exchange_strong(&look->file->phase, &look->phase, next);
    if (has_changed && next.stage != look->phase.stage)
        roster_ring(look->file);
    return has_changed;
}

static void enter_stage(struct look *look, enum stage stage)
{
    struct phase next = look->phase;
    next.stage = stage;
    change_phase(look, next);
}

static void begin_draining(struct look *look, enum cause cause)
{
    uint32_t round = look->phase.round + 1;
    change_phase(look, (struct phase){STAGE_DRAINING, cause, 0, round ? round : 1});
}

static uint64_t hold_ns(const struct look *look)
{
    return size_multiply(look->party.cost_ns, TURN_PER_COST);
}

static double weight(void)
{
    tenant_refresh(swap.host.tenant);
    uint64_t millionths = swap.host.tenant->levels[swap.level].weight;
    return millionths == UNLIMITED ? 1 : (double)millionths / SETTING_ONE;
}

static struct standing stand(const struct look *look, bool tenant_asks)
{
    struct roster_file *file = look->file;
    const struct party *party = &look->party;
    uint64_t least_ns = min_u64(max_u64(hold_ns(look), TURN_MIN_NS), TURN_MAX_NS);
    struct standing standing = {
        .stance = STANCE_IDLE,
        .since = party->active_at,
        .turn_ns = (uint64_t)((double)least_ns / weight()),
        .is_stuck = look->now < file->stuck_until,
        .wants_back = !look->is_suspended && !door_has_failed() &&
                      (look->phase.stage == STAGE_DRAINED ? party->has_calls : !look->is_whole),
    };
    bool is_idle = look->now > size_add(party->active_at, IDLE_NS);
    if (standing.wants_back && !party->is_barred) {
        atomic_compare_exchange_strong(&file->queued_at, &(uint64_t){0}, look->now);
        standing.stance = STANCE_QUEUED;
        standing.since = file->queued_at;
    } else if (look->phase.stage != STAGE_DRAINED && !is_idle) {
        bool is_stalled = tenant_asks || look->phase.stage == STAGE_DRAINING;
        standing.stance = is_stalled ? STANCE_STALLED : STANCE_BUSY;
        standing.since = is_stalled ? file->turn_at : size_add(file->turn_at, file->turn_ns);
    }
    return standing;
}

static void tell_of_bar(const struct look *look, bool is_barred)
{
    bool is_due = has_lasted(&keeper.barred_since, is_barred, look->now, BARRED_SILENCE_NS);
    if (is_due && !keeper.has_told_of_bar)
        diag("waiting for room to bring back %s: the device's memory is held by programs that do "
             "not swap",
             size_format(look->party.swapped, (char[SIZE_TEXT_MAX]){0}));
    keeper.has_told_of_bar = is_due;
}

static void consult_neighbours(struct look *look)
{
    bool tenant_asks = false, is_barred = false;
    for_each_frontage (frontage)
        tenant_asks |= frontage->verdict.tenant_asks;
    look->standing = stand(look, tenant_asks);
    uint64_t unit_ns = look->standing.turn_ns;
    for_each_frontage (frontage) {
        is_barred |= frontage_consult(frontage, &look->standing, &look->party);
        look->must_give |= frontage->verdict.give != 0;
        unit_ns = max_u64(unit_ns, frontage->verdict.turn_ns);
    }
    look->self->is_barred = is_barred;
    tell_of_bar(look, is_barred);
    double turn_ns = (double)unit_ns * weight();
    look->file->turn_ns =
        max_u64(turn_ns < TURN_MAX_NS ? (uint64_t)turn_ns : TURN_MAX_NS, hold_ns(look));
}

static struct look look_around(void)
{
    struct roster_file *file = swap.roster.file;
    struct look look = {.now = clock_now_ns(), .file = file, .self = swap.roster.self};
    look.phase = file->phase;
    look.order = file->order;
    look.is_suspended = order_suspends(look.order);
    look.is_whole = report_memory();
    if (!look.is_suspended && door_has_failed())
        look.self->obeyed = look.order;
    bool had_calls = look.self->has_calls;
    look.self->has_calls = door.waiting || (!look.is_suspended && look.self->obeyed != look.order);
    if (look.self->has_calls && !had_calls)
        roster_ring(file);
    if (door_was_used(&keeper.visits))
        look.self->active_at = look.now;
    look.party = roster_survey(&swap.roster, look.phase, look.order);
    uint64_t idle_ns = size_multiply(amount_or_unlimited(file->idle), NS_PER_S / SETTING_ONE);
    look.is_past_idle = !look.party.has_calls && look.now > size_add(look.party.active_at, idle_ns);
    consult_neighbours(&look);
    return look;
}

/* Returns how soon to look again. */
static uint64_t bring_back(const struct look *look)
{
    uint64_t pause_ns = QUEUED_NS;
    bool is_roomy = true;
    for_each_frontage (frontage) {
        is_roomy &= !frontage->lacks_room;
        if (!frontage->may_return)
            continue;
        if (moves_return(&keeper.moves, frontage->device))
            pause_ns = 0;
        else if (frontage_was_refused(frontage))
            pause_ns = min_u64(pause_ns, HASTE_NS);
    }
    if (is_roomy && !pause_ns)
        look->file->returns_until = size_add(clock_now_ns() + UNCLAIMED_NS, look->party.cost_ns);
    return pause_ns;
}

/* A return that there is room for is not undone, or a claim could keep a tenant from its turn. */
static bool is_returning(const struct look *look)
{
    return look->standing.wants_back && look->now < look->file->returns_until;
}

static void give_up_leaving(struct look *look, enum refusal refusal)
{
    if (look->is_suspended)
        roster_refuse(look->file, look->order, refusal);
    else
        look->file->stuck_until = look->now + STUCK_NS;
}

/* Whatever the claims say, a tenant stays for ten times what its last move has cost. */
static bool may_yield(const struct look *look)
{
    const struct standing *standing = &look->standing;
    uint64_t stay_ns = standing->stance == STANCE_BUSY ? look->file->turn_ns : hold_ns(look);
    return look->must_give && look->now >= size_add(look->file->turn_at, stay_ns);
}

static uint64_t run(struct look *look)
{
    if (look->is_whole && !swap.has_errand && !look->is_suspended) {
        if (keeper.drain.began_at)
            look->self->active_at = look->now;
        drain_cancel(&keeper.drain);
        moves_conclude(&keeper.moves);
        look->self->obeyed = look->order;
    }
    if (look->is_suspended)
        begin_draining(look, CAUSE_ORDER);
    else if (may_yield(look))
        begin_draining(look, look->standing.stance == STANCE_IDLE ? CAUSE_IDLE_YIELD : CAUSE_YIELD);
    else if (!look->is_whole)
        return bring_back(look);
    else if (look->is_past_idle && look->party.resident && !look->standing.is_stuck &&
             look->self->active_at != look->now)
        begin_draining(look, CAUSE_IDLE);
    return look->must_give ? QUEUED_NS : CALM_NS;
}

/* Says so in the roster. False while this process still has work. */
static bool drain_own(struct look *look)
{
    if (drain_step(&keeper.drain, look->now)) {
        if (atomic_exchange(&look->self->drained, look->phase.round) != look->phase.round)
            roster_ring(look->file);
        return true;
    }
    if (look->is_suspended && look->now > look->file->order_until)
        give_up_leaving(look, door.captures ? REFUSAL_CAPTURE : REFUSAL_WORK);
    else if (!look->is_suspended && look->now - keeper.drain.began_at > YIELD_PATIENCE_NS)
        give_up_leaving(look, REFUSAL_WORK);
    return false;
}

static bool drain_is_pointless(struct look *look, bool is_done)
{
    if (look->is_suspended)
        return false;
    if (look->phase.cause == CAUSE_ORDER || look->standing.is_stuck)
        return true;
    if (look->phase.cause == CAUSE_YIELD)
        return false;
    bool is_busy =
        look->party.has_calls || (!is_done && look->now - keeper.drain.began_at > PROBE_NS);
    if (is_busy)
        look->self->active_at = look->now;
    return is_busy;
}

static uint64_t drain(struct look *look)
{
    bool is_done = drain_own(look);
    if (drain_is_pointless(look, is_done)) {
        enter_stage(look, STAGE_RUNNING);
    } else if (look->party.is_drained && is_done) {
        enter_stage(look, STAGE_DRAINED);
    } else if (look->is_whole && drain_should_trickle(&keeper.drain, look->now)) {
        struct phase doubted = look->phase;
        doubted.doubts++;
        look->self->drained = 0;
        if (change_phase(look, doubted))
            drain_trickle(&keeper.drain, look->now);
    }
    return keeper.drain.is_trickling && !keeper.drain.is_done ? TRICKLE_NS : HASTE_NS;
}

/* False where this process has nothing more to take off its devices. */
static bool leave(struct look *look)
{
    bool wholly = look->is_suspended || (look->is_past_idle && !look->standing.is_stuck);
    bool has_moved = false;
    if (!wholly && (!look->must_give || is_returning(look)))
        return false;
    look->self->ready = 0;
    uint64_t before = 0, after = 0;
    for_each_frontage (frontage)
        before += frontage->device->resident;
    pthread_mutex_lock(&swap.lock);
    arenas_tidy(true);
    arenas_unlock();
    for_each_frontage (frontage)
        after += frontage->device->resident;
    /* What the pools have let go of may be enough. */
    if (after < before)
        return true;

    for_each_frontage (frontage) {
        uint64_t bytes = wholly ? frontage->device->resident : frontage->verdict.give;
        if (!bytes)
            continue;
        frontage->own.gives_to = frontage->verdict.first;
        frontage->gave_at = look->now;
        enum refusal refusal = moves_leave(&keeper.moves, frontage->device, bytes);
        frontage->gave_at = clock_now_ns();
        if (refusal)
            give_up_leaving(look, refusal);
        has_moved = true;
    }
    return has_moved;
}

static uint64_t stay_drained(struct look *look)
{
    if (!drain_own(look)) {
        if (!look->is_suspended && look->standing.is_stuck)
            enter_stage(look, STAGE_RUNNING);
        return HASTE_NS;
    }
    if (leave(look))
        return 0;
    if (look->is_suspended) {
        look->self->obeyed = look->order;
        look->file->queued_at = 0;
        return CALM_NS;
    }
    /* A process whose memory is lost must not keep the others waiting. */
    if (!look->is_whole && !door_has_failed()) {
        look->self->ready = 0;
        return look->standing.wants_back ? bring_back(look) : CALM_NS;
    }
    if (atomic_exchange(&look->self->ready, look->phase.round) != look->phase.round) {
        roster_ring(look->file);
    } else if (look->party.is_ready) {
        look->file->turn_at = look->now;
        look->file->queued_at = look->file->returns_until = 0;
        enter_stage(look, STAGE_RUNNING);
    }
    return CALM_NS;
}

/* True once it is over. It may then have left memory away, so the look is stale. */
static bool run_errand(const struct look *look)
{
    bool is_overdue = has_lasted(&keeper.errand_since, true, look->now, ERRAND_PATIENCE_NS);
    bool is_done = drain_step(&keeper.drain, look->now);
    for_each_frontage (frontage) {
        if (is_done)
            moves_remake(&keeper.moves, frontage->device);
    }
    if (is_done || is_overdue) {
        keeper.errand_since = 0;
        swap.has_errand = false;
    }
    return is_done || is_overdue;
}

static uint64_t step(void)
{
    /* The driver refuses this before cuInit. */
    captures_relax();
    struct look look = look_around();
    if (swap.has_errand && run_errand(&look))
        return 0;
    uint64_t pause_ns = look.phase.stage == STAGE_RUNNING    ? run(&look)
                        : look.phase.stage == STAGE_DRAINING ? drain(&look)
                                                             : stay_drained(&look);
    /* A tenant that has just been given room is likely to ask for more. */
    for_each_frontage (frontage) {
        if (frontage->own.gives_to || swap.has_errand)
            pause_ns = min_u64(pause_ns, 2 * HASTE_NS);
    }
    return pause_ns;
}

static void *keep(void *unused)
{
    _Atomic uint32_t *bell = &swap.roster.file->bell;
    for (;;) {
        uint32_t heard = *bell;
        uint64_t pause_ns = step();
        if (pause_ns)
            futex_wait(bell, heard, clock_now_ns() + pause_ns);
    }
    return NULL;
}

void keeper_wake(void)
{
    if (swap.is_on)
        roster_ring(swap.roster.file);
}

int keeper_start(void)
{
    uint64_t now = clock_now_ns();
    stash_init();
    door_init(keeper_wake);
    keeper.moves.pulse = pulse;
    drain_init(&keeper.drain, now);
    atomic_compare_exchange_strong(&swap.roster.file->turn_at, &(uint64_t){0}, now);
    int error = thread_start(NULL, "kerf-swap", keep, NULL);
    if (error)
        door_open();
    return error;
}

void keeper_after_fork(void)
{
    for_each_frontage (frontage)
        claims_free(frontage->claims);
    memset(&keeper, 0, sizeof keeper);
    stash_after_fork();
}
