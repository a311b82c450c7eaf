#include "libs/runtime/shaped.h"

#include "libs/runtime/array.h"
#include "libs/runtime/context.h"

static const struct {
    CUmemorytype to, from;
} memory_types[] = {
    [cudaMemcpyHostToHost] = {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST},
    [cudaMemcpyHostToDevice] = {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST},
    [cudaMemcpyDeviceToHost] = {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE},
    [cudaMemcpyDeviceToDevice] = {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE},
    [cudaMemcpyDefault] = {CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED},
};

static bool is_empty(struct cudaExtent size)
{
    return !size.width || !size.height || !size.depth;
}

/* Checks one end, and gives it its type. */
static cudaError_t settle_end(struct place *end, CUmemorytype type, struct extent size)
{
    if (!end->array == !end->address)
        return cudaErrorInvalidValue;
    if (end->array) {
        end->pitch = end->rows = 0;
        return type == CU_MEMORYTYPE_HOST ? cudaErrorInvalidMemcpyDirection : cudaSuccess;
    }
    end->type = type;
    *end = box_completed(*end, size);
    return size.width > end->pitch ? cudaErrorInvalidPitchValue : cudaSuccess;
}

/* `size.width` is in bytes. */
static cudaError_t describe(struct place to, struct place from, struct cudaExtent size,
                            enum cudaMemcpyKind kind, CUDA_MEMCPY3D *copy)
{
    if ((unsigned)kind >= ARRAY_SIZE(memory_types))
        return cudaErrorInvalidMemcpyDirection;
    struct extent extent = {size.width, size.height, size.depth};
    TRY(settle_end(&to, memory_types[kind].to, extent));
    TRY(settle_end(&from, memory_types[kind].from, extent));
    *copy = copy_to_cuda(&to, &from, extent);
    return cudaSuccess;
}

cudaError_t shaped_copy_2d(struct place to, struct place from, size_t width, size_t height,
                           enum cudaMemcpyKind kind, struct order order)
{
    struct cudaExtent size = {width, height, 1};
    if (is_empty(size))
        return cudaSuccess;
    CUDA_MEMCPY3D copy;
    TRY(describe(to, from, size, kind, &copy));
    return DRIVER_IN_ORDER(order, cuMemcpy3D, &copy);
}

/* The bytes in a row of the array, once it is known that `count` more fit. 0 for linear memory. */
static cudaError_t wrapping_width(const struct place *end, size_t count, size_t *width)
{
    *width = 0;
    if (!end->array)
        return cudaSuccess;
    struct array_shape shape;
    TRY(array_shape(end->array, &shape));
    *width = shape.row_bytes;
    bool fits =
        end->x < *width && end->y < shape.rows && count <= (shape.rows - end->y) * *width - end->x;
    return fits ? cudaSuccess : cudaErrorInvalidValue;
}

static void advance(struct place *end, size_t row_bytes, size_t count)
{
    if (row_bytes) {
        end->y += (end->x + count) / row_bytes;
        end->x = (end->x + count) % row_bytes;
    } else {
        end->address += count;
    }
}

cudaError_t shaped_copy_wrapping(struct place to, struct place from, size_t count,
                                 enum cudaMemcpyKind kind, struct order order)
{
    size_t to_row, from_row;
    TRY(wrapping_width(&to, count, &to_row));
    TRY(wrapping_width(&from, count, &from_row));
    if (!to_row && !from_row)
        return cudaErrorInvalidValue;

    while (count) {
        size_t width = min_u64(
            count, min_u64(to_row ? to_row - to.x : count, from_row ? from_row - from.x : count));
        bool whole_rows = (!to_row || to_row == width) && (!from_row || from_row == width);
        size_t height = whole_rows ? count / width : 1;
        to.pitch = from.pitch = width;
        TRY(shaped_copy_2d(to, from, width, height, kind, order));
        advance(&to, to_row, width * height);
        advance(&from, from_row, width * height);
        count -= width * height;
    }
    return cudaSuccess;
}

/* The element of the arrays in a copy, or a byte where there is none. */
static cudaError_t common_element(CUarray to, CUarray from, struct array_element *element)
{
    struct array_shape shape = {.element = {.bytes = 1, .span = 1}}, other;
    if (to || from)
        TRY(array_shape(to ? to : from, &shape));
    *element = shape.element;
    if (!to || !from)
        return cudaSuccess;
    TRY(array_shape(from, &other));
    return other.element.bytes == element->bytes ? cudaSuccess : cudaErrorInvalidValue;
}

static size_t spans(size_t texels, struct array_element element)
{
    return texels / element.span + (texels % element.span != 0);
}

/* Saturates, so that the driver refuses a width that would wrap. */
static size_t span_bytes(size_t texels, struct array_element element)
{
    return size_multiply(spans(texels, element), element.bytes);
}

static struct place end_of(cudaArray_t array, struct cudaPitchedPtr linear, struct cudaPos at,
                           struct array_element element)
{
    return (struct place){
        .array = (CUarray)array,
        .address = (uintptr_t)linear.ptr,
        .pitch = linear.pitch,
        .rows = linear.ysize,
        .x = array ? span_bytes(at.x, element) : at.x,
        .y = array ? spans(at.y, element) : at.y,
        .z = at.z,
    };
}

cudaError_t shaped_to_driver(const struct cudaMemcpy3DParms *given, CUDA_MEMCPY3D *copy)
{
    if (!given)
        return cudaErrorInvalidValue;
    struct array_element element;
    TRY(common_element((CUarray)given->dstArray, (CUarray)given->srcArray, &element));
    struct cudaExtent size = {span_bytes(given->extent.width, element),
                              spans(given->extent.height, element), given->extent.depth};
    return describe(end_of(given->dstArray, given->dstPtr, given->dstPos, element),
                    end_of(given->srcArray, given->srcPtr, given->srcPos, element), size,
                    given->kind, copy);
}

static enum cudaMemcpyKind kind_of(const CUDA_MEMCPY3D *copy)
{
    bool to_host = copy->dstMemoryType == CU_MEMORYTYPE_HOST;
    if (copy->dstMemoryType == CU_MEMORYTYPE_UNIFIED ||
        copy->srcMemoryType == CU_MEMORYTYPE_UNIFIED)
        return cudaMemcpyDefault;
    if (copy->srcMemoryType == CU_MEMORYTYPE_HOST)
        return to_host ? cudaMemcpyHostToHost : cudaMemcpyHostToDevice;
    return to_host ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice;
}

static struct cudaPitchedPtr linear_of(const struct place *place)
{
    if (place->array)
        return (struct cudaPitchedPtr){0};
    return (struct cudaPitchedPtr){(void *)place->address, place->pitch, place->pitch, place->rows};
}

static struct cudaPos in_texels(struct cudaPos at, struct array_element element)
{
    return (struct cudaPos){at.x / element.bytes * element.span, at.y * element.span, at.z};
}

static struct cudaPos corner_of(const struct place *place, struct array_element element)
{
    struct cudaPos at = {place->x, place->y, place->z};
    return place->array ? in_texels(at, element) : at;
}

cudaError_t shaped_from_driver(const CUDA_MEMCPY3D *given, struct cudaMemcpy3DParms *described)
{
    struct copy copy = copy_of_3d(given);
    struct array_element element;
    TRY(common_element(copy.target.array, copy.source.array, &element));
    struct cudaPos size =
        in_texels((struct cudaPos){given->WidthInBytes, given->Height, given->Depth}, element);
    *described = (struct cudaMemcpy3DParms){
        .srcArray = (cudaArray_t)copy.source.array,
        .srcPos = corner_of(&copy.source, element),
        .srcPtr = linear_of(&copy.source),
        .dstArray = (cudaArray_t)copy.target.array,
        .dstPos = corner_of(&copy.target, element),
        .dstPtr = linear_of(&copy.target),
        .extent = {size.x, size.y, size.z},
        .kind = kind_of(given),
    };
    return cudaSuccess;
}

cudaError_t shaped_copy_3d(const struct cudaMemcpy3DParms *given, struct order order)
{
    if (given && is_empty(given->extent))
        return cudaSuccess;
    CUDA_MEMCPY3D copy;
    TRY(shaped_to_driver(given, &copy));
    return DRIVER_IN_ORDER(order, cuMemcpy3D, &copy);
}

cudaError_t shaped_copy_peer(const struct cudaMemcpy3DPeerParms *given, struct order order)
{
    if (!given)
        return cudaErrorInvalidValue;
    if (is_empty(given->extent))
        return cudaSuccess;
    struct cudaMemcpy3DParms plain = {
        .srcArray = given->srcArray,
        .srcPos = given->srcPos,
        .srcPtr = given->srcPtr,
        .dstArray = given->dstArray,
        .dstPos = given->dstPos,
        .dstPtr = given->dstPtr,
        .extent = given->extent,
        .kind = cudaMemcpyDeviceToDevice,
    };
    CUDA_MEMCPY3D copy;
    TRY(shaped_to_driver(&plain, &copy));

    CUDA_MEMCPY3D_PEER peer = copy_to_peer(copy, NULL, NULL);
    TRY(context_primary(given->srcDevice, &peer.srcContext));
    TRY(context_primary(given->dstDevice, &peer.dstContext));
    return DRIVER_IN_ORDER(order, cuMemcpy3DPeer, &peer);
}
