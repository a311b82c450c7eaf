/*
 * Races in one block's shared memory. Each access is stamped with the block's clock, which ticks at
 * every synchronisation. Two accesses are ordered where the later one's thread has synchronised,
 * directly or through others, with the earlier one's since that stamp.
 */
#ifndef KERF_CHECK_EXACT_RACES_H
#define KERF_CHECK_EXACT_RACES_H

#include "cuda/observer.h"

#define WARPS_MAX 32
#define DEFERRED_MAX 2048

struct watched_block;

/* Lanes of one warp, at one instruction. */
struct mark {
    uint32_t time;
    observed_site site;
    uint32_t lanes;
    uint8_t warp;
    uint8_t operation;
    bool strong;
    bool has_value;
};

struct deferred_read {
    struct mark mark;
    uint32_t size;
    uint32_t addresses[OBSERVED_LANES];
};

/* All zero checks nothing. A time says that whatever is stamped below it comes before. */
struct races {
    /* One for each 1 << shift bytes: as coarse as the narrowest access so far allows. */
    struct race_cell *cells;
    unsigned shift;
    uint32_t shared_bytes;
    uint32_t now;
    /* The time for everybody: that of the last barrier of the whole block. */
    uint32_t floor;
    /* For a warp, the time of each warp, itself included. */
    uint32_t (*seen)[WARPS_MAX];
    /* The same for the lanes inside each warp. NULL until part of a warp synchronises. */
    uint32_t (*lanes_seen)[OBSERVED_LANES][OBSERVED_LANES];
    /* What fences have published. */
    uint32_t fenced[WARPS_MAX];
    /*
     * Until something is written, reads cannot race, and between most barriers nothing is. They are
     * only listed, and go into the cells if a write does come.
     */
    bool written;
    struct deferred_read *deferred;
    size_t deferred_count;
};

bool races_init(struct races *races, uint32_t shared_bytes);
void races_release(struct races *races);
void races_begin_block(struct races *races);

/* `lanes` are those of the access that are aligned and in bounds. */
void races_access(struct watched_block *block, const struct observed_access *access,
                  uint32_t lanes);

/* `warps` is a mask, with every bit set for a barrier of the whole block. */
void races_barrier(struct races *races, uint32_t warps);
void races_warp_sync(struct races *races, uint32_t warp, uint32_t lanes);
void races_fence(struct races *races, uint32_t warp);

static inline struct mark races_mark(const struct races *races,
                                     const struct observed_access *access, uint32_t lanes)
{
    return (struct mark){.time = races->now,
                         .site = access->site,
                         .lanes = lanes,
                         .warp = access->warp,
                         .operation = access->operation,
                         .strong = access->strong || access->operation == OBSERVED_ATOMIC};
}

/* Whether races_defer alone will do for a read, in the place of races_access. */
static inline bool races_can_defer(const struct races *races, const struct observed_access *access)
{
    return !races->written && !access->strong && access->size >> races->shift &&
           races->deferred_count + 1 < DEFERRED_MAX;
}

static inline void races_defer(struct races *races, const struct observed_access *access,
                               uint32_t lanes)
{
    struct deferred_read *read = &races->deferred[races->deferred_count++];
    const uint64_t *addresses = access->addresses;
    read->mark = races_mark(races, access, lanes);
    read->size = access->size;
    for (unsigned lane = 0; lane < OBSERVED_LANES; lane++)
        read->addresses[lane] = addresses[lane];
}

#endif
