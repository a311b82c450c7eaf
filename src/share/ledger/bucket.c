#include "share/ledger/bucket.h"

#include "base/clock.h"

/* Over a century, and far from overflow. */
#define SIZE_MAX_NS (UINT64_C(1) << 62)

struct bucket_shape bucket_shape(const struct limits *limits)
{
    uint64_t rate = amount_or_unlimited(limits->value[SETTING_RATE]);
    if (rate == UNLIMITED)
        return (struct bucket_shape){0};
    uint64_t token_ns = max_u64((NS_PER_S * SETTING_ONE + rate / 2) / rate, 1);
    unsigned __int128 size_ns = (unsigned __int128)token_ns * limits_burst(limits) / SETTING_ONE;
    return (struct bucket_shape){token_ns, size_ns < SIZE_MAX_NS ? (uint64_t)size_ns : SIZE_MAX_NS};
}

void bucket_put_back(_Atomic uint64_t *full_at, struct bucket_shape shape)
{
    uint64_t seen = *full_at;
    while (!atomic_compare_exchange_weak(full_at, &seen, seen - min_u64(seen, shape.token_ns))) {
    }
}

double bucket_tokens(uint64_t full_at, struct bucket_shape shape, uint64_t now)
{
    uint64_t missing = min_u64(full_at - min_u64(full_at, now), shape.size_ns);
    return (double)(shape.size_ns - missing) / (double)shape.token_ns;
}

void bucket_reshape(_Atomic uint64_t *full_at, struct bucket_shape old, struct bucket_shape shape,
                    uint64_t now)
{
    double kept_ns = old.token_ns ? bucket_tokens(*full_at, old, now) * (double)shape.token_ns
                                  : (double)shape.size_ns;
    *full_at = kept_ns < (double)shape.size_ns ? now + shape.size_ns - (uint64_t)kept_ns : 0;
}
