#include "cuda/array.h"

#include "base/saturate.h"

#define WIDEST_TEXEL_BITS 128
#define SLICES_ARE_LAYERS (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)

// clang-format off
#define PLAIN(name, kind, bits) {CU_AD_FORMAT_##name, ARRAY_##kind, bits, 0, 0, 1, false}
#define FRACTION(name, kind, bits, count) {CU_AD_FORMAT_##name, ARRAY_##kind, bits, count, 0, 1, true}
#define BLOCKS(name, bits, count, texel_bits)                                                      \
    {CU_AD_FORMAT_##name, ARRAY_COMPRESSED, bits, count, texel_bits, 4, false}
#define VIDEO(name, bits, count, texel_bits, tile)                                                 \
    {CU_AD_FORMAT_##name, ARRAY_VIDEO, bits, count, texel_bits, tile, false}
// clang-format on

static const struct array_format formats[] = {
    PLAIN(UNSIGNED_INT8, UNSIGNED, 8),
    PLAIN(UNSIGNED_INT16, UNSIGNED, 16),
    PLAIN(UNSIGNED_INT32, UNSIGNED, 32),
    PLAIN(SIGNED_INT8, SIGNED, 8),
    PLAIN(SIGNED_INT16, SIGNED, 16),
    PLAIN(SIGNED_INT32, SIGNED, 32),
    PLAIN(HALF, FLOAT, 16),
    PLAIN(FLOAT, FLOAT, 32),
    FRACTION(UNORM_INT8X1, UNSIGNED, 8, 1),
    FRACTION(UNORM_INT8X2, UNSIGNED, 8, 2),
    FRACTION(UNORM_INT8X4, UNSIGNED, 8, 4),
    FRACTION(UNORM_INT16X1, UNSIGNED, 16, 1),
    FRACTION(UNORM_INT16X2, UNSIGNED, 16, 2),
    FRACTION(UNORM_INT16X4, UNSIGNED, 16, 4),
    FRACTION(SNORM_INT8X1, SIGNED, 8, 1),
    FRACTION(SNORM_INT8X2, SIGNED, 8, 2),
    FRACTION(SNORM_INT8X4, SIGNED, 8, 4),
    FRACTION(SNORM_INT16X1, SIGNED, 16, 1),
    FRACTION(SNORM_INT16X2, SIGNED, 16, 2),
    FRACTION(SNORM_INT16X4, SIGNED, 16, 4),
    {CU_AD_FORMAT_UNORM_INT_101010_2, ARRAY_PACKED, 10, 4, 32, 1, true},
    BLOCKS(BC1_UNORM, 8, 4, 4),
    BLOCKS(BC1_UNORM_SRGB, 8, 4, 4),
    BLOCKS(BC2_UNORM, 8, 4, 8),
    BLOCKS(BC2_UNORM_SRGB, 8, 4, 8),
    BLOCKS(BC3_UNORM, 8, 4, 8),
    BLOCKS(BC3_UNORM_SRGB, 8, 4, 8),
    BLOCKS(BC4_UNORM, 8, 1, 4),
    BLOCKS(BC4_SNORM, 8, 1, 4),
    BLOCKS(BC5_UNORM, 8, 2, 8),
    BLOCKS(BC5_SNORM, 8, 2, 8),
    BLOCKS(BC6H_UF16, 16, 3, 8),
    BLOCKS(BC6H_SF16, 16, 3, 8),
    BLOCKS(BC7_UNORM, 8, 4, 8),
    BLOCKS(BC7_UNORM_SRGB, 8, 4, 8),
    VIDEO(NV12, 8, 3, 12, 2),
    VIDEO(P010, 10, 3, 24, 2),
    VIDEO(P016, 16, 3, 24, 2),
    VIDEO(NV16, 8, 3, 16, 1),
    VIDEO(P210, 10, 3, 32, 1),
    VIDEO(P216, 16, 3, 32, 1),
    VIDEO(YUY2, 8, 2, 16, 1),
    VIDEO(Y210, 10, 2, 32, 1),
    VIDEO(Y216, 16, 2, 32, 1),
    VIDEO(AYUV, 8, 4, 32, 1),
    VIDEO(Y410, 10, 4, 32, 1),
    VIDEO(Y416, 12, 4, 64, 1),
    VIDEO(Y444_PLANAR8, 8, 3, 24, 1),
    VIDEO(Y444_PLANAR10, 10, 3, 48, 1),
    VIDEO(YUV444_8bit_SemiPlanar, 8, 3, 24, 1),
    VIDEO(YUV444_16bit_SemiPlanar, 16, 3, 48, 1),
};

const struct array_format *array_format_of(CUarray_format format)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (formats[i].format == format)
            return &formats[i];
    return NULL;
}

unsigned array_level_count(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned wanted)
{
    uint64_t depth = shape->Flags & SLICES_ARE_LAYERS ? 0 : shape->Depth;
    uint64_t longest = max_u64(max_u64(shape->Width, shape->Height), max_u64(depth, 1));
    return min_u64(max_u64(wanted, 1), 64 - __builtin_clzll(longest));
}

/* A size of 0 says that the array lacks the dimension. */
static size_t shrink(size_t size, unsigned level)
{
    return size ? max_u64(size >> level, 1) : 0;
}

CUDA_ARRAY3D_DESCRIPTOR array_level(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned level)
{
    CUDA_ARRAY3D_DESCRIPTOR own = *shape;
    own.Width = shrink(shape->Width, level);
    own.Height = shrink(shape->Height, level);
    own.Depth = shape->Flags & SLICES_ARE_LAYERS ? shape->Depth : shrink(shape->Depth, level);
    return own;
}

struct extent array_extent(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    static const struct array_format unknown = {.texel_bits = WIDEST_TEXEL_BITS, .tile = 1};
    const struct array_format *format = array_format_of(shape->Format);
    format = format ? format : &unknown;
    uint64_t channels = format->channels ? format->channels : shape->NumChannels;
    uint64_t bits = format->texel_bits ? format->texel_bits : format->channel_bits * channels;
    uint64_t rows_in_one = format->kind == ARRAY_COMPRESSED ? format->tile : 1;
    uint64_t row_bits =
        size_multiply(size_round_up(shape->Width, format->tile), bits * rows_in_one);
    return (struct extent){row_bits == UINT64_MAX ? UINT64_MAX : row_bits / 8,
                           size_round_up(max_u64(shape->Height, 1), format->tile) / rows_in_one,
                           max_u64(shape->Depth, 1)};
}
