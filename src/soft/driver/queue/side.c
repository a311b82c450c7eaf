#include "soft/driver/queue/side.h"

#include "soft/driver/memory/allocation.h"
#include "soft/driver/memory/array.h"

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
    return measure(side, extent);
}

static CUresult classify(struct side *side)
{
    const struct allocation *allocation = allocation_holding(side->start);
    if (allocation && allocation_covers(allocation, side->start, side->span)) {
        const struct access *access = &allocation->mapping->access;
        REQUIRE(access->readers || access->host);
        side->memory = allocation->on_host || allocation->managed ? SIDE_PINNED : SIDE_DEVICE;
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
    side->place = *place;
    REQUIRE(place->type >= CU_MEMORYTYPE_HOST && place->type <= CU_MEMORYTYPE_UNIFIED);
    if (place->type == CU_MEMORYTYPE_ARRAY)
        return resolve_array(side, extent);
    REQUIRE(place->address && box_fits(place, extent));
    TRY(measure(side, extent));
    return classify(side);
}

bool side_is_still_mapped(const struct side *side)
{
    if (side->memory == SIDE_PAGEABLE || arena_contains(side->start))
        return true;
    const struct allocation *allocation = allocation_holding(side->start);
    return allocation && allocation_covers(allocation, side->start, side->span);
}
