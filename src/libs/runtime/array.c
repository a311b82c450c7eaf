#include "libs/runtime/array.h"

#define KIND(name) cudaChannelFormatKind##name
#define FORMAT(name) CU_AD_FORMAT_##name
#define BLOCK_SPAN 4

static const struct format {
    enum cudaChannelFormatKind kind;
    CUarray_format format;
    /* Of each channel. */
    int bits;
    /* 0 where the format takes 1, 2 or 4. */
    unsigned channels;
    /* Of a compressed block, else 0. */
    unsigned block_bytes;
} formats[] = {
    {KIND(Unsigned), FORMAT(UNSIGNED_INT8), 8, 0, 0},
    {KIND(Unsigned), FORMAT(UNSIGNED_INT16), 16, 0, 0},
    {KIND(Unsigned), FORMAT(UNSIGNED_INT32), 32, 0, 0},
    {KIND(Signed), FORMAT(SIGNED_INT8), 8, 0, 0},
    {KIND(Signed), FORMAT(SIGNED_INT16), 16, 0, 0},
    {KIND(Signed), FORMAT(SIGNED_INT32), 32, 0, 0},
    {KIND(Float), FORMAT(HALF), 16, 0, 0},
    {KIND(Float), FORMAT(FLOAT), 32, 0, 0},
    {KIND(NV12), FORMAT(NV12), 8, 3, 0},
    {KIND(UnsignedNormalized8X1), FORMAT(UNORM_INT8X1), 8, 1, 0},
    {KIND(UnsignedNormalized8X2), FORMAT(UNORM_INT8X2), 8, 2, 0},
    {KIND(UnsignedNormalized8X4), FORMAT(UNORM_INT8X4), 8, 4, 0},
    {KIND(UnsignedNormalized16X1), FORMAT(UNORM_INT16X1), 16, 1, 0},
    {KIND(UnsignedNormalized16X2), FORMAT(UNORM_INT16X2), 16, 2, 0},
    {KIND(UnsignedNormalized16X4), FORMAT(UNORM_INT16X4), 16, 4, 0},
    {KIND(SignedNormalized8X1), FORMAT(SNORM_INT8X1), 8, 1, 0},
    {KIND(SignedNormalized8X2), FORMAT(SNORM_INT8X2), 8, 2, 0},
    {KIND(SignedNormalized8X4), FORMAT(SNORM_INT8X4), 8, 4, 0},
    {KIND(SignedNormalized16X1), FORMAT(SNORM_INT16X1), 16, 1, 0},
    {KIND(SignedNormalized16X2), FORMAT(SNORM_INT16X2), 16, 2, 0},
    {KIND(SignedNormalized16X4), FORMAT(SNORM_INT16X4), 16, 4, 0},
    {KIND(UnsignedBlockCompressed1), FORMAT(BC1_UNORM), 8, 4, 8},
    {KIND(UnsignedBlockCompressed1SRGB), FORMAT(BC1_UNORM_SRGB), 8, 4, 8},
    {KIND(UnsignedBlockCompressed2), FORMAT(BC2_UNORM), 8, 4, 16},
    {KIND(UnsignedBlockCompressed2SRGB), FORMAT(BC2_UNORM_SRGB), 8, 4, 16},
    {KIND(UnsignedBlockCompressed3), FORMAT(BC3_UNORM), 8, 4, 16},
    {KIND(UnsignedBlockCompressed3SRGB), FORMAT(BC3_UNORM_SRGB), 8, 4, 16},
    {KIND(UnsignedBlockCompressed4), FORMAT(BC4_UNORM), 8, 1, 8},
    {KIND(SignedBlockCompressed4), FORMAT(BC4_SNORM), 8, 1, 8},
    {KIND(UnsignedBlockCompressed5), FORMAT(BC5_UNORM), 8, 2, 16},
    {KIND(SignedBlockCompressed5), FORMAT(BC5_SNORM), 8, 2, 16},
    {KIND(UnsignedBlockCompressed6H), FORMAT(BC6H_UF16), 16, 3, 16},
    {KIND(SignedBlockCompressed6H), FORMAT(BC6H_SF16), 16, 3, 16},
    {KIND(UnsignedBlockCompressed7), FORMAT(BC7_UNORM), 8, 4, 16},
    {KIND(UnsignedBlockCompressed7SRGB), FORMAT(BC7_UNORM_SRGB), 8, 4, 16},
};

static const struct format *find_format(CUarray_format format)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (formats[i].format == format)
            return &formats[i];
    return NULL;
}

struct cudaChannelFormatDesc channel_make(int x, int y, int z, int w,
                                          enum cudaChannelFormatKind kind)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

/* The channels in use come first, and are equally wide. 0 where they are not. */
static unsigned count_channels(const struct cudaChannelFormatDesc *channel)
{
    const int bits[] = {channel->x, channel->y, channel->z, channel->w};
    unsigned count = 0;
    for (unsigned i = 0; i < ARRAY_SIZE(bits); i++) {
        if (bits[i] && (bits[i] != bits[0] || count++ != i))
            return 0;
    }
    return count;
}

cudaError_t channel_to_driver(const struct cudaChannelFormatDesc *channel, CUarray_format *format,
                              unsigned *channels)
{
    if (!channel)
        return cudaErrorInvalidValue;
    *channels = count_channels(channel);
    for (const struct format *row = formats; row < formats + ARRAY_SIZE(formats); row++) {
        bool allowed = row->channels ? *channels == row->channels : *channels && *channels != 3;
        if (allowed && row->kind == channel->f && row->bits == channel->x) {
            *format = row->format;
            return cudaSuccess;
        }
    }
    return cudaErrorInvalidChannelDescriptor;
}

cudaError_t channel_from_driver(CUarray_format format, unsigned channels,
                                struct cudaChannelFormatDesc *channel)
{
    const struct format *row = find_format(format);
    if (!row)
        return cudaErrorInvalidChannelDescriptor;
    *channel = channel_make(row->bits, channels > 1 ? row->bits : 0, channels > 2 ? row->bits : 0,
                            channels > 3 ? row->bits : 0, row->kind);
    return cudaSuccess;
}

/* The flags of the two APIs have the same values. */
static cudaError_t make_descriptor(const struct cudaChannelFormatDesc *channel,
                                   struct cudaExtent extent, unsigned flags,
                                   CUDA_ARRAY3D_DESCRIPTOR *descriptor)
{
    *descriptor = (CUDA_ARRAY3D_DESCRIPTOR){
        .Width = extent.width, .Height = extent.height, .Depth = extent.depth, .Flags = flags};
    return channel_to_driver(channel, &descriptor->Format, &descriptor->NumChannels);
}

cudaError_t array_create(cudaArray_t *array, const struct cudaChannelFormatDesc *channel,
                         struct cudaExtent extent, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    TRY(make_descriptor(channel, extent, flags, &descriptor));
    return DRIVER(cuArray3DCreate, SAME_LAYOUT(CUarray *, array), &descriptor);
}

cudaError_t array_create_2d(cudaArray_t *array, const struct cudaChannelFormatDesc *channel,
                            size_t width, size_t height, unsigned flags)
{
    return array_create(array, channel, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t array_create_mipmapped(cudaMipmappedArray_t *array,
                                   const struct cudaChannelFormatDesc *channel,
                                   struct cudaExtent extent, unsigned levels, unsigned flags)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    TRY(make_descriptor(channel, extent, flags, &descriptor));
    return DRIVER(cuMipmappedArrayCreate, SAME_LAYOUT(CUmipmappedArray *, array), &descriptor,
                  levels);
}

cudaError_t array_describe(struct cudaChannelFormatDesc *channel, struct cudaExtent *extent,
                           unsigned *flags, cudaArray_const_t array)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    TRY(DRIVER(cuArray3DGetDescriptor, &descriptor, (CUarray)array));
    if (extent)
        *extent = (struct cudaExtent){descriptor.Width, descriptor.Height, descriptor.Depth};
    if (flags)
        *flags = descriptor.Flags;
    return channel ? channel_from_driver(descriptor.Format, descriptor.NumChannels, channel)
                   : cudaSuccess;
}

cudaError_t array_shape(CUarray array, struct array_shape *shape)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    TRY(DRIVER(cuArray3DGetDescriptor, &descriptor, array));
    const struct format *row = find_format(descriptor.Format);
    if (!row)
        return cudaErrorInvalidChannelDescriptor;

    size_t span = row->block_bytes ? BLOCK_SPAN : 1;
    size_t bytes = row->block_bytes ? row->block_bytes : row->bits / 8 * descriptor.NumChannels;
    *shape = (struct array_shape){
        .element = {.bytes = bytes, .span = span},
        .row_bytes = align_up(descriptor.Width, span) / span * bytes,
        .rows = max_u64(1, align_up(descriptor.Height, span) / span),
    };
    return cudaSuccess;
}
