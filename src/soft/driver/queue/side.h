/* One side of a copy or a memset, checked against the memory that the driver knows. */
#ifndef KERF_SOFT_DRIVER_QUEUE_SIDE_H
#define KERF_SOFT_DRIVER_QUEUE_SIDE_H

#include "cuda/box.h"
#include "soft/driver/core/driver.h"

/* Work on so many bytes is over before another thread could have been woken for it. */
#define SIDE_BRIEF_BYTES (64 * KIB)

enum side_memory {
    SIDE_PAGEABLE,
    SIDE_PINNED, /* or managed: the host sees it, and it stays valid after the call */
    SIDE_DEVICE,
    SIDE_ARRAY,
};

struct side {
    /* As linear memory, also for an array. */
    struct place place;
    enum side_memory memory;
    /* The first byte, and the distance to past the last. */
    uint64_t start, span;
    /* Of memory on a device: which one, and the context that owns it, or NULL. */
    CUdevice device;
    const struct context *owner;
    /* A bit for each device that may copy it. Only pooled and virtual memory is closed to some. */
    uint32_t copiers;
    unsigned element_bytes; /* of an array */
    bool is_managed, sync_memops;
};

/* No member of `extent` is 0. */
CUresult side_resolve(const struct place *place, struct extent extent, struct side *side);
/* Whether a node of an executable graph may move from one to the other. */
bool side_may_become(const struct side *old, const struct side *new);
/* False where the pages have gone since, which a graph can outlive, and touching would crash. */
bool side_is_still_mapped(const struct side *side);

#endif
