#include "share/compute/arrears.h"

#include "base/clock.h"
#include "base/macros.h"

/* What may always be owed. Below it the surcharge shrinks, so that small debts even out. */
#define SMALL_NS (16 * NS_PER_MS)
/* The most that one key may owe, and the whole tenant, in multiples of the longest overrun. */
#define KEY_PEAKS 3
#define TOTAL_PEAKS 8
/* While it repays, a job runs at 1 / (1 + SURCHARGE) of its pace. */
#define SURCHARGE 0.2
/*
 * An instalment holds the launch for this part of what its key owes beyond the peak. A peer that
 * owes less spins for the difference and then owes it too, so below 1 the two converge.
 */
#define INSTALMENT 0.6

static uint64_t less(uint64_t value, uint64_t taken)
{
    return value - min_u64(value, taken);
}

static struct debtor *find(struct arrears *arrears, uint64_t key)
{
    for (unsigned i = 0; i < ARREARS_DEBTORS; i++)
        if (arrears->debtors[i].key == key)
            return &arrears->debtors[i];
    return NULL;
}

/* What a displaced debtor owed stays in the total. NULL where all owe more than `ns`. */
static struct debtor *displace(struct arrears *arrears, uint64_t key, uint64_t ns)
{
    struct debtor *least = arrears->debtors;
    for (unsigned i = 1; i < ARREARS_DEBTORS; i++)
        if (arrears->debtors[i].owed_ns < least->owed_ns)
            least = &arrears->debtors[i];
    if (least->owed_ns > ns)
        return NULL;
    *least = (struct debtor){.key = key};
    return least;
}

static uint64_t highest_peak(const struct arrears *arrears)
{
    uint64_t peak = 0;
    for (unsigned i = 0; i < ARREARS_DEBTORS; i++)
        peak = max_u64(peak, arrears->debtors[i].peak_ns);
    return peak;
}

uint64_t arrears_defer(struct arrears *arrears, const struct overrun *overrun, uint64_t ns)
{
    struct debtor *debtor = find(arrears, overrun->key);
    if (!debtor && !(debtor = displace(arrears, overrun->key, overrun->ns)))
        return 0;
    debtor->peak_ns = max_u64(debtor->peak_ns, overrun->ns);
    /* Every launch of a short job can be a first, so together they get the grace of one. */
    uint64_t most = overrun->is_first ? overrun->ns : TOTAL_PEAKS * highest_peak(arrears);
    ns = min_u64(ns, less(SMALL_NS + most, *arrears->total));
    ns = min_u64(ns, less(SMALL_NS + KEY_PEAKS * debtor->peak_ns, debtor->owed_ns));
    debtor->owed_ns += ns;
    *arrears->total += ns;
    return ns;
}

/* Another process may have repaid it already. */
static uint64_t take_from_total(struct arrears *arrears, uint64_t ns)
{
    uint64_t total = *arrears->total;
    while (total && !atomic_compare_exchange_weak(arrears->total, &total, less(total, ns))) {
    }
    return min_u64(total, ns);
}

static void lower(struct debtor *debtor, uint64_t owed_ns)
{
    debtor->owed_ns = owed_ns;
    debtor->peak_ns = min_u64(debtor->peak_ns, owed_ns);
}

uint64_t arrears_take(struct arrears *arrears, uint64_t key, uint64_t ns)
{
    struct debtor *debtor = ns ? find(arrears, key) : NULL;
    if (!debtor)
        return 0;
    ns = min_u64(ns, debtor->owed_ns);
    lower(debtor, debtor->owed_ns - ns);
    return take_from_total(arrears, ns);
}

uint64_t arrears_take_any(struct arrears *arrears, uint64_t ns)
{
    uint64_t taken = take_from_total(arrears, ns), left = *arrears->total;
    double kept = left ? (double)left / ((double)left + (double)taken) : 0;
    for (unsigned i = 0; i < ARREARS_DEBTORS; i++) {
        struct debtor *debtor = &arrears->debtors[i];
        lower(debtor, min_u64((uint64_t)((double)debtor->owed_ns * kept), left));
    }
    return taken;
}

uint64_t arrears_instalment(struct arrears *arrears, uint64_t key, double share)
{
    const struct debtor *debtor = find(arrears, key);
    if (!debtor)
        return 0;
    double beyond = (double)less(debtor->owed_ns, debtor->peak_ns);
    return arrears_take(arrears, key, (uint64_t)(INSTALMENT * share * beyond));
}

uint64_t arrears_surcharge(struct arrears *arrears, uint64_t ns)
{
    double part = (double)min_u64(*arrears->total, SMALL_NS) / (double)SMALL_NS;
    return arrears_take_any(arrears, (uint64_t)(SURCHARGE * part * (double)ns));
}
