/* Arrays and mipmaps. The driver does not tell their size, so it is worked out from their shape. */
#include "cuda/array.h"
#include "cuda/box.h"
#include "share/hook/account.h"

static uint64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    /* These are backed by virtual memory, which is counted when that is created. */
    if (!shape || shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    uint64_t bytes = 0;
    for (unsigned level = 0; level < array_level_count(shape, levels); level++) {
        CUDA_ARRAY3D_DESCRIPTOR own = array_level(shape, level);
        bytes = size_add(bytes, box_volume(array_extent(&own)));
    }
    return bytes;
}

WRAP(cuArrayCreate_v2, (CUarray * array, const CUDA_ARRAY_DESCRIPTOR *shape), (array, shape))
{
    if (!shape)
        return next(array, shape);
    CUDA_ARRAY3D_DESCRIPTOR flat = {shape->Width,  shape->Height,      0,
                                    shape->Format, shape->NumChannels, 0};
    struct record record = {.space = RECORD_ARRAY, .bytes = array_bytes(&flat, 1)};
    CUresult result = account_reserve(entry, &record);
    if (result)
        return result;
    result = next(array, shape);
    return account_confirm(entry, &record, result, result ? 0 : (uintptr_t)*array);
}

WRAP(cuArray3DCreate_v2, (CUarray * array, const CUDA_ARRAY3D_DESCRIPTOR *shape), (array, shape))
{
    struct record record = {.space = RECORD_ARRAY, .bytes = array_bytes(shape, 1)};
    CUresult result = account_reserve(entry, &record);
    if (result)
        return result;
    result = next(array, shape);
    return account_confirm(entry, &record, result, result ? 0 : (uintptr_t)*array);
}

WRAP(cuMipmappedArrayCreate,
     (CUmipmappedArray * mipmap, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels),
     (mipmap, shape, levels))
{
    struct record record = {.space = RECORD_MIPMAP, .bytes = array_bytes(shape, levels)};
    CUresult result = account_reserve(entry, &record);
    if (result)
        return result;
    result = next(mipmap, shape, levels);
    return account_confirm(entry, &record, result, result ? 0 : (uintptr_t)*mipmap);
}

WRAP(cuArrayDestroy, (CUarray array), (array))
{
    struct record record;
    account_take(RECORD_ARRAY, (uintptr_t)array, &record);
    return account_freed(entry, &record, next(array));
}

WRAP(cuMipmappedArrayDestroy, (CUmipmappedArray mipmap), (mipmap))
{
    struct record record;
    account_take(RECORD_MIPMAP, (uintptr_t)mipmap, &record);
    return account_freed(entry, &record, next(mipmap));
}
