/* A tenant's memory on a device: each change goes to the ledger of every level. */
#include <errno.h>

#include "base/clock.h"
#include "share/ledger/budget.h"
#include "share/ledger/watch.h"
#include "share/tenant/tenant_state.h"

/* How long memory of the dead may go into the peak before they are looked for. */
#define PEAK_REAP_NS (100 * NS_PER_MS)

static struct ledger *ledger_of(const struct tenant_device *device, unsigned level)
{
    return &device->tenant->levels[level].ledger;
}

static void lock(struct tenant_device *device)
{
    tenant_refresh(device->tenant);
    pthread_mutex_lock(&device->tenant->lock);
}

static void unlock(struct tenant_device *device)
{
    pthread_mutex_unlock(&device->tenant->lock);
}

static void reap(struct tenant_device *device, unsigned level)
{
    int saved = errno;
    ledger_reap(ledger_of(device, level), device->accounts[level].shared);
    errno = saved;
}

void tenant_mark_used(struct tenant_device *device)
{
    for (unsigned level = 0; level < device->tenant->depth; level++) {
        struct ledger *ledger = ledger_of(device, level);
        ledger->file->members[ledger->self].devices |= 1U << device->accounts[level].number;
    }
    device->used = true;
}

void tenant_note_peak(struct tenant_device *device)
{
    if (LIKELY(!device->may_peak))
        return;
    lock(device);
    device->may_peak = false;
    uint64_t now = clock_now_ns();
    bool due = now - device->reaped_at > PEAK_REAP_NS;
    for (unsigned level = 0; level < device->tenant->depth; level++) {
        struct ledger_device *shared = device->accounts[level].shared;
        if (due) {
            reap(device, level);
            device->reaped_at = now;
        }
        atomic_raise(&shared->peak, budget_total(shared));
    }
    unlock(device);
}

static bool take_at(struct tenant_device *device, unsigned level, uint64_t bytes, bool forced,
                    uint64_t *total)
{
    struct account *account = &device->accounts[level];
    unsigned self = ledger_of(device, level)->self;
    uint64_t limit = forced || !bytes ? UNLIMITED : account->memory_limit;
    if (LIKELY(budget_take(account->shared, self, bytes, limit, total)))
        return true;
    if (bytes > limit)
        return false;
    reap(device, level);
    return budget_take(account->shared, self, bytes, limit, total);
}

static void give_from(struct tenant_device *device, unsigned level, uint64_t bytes)
{
    for (unsigned depth = device->tenant->depth; level < depth; level++)
        budget_give(device->accounts[level].shared, ledger_of(device, level)->self, bytes);
}

static bool take(struct tenant_device *device, uint64_t bytes, bool forced)
{
    uint64_t total = 0;
    bool peaked = false;
    lock(device);
    if (UNLIKELY(!device->used))
        tenant_mark_used(device);
    /* From the inside out, so that a run over its own limit never crowds its siblings. */
    unsigned level = device->tenant->depth;
    for (; level && take_at(device, level - 1, bytes, forced, &total); level--)
        peaked |= total > device->accounts[level - 1].shared->peak;
    if (level)
        give_from(device, level, bytes);
    else if (peaked)
        device->may_peak = true;
    unlock(device);
    return !level;
}

bool tenant_reserve(struct tenant_device *device, uint64_t bytes)
{
    /* No device is that large, and holding it until the driver says so could overflow the total. */
    return bytes < UINT64_MAX / 2 && take(device, bytes, false);
}

void tenant_charge(struct tenant_device *device, uint64_t bytes)
{
    take(device, bytes, true);
}

void tenant_release(struct tenant_device *device, uint64_t bytes)
{
    pthread_mutex_lock(&device->tenant->lock);
    give_from(device, 0, bytes);
    unlock(device);
}

void tenant_count_denial(struct tenant_device *device)
{
    for (unsigned level = 0; level < device->tenant->depth; level++)
        device->accounts[level].shared->denials++;
}

struct tenant_memory tenant_memory(struct tenant_device *device)
{
    struct tenant_memory memory = {.limit = UNLIMITED, .free = UNLIMITED};
    lock(device);
    for (unsigned level = 0; level < device->tenant->depth; level++) {
        reap(device, level);
        uint64_t used = budget_total(device->accounts[level].shared);
        uint64_t limit = device->accounts[level].memory_limit;
        if (limit != UNLIMITED)
            memory.free = min_u64(memory.free, limit - min_u64(used, limit));
        /* The tightest level speaks for the tenant. */
        if (limit <= memory.limit) {
            memory.limit = limit;
            memory.used = used;
        }
    }
    unlock(device);
    return memory;
}

uint64_t tenant_memory_limit(struct tenant_device *device)
{
    uint64_t limit = UNLIMITED;
    tenant_refresh(device->tenant);
    for (unsigned level = 0; level < device->tenant->depth; level++)
        limit = min_u64(limit, device->accounts[level].memory_limit);
    return limit;
}

struct listing {
    const struct ledger *ledger;
    const struct account *account;
    struct tenant_process *processes;
    size_t count, room;
};

static void list_member(void *context, unsigned slot, int pid)
{
    struct listing *listing = context;
    struct ledger_device *shared = listing->account->shared;
    if (!(listing->ledger->file->members[slot].devices >> listing->account->number & 1))
        return;
    if (listing->count < listing->room)
        listing->processes[listing->count] =
            (struct tenant_process){pid, budget_held(shared, slot), shared->member_busy_ns[slot]};
    listing->count++;
}

/* The level whose use tenant_memory reports. */
static unsigned shown_level(const struct tenant_device *device)
{
    unsigned shown = 0;
    for (unsigned level = 1; level < device->tenant->depth; level++)
        if (device->accounts[level].memory_limit <= device->accounts[shown].memory_limit)
            shown = level;
    return shown;
}

size_t tenant_processes(struct tenant_device *device, struct tenant_process *processes, size_t room)
{
    int saved = errno;
    lock(device);
    unsigned level = shown_level(device);
    struct listing listing = {ledger_of(device, level), &device->accounts[level], processes, 0,
                              room};
    ledger_for_each_member(ledger_of(device, level), list_member, &listing);
    unlock(device);
    errno = saved;
    return listing.count;
}

unsigned tenant_utilisation(struct tenant_device *device)
{
    struct ledger_device *shared = device->accounts[shown_level(device)].shared;
    return (unsigned)(watch_busy_part(shared, clock_now_ns(), WATCH_WINDOW_NS) * 100 + 0.5);
}
