/* What this process holds on its devices, by address or handle. Any thread. */
#ifndef KERF_SHARE_HOOK_RECORDS_H
#define KERF_SHARE_HOOK_RECORDS_H

#include <stdbool.h>
#include <stdint.h>

#include "share/hook/devices.h"

/* A driver may give one number to things of different kinds. */
enum record_space {
    RECORD_POINTER,
    RECORD_ARRAY,
    RECORD_MIPMAP,
    RECORD_MODULE,
    RECORD_LIBRARY,
    RECORD_SPACES,
};

/* But for a pool's part, each ends with its `context`. */
enum record_backing {
    BACKED_BY_NOTHING, /* not charged */
    BACKED_ALONE,      /* has whole blocks; see rounding.h */
    BACKED_BY_BLOCK,   /* shares the block that its address lies in */
    BACKED_BY_MODEL,   /* shares one that we can only guess at, in which it has `slot` */
    BACKED_BY_POOL,    /* part of `pool`, which is charged for what it holds */
};

struct record {
    struct record *chained;  /* the table's */
    uint64_t key;            /* the address or handle that the program sees */
    uint64_t driver_address; /* what the driver is given; the hook moves nothing, so the same */
    uint64_t bytes;
    struct heap_block *slot;
    struct device *device;
    union {
        CUcontext context;
        struct pool *pool;
    };
    enum record_backing backing;
    enum record_space space;
};

/* Stores a copy. A record that had the same key is stale, and is released. */
void records_add(const struct record *record);

/* Each fills `record`, and is false for an unknown key. The charge of a taken one stands. */
bool records_take(enum record_space space, uint64_t key, struct record *record);
bool records_find(enum record_space space, uint64_t key, struct record *record);

/* Gives back what a record that is not stored is charged. */
void record_release(const struct record *record);

/* Charges for a record that is backed by nothing yet. False over the quota. */
bool record_charge(struct record *record);

/* Removes and releases the records, outside pools, that `doomed` picks. It runs under the lock. */
void records_drop(bool (*doomed)(const struct record *record, const void *data), const void *data);

#endif
