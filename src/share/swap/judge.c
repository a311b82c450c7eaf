#include "share/swap/judge.h"

#include "base/saturate.h"

#define NO_CLASS 9

/* A place in a queue. */
struct rank {
    unsigned class;
    uint64_t key, tenant;
    unsigned slot;
};

static bool precedes(struct rank a, struct rank b)
{
    if (a.class != b.class)
        return a.class < b.class;
    if (a.key != b.key)
        return a.key < b.key;
    return a.tenant != b.tenant ? a.tenant < b.tenant : a.slot < b.slot;
}

/* A call of a tenant that has its turn goes first, since all else waits for that tenant. */
static struct rank rank_as_taker(const struct claim *claim)
{
    struct rank rank = {NO_CLASS, claim->since, claim->tenant, claim->slot};
    if (claim->stance == STANCE_ASKS_IN_TURN || claim->stance == STANCE_BORROWS)
        rank.class = 0;
    else if (claim->stance == STANCE_ASKS || claim->stance == STANCE_QUEUED)
        rank.class = 1;
    return rank;
}

/* The idle give first, and then those who wait anyway, from the back of the queue. */
static struct rank rank_as_giver(const struct claim *claim, const struct claim *taker)
{
    struct rank rank = {NO_CLASS, claim->since, claim->tenant, claim->slot};
    if (claim->tenant == taker->tenant)
        return rank;
    if (claim->stance == STANCE_IDLE)
        rank.class = 0;
    else if (taker->stance == STANCE_BORROWS)
        return rank;
    else if (claim->stance == STANCE_BUSY)
        rank.class = 2;
    else if (claim->stance == STANCE_STALLED || claim->stance == STANCE_QUEUED)
        rank = (struct rank){1, ~claim->since, claim->tenant, claim->slot};
    return rank;
}

static bool is_holder(const struct claim *claim)
{
    return claim->stance >= STANCE_IDLE && claim->stance <= STANCE_QUEUED;
}

static void add_neighbour(struct verdict *verdict, const struct claim *claim, uint64_t tenant)
{
    verdict->has_neighbours = true;
    verdict->is_fed |= claim->gives_to == tenant;
    verdict->yieldable = size_add(verdict->yieldable, claim->movable);
    if (claim->stance == STANCE_IDLE)
        verdict->yieldable_by_idle = size_add(verdict->yieldable_by_idle, claim->movable);
    else
        verdict->turn_ns = max_u64(verdict->turn_ns, claim->turn_ns);
}

/* Nobody gives for a want that all together could not meet. */
static uint64_t share_to_give(const struct claim *own, const struct claim *others, size_t count,
                              const struct claim *taker)
{
    struct rank rank = rank_as_giver(own, taker);
    uint64_t wanted = 0, ahead = 0, all = own->movable;
    if (rank.class == NO_CLASS || own->free == FREE_UNKNOWN)
        return 0;
    for (const struct claim *claim = others; claim < others + count; claim++) {
        struct rank its = rank_as_giver(claim, taker);
        if (claim->tenant == taker->tenant && rank_as_taker(claim).class != NO_CLASS)
            wanted = size_add(wanted, claim->wanted);
        if (its.class != NO_CLASS)
            all = size_add(all, claim->movable);
        if (precedes(its, rank))
            ahead = size_add(ahead, claim->movable);
    }
    /* Of several calls that cannot all be met, the first one's may be. */
    if (size_subtract(wanted, own->free) > all)
        wanted = taker->wanted;
    uint64_t need = size_subtract(wanted, own->free);
    return need > all ? 0 : min_u64(size_subtract(need, ahead), own->movable);
}

struct verdict judge(const struct claim *own, const struct claim *others, size_t count)
{
    struct verdict verdict = {.turn_ns = own->turn_ns, .free = own->free};
    const struct claim *taker = own;
    uint64_t seen_at = own->free == FREE_UNKNOWN ? 0 : UINT64_MAX;
    for (const struct claim *claim = others; claim < others + count; claim++) {
        if (precedes(rank_as_taker(claim), rank_as_taker(taker)))
            taker = claim;
        if (claim->free != FREE_UNKNOWN && claim->written_at > seen_at) {
            seen_at = claim->written_at;
            verdict.free = claim->free;
        }
        if (claim->tenant == own->tenant)
            verdict.tenant_asks |= claim->stance >= STANCE_ASKS;
        else if (is_holder(claim))
            add_neighbour(&verdict, claim, own->tenant);
    }
    verdict.is_wanted = rank_as_taker(taker).class != NO_CLASS;
    if (verdict.is_wanted) {
        verdict.first = taker->tenant;
        verdict.is_first = taker->tenant == own->tenant;
        verdict.give = share_to_give(own, others, count, taker);
    }
    return verdict;
}
