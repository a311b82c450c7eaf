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

enum hints_owner {
    HINTS_OF_STREAM = 1,
    HINTS_OF_NODE = 2,
    HINTS_OF_LAUNCH = 4,
};

/* Both refuse an attribute that is not a hint, or not one of such an owner. */
CUresult hints_get(const struct hints *hints, enum hints_owner owner, CUlaunchAttributeID id,
                   CUlaunchAttributeValue *value);
CUresult hints_set(struct hints *hints, enum hints_owner owner, CUlaunchAttributeID id,
                   const CUlaunchAttributeValue *value);

#endif
