#include "soft/driver/queue/box.h"

#include "soft/driver/memory/allocation.h"
#include "soft/driver/memory/array.h"

/* Adds `count` times `stride` to `*sum`. False where that wraps. */
static bool add_product(uint64_t *sum, uint64_t count, uint64_t stride)
{
    uint64_t product;
    return !__builtin_mul_overflow(count, stride, &product) &&
           !__builtin_add_overflow(*sum, product, sum);
}

static bool fits(uint64_t start, uint64_t length, uint64_t room)
{
    return length <= room && start <= room - length;
}

/* Moves `box`, which has its strides, from the start of its memory to the requested corner. */
static CUresult locate(const struct box_request *request, struct extent extent, struct box *box)
{
    uint64_t end;
    box->span = extent.width;
    REQUIRE(add_product(&box->address, request->x, 1) &&
            add_product(&box->address, request->y, box->row_stride) &&
            add_product(&box->address, request->z, box->slice_stride) &&
            add_product(&box->span, extent.height - 1, box->row_stride) &&
            add_product(&box->span, extent.depth - 1, box->slice_stride) &&
            box->span <= ALLOCATION_MAX && !__builtin_add_overflow(box->address, box->span, &end));
    return CUDA_SUCCESS;
}

static CUresult resolve_array(const struct box_request *request, struct extent extent,
                              struct box *box)
{
    const struct array *array = object_find(request->array, OBJECT_ARRAY);
    REQUIRE_OR(array, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(fits(request->x, extent.width, array->row_bytes) &&
            fits(request->y, extent.height, array->rows) &&
            fits(request->z, extent.depth, array->slices));
    *box = (struct box){array->address, array->row_bytes, array->row_bytes * array->rows, BOX_ARRAY,
                        0};
    return locate(request, extent, box);
}

static CUresult classify(CUmemorytype type, struct box *box)
{
    const struct allocation *allocation = allocation_holding(box->address);
    if (allocation && allocation_covers(allocation, box->address, box->span)) {
        const struct access *access = &allocation->mapping->access;
        REQUIRE(access->readers || access->host);
        box->memory = allocation->on_host || allocation->managed ? BOX_PINNED : BOX_DEVICE;
        return CUDA_SUCCESS;
    }
    /* Memory that is registered only in part is still the program's own. */
    REQUIRE(type != CU_MEMORYTYPE_DEVICE && !arena_contains(box->address) &&
            (!allocation || allocation->kind == ALLOCATION_REGISTERED));
    box->memory = BOX_PAGEABLE;
    return CUDA_SUCCESS;
}

CUresult box_resolve(const struct box_request *request, struct extent extent, struct box *box)
{
    REQUIRE(request->type >= CU_MEMORYTYPE_HOST && request->type <= CU_MEMORYTYPE_UNIFIED &&
            request->level == 0);
    if (request->type == CU_MEMORYTYPE_ARRAY)
        return resolve_array(request, extent, box);

    uint64_t pitch = request->pitch ? request->pitch : extent.width;
    uint64_t rows = request->rows ? request->rows : extent.height;
    *box = (struct box){.address = request->address, .row_stride = pitch};
    REQUIRE(request->address && add_product(&box->slice_stride, rows, pitch));
    REQUIRE((extent.height == 1 && extent.depth == 1) || fits(request->x, extent.width, pitch));
    REQUIRE(extent.depth == 1 || fits(request->y, extent.height, rows));
    TRY(locate(request, extent, box));
    return classify(request->type, box);
}

bool box_is_still_mapped(const struct box *box)
{
    if (box->memory == BOX_PAGEABLE || arena_contains(box->address))
        return true;
    const struct allocation *allocation = allocation_holding(box->address);
    return allocation && allocation_covers(allocation, box->address, box->span);
}
