/*
 * Device time that a tenant has used and repays later, so that a debt cannot feed on itself.
 *
 * A collective's kernel spins until its peer comes. If all of that were repaid at once, under a
 * limit of 10% a rank that had spun for 1 ms would be held for 9, its peer would spin for those and
 * be held for 81, and so on. No measurement tells a spin from work, so nothing is forgiven. What a
 * launch takes beyond its usual length is put off instead, and repaid in two ways that are too
 * gentle to grow: by a surcharge on later work, and by instalments before the same launch.
 *
 * The sum is in the ledger, where it outlasts the process. It never passes a few times the longest
 * launch. Amounts are device time. One thread at a time; all zero, but for `total`, owes nothing.
 */
#ifndef KERF_SHARE_COMPUTE_ARREARS_H
#define KERF_SHARE_COMPUTE_ARREARS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define ARREARS_DEBTORS 8

/* What the launches of one forecast key owe, and the most that one of them has added. */
struct debtor {
    uint64_t key, owed_ns, peak_ns;
};

struct arrears {
    _Atomic uint64_t *total; /* of all the tenant's processes, also of those that have ended */
    struct debtor debtors[ARREARS_DEBTORS];
};

/* A launch that is taking longer than usual. */
struct overrun {
    uint64_t key;
    uint64_t ns;   /* so far */
    bool is_first; /* none of its kind has been measured yet */
};

/* Puts off up to `ns` of an overrun, and returns how much. */
uint64_t arrears_defer(struct arrears *arrears, const struct overrun *overrun, uint64_t ns);

/* Each of these takes something out of the arrears, and returns it for the caller to charge. */

/* Up to `ns` of what one key owes. */
uint64_t arrears_take(struct arrears *arrears, uint64_t key, uint64_t ns);
/* Up to `ns` of the whole. */
uint64_t arrears_take_any(struct arrears *arrears, uint64_t ns);
/* What is due before a launch of that key, under a limit of `share`, from 0 to 1. */
uint64_t arrears_instalment(struct arrears *arrears, uint64_t key, double share);
/* What is due on top of `ns` of usual work. */
uint64_t arrears_surcharge(struct arrears *arrears, uint64_t ns);

#endif
