#include "share/ledger/timeline.h"

#include "base/macros.h"

#define GRAIN_NS 8192
#define WORD_GRAINS 32
#define RING_GRAINS ((uint64_t)TIMELINE_WORDS * WORD_GRAINS)

/* To the nearest, so that the errors of many short spans cancel. */
static uint64_t to_grain(uint64_t ns)
{
    return (ns + GRAIN_NS / 2) / GRAIN_NS;
}

static uint64_t next_word(uint64_t grain)
{
    return (grain | (WORD_GRAINS - 1)) + 1;
}

/* The bits from `grain` to `end`, or to the end of its word. */
static uint32_t mask_of(uint64_t grain, uint64_t end)
{
    uint64_t count = min_u64(end, next_word(grain)) - grain;
    return (uint32_t)(((UINT64_C(1) << count) - 1) << grain % WORD_GRAINS);
}

static unsigned mark_word(_Atomic uint64_t *word, uint32_t lap, uint32_t mask, uint64_t most)
{
    uint64_t seen = *word;
    for (;;) {
        int32_t age = (int32_t)((uint32_t)(seen >> 32) - lap);
        uint32_t marked = age == 0 ? (uint32_t)seen : 0, fresh = mask & ~marked;
        while ((unsigned)__builtin_popcount(fresh) > most)
            fresh &= fresh - 1;
        if (age > 0 ||
            atomic_compare_exchange_weak(word, &seen, (uint64_t)lap << 32 | marked | fresh))
            return (unsigned)__builtin_popcount(fresh);
    }
}

uint64_t timeline_mark(struct timeline *timeline, uint64_t start_ns, uint64_t end_ns,
                       uint64_t most_ns)
{
    uint64_t grain = to_grain(start_ns), end = to_grain(end_ns), fresh = 0;
    uint64_t most = to_grain(start_ns + min_u64(most_ns, end_ns - start_ns)) - grain;
    if (end > grain + RING_GRAINS) {
        fresh = min_u64(end - RING_GRAINS - grain, most);
        grain = end - RING_GRAINS;
    }
    for (; grain < end && fresh < most; grain = next_word(grain))
        fresh += mark_word(&timeline->words[grain / WORD_GRAINS % TIMELINE_WORDS],
                           (uint32_t)(grain / RING_GRAINS), mask_of(grain, end), most - fresh);
    return fresh * GRAIN_NS;
}

uint64_t timeline_busy(const struct timeline *timeline, uint64_t start_ns, uint64_t end_ns)
{
    uint64_t end = to_grain(end_ns), busy = 0;
    for (uint64_t grain = to_grain(start_ns); grain < end; grain = next_word(grain)) {
        uint64_t word = timeline->words[grain / WORD_GRAINS % TIMELINE_WORDS];
        if (word >> 32 == (uint32_t)(grain / RING_GRAINS))
            busy += (unsigned)__builtin_popcount((uint32_t)word & mask_of(grain, end));
    }
    return busy * GRAIN_NS;
}
