/* The barriers of a block. As on a GPU, they count warps, and a warp arrives with its last lane. */
#include "soft/engine/run/machine.h"
#include "soft/engine/run/ops.h"

enum {
    INPUT_BARRIER,
    INPUT_THREADS,
    INPUT_PREDICATE
};

static enum barrier_mode kind_of(const struct op *op)
{
    return op->mode.bits & BARRIER_KIND;
}

static uint32_t path_input(const struct path *path, uint32_t index)
{
    uint32_t offset = index == INPUT_BARRIER ? path->op->a : path->op->b;
    return ((const uint32_t *)(path->frame->regs + offset))[first_lane(path->lanes)];
}

OP_HANDLER(op_barrier)
{
    if (UNLIKELY(warp->block->observed)) {
        struct path path = {op, warp->frame, warp->active, PATH_BARRIER};
        struct observed_arrival arrival = {
            .site = op->site,
            .warp = warp->index,
            .lanes = warp->active,
            .barrier = path_input(&path, INPUT_BARRIER) % BARRIERS,
            .threads = path_input(&path, INPUT_THREADS),
            .aligned = op->mode.bits & BARRIER_ALIGNED,
        };
        observer_of(warp->block)->arrive(warp->block->observed, &arrival);
    }
    return warp_wait(warp, op, PATH_BARRIER);
}

static void resume(struct warp *warp, const struct barrier *barrier)
{
    for (uint32_t i = 0; i < warp->path_count; i++) {
        struct path *path = &warp->paths[i];
        const struct op *op = path->op++;
        path->state = PATH_READY;
        if (!op->outs)
            continue;
        uint32_t result = kind_of(op) == BARRIER_COUNT ? barrier->votes
                          : kind_of(op) == BARRIER_ALL ? barrier->votes == barrier->voters
                                                       : barrier->votes > 0;
        for_each_lane (lane, path->lanes)
            slot_write(path->frame->regs, op->slots[0], lane, result);
    }
    warp->at_barrier = 0;
    warp->block->ready_warps |= LANE_BIT(warp->index);
}

static void open_if_complete(struct block *block, uint32_t number)
{
    struct barrier *barrier = &block->barriers[number];
    if (barrier->expected ? barrier->arrivals < barrier->expected
                          : (block->live_warps & ~barrier->warps) != 0)
        return;
    if (block->observed)
        observer_of(block)->release(block->observed, number);
    for_each_lane (index, barrier->waiting)
        resume(&block->warps[index], barrier);
    *barrier = (struct barrier){0};
    block->open_barriers &= ~LANE_BIT(number);
}

static void count_votes(const struct warp *warp, struct barrier *barrier)
{
    for (uint32_t i = 0; i < warp->path_count; i++) {
        const struct path *path = &warp->paths[i];
        if (!path->op->outs)
            continue;
        uint32_t votes = *(const uint32_t *)(path->frame->regs + path->op->c);
        barrier->voters += __builtin_popcount(path->lanes);
        barrier->votes += __builtin_popcount(votes & path->lanes);
    }
}

void barrier_arrive(struct warp *warp)
{
    struct block *block = warp->block;
    const struct path *first = &warp->paths[0];
    uint32_t number = path_input(first, INPUT_BARRIER);
    if (number >= BARRIERS) {
        warp_fault(warp, EXEC_ILLEGAL_INSTRUCTION,
                   (struct fault_place){first->op, first_lane(first->lanes), 0},
                   "there is no barrier %u: a block has %d", number, BARRIERS);
        return;
    }
    for (uint32_t i = 1; i < warp->path_count; i++)
        if (path_input(&warp->paths[i], INPUT_BARRIER) != number)
            return; /* it can never arrive, which will show as a deadlock */

    struct barrier *barrier = &block->barriers[number];
    barrier->expected = align_up(path_input(first, INPUT_THREADS), LANES) / LANES;
    barrier->arrivals++;
    barrier->warps |= LANE_BIT(warp->index);
    block->open_barriers |= LANE_BIT(number);
    count_votes(warp, barrier);
    if (kind_of(first->op) == BARRIER_ARRIVE)
        resume(warp, barrier);
    else
        barrier->waiting |= LANE_BIT(warp->index);
    open_if_complete(block, number);
}

void barrier_warp_exited(struct block *block)
{
    for_each_lane (number, block->open_barriers)
        open_if_complete(block, number);
}

void barrier_report_deadlock(struct block *block)
{
    /* A warp that is stuck within itself is the cause of the others' wait. */
    struct warp *warp = &block->warps[first_lane(block->live_warps)];
    for_each_lane (index, block->live_warps)
        if (block->warps[index].meeting)
            warp = &block->warps[index];
    const struct path *path = warp->paths;
    while (warp->meeting && path->state != PATH_MEETING)
        path++;

    struct fault_place place = {path->op, first_lane(path->lanes), 0};
    if (warp->meeting)
        warp_fault(warp, EXEC_DEADLOCK, place,
                   "deadlock at a warp barrier: its mask names lanes that wait elsewhere");
    else
        warp_fault(warp, EXEC_DEADLOCK, place,
                   "deadlock at barrier %u: the threads that it expects wait elsewhere, have "
                   "exited or do not exist",
                   path_input(path, INPUT_BARRIER));
}
