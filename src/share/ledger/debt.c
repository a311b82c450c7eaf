#include "share/ledger/debt.h"

#include "share/ledger/ledger.h"

/* Over a century, and far from overflow. */
#define LONGEST_NS 4e18

static uint64_t scaled(uint64_t ns, uint64_t by, uint64_t over)
{
    double product = (double)ns * (double)by / (double)over;
    return (uint64_t)(product < LONGEST_NS ? product : LONGEST_NS);
}

uint64_t debt_paid_at(struct ledger_file *file, const struct limits *limits)
{
    uint64_t paid_at = limits_burst(limits) == UNLIMITED ? 0 : file->bucket_full_at;
    for (unsigned number = 0; number < LEDGER_DEVICES; number++) {
        const struct ledger_device *device = ledger_device(file, number);
        uint64_t limit = device ? limits_compute(limits, device->index - 1) : UNLIMITED;
        if (limit != UNLIMITED)
            paid_at = max_u64(paid_at, device->paid_until +
                                           scaled(device->deferred_ns, 100 * SETTING_ONE, limit));
    }
    return paid_at;
}

void debt_convert(struct ledger_device *device, uint64_t old, uint64_t new, uint64_t now)
{
    if (old == new)
        return;
    bool is_kept = old != UNLIMITED && new != UNLIMITED;
    if (!is_kept)
        device->deferred_ns = 0;
    uint64_t paid = device->paid_until;
    while (!atomic_compare_exchange_weak(
        &device->paid_until, &paid,
        now + (is_kept && paid > now ? scaled(paid - now, old, new) : 0))) {
    }
}
