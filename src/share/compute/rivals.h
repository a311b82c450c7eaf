/* What an activity file's records mean for one tenant. Plain arithmetic, on untrusted numbers. */
#ifndef KERF_SHARE_COMPUTE_RIVALS_H
#define KERF_SHARE_COMPUTE_RIVALS_H

#include "base/clock.h"
#include "share/compute/activity.h"

/* How far a holder may get ahead of one who waits. Each change of turn idles the device briefly. */
#define QUANTUM_NS (15 * NS_PER_MS)

struct rivals {
    bool present, governed;
    bool running;         /* one of them */
    bool outranked;       /* by one that waits or runs */
    bool must_yield;      /* to one that has fallen behind by more than a quantum, or also runs */
    bool sibling_running; /* another process of our own tenant */
    bool busy;            /* `latest` is that of one that waits or runs */
    uint64_t latest;      /* the highest virtual time */
    uint64_t least_weight;
};

uint64_t virtual_time_of(uint64_t ns, uint64_t weight);

/* Virtual times may wrap, or be made up. */
static inline bool virtual_time_before(uint64_t a, uint64_t b)
{
    return (int64_t)(a - b) < 0;
}

/*
 * Sums up the other records in the copy of a file, as `own` sees them. Tenants that have a record
 * in `known`, which may be NULL, are left out.
 */
struct rivals rivals_survey(const struct activity *activity, const struct activity *known,
                            const struct activity_record *own, uint64_t now);

/* Whether they keep a process that waits from starting. */
static inline bool rivals_bar(const struct rivals *rivals)
{
    return rivals->running || (rivals->sibling_running ? rivals->must_yield : rivals->outranked);
}

#endif
