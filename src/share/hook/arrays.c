/* Arrays and mipmaps. The driver does not tell their size, so it is worked out from their shape. */
#include "share/hook/account.h"

/* A format that is newer than this table counts as the widest one. */
#define WIDEST_ELEMENT_BITS 128

static const struct format {
    CUarray_format first, last;
    unsigned bits;    /* of one element, on average over planes and blocks */
    bool per_channel; /* or of each of its channels */
    unsigned tile;    /* width and height come in multiples of this */
} formats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_UNSIGNED_INT8, 8, true, 1},
    {CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_UNSIGNED_INT16, 16, true, 1},
    {CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_UNSIGNED_INT32, 32, true, 1},
    {CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_SIGNED_INT8, 8, true, 1},
    {CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16, 16, true, 1},
    {CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, 32, true, 1},
    {CU_AD_FORMAT_HALF, CU_AD_FORMAT_HALF, 16, true, 1},
    {CU_AD_FORMAT_FLOAT, CU_AD_FORMAT_FLOAT, 32, true, 1},
    {CU_AD_FORMAT_UNORM_INT8X1, CU_AD_FORMAT_UNORM_INT8X4, 8, true, 1},
    {CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_UNORM_INT16X4, 16, true, 1},
    {CU_AD_FORMAT_SNORM_INT8X1, CU_AD_FORMAT_SNORM_INT8X4, 8, true, 1},
    {CU_AD_FORMAT_SNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X4, 16, true, 1},
    {CU_AD_FORMAT_UNORM_INT_101010_2, CU_AD_FORMAT_UNORM_INT_101010_2, 32, false, 1},
    {CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB, 4, false, 4},
    {CU_AD_FORMAT_BC2_UNORM, CU_AD_FORMAT_BC3_UNORM_SRGB, 8, false, 4},
    {CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM, 4, false, 4},
    {CU_AD_FORMAT_BC5_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB, 8, false, 4},
    {CU_AD_FORMAT_NV12, CU_AD_FORMAT_NV12, 12, false, 2},
    {CU_AD_FORMAT_P010, CU_AD_FORMAT_P016, 24, false, 2},
    {CU_AD_FORMAT_NV16, CU_AD_FORMAT_NV16, 16, false, 1},
    {CU_AD_FORMAT_P210, CU_AD_FORMAT_P216, 32, false, 1},
    {CU_AD_FORMAT_YUY2, CU_AD_FORMAT_YUY2, 16, false, 1},
    {CU_AD_FORMAT_Y210, CU_AD_FORMAT_Y410, 32, false, 1},
    {CU_AD_FORMAT_Y416, CU_AD_FORMAT_Y416, 64, false, 1},
    {CU_AD_FORMAT_Y444_PLANAR8, CU_AD_FORMAT_Y444_PLANAR8, 24, false, 1},
    {CU_AD_FORMAT_Y444_PLANAR10, CU_AD_FORMAT_Y444_PLANAR10, 48, false, 1},
    {CU_AD_FORMAT_YUV444_8bit_SemiPlanar, CU_AD_FORMAT_YUV444_8bit_SemiPlanar, 24, false, 1},
    {CU_AD_FORMAT_YUV444_16bit_SemiPlanar, CU_AD_FORMAT_YUV444_16bit_SemiPlanar, 48, false, 1},
};

static struct format format_of(CUarray_format format)
{
    for (size_t index = 0; index < ARRAY_SIZE(formats); index++)
        if (format >= formats[index].first && format <= formats[index].last)
            return formats[index];
    return (struct format){.bits = WIDEST_ELEMENT_BITS, .tile = 1};
}

static uint64_t level_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned level)
{
    struct format format = format_of(shape->Format);
    bool has_layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    uint64_t bits = (uint64_t)format.bits * (format.per_channel ? shape->NumChannels : 1);
    bits = size_multiply(bits, size_round_up(max_u64(shape->Width >> level, 1), format.tile));
    bits = size_multiply(bits, size_round_up(max_u64(shape->Height >> level, 1), format.tile));
    return size_multiply(bits / 8, max_u64(shape->Depth >> (has_layers ? 0 : level), 1));
}

static uint64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    /* These are backed by virtual memory, which is counted when that is created. */
    if (!shape || shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    uint64_t longest = max_u64(max_u64(shape->Width, shape->Height), shape->Depth);
    uint64_t bytes = level_bytes(shape, 0);
    for (unsigned level = 1; level < min_u64(levels, 64) && longest >> level; level++)
        bytes = size_add(bytes, level_bytes(shape, level));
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
