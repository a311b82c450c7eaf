#include "share/compute/pace.h"

/* Device time that a tenant can save up. It lets short bursts through, and is 0.8% of 5 s. */
#define CREDIT_NS (40 * NS_PER_MS)

/* The time in which the tenant earns `ns` of device time. */
static uint64_t earning_time(uint64_t ns, uint64_t limit)
{
    double time = (double)ns * (double)(100 * SETTING_ONE) / (double)limit;
    return time < 1e16 ? (uint64_t)time : (uint64_t)1e16;
}

uint64_t pace_due(const struct tenant_device *device)
{
    uint64_t due = 0;
    for (unsigned level = 0; level < device->tenant->depth; level++)
        if (device->accounts[level].compute_limit != UNLIMITED)
            due = max_u64(due, device->accounts[level].shared->paid_until);
    return due;
}

static bool admit_at(struct account *account, uint64_t limit, uint64_t now, uint64_t excused_ns,
                     uint64_t predicted_ns)
{
    uint64_t oldest = now - min_u64(now, earning_time(CREDIT_NS, limit) + excused_ns);
    uint64_t paid = account->shared->paid_until, next;
    do {
        if (paid > now)
            return false;
        /* A new tenant has saved nothing yet. */
        next = (paid ? max_u64(paid, oldest) : now) + earning_time(predicted_ns, limit);
    } while (!atomic_compare_exchange_weak(&account->shared->paid_until, &paid, next));
    return true;
}

bool pace_admit(struct tenant_device *device, uint64_t now, uint64_t excused_ns,
                uint64_t predicted_ns, struct advance *advance)
{
    *advance = (struct advance){0};
    for (unsigned level = 0; level < device->tenant->depth; level++) {
        uint64_t limit = device->accounts[level].compute_limit;
        if (limit == UNLIMITED)
            continue;
        if (!admit_at(&device->accounts[level], limit, now, excused_ns, predicted_ns)) {
            pace_refund(device, advance);
            return false;
        }
        advance->ns[level] = predicted_ns;
    }
    return true;
}

void pace_charge(struct tenant_device *device, uint64_t start_ns, uint64_t end_ns,
                 struct advance *advance)
{
    for (unsigned level = 0; level < device->tenant->depth; level++) {
        struct ledger_device *shared = device->accounts[level].shared;
        uint64_t limit = device->accounts[level].compute_limit;
        uint64_t used = timeline_mark(&shared->timeline, start_ns, end_ns);
        uint64_t covered = min_u64(used, advance->ns[level]);
        advance->ns[level] -= covered;
        shared->busy_ns += used;
        shared->member_busy_ns[device->tenant->levels[level].ledger.self] += used;
        if (limit != UNLIMITED && used > covered)
            shared->paid_until += earning_time(used - covered, limit);
    }
}

void pace_refund(struct tenant_device *device, struct advance *advance)
{
    for (unsigned level = 0; level < device->tenant->depth; level++) {
        _Atomic uint64_t *paid_until = &device->accounts[level].shared->paid_until;
        uint64_t refund = earning_time(advance->ns[level], device->accounts[level].compute_limit);
        uint64_t paid = *paid_until;
        while (refund && !atomic_compare_exchange_weak(paid_until, &paid,
                                                       paid > refund ? paid - refund : 1)) {
        }
        advance->ns[level] = 0;
    }
}

void pace_count_wait(struct tenant_device *device, uint64_t ns)
{
    for (unsigned level = 0; level < device->tenant->depth; level++)
        device->accounts[level].shared->waited_ns += ns;
}

bool pace_watched(const struct tenant_device *device, uint64_t now)
{
    for (unsigned level = 0; level < device->tenant->depth; level++)
        if (device->accounts[level].shared->watched_until > now)
            return true;
    return false;
}
