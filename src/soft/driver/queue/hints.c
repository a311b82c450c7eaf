#include "soft/driver/queue/hints.h"

#include <string.h>

#define FIELD(name)                                                                                \
    {                                                                                              \
        offsetof(struct hints, name), sizeof(((struct hints *)NULL)->name)                         \
    }

static const struct {
    size_t offset, size;
} fields[] = {
    [CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW] = FIELD(access_policy),
    [CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY] = FIELD(synchronization),
    [CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE] = FIELD(cluster_scheduling),
    [CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION] = FIELD(early_start),
    [CU_LAUNCH_ATTRIBUTE_PRIORITY] = FIELD(priority),
    [CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP] = FIELD(domain_map),
    [CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN] = FIELD(domain),
    [CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = FIELD(carveout),
    [CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING] = FIELD(nvlink_scheduling),
};

CUresult hints_get(const struct hints *hints, CUlaunchAttributeID id, CUlaunchAttributeValue *value)
{
    REQUIRE(value && id < ARRAY_SIZE(fields) && fields[id].size);
    memcpy(value, (const char *)hints + fields[id].offset, fields[id].size);
    return CUDA_SUCCESS;
}

CUresult hints_set(struct hints *hints, CUlaunchAttributeID id, const CUlaunchAttributeValue *value)
{
    REQUIRE(value && id < ARRAY_SIZE(fields) && fields[id].size);
    memcpy((char *)hints + fields[id].offset, value, fields[id].size);
    return CUDA_SUCCESS;
}
