/*
 * Divergence. Of a warp's paths the one that is furthest behind runs, until it catches up with the
 * next. The translator orders the code so that this joins lanes where their branches meet.
 */
#include "base/clock.h"
#include "soft/engine/run/doubts.h"
#include "soft/engine/run/meeting.h"
#include "soft/engine/run/ops.h"

/* The most that the hardware sleeps. */
#define MAX_SLEEP_NS NS_PER_MS
#define NO_JOIN ((const struct op *)UINTPTR_MAX)

void warp_park(struct warp *warp, struct path path)
{
    if (path.state == PATH_MEETING)
        warp->meeting |= path.lanes;
    else if (path.state == PATH_BARRIER)
        warp->at_barrier |= path.lanes;
    for (uint32_t i = 0; i < warp->path_count; i++) {
        struct path *twin = &warp->paths[i];
        if (twin->op == path.op && twin->frame == path.frame && twin->state == path.state) {
            twin->lanes |= path.lanes;
            return;
        }
    }
    warp->paths[warp->path_count++] = path;
}

void warp_unpark(struct warp *warp, uint32_t index, uint32_t lanes)
{
    warp->meeting &= ~lanes;
    warp->at_barrier &= ~lanes;
    warp->paths[index].lanes &= ~lanes;
    if (!warp->paths[index].lanes)
        warp->paths[index] = warp->paths[--warp->path_count];
}

const struct op *warp_wait(struct warp *warp, const struct op *op, enum path_state state)
{
    warp_park(warp, (struct path){op, warp->frame, warp->active, state});
    return NULL;
}

/* The ready path that is furthest behind, or path_count. Callers wait for their callees. */
static uint32_t hindmost(const struct warp *warp)
{
    uint32_t best = warp->path_count;
    for (uint32_t i = 0; i < warp->path_count; i++) {
        const struct path *path = &warp->paths[i], *rival = &warp->paths[best];
        if (path->state != PATH_READY)
            continue;
        if (best == warp->path_count || path->frame->depth > rival->frame->depth ||
            (path->frame->depth == rival->frame->depth && path->op < rival->op))
            best = i;
    }
    return best;
}

static bool end_deferrals(struct warp *warp)
{
    bool any = false;
    for (uint32_t i = warp->path_count; i--;) {
        struct path path = warp->paths[i];
        if (path.state != PATH_DEFERRED)
            continue;
        warp_unpark(warp, i, path.lanes);
        path.state = PATH_READY;
        warp_park(warp, path);
        any = true;
    }
    return any;
}

/* Where the running lanes catch up with others. */
static const struct op *next_join(const struct warp *warp)
{
    const struct op *stop = NO_JOIN;
    for (uint32_t i = 0; i < warp->path_count; i++) {
        const struct path *other = &warp->paths[i];
        if (other->state == PATH_READY && other->frame == warp->frame && other->op < stop)
            stop = other->op;
    }
    return stop;
}

static void run_path(struct warp *warp, uint32_t index)
{
    struct path path = warp->paths[index];
    warp->paths[index] = warp->paths[--warp->path_count];
    warp->active = path.lanes;
    warp->frame = path.frame;
    const struct lane_kit *kit = warp->block->run->kit;
    const struct op *reached = NULL;
    if (UNLIKELY(warp->block->doubts))
        warp->resume = path.op;
    else if (path.lanes == path.frame->lanes)
        kit->run_all(path.op, path.frame->regs, warp);
    else
        reached = kit->run_some(path.op, path.frame->regs, warp, next_join(warp));
    if (UNLIKELY(warp->resume)) {
        reached = doubts_run(warp->resume, path.frame->regs, warp, next_join(warp));
        warp->resume = NULL;
    }
    if (reached)
        warp_wait(warp, reached, PATH_READY);
}

void warp_run(struct warp *warp)
{
    while (warp->fuel > 0 && !warp->block->failed && (warp->live & ~warp->at_barrier)) {
        if (warp->meeting)
            meetings_hold(warp, false);
        uint32_t index = hindmost(warp);
        if (index < warp->path_count)
            run_path(warp, index);
        else if (!end_deferrals(warp) && !meetings_hold(warp, true))
            return;
    }
}

void warp_run_prologue(struct warp *warp, struct frame *frame)
{
    warp->frame = frame;
    if (UNLIKELY(warp->block->doubts))
        doubts_run(frame->function->prologue, frame->regs, warp, NO_JOIN);
    else
        warp->block->run->kit->run_all(frame->function->prologue, frame->regs, warp);
}

static inline const struct op *jump(const struct op *op, const struct op *target, struct warp *warp)
{
    if (target > op || LIKELY(--warp->fuel > 0))
        return target;
    return warp_wait(warp, target, warp_readiness(warp));
}

/* Some of the running lanes go to `target`. */
static void split_off(const struct op *op, const struct op *target, struct warp *warp,
                      uint32_t lanes)
{
    warp->fuel -= target <= op;
    warp_park(warp, (struct path){target, warp->frame, lanes, warp_readiness(warp)});
    warp->active &= ~lanes;
}

OP_HANDLER(op_jump)
{
    return jump(op, op->with.target, warp);
}

OP_HANDLER(op_branch)
{
    uint32_t taken = (*(const uint32_t *)(regs + op->a) ^ op->mode.bits) & warp->active;
    if (taken == 0)
        return op + 1;
    if (taken == warp->active)
        return jump(op, op->with.target, warp);
    split_off(op, op->with.target, warp, taken);
    return warp_wait(warp, op + 1, PATH_READY);
}

OP_HANDLER(op_jump_table)
{
    const struct jump_table *table = op->with.data;
    const uint32_t *indices = (const uint32_t *)(regs + op->a);
    for_each_lane (lane, warp->active) {
        if (indices[lane] >= table->count)
            return warp_fault(warp, EXEC_INVALID_PC, (struct fault_place){op, lane, 0},
                              "a branch took entry %u of a table of %u", indices[lane],
                              table->count);
        split_off(op, table->targets[indices[lane]], warp, LANE_BIT(lane));
    }
    return NULL;
}

OP_HANDLER(op_trap)
{
    return warp_fault(warp, EXEC_TRAP, (struct fault_place){op, first_lane(warp->active), 0},
                      "a trap instruction ran");
}

OP_HANDLER(op_stop)
{
    return NULL;
}

OP_HANDLER(op_poll)
{
    warp->polled = true;
    warp_hurry(warp);
    return op + 1;
}

OP_HANDLER(op_sleep)
{
    uint64_t longest = 0;
    for_each_lane (lane, warp->active)
        longest = max_u64(longest, op_input(op, regs, 0, lane));
    warp->wake_ns = clock_now_ns() + min_u64(longest, MAX_SLEEP_NS);
    warp->fuel = 0;
    return warp_wait(warp, op + 1, warp_readiness(warp));
}
