/* What most launches meet, inline: a call would cost as much as any of it. Any thread. */
#ifndef KERF_SHARE_COMPUTE_LAUNCH_GATE_H
#define KERF_SHARE_COMPUTE_LAUNCH_GATE_H

#include "base/clock.h"
#include "share/compute/lane.h"
#include "share/ledger/bucket.h"
#include "share/tenant/tenant_state.h"

enum gate {
    GATE_OPEN,   /* nothing limits or measures launches */
    GATE_BUCKET, /* one plain token bucket is the only limit */
    GATE_CLOSED, /* go the long way, through tenant.h and governor.h */
};

static inline enum gate gate_of(const struct governor *governor)
{
    const struct tenant *tenant = governor->tenant;
    const struct tenant_level *level = tenant->levels;
    if (UNLIKELY(governor->active || tenant->has_share ||
                 level->ledger.file->revision != level->revision))
        return GATE_CLOSED;
    if (LIKELY(tenant->depth == 1))
        return !tenant->has_rate ? GATE_OPEN : level->prefill_pass ? GATE_CLOSED : GATE_BUCKET;
    while (++level < tenant->levels + tenant->depth)
        if (level->ledger.file->revision != level->revision)
            return GATE_CLOSED;
    return tenant->has_rate ? GATE_CLOSED : GATE_OPEN;
}

/* After GATE_BUCKET. False where the bucket is empty: then go the long way. */
static inline bool gate_take_token(const struct governor *governor)
{
    const struct tenant_level *level = governor->tenant->levels;
    struct bucket_shape shape = {level->token_ns, level->size_ns};
    _Atomic uint64_t *full_at = &level->ledger.file->bucket_full_at;
    return !bucket_take(full_at, shape, clock_now_ns(), false);
}

/* Whether device work must go through the governor. It can turn true in a tenant with no limit. */
static inline bool governor_active(const struct governor *governor)
{
    const struct tenant *tenant = governor->tenant;
    return governor->active || tenant->has_share;
}

static inline void governor_after(const struct governor_ticket *ticket, bool launched)
{
    if (LIKELY(ticket->run))
        run_leave(ticket->run);
    else if (ticket->span)
        governor_submit(ticket->span, launched);
}

#endif
