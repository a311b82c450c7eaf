#include "soft/driver/queue/side.h"

#include "soft/driver/memory/allocation.h"
#include "soft/driver/memory/array.h"
#include "soft/driver/memory/ipc.h"

static CUresult measure(struct side *side, struct extent extent)
{
    side->start = box_start(&side->place);
    side->span = box_reach(&side->place, extent);
    REQUIRE(side->span <= ALLOCATION_MAX && size_add(side->start, side->span) < UINT64_MAX);
    return CUDA_SUCCESS;
}

static CUresult resolve_array(struct side *side, struct extent extent)
{
    struct place *place = &side->place;
    const struct array *array = object_find(place->array, OBJECT_ARRAY);
    REQUIRE_OR(array, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(size_add(place->x, extent.width) <= array->extent.width &&
            size_add(place->y, extent.height) <= array->extent.height &&
            size_add(place->z, extent.depth) <= array->extent.depth);
    place->array = NULL;
    place->address = array->address;
    place->pitch = array->extent.width;
    place->rows = array->extent.height;
    side->memory = SIDE_ARRAY;
    side->device = array->context->device;
    side->owner = array->context;
    side->element_bytes = array->format.channels * array->format.channel_bytes;
    return measure(side, extent);
}

static CUresult classify(struct side *side)
{
    const struct allocation *allocation = allocation_holding(side->start);
    if (allocation && allocation_covers(allocation, side->start, side->span)) {
        const struct access *access = &allocation->mapping->access;
        REQUIRE(access->readers || access->host);
        side->memory = allocation->on_host || allocation->managed ? SIDE_PINNED : SIDE_DEVICE;
        side->device = allocation->device;
        side->owner = allocation->context;
        side->is_managed = allocation->managed;
        side->sync_memops = allocation->sync_memops;
        if (side->memory == SIDE_DEVICE &&
            (allocation->kind == ALLOCATION_POOLED || allocation->kind == ALLOCATION_VIRTUAL ||
             ipc_is_from_pool(allocation)))
            side->copiers = access->readers;
        return CUDA_SUCCESS;
    }
    /* Memory that is registered only in part is still the program's own. */
    REQUIRE(side->place.type != CU_MEMORYTYPE_DEVICE && !arena_contains(side->start) &&
            (!allocation || allocation->kind == ALLOCATION_REGISTERED));
    side->memory = SIDE_PAGEABLE;
    return CUDA_SUCCESS;
}

CUresult side_resolve(const struct place *place, struct extent extent, struct side *side)
{
    *side = (struct side){.place = *place, .copiers = ALL_DEVICES};
    REQUIRE(place->type >= CU_MEMORYTYPE_HOST && place->type <= CU_MEMORYTYPE_UNIFIED);
    if (place->type == CU_MEMORYTYPE_ARRAY)
        return resolve_array(side, extent);
    REQUIRE(place->address && box_fits(place, extent));
    TRY(measure(side, extent));
    return classify(side);
}

bool side_may_become(const struct side *old, const struct side *new)
{
    if (old->memory <= SIDE_PINNED && new->memory <= SIDE_PINNED)
        return true;
    /* Managed memory counts as the host's or the device's, as the program says. */
    if (old->is_managed || new->is_managed)
        return old->memory != SIDE_ARRAY && new->memory != SIDE_ARRAY;
    return old->memory == new->memory && old->device == new->device &&
           (!old->owner || !new->owner || old->owner == new->owner);
}

bool side_is_still_mapped(const struct side *side)
{
    if (side->memory == SIDE_PAGEABLE || arena_contains(side->start))
        return true;
    const struct allocation *allocation = allocation_holding(side->start);
    return allocation && allocation_covers(allocation, side->start, side->span);
}
