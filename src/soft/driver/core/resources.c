#include "soft/driver/core/resources.h"

#include <string.h>

/* What a CUdevResource holds in the bytes that are the driver's. */
struct origin {
    CUdevice device;
    uint64_t split; /* the id of the split that made it, or 0 */
    unsigned part;  /* its number in that split */
};

/* A group has at least `least` multiprocessors, and a multiple of `unit`. */
struct granularity {
    unsigned least, unit;
};

static struct granularity granularity_for(unsigned flags)
{
    unsigned architecture = driver.hardware.chip->architecture;
    if (architecture < 80 || (flags & CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING))
        return (struct granularity){2, 2};
    return architecture < 90 ? (struct granularity){4, 2} : (struct granularity){8, 8};
}

static CUdevResource resource_of(struct origin origin, unsigned count, struct granularity grain)
{
    CUdevResource resource = {.type = CU_DEV_RESOURCE_TYPE_SM,
                              .sm = {count, grain.least, grain.unit}};
    memcpy(resource._internal_padding, &origin, sizeof origin);
    return resource;
}

static CUresult read_origin(const CUdevResource *resource, struct origin *origin)
{
    REQUIRE_OR(resource->type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
    memcpy(origin, resource->_internal_padding, sizeof *origin);
    REQUIRE_OR(device_exists(origin->device) && origin->part < HARDWARE_MULTIPROCESSORS &&
                   resource->sm.smCount - 1 < HARDWARE_MULTIPROCESSORS,
               CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
    return CUDA_SUCCESS;
}

CUresult resources_describe(CUdevice device, unsigned multiprocessors, CUdevResourceType type,
                            CUdevResource *resource)
{
    REQUIRE(resource);
    REQUIRE_OR(type == CU_DEV_RESOURCE_TYPE_SM, CUDA_ERROR_INVALID_RESOURCE_TYPE);
    *resource = resource_of((struct origin){.device = device}, multiprocessors, granularity_for(0));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type)
{
    DRIVER_CALL();
    REQUIRE_DEVICE(device);
    return resources_describe(device, HARDWARE_MULTIPROCESSORS, type, resource);
}

CUresult cuCtxGetDevResource(CUcontext hCtx, CUdevResource *resource, CUdevResourceType type)
{
    DRIVER_CALL();
    struct scope *scope;
    TRY(scope_find(hCtx, &scope));
    return resources_describe(scope->context->device, scope->multiprocessors, type, resource);
}

CUresult cuDevSmResourceSplitByCount(CUdevResource *result, unsigned int *nbGroups,
                                     const CUdevResource *input, CUdevResource *remaining,
                                     unsigned int useFlags, unsigned int minCount)
{
    DRIVER_CALL();
    struct origin origin;
    REQUIRE(nbGroups && input &&
            useFlags < 2 * CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE);
    TRY(read_origin(input, &origin));
    unsigned total = input->sm.smCount;
    REQUIRE_OR(!origin.split && minCount <= total, CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
    struct granularity grain = granularity_for(useFlags);
    unsigned each = align_up(max_u64(minCount, grain.least), grain.unit);
    *nbGroups = result ? min_u64(*nbGroups, total / each) : total / each;
    if (!result)
        return CUDA_SUCCESS;
    origin.split = driver_new_id();
    for (origin.part = 0; origin.part < *nbGroups; origin.part++)
        result[origin.part] = resource_of(origin, each, grain);
    unsigned left = total - *nbGroups * each;
    if (remaining)
        *remaining = left ? resource_of(origin, left, grain) : (CUdevResource){0};
    return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *phDesc, CUdevResource *resources,
                                   unsigned int nbResources)
{
    DRIVER_CALL();
    struct origin first, origin;
    unsigned parts = 0, count = 0;
    REQUIRE(phDesc && resources && nbResources);
    TRY(read_origin(resources, &first));
    for (unsigned i = 0; i < nbResources; i++) {
        TRY(read_origin(&resources[i], &origin));
        REQUIRE_OR(origin.device == first.device && origin.split == first.split &&
                       !(parts & 1u << origin.part),
                   CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION);
        parts |= 1u << origin.part;
        count += resources[i].sm.smCount;
    }
    struct resources *made = object_new(sizeof *made, OBJECT_RESOURCES);
    REQUIRE_MEMORY(made);
    made->device = first.device;
    made->multiprocessors = count;
    *phDesc = (CUdevResourceDesc)made;
    return CUDA_SUCCESS;
}
