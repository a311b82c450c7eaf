/* Rows and slices of memory, checked against what the driver knows: one side of a copy or memset.
 */
#ifndef KERF_SOFT_DRIVER_QUEUE_BOX_H
#define KERF_SOFT_DRIVER_QUEUE_BOX_H

#include "soft/driver/core/driver.h"

/* Work on so many bytes is over before another thread could have been woken for it. */
#define BOX_BRIEF_BYTES (64 * KIB)

/* None is 0. */
struct extent {
    uint64_t width; /* bytes */
    uint64_t height, depth;
};

enum box_memory {
    BOX_PAGEABLE,
    BOX_PINNED, /* or managed: the host sees it, and it stays valid after the call */
    BOX_DEVICE,
    BOX_ARRAY,
};

struct box {
    uint64_t address;
    uint64_t row_stride, slice_stride;
    enum box_memory memory;
    /* From the first byte to the last. */
    uint64_t span;
};

/* One side of a CUDA_MEMCPY3D. */
struct box_request {
    CUmemorytype type;
    uint64_t address;
    CUarray array;
    uint64_t x, y, z, level;
    uint64_t pitch, rows;
};

CUresult box_resolve(const struct box_request *request, struct extent extent, struct box *box);
/* False where the pages have gone since, which a graph can outlive, and touching would crash. */
bool box_is_still_mapped(const struct box *box);

static inline uint64_t box_row(const struct box *box, uint64_t y, uint64_t z)
{
    return box->address + y * box->row_stride + z * box->slice_stride;
}

#endif
