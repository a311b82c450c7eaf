#include "share/compute/pace.h"

/* Device time that a tenant can save up. It lets short bursts through, and is 0.8% of 5 s. */
#define CREDIT_NS (40 * NS_PER_MS)
/* So much credit may be no more than a late wake-up, which the launch's peers have had too. */
#define LATENESS_NS (500 * NS_PER_US)
/*
 * A short launch keeps its advance to itself, so that ranks on one device are let through together.
 * Longer ones show theirs, so that processes do not all start on the same credit.
 */
#define PRIVATE_LAUNCH_NS (5 * NS_PER_MS)
#define PRIVATE_TENANT_NS (20 * NS_PER_MS)

/* One level that has a limit. */
struct limited {
    unsigned number;
    double share;
    struct ledger_device *shared;
    struct pace_level *own;
};

static bool next_limited(const struct pace *pace, struct limited *level)
{
    const struct tenant_device *device = pace->device;
    for (level->number += level->own != NULL; level->number < device->tenant->depth;
         level->number++) {
        uint64_t limit = device->accounts[level->number].compute_limit;
        if (limit == UNLIMITED)
            continue;
        level->share = (double)limit / (double)(100 * SETTING_ONE);
        level->shared = device->accounts[level->number].shared;
        level->own = (struct pace_level *)&pace->levels[level->number];
        return true;
    }
    return false;
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): `level` is declared here
#define for_each_limited(level, pace) for (struct limited level = {0}; next_limited(pace, &level);)

/* The time in which the tenant earns `ns` of device time. */
static uint64_t earning_time(const struct limited *level, uint64_t ns)
{
    double time = (double)ns / level->share;
    return time < 1e16 ? (uint64_t)time : (uint64_t)1e16;
}

static uint64_t earnings_in(const struct limited *level, uint64_t time)
{
    return (uint64_t)((double)time * level->share);
}

/* In one step, so that no other process sees the refund without the charge. */
static void pay(const struct limited *level, uint64_t ns, uint64_t refund_ns)
{
    uint64_t added = earning_time(level, ns), taken = earning_time(level, refund_ns);
    uint64_t paid = level->shared->paid_until;
    while (added != taken &&
           !atomic_compare_exchange_weak(&level->shared->paid_until, &paid,
                                         max_u64(paid + added, taken + 1) - taken)) {
    }
}

static uint64_t due_at(const struct limited *level)
{
    return level->shared->paid_until + earning_time(level, level->own->private_ns);
}

void pace_init(struct pace *pace, struct tenant_device *device)
{
    pace->device = device;
    for (unsigned level = 0; level < device->tenant->depth; level++)
        pace->levels[level].arrears.total = &device->accounts[level].shared->deferred_ns;
}

void pace_take_instalment(struct pace *pace, const struct bill *bill)
{
    for_each_limited (level, pace)
        pay(&level, arrears_instalment(&level.own->arrears, bill->overrun.key, level.share), 0);
}

void pace_expire_credit(struct pace *pace, uint64_t now, uint64_t excused_ns)
{
    for_each_limited (level, pace) {
        uint64_t oldest = now - min_u64(now, earning_time(&level, CREDIT_NS) + excused_ns);
        /* A new tenant has saved nothing yet. */
        if (!level.shared->paid_until)
            atomic_raise(&level.shared->paid_until, now);
        uint64_t paid = atomic_raise(&level.shared->paid_until, oldest);
        if (paid < oldest)
            arrears_take_any(&level.own->arrears, earnings_in(&level, oldest - paid));
    }
}

uint64_t pace_deferred(const struct pace *pace)
{
    uint64_t most = 0;
    for_each_limited (level, pace)
        most = max_u64(most, level.shared->deferred_ns);
    return most;
}

uint64_t pace_due(const struct pace *pace)
{
    uint64_t due = 0;
    for_each_limited (level, pace)
        due = max_u64(due, due_at(&level));
    return due;
}

static bool may_keep_private(const struct pace *pace, uint64_t ns)
{
    uint64_t processes = pace->device->tenant->levels[0].ledger.file->members_used;
    return ns <= PRIVATE_LAUNCH_NS && ns * processes <= PRIVATE_TENANT_NS;
}

static bool admit_at(const struct limited *level, struct bill *bill, uint64_t now, uint64_t ns)
{
    uint64_t own = earning_time(level, level->own->private_ns);
    uint64_t shown = bill->is_shared ? earning_time(level, ns) : 0;
    uint64_t paid = level->shared->paid_until;
    do {
        if (paid + own > now)
            return false;
    } while (shown &&
             !atomic_compare_exchange_weak(&level->shared->paid_until, &paid, paid + shown));
    level->own->private_ns += bill->is_shared ? 0 : ns;
    uint64_t credit = max_u64(now - paid - own, LATENESS_NS) - LATENESS_NS;
    bill->levels[level->number] = (struct bill_level){ns, level->own->delayed_ns + credit};
    return true;
}

static void add_surcharge(struct pace *pace, uint64_t usual_ns)
{
    for_each_limited (level, pace)
        pay(&level, arrears_surcharge(&level.own->arrears, usual_ns), 0);
}

bool pace_admit(struct pace *pace, struct bill *bill, uint64_t now, uint64_t advance_ns)
{
    bill->is_shared = bill->overrun.is_first || !may_keep_private(pace, advance_ns);
    for_each_limited (level, pace) {
        if (!admit_at(&level, bill, now, advance_ns)) {
            pace_close(pace, bill, BILL_MEASURED);
            return false;
        }
    }
    add_surcharge(pace, bill->usual_ns);
    return true;
}

void pace_extend(struct pace *pace, struct bill *bill, uint64_t ns)
{
    bill->is_shared = !may_keep_private(pace, ns);
    for_each_limited (level, pace) {
        bill->levels[level.number].advance_ns = ns;
        if (bill->is_shared)
            pay(&level, ns, 0);
        else
            level.own->private_ns += ns;
    }
    add_surcharge(pace, ns);
}

/* Takes up to `ns` out of the bill's advance, and returns what of that is in the ledger. */
static uint64_t use_advance(struct pace *pace, struct bill *bill, unsigned level, uint64_t ns)
{
    ns = min_u64(ns, bill->levels[level].advance_ns);
    bill->levels[level].advance_ns -= ns;
    pace->levels[level].private_ns -= bill->is_shared ? 0 : ns;
    return bill->is_shared ? ns : 0;
}

/*
 * A launch that waited for a peer was early by that much, so the next should come that much later,
 * and not be early again. Credit goes the same way. Several launches may have waited for one cause,
 * so what others have done about it since this one was made counts too.
 */
static void fall_in_step(const struct limited *level, const struct bill *bill, uint64_t most_time)
{
    uint64_t level_at = bill->levels[level->number].level_at + bill->overrun.ns;
    uint64_t time = min_u64(level_at - min_u64(level_at, level->own->delayed_ns), most_time);
    uint64_t ns = arrears_take(&level->own->arrears, bill->overrun.key, earnings_in(level, time));
    level->own->delayed_ns += earning_time(level, ns);
    pay(level, ns, 0);
}

static uint64_t record_use(struct tenant_device *device, unsigned level, struct usage usage)
{
    struct ledger_device *shared = device->accounts[level].shared;
    uint64_t used = timeline_mark(&shared->timeline, usage.from, usage.until, usage.most_ns);
    shared->busy_ns += used;
    shared->member_busy_ns[device->tenant->levels[level].ledger.self] += used;
    return used;
}

void pace_charge(struct pace *pace, struct bill *bill, struct usage usage)
{
    uint64_t used[TENANCY_DEPTH] = {0}, length = min_u64(usage.until - usage.from, usage.most_ns);
    uint64_t over = length - min_u64(length, bill->usual_ns);
    bill->usual_ns -= length - over;
    bill->overrun.ns += over;
    for (unsigned level = 0; level < pace->device->tenant->depth; level++)
        used[level] = record_use(pace->device, level, usage);
    for_each_limited (level, pace) {
        uint64_t ns = used[level.number];
        uint64_t excess = over ? (uint64_t)((double)ns * (double)over / (double)length) : 0;
        uint64_t deferred = excess ? arrears_defer(&level.own->arrears, &bill->overrun, excess) : 0;
        level.own->delayed_ns += earning_time(&level, excess - deferred);
        pay(&level, ns - deferred, use_advance(pace, bill, level.number, ns));
        /* While it runs it holds nothing back, since it may be waiting for just that. */
        if (deferred)
            fall_in_step(&level, bill, usage.until - min_u64(usage.until, due_at(&level)));
    }
}

void pace_close(struct pace *pace, struct bill *bill, enum bill_end end)
{
    for_each_limited (level, pace) {
        uint64_t ns = end == BILL_LOST ? bill->levels[level.number].advance_ns : 0;
        if (end == BILL_BY_NATURE)
            ns = arrears_take(&level.own->arrears, bill->overrun.key, UINT64_MAX);
        pay(&level, ns, use_advance(pace, bill, level.number, UINT64_MAX));
        if (bill->overrun.ns)
            fall_in_step(&level, bill, UINT64_MAX);
    }
    /* Of a limit that has been lifted meanwhile. */
    for (unsigned level = 0; level < pace->device->tenant->depth; level++)
        use_advance(pace, bill, level, UINT64_MAX);
}

void pace_count_wait(struct pace *pace, uint64_t ns)
{
    for (unsigned level = 0; level < pace->device->tenant->depth; level++)
        pace->device->accounts[level].shared->waited_ns += ns;
}

bool pace_watched(const struct pace *pace, uint64_t now)
{
    for (unsigned level = 0; level < pace->device->tenant->depth; level++)
        if (pace->device->accounts[level].shared->watched_until > now)
            return true;
    return false;
}
