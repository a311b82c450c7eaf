#include "remote/calls/box.h"

#include <string.h>

#include "base/macros.h"

uint64_t box_offset(const struct place *place)
{
    uint64_t row = box_plus(box_times(place->z, place->rows), place->y);
    return box_plus(box_times(row, place->pitch), place->x);
}

uint64_t box_reach(const struct place *place, struct extent extent)
{
    return box_rows(box_rows(extent.width, place->pitch, extent.height),
                    box_times(place->pitch, place->rows), extent.depth);
}

bool box_fits(const struct place *place, struct extent extent)
{
    if (place->array || (extent.height <= 1 && extent.depth <= 1))
        return true;
    return place->pitch >= extent.width && (extent.depth <= 1 || place->rows >= extent.height);
}

/* Moves the corner of `piece` past its bytes. */
static void step(struct extent whole, struct piece *piece)
{
    piece->x += piece->extent.width;
    if (piece->x < whole.width)
        return;
    piece->x = 0;
    piece->y += piece->extent.height;
    if (piece->y < whole.height)
        return;
    piece->y = 0;
    piece->z += piece->extent.depth;
}

bool box_next(struct extent whole, uint64_t limit, struct piece *piece)
{
    if (!box_volume(whole))
        return false;
    step(whole, piece);
    if (piece->z >= whole.depth)
        return false;
    struct extent *part = &piece->extent;
    *part = (struct extent){min_u64(whole.width - piece->x, limit), 1, 1};
    if (part->width == whole.width)
        part->height = min_u64(whole.height - piece->y, limit / whole.width);
    if (part->width == whole.width && part->height == whole.height)
        part->depth = min_u64(whole.depth - piece->z, limit / (whole.width * whole.height));
    return true;
}

bool box_is_last(struct extent whole, const struct piece *piece)
{
    struct piece next = *piece;
    step(whole, &next);
    return next.z >= whole.depth;
}

struct place box_shift(struct place place, const struct piece *piece)
{
    place.x = box_plus(place.x, piece->x);
    place.y = box_plus(place.y, piece->y);
    place.z = box_plus(place.z, piece->z);
    return place;
}

static void copy_rows(const struct place *place, char *packed, struct extent extent, bool packing)
{
    char *corner = (char *)place->address + box_offset(place);
    for (uint64_t z = 0; z < extent.depth; z++) {
        for (uint64_t y = 0; y < extent.height; y++, packed += extent.width) {
            char *row = corner + (z * place->rows + y) * place->pitch;
            memcpy(packing ? packed : row, packing ? row : packed, extent.width);
        }
    }
}

void box_pack(void *packed, const struct place *place, struct extent extent)
{
    copy_rows(place, packed, extent, true);
}

void box_unpack(const struct place *place, const void *packed, struct extent extent)
{
    copy_rows(place, (char *)packed, extent, false);
}

#define SIDE_TO_CUDA(side, place)                                                                  \
    .side##MemoryType = (place)->array ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_DEVICE,               \
    .side##Array = (place)->array, .side##Device = (place)->address, .side##XInBytes = (place)->x, \
    .side##Y = (place)->y, .side##Z = (place)->z, .side##Pitch = (place)->pitch,                   \
    .side##Height = (place)->rows

CUDA_MEMCPY3D box_to_cuda(const struct place *target, const struct place *source,
                          struct extent extent)
{
    return (CUDA_MEMCPY3D){SIDE_TO_CUDA(dst, target), SIDE_TO_CUDA(src, source),
                           .WidthInBytes = extent.width, .Height = extent.height,
                           .Depth = extent.depth};
}

static void locate(struct place *place, CUmemorytype type, const void *host, CUdeviceptr device,
                   CUarray array)
{
    if (type == CU_MEMORYTYPE_ARRAY)
        place->array = array;
    else
        place->address = type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)host : device;
}

void box_from_cuda(const CUDA_MEMCPY3D *copy, struct place *target, struct place *source,
                   struct extent *extent)
{
    *target = (struct place){.x = copy->dstXInBytes,
                             .y = copy->dstY,
                             .z = copy->dstZ,
                             .pitch = copy->dstPitch,
                             .rows = copy->dstHeight};
    *source = (struct place){.x = copy->srcXInBytes,
                             .y = copy->srcY,
                             .z = copy->srcZ,
                             .pitch = copy->srcPitch,
                             .rows = copy->srcHeight};
    locate(target, copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstArray);
    locate(source, copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcArray);
    *extent = (struct extent){copy->WidthInBytes, copy->Height, copy->Depth};
}
