#include "cuda/box.h"

#include <string.h>

#include "base/macros.h"

bool box_fits(const struct place *place, struct extent extent)
{
    if (place->array || (extent.height <= 1 && extent.depth <= 1))
        return true;
    return size_add(place->x, extent.width) <= place->pitch &&
           (extent.depth <= 1 || size_add(place->y, extent.height) <= place->rows);
}

struct place box_completed(struct place place, struct extent extent)
{
    if (place.array || place.z || extent.depth > 1)
        return place;
    place.rows = max_u64(place.rows, size_add(place.y, extent.height));
    if (!place.y && extent.height == 1)
        place.pitch = max_u64(place.pitch, size_add(place.x, extent.width));
    return place;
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
    place.x = size_add(place.x, piece->x);
    place.y = size_add(place.y, piece->y);
    place.z = size_add(place.z, piece->z);
    return place;
}

static void copy_rows(const struct place *place, char *packed, struct extent extent, bool packing)
{
    for (uint64_t z = 0; z < extent.depth; z++) {
        for (uint64_t y = 0; y < extent.height; y++, packed += extent.width) {
            char *row = (char *)box_row(place, y, z);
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
