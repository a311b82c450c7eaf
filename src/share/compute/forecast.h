/*
 * What is known of how long launches take, by function and size. One thread at a time, but for
 * forecast_brief, which any thread may call at any time. All zero knows nothing.
 */
#ifndef KERF_SHARE_COMPUTE_FORECAST_H
#define KERF_SHARE_COMPUTE_FORECAST_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

#define FORECAST_SETS 512
#define FORECAST_WAYS 4
#define FORECAST_BRIEF_MASK ((UINT64_C(1) << 20) - 1)
/* The mean is that of about so many, and it is not sure until there have been as many. */
#define FORECAST_MEAN_OF 4
/* A launch that takes so many times its usual length may well be waiting for another. */
#define WAITING_FACTOR 16

struct forecast {
    uint64_t key;
    uint64_t mean_ns;  /* 0 until one has been measured */
    uint64_t usual_ns; /* what it takes without waiting for anybody; 0 until that is known */
    uint64_t worst_ns;
    unsigned count;    /* of measurements, up to FORECAST_MEAN_OF */
    unsigned doubts;   /* the last that it has heard of */
    unsigned singles;  /* launches still to be measured one by one */
    unsigned lapses;   /* how often it was taken for brief, and was not */
    bool on_probation; /* those singles follow a long one */
    /* The last one, and how many in a row have taken as much longer than usual as it did. */
    uint64_t last_ns, ended_at;
    unsigned alike;
};

struct forecasts {
    /* For the launches that are always brief: the top of the key, above their mean. */
    _Atomic uint64_t brief[FORECAST_SETS][FORECAST_WAYS];
    struct forecast entries[FORECAST_SETS][FORECAST_WAYS];
    unsigned doubts, singles; /* how often forecast_doubt has been called, and with what */
};

static inline uint64_t forecast_key(const void *work, uint64_t size)
{
    uint64_t key =
        ((uintptr_t)work + size * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xbf58476d1ce4e5b9);
    return key ^ key >> 32;
}

/* The mean of a launch that is brief enough to be measured with others, or else 0. */
static inline uint64_t forecast_brief(const struct forecasts *forecasts, uint64_t key)
{
    for (unsigned way = 0; way < FORECAST_WAYS; way++) {
        uint64_t word =
            atomic_load_explicit(&forecasts->brief[key % FORECAST_SETS][way], memory_order_relaxed);
        if ((word ^ key) <= FORECAST_BRIEF_MASK)
            return word & FORECAST_BRIEF_MASK;
    }
    return 0;
}

/* All zero for a key that is unknown. */
struct forecast forecast_of(const struct forecasts *forecasts, uint64_t key);

/*
 * Takes in a launch that was made at `made_at`. True where it shows that the launches before it
 * were this long by nature, and not because they waited.
 */
bool forecast_learn(struct forecasts *forecasts, uint64_t key, uint64_t ns, uint64_t made_at,
                    uint64_t ended_at);

/* Has the next `singles` launches of every key measured one by one, brief or not. */
void forecast_doubt(struct forecasts *forecasts, unsigned singles);
/* Counts a launch that is measured by itself. True where that is only because of a doubt. */
bool forecast_count_single(struct forecasts *forecasts, uint64_t key);

/* Whether it has at times taken so much longer than usual that it must wait for others. */
bool forecast_waits(const struct forecast *forecast);

#endif
