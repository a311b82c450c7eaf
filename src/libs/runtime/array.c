#include "libs/runtime/array.h"

#include "cuda/array.h"

#define KIND(name) cudaChannelFormatKind##name
#define FORMAT(name) CU_AD_FORMAT_##name

static const struct format {
    enum cudaChannelFormatKind kind;
    CUarray_format format;
} formats[] = {
    {KIND(Unsigned), FORMAT(UNSIGNED_INT8)},
    {KIND(Unsigned), FORMAT(UNSIGNED_INT16)},
    {KIND(Unsigned), FORMAT(UNSIGNED_INT32)},
    {KIND(Signed), FORMAT(SIGNED_INT8)},
    {KIND(Signed), FORMAT(SIGNED_INT16)},
    {KIND(Signed), FORMAT(SIGNED_INT32)},
    {KIND(Float), FORMAT(HALF)},
    {KIND(Float), FORMAT(FLOAT)},
    {KIND(NV12), FORMAT(NV12)},
    {KIND(UnsignedNormalized8X1), FORMAT(UNORM_INT8X1)},
    {KIND(UnsignedNormalized8X2), FORMAT(UNORM_INT8X2)},
    {KIND(UnsignedNormalized8X4), FORMAT(UNORM_INT8X4)},
    {KIND(UnsignedNormalized16X1), FORMAT(UNORM_INT16X1)},
    {KIND(UnsignedNormalized16X2), FORMAT(UNORM_INT16X2)},
    {KIND(UnsignedNormalized16X4), FORMAT(UNORM_INT16X4)},
    {KIND(SignedNormalized8X1), FORMAT(SNORM_INT8X1)},
    {KIND(SignedNormalized8X2), FORMAT(SNORM_INT8X2)},
    {KIND(SignedNormalized8X4), FORMAT(SNORM_INT8X4)},
    {KIND(SignedNormalized16X1), FORMAT(SNORM_INT16X1)},
    {KIND(SignedNormalized16X2), FORMAT(SNORM_INT16X2)},
    {KIND(SignedNormalized16X4), FORMAT(SNORM_INT16X4)},
    {KIND(UnsignedBlockCompressed1), FORMAT(BC1_UNORM)},
    {KIND(UnsignedBlockCompressed1SRGB), FORMAT(BC1_UNORM_SRGB)},
    {KIND(UnsignedBlockCompressed2), FORMAT(BC2_UNORM)},
    {KIND(UnsignedBlockCompressed2SRGB), FORMAT(BC2_UNORM_SRGB)},
    {KIND(UnsignedBlockCompressed3), FORMAT(BC3_UNORM)},
    {KIND(UnsignedBlockCompressed3SRGB), FORMAT(BC3_UNORM_SRGB)},
    {KIND(UnsignedBlockCompressed4), FORMAT(BC4_UNORM)},
    {KIND(SignedBlockCompressed4), FORMAT(BC4_SNORM)},
    {KIND(UnsignedBlockCompressed5), FORMAT(BC5_UNORM)},
    {KIND(SignedBlockCompressed5), FORMAT(BC5_SNORM)},
    {KIND(UnsignedBlockCompressed6H), FORMAT(BC6H_UF16)},
    {KIND(SignedBlockCompressed6H), FORMAT(BC6H_SF16)},
    {KIND(UnsignedBlockCompressed7), FORMAT(BC7_UNORM)},
    {KIND(UnsignedBlockCompressed7SRGB), FORMAT(BC7_UNORM_SRGB)},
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
        const struct array_format *known = array_format_of(row->format);
        bool allowed = known->channels ? *channels == known->channels : *channels && *channels != 3;
        if (allowed && row->kind == channel->f && (int)known->channel_bits == channel->x) {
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
    int bits = (int)array_format_of(format)->channel_bits;
    *channel = channel_make(bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0,
                            channels > 3 ? bits : 0, row->kind);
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
    const struct array_format *format = array_format_of(descriptor.Format);
    if (!format)
        return cudaErrorInvalidChannelDescriptor;
    /* A copy counts video in samples, whatever its planes take together. */
    bool in_samples = format->kind == ARRAY_VIDEO;
    size_t span = format->kind == ARRAY_COMPRESSED ? format->tile : 1;
    size_t bytes = format->texel_bits && !in_samples
                       ? format->texel_bits * span * span / 8
                       : (format->channel_bits + 7) / 8 * descriptor.NumChannels;
    *shape = (struct array_shape){
        .element = {.bytes = bytes, .span = span},
        .row_bytes = align_up(descriptor.Width, span) / span * bytes,
        .rows = array_extent(&descriptor).height,
    };
    return cudaSuccess;
}
