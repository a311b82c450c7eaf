/*
 * The last second of a device's time, one bit to 8 microseconds, set where the tenant had work
 * running. Streams and processes mark it in any order, and what overlaps is counted once. All zero
 * is empty. Lock-free, for any thread of any process.
 */
#ifndef KERF_SHARE_LEDGER_TIMELINE_H
#define KERF_SHARE_LEDGER_TIMELINE_H

#include <stdatomic.h>
#include <stdint.h>

#define TIMELINE_WORDS 4096

struct timeline {
    _Atomic uint64_t words[TIMELINE_WORDS]; /* the ring's lap, above 32 bits of time */
};

/*
 * Marks a span, or only `most_ns` of it that are new, and returns how much was new. What
 * is too old to tell counts as new.
 */
uint64_t timeline_mark(struct timeline *timeline, uint64_t start_ns, uint64_t end_ns,
                       uint64_t most_ns);

/* How much of a span within the last second is marked. */
uint64_t timeline_busy(const struct timeline *timeline, uint64_t start_ns, uint64_t end_ns);

#endif
