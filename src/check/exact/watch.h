/* The state of a watched launch, and of each of its running blocks, which one thread uses. */
#ifndef KERF_CHECK_EXACT_WATCH_H
#define KERF_CHECK_EXACT_WATCH_H

#include <pthread.h>

#include "check/exact/barriers.h"
#include "check/exact/races.h"
#include "check/finding.h"

#define ALL_LANES UINT32_MAX
#define KNOWN_SPANS 128
#define HANDY_SLOTS 32

/* For a function with loops over all lanes. The sanitizers are not ready when a clone is chosen. */
#if defined(__x86_64__) && !defined(KERF_SANITIZED) && !defined(__clang__)
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif

struct watched_launch {
    struct ticket *ticket;
    const struct observed_launch *observed;
    uint32_t threads;
    uint64_t start_ns;
    pthread_mutex_t lock;
    struct watched_block *idle;
    /* Where each worker leaves a block's state for its next, without the lock. */
    struct {
        _Alignas(64) struct watched_block *_Atomic block;
    } handy[HANDY_SLOTS];
};

/* Used again for one block of the launch after another. */
struct watched_block {
    struct observed_block observed;
    struct watched_launch *launch;
    struct watched_block *next_idle;
    uint32_t index[3];
    /* As the launch has it, and as the device rounds it up. */
    uint32_t shared_bytes, shared_room;

    /* Where each instruction last found valid global memory, by its site. */
    struct kerf_span known[KNOWN_SPANS];

    /* Also set where that is not checked. */
    bool shared_all_written;
    /* The warps that have fenced since they last used shared memory. */
    uint32_t just_fenced;

    struct races races;
    struct barriers barriers;
};

/* Declares `lane`, for each set bit of `lanes`. */
// NOLINTBEGIN(bugprone-macro-parentheses): `lane` is declared here
#define lanes_for_each(lane, lanes)                                                                \
    for (uint32_t lane##_rest = (lanes), lane;                                                     \
         lane##_rest && (lane = __builtin_ctz(lane##_rest), 1); lane##_rest &= lane##_rest - 1)
// NOLINTEND(bugprone-macro-parentheses)

/* The lowest of `lanes`, at `site`. */
struct actor watch_actor(const struct watched_block *block, observed_site site, uint32_t warp,
                         uint32_t lanes, unsigned operation);
/* A finding that stands for `lanes`, and names the lowest. */
struct finding watch_finding(const struct watched_block *block, enum finding_kind kind,
                             observed_site site, uint32_t warp, uint32_t lanes);
/* The same, with that lane's address. */
struct finding watch_access_finding(const struct watched_block *block, enum finding_kind kind,
                                    const struct observed_access *access, uint32_t lanes);

/*
 * These return the lanes that may go ahead. `addresses` has an active lane's address in the place
 * of each inactive one, so that a test may run over all 32.
 */
uint32_t watch_global(struct watched_block *block, const struct observed_access *access,
                      const uint64_t *addresses);
uint32_t watch_shared(struct watched_block *block, const struct observed_access *access,
                      const uint64_t *addresses);
uint32_t watch_local(struct watched_block *block, const struct observed_access *access,
                     const uint64_t *addresses);

void watch_use(void *block, const struct observed_use *use);

/* Whether all 32 accesses are aligned and in [start, end). No branches, so that it vectorises. */
static inline bool lanes_fit(const uint64_t *addresses, uint32_t size, uint64_t start, uint64_t end)
{
    const uint64_t sign = UINT64_C(1) << 63, last = end - size, forbidden = sign | (size - 1);
    uint64_t faults = 0;
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < OBSERVED_LANES; lane++) {
        uint64_t address = addresses[lane];
        faults |= (((address - start) | (last - address)) & sign) | (address & forbidden);
    }
    return !faults;
}

/* Whether the 32 accesses follow one another in memory. */
static inline bool lanes_adjoin(const uint64_t *addresses, uint32_t size)
{
    uint64_t differences = 0, expected = addresses[0];
#pragma GCC unroll 8
    for (unsigned lane = 0; lane < OBSERVED_LANES; lane++, expected += size)
        differences |= addresses[lane] ^ expected;
    return !differences;
}

#endif
