/* Launch attributes that only tune a GPU. Streams and kernel nodes keep them to hand them back. */
#ifndef KERF_SOFT_DRIVER_QUEUE_HINTS_H
#define KERF_SOFT_DRIVER_QUEUE_HINTS_H

#include "soft/driver/core/driver.h"

/* All zero holds the defaults. */
struct hints {
    CUaccessPolicyWindow access_policy;
    CUsynchronizationPolicy synchronization;
    CUclusterSchedulingPolicy cluster_scheduling;
    CUlaunchMemSyncDomainMap domain_map;
    CUlaunchMemSyncDomain domain;
    int priority;
    unsigned carveout, nvlink_scheduling;
    int early_start;
};

/* Both refuse an attribute that is not a hint. */
CUresult hints_get(const struct hints *hints, CUlaunchAttributeID id,
                   CUlaunchAttributeValue *value);
CUresult hints_set(struct hints *hints, CUlaunchAttributeID id,
                   const CUlaunchAttributeValue *value);

#endif
