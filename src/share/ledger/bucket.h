/*
 * A token bucket in one shared word: the time at which it will be full again. 0 is a full bucket.
 * Lock-free, for any thread of any process.
 */
#ifndef KERF_SHARE_LEDGER_BUCKET_H
#define KERF_SHARE_LEDGER_BUCKET_H

#include <stdatomic.h>

#include "share/settings/settings.h"

#define BUCKET_DENIED UINT64_MAX

struct bucket_shape {
    uint64_t token_ns; /* the time in which one token comes back; 0 where there is no rate */
    uint64_t size_ns;  /* the time in which an empty bucket fills */
};

struct bucket_shape bucket_shape(const struct limits *limits);

/*
 * Takes a token, and returns how long the caller must wait before it uses it. Without `borrow`,
 * that is 0 or BUCKET_DENIED. Borrowing serves those who wait in order, and loses nothing to late
 * wake-ups.
 */
static inline uint64_t bucket_take(_Atomic uint64_t *full_at, struct bucket_shape shape,
                                   uint64_t now, bool borrow)
{
    uint64_t seen = atomic_load_explicit(full_at, memory_order_relaxed);
    for (;;) {
        uint64_t next = max_u64(seen, now) + shape.token_ns;
        uint64_t wait = next - min_u64(next, now + shape.size_ns);
        if (wait && !borrow)
            return BUCKET_DENIED;
        if (atomic_compare_exchange_weak(full_at, &seen, next))
            return wait;
    }
}

void bucket_put_back(_Atomic uint64_t *full_at, struct bucket_shape shape);
double bucket_tokens(uint64_t full_at, struct bucket_shape shape, uint64_t now);

/* Keeps the tokens that are left across a change of shape, and cancels what was borrowed. */
void bucket_reshape(_Atomic uint64_t *full_at, struct bucket_shape old, struct bucket_shape shape,
                    uint64_t now);

#endif
