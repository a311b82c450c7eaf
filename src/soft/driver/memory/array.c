#include "soft/driver/memory/array.h"

#include "cuda/array.h"
#include "cuda/box.h"
#include "soft/driver/core/attributes.h"
#include "soft/driver/graph/capture.h"
#include "soft/driver/memory/plain.h"

#define CUBE_FACES 6

CUresult texel_format_of(CUarray_format number, unsigned channels, struct texel_format *texel)
{
    static const enum exec_texel_kind kinds[] = {[ARRAY_UNSIGNED] = EXEC_TEXEL_UNSIGNED,
                                                 [ARRAY_SIGNED] = EXEC_TEXEL_SIGNED,
                                                 [ARRAY_FLOAT] = EXEC_TEXEL_FLOAT};
    const struct array_format *format = array_format_of(number);
    REQUIRE(format);
    if (format->kind >= ARRAY_SIZE(kinds))
        return unsupported("a compressed, packed or video texel format");
    REQUIRE(channels == 1 || channels == 2 || channels == 4);
    REQUIRE(!format->channels || format->channels == channels);
    *texel = (struct texel_format){kinds[format->kind], channels, format->channel_bits / 8,
                                   format->normalized};
    return CUDA_SUCCESS;
}

static bool within(const CUDA_ARRAY3D_DESCRIPTOR *shape, size_t width, size_t height, size_t depth)
{
    return shape->Width <= width && shape->Height <= height && shape->Depth <= depth;
}

static bool shape_is_valid(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    size_t layered_side = DEVICE_LIMIT(MAXIMUM_TEXTURE2D_LAYERED_WIDTH);
    size_t side = DEVICE_LIMIT(MAXIMUM_TEXTURE3D_WIDTH);
    size_t slim_side = DEVICE_LIMIT(MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE);
    if (shape->Flags & CUDA_ARRAY3D_CUBEMAP) {
        if (shape->Width != shape->Height || shape->Depth % CUBE_FACES)
            return false;
        size_t cubes = shape->Flags & CUDA_ARRAY3D_LAYERED
                           ? DEVICE_LIMIT(MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS)
                           : 1;
        return shape->Depth && within(shape, layered_side, layered_side, cubes * CUBE_FACES);
    }
    if (shape->Flags & CUDA_ARRAY3D_LAYERED)
        return shape->Depth && within(shape, layered_side, layered_side,
                                      DEVICE_LIMIT(MAXIMUM_TEXTURE2D_LAYERED_LAYERS));
    if (!shape->Depth)
        return within(shape, DEVICE_LIMIT(MAXIMUM_TEXTURE2D_WIDTH),
                      DEVICE_LIMIT(MAXIMUM_TEXTURE2D_HEIGHT), 0);
    return shape->Height &&
           (within(shape, side, side, side) ||
            within(shape, slim_side, slim_side, DEVICE_LIMIT(MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE)));
}

/* Some uses have lower limits, which bind only arrays of one or two dimensions. */
static bool shape_suits_use(const CUDA_ARRAY3D_DESCRIPTOR *shape, bool is_mipmap)
{
    if ((shape->Flags & CUDA_ARRAY3D_TEXTURE_GATHER) &&
        !(shape->Height && within(shape, DEVICE_LIMIT(MAXIMUM_TEXTURE2D_GATHER_WIDTH),
                                  DEVICE_LIMIT(MAXIMUM_TEXTURE2D_GATHER_HEIGHT), 0)))
        return false;
    if (shape->Depth)
        return true;
    if (is_mipmap)
        return within(shape, DEVICE_LIMIT(MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH),
                      DEVICE_LIMIT(MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT), 0);
    return shape->Height || !(shape->Flags & CUDA_ARRAY3D_SURFACE_LDST) ||
           shape->Width <= DEVICE_LIMIT(MAXIMUM_SURFACE1D_WIDTH);
}

static CUresult check_shape(const CUDA_ARRAY3D_DESCRIPTOR *shape, bool is_mipmap,
                            struct texel_format *format)
{
    REQUIRE(shape && shape->Width && shape->Flags < 2 * CUDA_ARRAY3D_VIDEO_ENCODE_DECODE);
    REQUIRE(shape_is_valid(shape) && shape_suits_use(shape, is_mipmap));
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return unsupported("an array that is sparse, or mapped later");
    TRY(texel_format_of(shape->Format, shape->NumChannels, format));
    return capture_forbid_unsafe_call();
}

/* Returns the bytes that the level takes. */
static uint64_t lay_out(struct array *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                        struct texel_format format, unsigned level)
{
    array->descriptor = array_level(shape, level);
    array->format = format;
    array->extent = array_extent(&array->descriptor);
    return align_up(box_volume(array->extent), STORE_ALIGNMENT);
}

static void array_destroy(void *object)
{
    struct array *array = object;
    store_give(array->context->object_memory, array->block);
    object_delete(array);
}

CUresult cuArray3DCreate(CUarray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR *pAllocateArray)
{
    CONTEXT_CALL(context);
    struct texel_format format;
    REQUIRE(pHandle);
    TRY(check_shape(pAllocateArray, false, &format));
    struct array *array = object_new(sizeof *array, OBJECT_ARRAY);
    REQUIRE_MEMORY(array);
    array->context = context;
    uint64_t size = lay_out(array, pAllocateArray, format, 0);
    if (memory_allocate(context->object_memory, size, &array->block) != CUDA_SUCCESS) {
        object_delete(array);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    array->address = array->block->address;
    context_adopt(context, &array->object, array_destroy);
    *pHandle = (CUarray)array;
    return CUDA_SUCCESS;
}

CUresult cuArrayCreate(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR *pAllocateArray)
{
    REQUIRE_READY();
    REQUIRE(pAllocateArray);
    return cuArray3DCreate(pHandle,
                           &(CUDA_ARRAY3D_DESCRIPTOR){.Width = pAllocateArray->Width,
                                                      .Height = pAllocateArray->Height,
                                                      .Format = pAllocateArray->Format,
                                                      .NumChannels = pAllocateArray->NumChannels});
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR *pArrayDescriptor, CUarray hArray)
{
    DRIVER_CALL();
    const struct array *array = object_find(hArray, OBJECT_ARRAY);
    REQUIRE(pArrayDescriptor);
    REQUIRE_OR(array, CUDA_ERROR_INVALID_HANDLE);
    *pArrayDescriptor = array->descriptor;
    return CUDA_SUCCESS;
}

CUresult cuArrayGetDescriptor(CUDA_ARRAY_DESCRIPTOR *pArrayDescriptor, CUarray hArray)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;
    TRY(cuArray3DGetDescriptor(&shape, hArray));
    REQUIRE(pArrayDescriptor && !shape.Depth);
    *pArrayDescriptor =
        (CUDA_ARRAY_DESCRIPTOR){shape.Width, shape.Height, shape.Format, shape.NumChannels};
    return CUDA_SUCCESS;
}

/* Queued work may still use it. A mipmap's level has no owner of its own, and is refused. */
static CUresult destroy_when_idle(void *handle, enum object_kind kind)
{
    DRIVER_CALL();
    TRY(capture_forbid_unsafe_call());
    const struct array *array = object_find(handle, OBJECT_ARRAY);
    const struct mipmap *mipmap = object_find(handle, OBJECT_MIPMAP);
    if (array || mipmap)
        TRY(stream_wait_context(array ? array->context : mipmap->context));
    struct object *object = object_find(handle, kind);
    REQUIRE_OR(object && object->destroy, CUDA_ERROR_INVALID_HANDLE);
    object->destroy(object);
    return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray hArray)
{
    return destroy_when_idle(hArray, OBJECT_ARRAY);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray hMipmappedArray)
{
    return destroy_when_idle(hMipmappedArray, OBJECT_MIPMAP);
}

static void mipmap_destroy(void *object)
{
    struct mipmap *mipmap = object;
    for (unsigned level = 0; level < mipmap->level_count; level++)
        object_withdraw(&mipmap->levels[level].object);
    store_give(mipmap->context->object_memory, mipmap->block);
    object_delete(mipmap);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *pHandle,
                                const CUDA_ARRAY3D_DESCRIPTOR *pMipmappedArrayDesc,
                                unsigned int numMipmapLevels)
{
    CONTEXT_CALL(context);
    struct texel_format format;
    REQUIRE(pHandle);
    TRY(check_shape(pMipmappedArrayDesc, true, &format));
    unsigned count = array_level_count(pMipmappedArrayDesc, numMipmapLevels);
    REQUIRE(count <= EXEC_MAX_TEXTURE_LEVELS);
    struct mipmap *mipmap =
        object_new(sizeof *mipmap + count * sizeof(struct array), OBJECT_MIPMAP);
    REQUIRE_MEMORY(mipmap);
    mipmap->context = context;
    mipmap->level_count = count;

    uint64_t size = 0;
    for (unsigned level = 0; level < count; level++) {
        mipmap->levels[level].context = context;
        mipmap->levels[level].address = size;
        size += lay_out(&mipmap->levels[level], pMipmappedArrayDesc, format, level);
    }
    if (memory_allocate(context->object_memory, size, &mipmap->block) != CUDA_SUCCESS) {
        object_delete(mipmap);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    for (unsigned level = 0; level < count; level++)
        mipmap->levels[level].address += mipmap->block->address;
    context_adopt(context, &mipmap->object, mipmap_destroy);
    *pHandle = (CUmipmappedArray)mipmap;
    return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayGetLevel(CUarray *pLevelArray, CUmipmappedArray hMipmappedArray,
                                  unsigned int level)
{
    DRIVER_CALL();
    struct mipmap *mipmap = object_find(hMipmappedArray, OBJECT_MIPMAP);
    REQUIRE_OR(mipmap, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(pLevelArray && level < mipmap->level_count);
    REQUIRE_MEMORY(object_publish(&mipmap->levels[level].object, OBJECT_ARRAY));
    *pLevelArray = (CUarray)&mipmap->levels[level];
    return CUDA_SUCCESS;
}
