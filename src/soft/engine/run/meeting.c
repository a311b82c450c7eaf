#include "soft/engine/run/meeting.h"

static void report(const struct op *op, const struct warp *warp, const uint32_t *members,
                   uint32_t lanes)
{
    while (lanes) {
        struct observed_warp_sync sync = {
            .site = op->site,
            .warp = warp->index,
            .mask = members[first_lane(lanes)],
            .gone = ~warp->live,
            .orders_memory = !op->with.exchange,
        };
        for_each_lane (lane, lanes)
            sync.lanes |= members[lane] == sync.mask ? LANE_BIT(lane) : 0;
        observer_of(warp->block)->warp_sync(warp->block->observed, &sync);
        lanes &= ~sync.lanes;
    }
}

static void deliver(const struct op *op, char *regs, const struct warp *warp,
                    const struct exchange *exchange, uint32_t lanes)
{
    const struct lane_kit *kit = warp->block->run->kit;
    kit->merge(regs + op->d, exchange->result, WIDTH_NARROW, lanes);
    kit->merge(regs + SLOT_OFFSET(op->slots[1]), &exchange->flags, WIDTH_PREDICATE, lanes);
}

bool meeting_must_wait(const struct op *op, const char *regs, const struct warp *warp)
{
    const uint32_t *members = narrow_input(op, regs, 0);
    uint32_t absent = warp->live & ~warp->active;
    if (absent)
        for_each_lane (lane, warp->active)
            if (members[lane] & absent)
                return true;
    return false;
}

OP_HANDLER(op_meet)
{
    const uint32_t *members = narrow_input(op, regs, 0);
    if (meeting_must_wait(op, regs, warp))
        return warp_wait(warp, op, PATH_MEETING);
    if (UNLIKELY(warp->block->observed))
        report(op, warp, members, warp->active);
    if (!op->with.exchange)
        return op + 1;

    struct exchange exchange;
    exchange.lanes = warp->active;
    exchange.mode = op->mode.bits;
    exchange.members = members;
    exchange.flags = 0;
    for (uint32_t i = 1; i < op->ins; i++)
        exchange.in[i - 1] = narrow_input(op, regs, i);
    op->with.exchange(&exchange);
    deliver(op, regs, warp, &exchange, warp->active);
    return op + 1;
}

/* The inputs of lanes on different paths, side by side. */
struct gathering {
    alignas(64) uint32_t in[1 + EXCHANGE_INPUTS][LANES];
    uint32_t lanes;
};

static bool attends(const struct path *path, const struct op *op)
{
    return path->state == PATH_MEETING && path->op->with.exchange == op->with.exchange &&
           path->op->mode.bits == op->mode.bits;
}

static void gather(const struct warp *warp, const struct op *op, struct gathering *gathering)
{
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        if (!attends(path, op))
            continue;
        for (uint32_t i = 0; i < path->op->ins; i++)
            warp->block->run->kit->merge(gathering->in[i],
                                         narrow_input(path->op, path->frame->regs, i), WIDTH_NARROW,
                                         path->lanes);
        gathering->lanes |= path->lanes;
    }
}

/* The lanes whose members are all present, and may all go on themselves. */
static uint32_t complete_lanes(const struct gathering *gathering, uint32_t live)
{
    uint32_t complete = gathering->lanes, before;
    do {
        before = complete;
        for_each_lane (lane, before)
            if (gathering->in[0][lane] & live & ~before)
                complete &= ~LANE_BIT(lane);
    } while (complete != before);
    return complete;
}

static bool hold(struct warp *warp, const struct op *op, bool regardless)
{
    struct gathering gathering = {0};
    gather(warp, op, &gathering);
    uint32_t lanes = regardless ? gathering.lanes : complete_lanes(&gathering, warp->live);
    if (!lanes)
        return false;
    if (warp->block->observed)
        report(op, warp, gathering.in[0], lanes);
    struct exchange exchange = {.lanes = lanes,
                                .mode = op->mode.bits,
                                .members = gathering.in[0],
                                .in = {gathering.in[1], gathering.in[2], gathering.in[3]}};
    if (op->with.exchange)
        op->with.exchange(&exchange);

    for (uint32_t i = warp->path_count; i--;) {
        struct path path = warp->paths[i];
        path.lanes &= lanes;
        if (!path.lanes || path.state != PATH_MEETING)
            continue;
        if (op->with.exchange)
            deliver(path.op, path.frame->regs, warp, &exchange, path.lanes);
        warp_unpark(warp, i, path.lanes);
        warp_park(warp, (struct path){path.op + 1, path.frame, path.lanes, PATH_READY});
    }
    return true;
}

bool meetings_hold(struct warp *warp, bool stuck)
{
    bool any = false;
    for (uint32_t i = 0; i < warp->path_count; i++) {
        const struct path *path = &warp->paths[i];
        if (path->state != PATH_MEETING)
            continue;
        /* Much code gives shuffles and votes too wide a mask. Only a warp barrier is a deadlock. */
        bool tolerated = stuck && (path->op->with.exchange || warp->block->observed);
        if (!hold(warp, path->op, tolerated))
            continue;
        if (stuck)
            return true;
        any = true;
        i = UINT32_MAX; /* the paths have moved: start again */
    }
    return any;
}

void exchange_vote(struct exchange *exchange)
{
    uint32_t ballot = 0;
    for (uint32_t lane = 0; lane < LANES; lane++)
        ballot |= (exchange->in[0][lane] & 1) << lane;
    for (uint32_t lane = 0; lane < LANES; lane++)
        exchange->result[lane] = ballot & exchange->members[lane] & exchange->lanes;
    if (exchange->mode == VOTE_BALLOT)
        return;
    for_each_lane (lane, exchange->lanes) {
        bool any = exchange->result[lane] != 0;
        bool all = exchange->result[lane] == (exchange->members[lane] & exchange->lanes);
        if (exchange->mode == VOTE_ANY ? any : all || (exchange->mode == VOTE_UNIFORM && !any))
            exchange->flags |= LANE_BIT(lane);
    }
}

void exchange_match(struct exchange *exchange)
{
    const uint32_t *low = exchange->in[0], *high = exchange->in[1];
    for (uint32_t rest = exchange->lanes; rest;) {
        uint32_t first = first_lane(rest), equal = 0;
        for_each_lane (lane, rest)
            equal |= low[lane] == low[first] && high[lane] == high[first] ? LANE_BIT(lane) : 0;
        for_each_lane (lane, equal) {
            uint32_t members = exchange->members[lane] & exchange->lanes;
            bool all = (members & ~equal) == 0;
            exchange->result[lane] = exchange->mode == MATCH_ANY || all ? members & equal : 0;
            exchange->flags |= all ? LANE_BIT(lane) : 0;
        }
        rest &= ~equal;
    }
}

static uint32_t reduce(enum reduce_mode mode, uint32_t a, uint32_t b)
{
    const uint32_t results[] = {
        [REDUCE_ADD] = a + b,
        [REDUCE_AND] = a & b,
        [REDUCE_OR] = a | b,
        [REDUCE_XOR] = a ^ b,
        [REDUCE_MIN] = a < b ? a : b,
        [REDUCE_MAX] = a > b ? a : b,
        [REDUCE_SIGNED_MIN] = (int32_t)a < (int32_t)b ? a : b,
        [REDUCE_SIGNED_MAX] = (int32_t)a > (int32_t)b ? a : b,
    };
    return results[mode];
}

void exchange_reduce(struct exchange *exchange)
{
    uint32_t known_members = 0, total = 0;
    for_each_lane (lane, exchange->lanes) {
        uint32_t members = (exchange->members[lane] & exchange->lanes) | LANE_BIT(lane);
        if (members != known_members) {
            known_members = members;
            total = exchange->in[0][lane];
            for_each_lane (other, members & ~LANE_BIT(lane))
                total = reduce(exchange->mode, total, exchange->in[0][other]);
        }
        exchange->result[lane] = total;
    }
}

void exchange_elect(struct exchange *exchange)
{
    for_each_lane (lane, exchange->lanes) {
        exchange->result[lane] =
            first_lane((exchange->members[lane] & exchange->lanes) | LANE_BIT(lane));
        exchange->flags |= exchange->result[lane] == lane ? LANE_BIT(lane) : 0;
    }
}
