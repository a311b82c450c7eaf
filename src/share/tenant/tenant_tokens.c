/* A tenant's launch rate: a launch takes a token from the bucket of every level that has one. */
#include "base/clock.h"
#include "base/futex.h"
#include "share/ledger/bucket.h"
#include "share/tenant/tenant_state.h"

#define PREFILL_BLOCKS 2
#define PREFILL_THREADS 512

static struct bucket_shape shape_of(const struct tenant_level *level)
{
    return (struct bucket_shape){level->token_ns, level->size_ns};
}

static bool takes_token(const struct tenant_level *level, bool prefill)
{
    return level->token_ns && !(prefill && level->prefill_pass);
}

/* Sleeps until a borrowed token is due. False where `kerf set` has cancelled it. */
static bool wait_for_token(struct tenant *tenant, struct ledger_file *file, uint32_t revision,
                           uint64_t *now, uint64_t wait)
{
    uint64_t start = *now, due = start + wait;
    while (*now < due && file->revision == revision) {
        futex_wait(&file->revision, revision, due);
        *now = clock_now_ns();
    }
    for (unsigned level = 0; level < tenant->depth; level++)
        tenant->levels[level].ledger.file->launch_waited_ns += *now - start;
    return *now >= due;
}

static bool take_at(struct tenant *tenant, struct tenant_level *level, bool prefill, uint64_t *now)
{
    struct ledger_file *file = level->ledger.file;
    while (takes_token(level, prefill)) {
        uint32_t revision = level->revision;
        uint64_t wait = bucket_take(&file->bucket_full_at, shape_of(level), *now, !tenant->denies);
        if (LIKELY(!wait) || wait == BUCKET_DENIED)
            return !wait;
        if (wait_for_token(tenant, file, revision, now, wait))
            break;
        tenant_refresh(tenant);
    }
    return true;
}

/* The levels from `taken` inwards have given a token already. */
static void deny(struct tenant *tenant, unsigned taken, bool prefill)
{
    for (unsigned number = 0; number < tenant->depth; number++) {
        struct tenant_level *level = &tenant->levels[number];
        level->ledger.file->launch_denials++;
        if (number >= taken && takes_token(level, prefill))
            bucket_put_back(&level->ledger.file->bucket_full_at, shape_of(level));
    }
}

static double fewest_tokens(const struct tenant *tenant, uint64_t now)
{
    double fewest = -1;
    for (unsigned number = 0; number < tenant->depth; number++) {
        const struct tenant_level *level = &tenant->levels[number];
        struct bucket_shape shape = shape_of(level);
        if (!shape.token_ns)
            continue;
        double tokens = bucket_tokens(level->ledger.file->bucket_full_at, shape, now);
        fewest = fewest < 0 || tokens < fewest ? tokens : fewest;
    }
    return fewest;
}

bool tenant_take_token(struct tenant *tenant, uint64_t blocks, uint64_t threads_per_block,
                       double *tokens)
{
    bool prefill = blocks && blocks <= PREFILL_BLOCKS && threads_per_block >= PREFILL_THREADS;
    uint64_t now = clock_now_ns();
    tenant_refresh(tenant);
    unsigned level = tenant->depth;
    while (level && take_at(tenant, &tenant->levels[level - 1], prefill, &now))
        level--;
    if (level)
        deny(tenant, level, prefill);
    if (tokens)
        *tokens = fewest_tokens(tenant, now);
    return !level;
}
