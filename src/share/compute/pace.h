/*
 * The compute limit's arithmetic. Each level's ledger keeps the time until which the tenant has
 * used up its share of a device: 1 ms of device time moves it by 10 ms under a limit of 10%. A
 * launch pays its predicted length ahead, so that processes do not all start on the same credit.
 * Lock-free.
 */
#ifndef KERF_SHARE_COMPUTE_PACE_H
#define KERF_SHARE_COMPUTE_PACE_H

#include "base/clock.h"
#include "share/tenant/tenant_state.h"

/* Device time that a launch has paid ahead, and not yet used, at each level. */
struct advance {
    uint64_t ns[TENANCY_DEPTH];
};

/* When the next launch may start. */
uint64_t pace_due(const struct tenant_device *device);

/*
 * Pays for a launch if that is due by `now`. Unused time is lost beyond a small credit, and beyond
 * `excused_ns` that the caller spent waiting for other tenants.
 */
bool pace_admit(struct tenant_device *device, uint64_t now, uint64_t excused_ns,
                uint64_t predicted_ns, struct advance *advance);

/* Charges a span in which the launch ran, less what the tenant's other work has covered. */
void pace_charge(struct tenant_device *device, uint64_t start_ns, uint64_t end_ns,
                 struct advance *advance);
void pace_refund(struct tenant_device *device, struct advance *advance);

void pace_count_wait(struct tenant_device *device, uint64_t ns);

bool pace_watched(const struct tenant_device *device, uint64_t now);

#endif
