#include "libs/runtime/texture.h"

#include <string.h>

#include "libs/runtime/array.h"

/* What the structures of CUDA 12 and 13 have in common. */
#define RESOURCE_BYTES_12                                                                          \
    (offsetof(struct cudaResourceDesc, res.pitch2D.pitchInBytes) + sizeof(size_t))
#define VIEW_BYTES_12 offsetof(struct cudaResourceViewDesc, reserved)

static cudaError_t resource_to_driver(const struct cudaResourceDesc *given, CUDA_RESOURCE_DESC *out)
{
    if (!given)
        return cudaErrorInvalidValue;
    memset(out, 0, sizeof *out);
    out->resType = (CUresourcetype)given->resType;
    switch (given->resType) {
    case cudaResourceTypeArray:
        out->res.array.hArray = (CUarray)given->res.array.array;
        return cudaSuccess;
    case cudaResourceTypeMipmappedArray:
        out->res.mipmap.hMipmappedArray = (CUmipmappedArray)given->res.mipmap.mipmap;
        return cudaSuccess;
    case cudaResourceTypeLinear:
        out->res.linear.devPtr = (CUdeviceptr)given->res.linear.devPtr;
        out->res.linear.sizeInBytes = given->res.linear.sizeInBytes;
        return channel_to_driver(&given->res.linear.desc, &out->res.linear.format,
                                 &out->res.linear.numChannels);
    case cudaResourceTypePitch2D:
        out->res.pitch2D.devPtr = (CUdeviceptr)given->res.pitch2D.devPtr;
        out->res.pitch2D.width = given->res.pitch2D.width;
        out->res.pitch2D.height = given->res.pitch2D.height;
        out->res.pitch2D.pitchInBytes = given->res.pitch2D.pitchInBytes;
        return channel_to_driver(&given->res.pitch2D.desc, &out->res.pitch2D.format,
                                 &out->res.pitch2D.numChannels);
    }
    return cudaErrorInvalidValue;
}

static cudaError_t resource_from_driver(const CUDA_RESOURCE_DESC *given,
                                        struct cudaResourceDesc *out)
{
    if (!out)
        return cudaErrorInvalidValue;
    memset(out, 0, runtime_is_12() ? RESOURCE_BYTES_12 : sizeof *out);
    out->resType = (enum cudaResourceType)given->resType;
    switch (given->resType) {
    case CU_RESOURCE_TYPE_ARRAY:
        out->res.array.array = (cudaArray_t)given->res.array.hArray;
        return cudaSuccess;
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
        out->res.mipmap.mipmap = (cudaMipmappedArray_t)given->res.mipmap.hMipmappedArray;
        return cudaSuccess;
    case CU_RESOURCE_TYPE_LINEAR:
        out->res.linear.devPtr = (void *)given->res.linear.devPtr;
        out->res.linear.sizeInBytes = given->res.linear.sizeInBytes;
        return channel_from_driver(given->res.linear.format, given->res.linear.numChannels,
                                   &out->res.linear.desc);
    case CU_RESOURCE_TYPE_PITCH2D:
        out->res.pitch2D.devPtr = (void *)given->res.pitch2D.devPtr;
        out->res.pitch2D.width = given->res.pitch2D.width;
        out->res.pitch2D.height = given->res.pitch2D.height;
        out->res.pitch2D.pitchInBytes = given->res.pitch2D.pitchInBytes;
        return channel_from_driver(given->res.pitch2D.format, given->res.pitch2D.numChannels,
                                   &out->res.pitch2D.desc);
    }
    return cudaErrorUnknown;
}

static cudaError_t channel_of(const struct cudaResourceDesc *resource,
                              struct cudaChannelFormatDesc *channel)
{
    CUarray level;
    switch (resource->resType) {
    case cudaResourceTypeArray:
        return array_describe(channel, NULL, NULL, resource->res.array.array);
    case cudaResourceTypeMipmappedArray:
        TRY(DRIVER(cuMipmappedArrayGetLevel, &level, (CUmipmappedArray)resource->res.mipmap.mipmap,
                   0));
        return array_describe(channel, NULL, NULL, (cudaArray_t)level);
    default:
        /* Both kinds of linear memory start with the same two members. */
        *channel = resource->res.linear.desc;
        return cudaSuccess;
    }
}

/* Integers cannot be interpolated, and those of 32 bits cannot be normalised. */
static cudaError_t check_sampling(const struct cudaResourceDesc *resource,
                                  const struct cudaTextureDesc *sampling)
{
    bool normalised = sampling->readMode == cudaReadModeNormalizedFloat;
    bool filtered =
        sampling->filterMode == cudaFilterModeLinear && resource->resType != cudaResourceTypeLinear;
    if (!normalised && !filtered)
        return cudaSuccess;
    struct cudaChannelFormatDesc channel;
    TRY(channel_of(resource, &channel));
    if (channel.f != cudaChannelFormatKindSigned && channel.f != cudaChannelFormatKindUnsigned)
        return cudaSuccess;
    if (!normalised)
        return cudaErrorInvalidFilterSetting;
    return channel.x == 32 ? cudaErrorInvalidNormSetting : cudaSuccess;
}

static CUDA_TEXTURE_DESC sampling_to_driver(const struct cudaTextureDesc *given)
{
    CUDA_TEXTURE_DESC out = {
        .filterMode = (CUfilter_mode)given->filterMode,
        .flags =
            (given->readMode == cudaReadModeElementType ? CU_TRSF_READ_AS_INTEGER : 0) |
            (given->normalizedCoords ? CU_TRSF_NORMALIZED_COORDINATES : 0) |
            (given->sRGB ? CU_TRSF_SRGB : 0) |
            (given->disableTrilinearOptimization ? CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION : 0) |
            (given->seamlessCubemap ? CU_TRSF_SEAMLESS_CUBEMAP : 0),
        .maxAnisotropy = given->maxAnisotropy,
        .mipmapFilterMode = (CUfilter_mode)given->mipmapFilterMode,
        .mipmapLevelBias = given->mipmapLevelBias,
        .minMipmapLevelClamp = given->minMipmapLevelClamp,
        .maxMipmapLevelClamp = given->maxMipmapLevelClamp,
    };
    memcpy(out.addressMode, given->addressMode, sizeof out.addressMode);
    memcpy(out.borderColor, given->borderColor, sizeof out.borderColor);
    return out;
}

cudaError_t texture_create(cudaTextureObject_t *texture, const struct cudaResourceDesc *resource,
                           const struct cudaTextureDesc *sampling,
                           const struct cudaResourceViewDesc *view)
{
    if (!sampling)
        return cudaErrorInvalidValue;
    CUDA_RESOURCE_DESC driver_resource;
    TRY(resource_to_driver(resource, &driver_resource));
    CUDA_RESOURCE_VIEW_DESC driver_view = {0};
    /* A view changes the format, so the resource's own says nothing about sampling. */
    if (view)
        memcpy(&driver_view, view, VIEW_BYTES_12);
    else
        TRY(check_sampling(resource, sampling));
    CUDA_TEXTURE_DESC driver_sampling = sampling_to_driver(sampling);
    return DRIVER(cuTexObjectCreate, texture, &driver_resource, &driver_sampling,
                  view ? &driver_view : NULL);
}

cudaError_t texture_get_resource(struct cudaResourceDesc *resource, cudaTextureObject_t texture)
{
    CUDA_RESOURCE_DESC found;
    TRY(DRIVER(cuTexObjectGetResourceDesc, &found, texture));
    return resource_from_driver(&found, resource);
}

cudaError_t texture_get_sampling(struct cudaTextureDesc *sampling, cudaTextureObject_t texture)
{
    CUDA_TEXTURE_DESC found;
    TRY(DRIVER(cuTexObjectGetTextureDesc, &found, texture));
    *sampling = (struct cudaTextureDesc){
        .filterMode = (enum cudaTextureFilterMode)found.filterMode,
        .readMode = found.flags & CU_TRSF_READ_AS_INTEGER ? cudaReadModeElementType
                                                          : cudaReadModeNormalizedFloat,
        .sRGB = !!(found.flags & CU_TRSF_SRGB),
        .normalizedCoords = !!(found.flags & CU_TRSF_NORMALIZED_COORDINATES),
        .maxAnisotropy = found.maxAnisotropy,
        .mipmapFilterMode = (enum cudaTextureFilterMode)found.mipmapFilterMode,
        .mipmapLevelBias = found.mipmapLevelBias,
        .minMipmapLevelClamp = found.minMipmapLevelClamp,
        .maxMipmapLevelClamp = found.maxMipmapLevelClamp,
        .disableTrilinearOptimization = !!(found.flags & CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION),
        .seamlessCubemap = !!(found.flags & CU_TRSF_SEAMLESS_CUBEMAP),
    };
    memcpy(sampling->addressMode, found.addressMode, sizeof found.addressMode);
    memcpy(sampling->borderColor, found.borderColor, sizeof found.borderColor);
    return cudaSuccess;
}

cudaError_t texture_get_view(struct cudaResourceViewDesc *view, cudaTextureObject_t texture)
{
    if (!view)
        return cudaErrorInvalidValue;
    CUDA_RESOURCE_VIEW_DESC found = {0};
    TRY(DRIVER(cuTexObjectGetResourceViewDesc, &found, texture));
    memcpy(view, SAME_LAYOUT(struct cudaResourceViewDesc *, &found),
           runtime_is_12() ? VIEW_BYTES_12 : sizeof *view);
    return cudaSuccess;
}

cudaError_t texture_linear_limit(size_t *width, const struct cudaChannelFormatDesc *channel,
                                 int device)
{
    CUarray_format format;
    unsigned channels;
    TRY(channel_to_driver(channel, &format, &channels));
    return DRIVER(cuDeviceGetTexture1DLinearMaxWidth, width, format, channels, device);
}

cudaError_t surface_create(cudaSurfaceObject_t *surface, const struct cudaResourceDesc *resource)
{
    CUDA_RESOURCE_DESC converted;
    TRY(resource_to_driver(resource, &converted));
    return DRIVER(cuSurfObjectCreate, surface, &converted);
}

cudaError_t surface_get_resource(struct cudaResourceDesc *resource, cudaSurfaceObject_t surface)
{
    CUDA_RESOURCE_DESC found;
    TRY(DRIVER(cuSurfObjectGetResourceDesc, &found, surface));
    return resource_from_driver(&found, resource);
}
