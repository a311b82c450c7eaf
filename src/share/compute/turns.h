/*
 * Turns on a device that several tenants want. The time between two events includes the slices of
 * other tenants, so only a tenant that has the device to itself can measure its own use. The turn
 * goes to the tenant with the least virtual time: the time for which it has held turns, over its
 * weight.
 *
 * The activity file decides only the order. It never lowers a charge, and no wait lasts over a
 * second. One thread at a time.
 */
#ifndef KERF_SHARE_COMPUTE_TURNS_H
#define KERF_SHARE_COMPUTE_TURNS_H

#include "share/compute/activity.h"
#include "share/tenant/tenant_state.h"

/* What the other tenants' records say. */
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

struct turns {
    struct tenant_device *device;
    enum activity_state state;
    struct rivals rivals;
    bool governed;
    uint32_t heard;     /* the bell, when turns_try last failed */
    uint64_t wanted_at; /* when this process last waited or ran */
    uint64_t waiting_since, held_since, forced_until;
    struct activity_record own;
    struct activity activity;
};

void turns_init(struct turns *turns, struct tenant_device *device);

/* Reads the file, and renews our record where that is due. Call it at least every 50 ms. */
void turns_update(struct turns *turns, uint64_t now);

/* Whether tenants take turns: there is another, and one of them has a limit or a weight. */
bool turns_contended(const struct turns *turns);

/* Whether this process has the turn, but should start no more work. */
bool turns_ending(const struct turns *turns, uint64_t now);

/* Gets the turn, or else joins the queue for it: wait on the activity file's bell, and try again.
 */
bool turns_try(struct turns *turns, uint64_t now);

/* Gives up the turn or the place in the queue, for `state`. */
void turns_release(struct turns *turns, enum activity_state state, uint64_t now);

/* Sums up the records of a table, other than slot `skipped`, as `own` sees them. */
struct rivals turns_survey(const struct activity_record *records, size_t count, int skipped,
                           const struct activity_record *own, uint64_t now);

#endif
