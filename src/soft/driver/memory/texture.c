/* Texture and surface objects. The engine samples; this turns CUDA's descriptions into its own. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "soft/driver/core/attributes.h"
#include "soft/driver/memory/array.h"
#include "soft/driver/queue/side.h"
#include "soft/driver/queue/stream.h"

/* What the program gave, to hand back. */
struct texture {
    struct object object;
    struct context *context;
    uint64_t handle;
    bool is_surface, has_view;
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC sampling;
    CUDA_RESOURCE_VIEW_DESC view;
};

static void set_format(struct exec_texture *texture, struct texel_format format)
{
    texture->kind = format.kind;
    texture->channels = format.channels;
    texture->channel_bytes = format.channel_bytes;
    texture->read_as_integer &= !format.normalized;
}

static void set_levels(struct exec_texture *texture, const struct array *levels, unsigned count)
{
    set_format(texture, levels->format);
    texture->level_count = count;
    for (unsigned i = 0; i < count; i++) {
        const struct array *level = &levels[i];
        texture->levels[i] = (struct exec_texture_level){
            .address = level->address,
            .row_bytes = level->extent.width,
            .slice_bytes = level->extent.width * level->extent.height,
            .size = {level->descriptor.Width, level->descriptor.Height, level->descriptor.Depth},
        };
    }
}

/* The linear and the pitched description start alike, and a linear one is a single row. */
static CUresult set_buffer(struct exec_texture *texture, const CUDA_RESOURCE_DESC *resource)
{
    struct texel_format format;
    struct side side;
    TRY(texel_format_of(resource->res.linear.format, resource->res.linear.numChannels, &format));
    set_format(texture, format);
    bool linear = resource->resType == CU_RESOURCE_TYPE_LINEAR;
    uint64_t texel = format.channels * format.channel_bytes;
    uint64_t width =
        linear ? resource->res.linear.sizeInBytes / texel : resource->res.pitch2D.width;
    uint64_t height = linear ? 1 : resource->res.pitch2D.height;
    struct place place = {.type = CU_MEMORYTYPE_DEVICE,
                          .address = resource->res.linear.devPtr,
                          .pitch = linear ? 0 : resource->res.pitch2D.pitchInBytes};
    REQUIRE(width - 1 < (linear ? DEVICE_LIMIT(MAXIMUM_TEXTURE1D_LINEAR_WIDTH)
                                : DEVICE_LIMIT(MAXIMUM_TEXTURE2D_LINEAR_WIDTH)));
    REQUIRE(height - 1 < DEVICE_LIMIT(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT));
    REQUIRE(place.address % DEVICE_LIMIT(TEXTURE_ALIGNMENT) == 0 &&
            place.pitch % DEVICE_LIMIT(TEXTURE_PITCH_ALIGNMENT) == 0 &&
            place.pitch <= DEVICE_LIMIT(MAXIMUM_TEXTURE2D_LINEAR_PITCH));
    /* Only the start is checked, as with CUDA; the engine checks each fetch. */
    TRY(side_resolve(&place, (struct extent){1, 1, 1}, &side));
    texture->linear_memory = linear;
    texture->level_count = 1;
    texture->levels[0] = (struct exec_texture_level){
        .address = place.address,
        .row_bytes = linear ? width * texel : place.pitch,
        .size = {width, linear ? 0 : height},
    };
    return CUDA_SUCCESS;
}

/* `*array_flags` stays as it is for linear memory. */
static CUresult set_resource(struct exec_texture *texture, const CUDA_RESOURCE_DESC *resource,
                             unsigned *array_flags)
{
    REQUIRE(resource->resType <= CU_RESOURCE_TYPE_PITCH2D && resource->flags == 0);
    if (resource->resType >= CU_RESOURCE_TYPE_LINEAR)
        return set_buffer(texture, resource);
    if (resource->resType == CU_RESOURCE_TYPE_ARRAY) {
        const struct array *array = object_find(resource->res.array.hArray, OBJECT_ARRAY);
        REQUIRE_OR(array, CUDA_ERROR_INVALID_HANDLE);
        set_levels(texture, array, 1);
        *array_flags = array->descriptor.Flags;
        return CUDA_SUCCESS;
    }
    const struct mipmap *mipmap = object_find(resource->res.mipmap.hMipmappedArray, OBJECT_MIPMAP);
    REQUIRE_OR(mipmap, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(texture->normalized_coordinates);
    set_levels(texture, mipmap->levels, mipmap->level_count);
    *array_flags = mipmap->levels->descriptor.Flags;
    return CUDA_SUCCESS;
}

static CUresult set_view_format(struct exec_texture *texture, CUresourceViewFormat view)
{
    /* The view formats go through these in turn, each with 1, 2 and 4 channels. */
    static const CUarray_format bases[] = {
        CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_SIGNED_INT8,    CU_AD_FORMAT_UNSIGNED_INT16,
        CU_AD_FORMAT_SIGNED_INT16,  CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32,
        CU_AD_FORMAT_HALF,          CU_AD_FORMAT_FLOAT,
    };
    struct texel_format format;
    unsigned position = view - CU_RES_VIEW_FORMAT_UINT_1X8;
    if (position / 3 >= ARRAY_SIZE(bases))
        return unsupported("a view of compressed texels");
    TRY(texel_format_of(bases[position / 3], 1u << (position % 3), &format));
    REQUIRE(format.channels * format.channel_bytes == texture->channels * texture->channel_bytes);
    set_format(texture, format);
    return CUDA_SUCCESS;
}

/* Programs leave a size at 0 where they do not mean to change it. */
static bool keeps_size(const struct exec_texture *texture, const CUDA_RESOURCE_VIEW_DESC *view)
{
    const size_t sizes[] = {view->width, view->height, view->depth};
    for (int axis = 0; axis < 3; axis++)
        if (sizes[axis] && sizes[axis] != max_u64(texture->levels->size[axis], 1))
            return false;
    return true;
}

static CUresult set_view(struct exec_texture *texture, const CUDA_RESOURCE_VIEW_DESC *view,
                         unsigned array_flags)
{
    if (view->format != CU_RES_VIEW_FORMAT_NONE)
        TRY(set_view_format(texture, view->format));
    REQUIRE(keeps_size(texture, view) &&
            (!view->lastLayer || (array_flags & CUDA_ARRAY3D_LAYERED)));
    REQUIRE(view->firstMipmapLevel <= view->lastMipmapLevel &&
            view->lastMipmapLevel < texture->level_count && view->firstLayer <= view->lastLayer);
    texture->level_count = view->lastMipmapLevel - view->firstMipmapLevel + 1;
    for (unsigned i = 0; i < texture->level_count; i++) {
        struct exec_texture_level level = texture->levels[view->firstMipmapLevel + i];
        if (view->lastLayer) {
            REQUIRE(view->lastLayer < level.size[2]);
            level.address += view->firstLayer * level.slice_bytes;
            level.size[2] = view->lastLayer - view->firstLayer + 1;
        }
        texture->levels[i] = level;
    }
    return CUDA_SUCCESS;
}

static CUresult set_sampling(struct exec_texture *texture, const CUDA_TEXTURE_DESC *sampling)
{
    REQUIRE(sampling->filterMode <= CU_TR_FILTER_MODE_LINEAR &&
            sampling->mipmapFilterMode <= CU_TR_FILTER_MODE_LINEAR);
    for (int axis = 0; axis < 3; axis++) {
        REQUIRE(sampling->addressMode[axis] <= CU_TR_ADDRESS_MODE_BORDER);
        texture->address_modes[axis] = (enum exec_address_mode)sampling->addressMode[axis];
    }
    texture->normalized_coordinates = sampling->flags & CU_TRSF_NORMALIZED_COORDINATES;
    texture->read_as_integer = sampling->flags & CU_TRSF_READ_AS_INTEGER;
    texture->srgb = sampling->flags & CU_TRSF_SRGB;
    texture->linear_filter = sampling->filterMode == CU_TR_FILTER_MODE_LINEAR;
    texture->linear_level_filter = sampling->mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR;
    texture->level_bias = sampling->mipmapLevelBias;
    texture->min_level = sampling->minMipmapLevelClamp;
    texture->max_level = sampling->maxMipmapLevelClamp;
    memcpy(texture->border, sampling->borderColor, sizeof texture->border);
    return CUDA_SUCCESS;
}

static CUresult make_seamless(struct exec_texture *texture, unsigned array_flags)
{
    REQUIRE(array_flags & CUDA_ARRAY3D_CUBEMAP);
    if (texture->linear_filter)
        return unsupported("filtering across the faces of a cube");
    for (int axis = 0; axis < 3; axis++)
        texture->address_modes[axis] = (enum exec_address_mode)CU_TR_ADDRESS_MODE_CLAMP;
    return CUDA_SUCCESS;
}

static void texture_destroy(void *object)
{
    struct texture *texture = object;
    exec_texture_destroy(texture->context->space, texture->handle);
    map_remove(&texture->context->textures, texture->handle);
    object_delete(texture);
}

static CUresult create(const struct texture *given, unsigned long long *handle)
{
    CONTEXT_CALL(context);
    struct exec_texture description = {0};
    unsigned array_flags = 0;
    REQUIRE(handle);
    TRY(set_sampling(&description, &given->sampling));
    TRY(set_resource(&description, &given->resource, &array_flags));
    if (given->sampling.flags & CU_TRSF_SEAMLESS_CUBEMAP)
        TRY(make_seamless(&description, array_flags));
    if (given->has_view)
        TRY(set_view(&description, &given->view, array_flags));

    struct texture *texture = malloc(sizeof *texture);
    REQUIRE_MEMORY(texture);
    *texture = *given;
    texture->context = context;
    int status = exec_texture_create(context->space, &description, &texture->handle);
    if (status) {
        free(texture);
        return status == -EINVAL ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_OUT_OF_MEMORY;
    }
    context_adopt(context, &texture->object, texture_destroy);
    if (map_put(&context->textures, texture->handle, texture) != 0) {
        texture_destroy(texture);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *handle = texture->handle;
    return CUDA_SUCCESS;
}

CUresult cuTexObjectCreate(CUtexObject *pTexObject, const CUDA_RESOURCE_DESC *pResDesc,
                           const CUDA_TEXTURE_DESC *pTexDesc,
                           const CUDA_RESOURCE_VIEW_DESC *pResViewDesc)
{
    REQUIRE_READY();
    REQUIRE(pResDesc && pTexDesc && (!pResViewDesc || pResDesc->resType < CU_RESOURCE_TYPE_LINEAR));
    struct texture given = {.resource = *pResDesc, .sampling = *pTexDesc, .has_view = pResViewDesc};
    if (pResViewDesc)
        given.view = *pResViewDesc;
    return create(&given, pTexObject);
}

CUresult cuSurfObjectCreate(CUsurfObject *pSurfObject, const CUDA_RESOURCE_DESC *pResDesc)
{
    REQUIRE_READY();
    REQUIRE(pResDesc && pResDesc->resType == CU_RESOURCE_TYPE_ARRAY);
    return create(&(struct texture){.resource = *pResDesc, .is_surface = true}, pSurfObject);
}

static CUresult destroy(uint64_t handle, bool is_surface)
{
    CONTEXT_CALL(context);
    if (!handle)
        return CUDA_SUCCESS;
    /* Programs destroy these right after a launch, and on a GPU that launch is not disturbed. */
    TRY(stream_wait_context(context));
    struct texture *texture = map_get(&context->textures, handle);
    REQUIRE(texture && texture->is_surface == is_surface);
    texture_destroy(texture);
    return CUDA_SUCCESS;
}

CUresult cuTexObjectDestroy(CUtexObject texObject)
{
    return destroy(texObject, false);
}

CUresult cuSurfObjectDestroy(CUsurfObject surfObject)
{
    return destroy(surfObject, true);
}

static CUresult read_back(uint64_t handle, bool is_surface, size_t offset, void *out, size_t size)
{
    CONTEXT_CALL(context);
    const struct texture *texture = handle ? map_get(&context->textures, handle) : NULL;
    REQUIRE(out && texture && texture->is_surface == is_surface);
    REQUIRE(offset != offsetof(struct texture, view) || texture->has_view);
    memcpy(out, (const char *)texture + offset, size);
    return CUDA_SUCCESS;
}

#define READ_BACK(handle, is_surface, member, out)                                                 \
    read_back(handle, is_surface, offsetof(struct texture, member), out, sizeof *(out))

CUresult cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC *pResDesc, CUtexObject texObject)
{
    return READ_BACK(texObject, false, resource, pResDesc);
}

CUresult cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC *pTexDesc, CUtexObject texObject)
{
    return READ_BACK(texObject, false, sampling, pTexDesc);
}

CUresult cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC *pResViewDesc,
                                        CUtexObject texObject)
{
    return READ_BACK(texObject, false, view, pResViewDesc);
}

CUresult cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC *pResDesc, CUsurfObject surfObject)
{
    return READ_BACK(surfObject, true, resource, pResDesc);
}

CUresult cuDeviceGetTexture1DLinearMaxWidth(size_t *maxWidthInElements, CUarray_format format,
                                            unsigned numChannels, CUdevice dev)
{
    DRIVER_CALL();
    struct texel_format texel;
    REQUIRE(maxWidthInElements);
    REQUIRE_DEVICE(dev);
    TRY(texel_format_of(format, numChannels, &texel));
    *maxWidthInElements = DEVICE_LIMIT(MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
    return CUDA_SUCCESS;
}
