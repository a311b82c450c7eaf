#include "cuda/copy.h"

#include <limits.h>
#include <string.h>

static struct place located(struct place place, const void *host, CUdeviceptr device, CUarray array)
{
    if (place.type == CU_MEMORYTYPE_ARRAY)
        place.array = array;
    else
        place.address = place.type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;
    return place;
}

/* The members that CUDA's structures have in common, under the prefixes src and dst. */
#define PLACE_OF(given, side, ...)                                                                 \
    located((struct place){.x = (given)->side##XInBytes,                                           \
                           .y = (given)->side##Y,                                                  \
                           .pitch = (given)->side##Pitch,                                          \
                           .type = (given)->side##MemoryType,                                      \
                           __VA_ARGS__},                                                           \
            (given)->side##Host, (given)->side##Device, (given)->side##Array)

/* A pitch or a count of rows that is 0, where the copy needs one, means that there are no gaps. */
static void close_gaps(struct place *place, struct extent extent)
{
    bool has_slices = place->z || extent.depth > 1;
    if (place->type == CU_MEMORYTYPE_ARRAY)
        return;
    if (!place->pitch && (has_slices || place->y || extent.height > 1))
        place->pitch = extent.width;
    if (!place->rows && has_slices)
        place->rows = extent.height;
}

static bool lacks_pitch(const struct place *place)
{
    return !place->pitch && place->type != CU_MEMORYTYPE_ARRAY;
}

/* CU_DEVICE_ATTRIBUTE_MAX_PITCH is the same on every device. One row has no use for its pitch. */
static bool exceeds_pitch(const struct copy *copy)
{
    return (copy->extent.height > 1 || copy->extent.depth > 1) &&
           ((!copy->target.array && copy->target.pitch > INT_MAX) ||
            (!copy->source.array && copy->source.pitch > INT_MAX));
}

struct copy copy_of_2d(const CUDA_MEMCPY2D *given)
{
    if (!given)
        return (struct copy){.malformed = true};
    struct copy copy = {.target = PLACE_OF(given, dst, .z = 0),
                        .source = PLACE_OF(given, src, .z = 0),
                        .extent = {given->WidthInBytes, given->Height, 1}};
    /* Only the three-dimensional calls let several rows do without a pitch. */
    copy.malformed =
        given->WidthInBytes && given->Height > 1 &&
        (lacks_pitch(&copy.target) || lacks_pitch(&copy.source) || exceeds_pitch(&copy));
    close_gaps(&copy.target, copy.extent);
    close_gaps(&copy.source, copy.extent);
    return copy;
}

struct copy copy_of_3d(const CUDA_MEMCPY3D *given)
{
    if (!given)
        return (struct copy){.malformed = true};
    struct copy copy = {
        .target = PLACE_OF(given, dst, .z = given->dstZ, .rows = given->dstHeight),
        .source = PLACE_OF(given, src, .z = given->srcZ, .rows = given->srcHeight),
        .extent = {given->WidthInBytes, given->Height, given->Depth},
    };
    copy.malformed = given->srcLOD || given->dstLOD || exceeds_pitch(&copy);
    close_gaps(&copy.target, copy.extent);
    close_gaps(&copy.source, copy.extent);
    return copy;
}

/* The form for peers has its two contexts where the plain one has reserved members. */
struct copy copy_of_peer(const CUDA_MEMCPY3D_PEER *given)
{
    CUDA_MEMCPY3D plain;
    _Static_assert(sizeof plain == sizeof *given, "the two forms have one layout");
    if (!given)
        return (struct copy){.malformed = true};
    memcpy(&plain, given, sizeof plain);
    return copy_between(copy_of_3d(&plain), given->dstContext, given->srcContext);
}

CUDA_MEMCPY3D_PEER copy_to_peer(CUDA_MEMCPY3D copy, CUcontext target, CUcontext source)
{
    CUDA_MEMCPY3D_PEER peer;
    memcpy(&peer, &copy, sizeof peer);
    peer.dstContext = target;
    peer.srcContext = source;
    return peer;
}

static CUmemorytype type_of(const struct place *place)
{
    return place->array ? CU_MEMORYTYPE_ARRAY : place->type ? place->type : CU_MEMORYTYPE_DEVICE;
}

#define PLACE_TO_CUDA(side, place)                                                                 \
    .side##MemoryType = type_of(place), .side##Array = (place)->array,                             \
    .side##Host = (place)->type == CU_MEMORYTYPE_HOST ? (void *)(place)->address : NULL,           \
    .side##Device = (place)->type == CU_MEMORYTYPE_HOST ? 0 : (place)->address,                    \
    .side##XInBytes = (place)->x, .side##Y = (place)->y, .side##Z = (place)->z,                    \
    .side##Pitch = (place)->pitch, .side##Height = (place)->rows

CUDA_MEMCPY3D copy_to_cuda(const struct place *target, const struct place *source,
                           struct extent extent)
{
    return (CUDA_MEMCPY3D){PLACE_TO_CUDA(dst, target), PLACE_TO_CUDA(src, source),
                           .WidthInBytes = extent.width, .Height = extent.height,
                           .Depth = extent.depth};
}
