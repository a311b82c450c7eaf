#include "soft/driver/queue/hints.h"

#include "soft/driver/core/attributes.h"

#include <string.h>

#define KERNELS (HINTS_OF_NODE | HINTS_OF_LAUNCH)
#define ALL (HINTS_OF_STREAM | KERNELS)
#define FIELD(name, owners)                                                                        \
    {                                                                                              \
        offsetof(struct hints, name), sizeof(((struct hints *)NULL)->name), owners                 \
    }

static const struct {
    size_t offset, size;
    unsigned owners;
} fields[] = {
    [CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW] = FIELD(access_policy, ALL),
    [CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY] = FIELD(synchronization, ALL & ~HINTS_OF_NODE),
    [CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE] = FIELD(cluster_scheduling, KERNELS),
    [CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION] = FIELD(early_start, HINTS_OF_LAUNCH),
    [CU_LAUNCH_ATTRIBUTE_PRIORITY] = FIELD(priority, ALL),
    [CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP] = FIELD(domain_map, ALL),
    [CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN] = FIELD(domain, ALL),
    [CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = FIELD(carveout, KERNELS),
    [CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING] = FIELD(nvlink_scheduling, ALL),
};

/* Programs end a window by giving it no bytes, and leave the rest as it happens to be. */
static bool window_is_valid(const CUaccessPolicyWindow *window)
{
    return !window->num_bytes ||
           (window->num_bytes <= DEVICE_LIMIT(MAX_ACCESS_POLICY_WINDOW_SIZE) &&
            window->hitRatio >= 0 && window->hitRatio <= 1 &&
            window->hitProp <= CU_ACCESS_PROPERTY_PERSISTING &&
            window->missProp <= CU_ACCESS_PROPERTY_STREAMING);
}

static bool is_valid(CUlaunchAttributeID id, const CUlaunchAttributeValue *value)
{
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
        return window_is_valid(&value->accessPolicyWindow);
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
        return value->syncPolicy <= CU_SYNC_POLICY_BLOCKING_SYNC;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
        return value->clusterSchedulingPolicyPreference <=
               CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING;
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
        return value->memSyncDomain <= CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE;
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return value->sharedMemCarveout <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED ||
               (int)value->sharedMemCarveout == CU_SHAREDMEM_CARVEOUT_DEFAULT;
    case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING:
        return value->nvlinkUtilCentricScheduling <= 1;
    default:
        return true;
    }
}

CUresult hints_get(const struct hints *hints, enum hints_owner owner, CUlaunchAttributeID id,
                   CUlaunchAttributeValue *value)
{
    REQUIRE(value && id < ARRAY_SIZE(fields) && (fields[id].owners & owner));
    memcpy(value, (const char *)hints + fields[id].offset, fields[id].size);
    return CUDA_SUCCESS;
}

CUresult hints_set(struct hints *hints, enum hints_owner owner, CUlaunchAttributeID id,
                   const CUlaunchAttributeValue *value)
{
    REQUIRE(value && id < ARRAY_SIZE(fields) && (fields[id].owners & owner) && is_valid(id, value));
    memcpy((char *)hints + fields[id].offset, value, fields[id].size);
    return CUDA_SUCCESS;
}
