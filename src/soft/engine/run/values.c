/* Handlers that compute a value outside the kits: special registers, parameters, rare arithmetic.
 */
#include <string.h>

#include "base/clock.h"
#include "soft/engine/run/machine.h"
#include "soft/engine/run/ops.h"

OP_HANDLER(op_scalar)
{
    for_each_lane (lane, warp->active) {
        uint64_t in[SCALAR_MAX_INPUTS] = {0};
        for (uint32_t i = 0; i < op->ins; i++)
            in[i] = op_input(op, regs, i, lane);
        slot_write(out, SLOT_WIDTH(op->slots[0]), lane, op->with.scalar(in, op->mode.bits));
    }
    return op + 1;
}

static void fill(const struct op *op, const struct warp *warp, void *out, uint64_t value)
{
    enum lane_op splat = SLOT_WIDTH(op->slots[0]) == WIDTH_WIDE ? LANE_splat64 : LANE_splat32;
    struct op constant = {.with.offset = (int64_t)value};
    warp->block->run->kit->ops[splat](&constant, out, NULL, out);
}

OP_HANDLER(op_param)
{
    uint64_t value = 0;
    memcpy(&value, (const char *)warp->block->run->launch->params + op->with.offset,
           op->mode.transfer.element);
    fill(op, warp, out, value);
    return op + 1;
}

static uint32_t lane_value(enum special special, uint32_t lane)
{
    uint32_t own = LANE_BIT(lane), below = own - 1;
    const uint32_t values[] = {lane, own, below, own | below, ~(own | below), ~below};
    return values[special - SPECIAL_LANE];
}

static void fill_thread_index(const struct warp *warp, uint32_t axis, uint32_t *out)
{
    const uint32_t *size = warp->block->run->launch->block;
    uint32_t index[3];
    thread_index(warp, 0, index);
    for (uint32_t lane = 0; lane < LANES; lane++) {
        out[lane] = index[axis];
        for (int carry = 0; carry < 3 && ++index[carry] == size[carry]; carry++)
            index[carry] = 0;
    }
}

static uint64_t read_clock(struct warp *warp, clockid_t clock)
{
    /* Warps that wait for a time to pass should do so side by side, as they do on a GPU. */
    warp_hurry(warp);
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static uint64_t launch_value(const struct warp *warp, enum special special)
{
    const struct run *run = warp->block->run;
    const struct exec_launch *launch = run->launch;
    const uint64_t values[SPECIAL_FIRST_VARYING] = {
        [SPECIAL_BLOCK_SIZE] = launch->block[0],
        launch->block[1],
        launch->block[2],
        [SPECIAL_GRID_SIZE] = launch->grid[0],
        launch->grid[1],
        launch->grid[2],
        [SPECIAL_WARP] = warp->index,
        [SPECIAL_MULTIPROCESSORS] = max_u64(launch->multiprocessors, 1),
        [SPECIAL_LAUNCH] = run->serial,
        [SPECIAL_WORKSPACE_HIGH] = run->grid_workspace >> 32,
        [SPECIAL_WORKSPACE_LOW] = run->grid_workspace,
        [SPECIAL_DYNAMIC_SHARED_OFFSET] = run->program->dynamic_shared_offset,
        [SPECIAL_DYNAMIC_SHARED_BYTES] = launch->dynamic_shared_bytes,
        [SPECIAL_SHARED_BYTES] = run->shared_bytes,
        [SPECIAL_RESERVED_SHARED_OFFSET] = run->shared_bytes - RESERVED_SHARED_BYTES,
        [SPECIAL_LOCAL_BASE] = warp->frame->local_base,
    };
    return values[special];
}

static uint64_t varying_value(struct warp *warp, enum special special)
{
    const struct block *block = warp->block;

    if (special == SPECIAL_ACTIVE_LANES)
        return warp->active;
    if (special != SPECIAL_MULTIPROCESSOR)
        return read_clock(warp, special == SPECIAL_CLOCK ? CLOCK_MONOTONIC : CLOCK_REALTIME);
    const uint32_t *grid = block->run->launch->grid;
    uint64_t number =
        ((uint64_t)block->index[2] * grid[1] + block->index[1]) * grid[0] + block->index[0];
    return number % launch_value(warp, SPECIAL_MULTIPROCESSORS);
}

OP_HANDLER(op_special)
{
    enum special special = op->mode.bits;
    if (special >= SPECIAL_FIRST_VARYING)
        fill(op, warp, out, varying_value(warp, special));
    else if (special < SPECIAL_BLOCK_SIZE)
        fill_thread_index(warp, special - SPECIAL_THREAD, out);
    else if (special >= SPECIAL_LANE && special <= SPECIAL_LANES_FROM)
        for (uint32_t lane = 0; lane < LANES; lane++)
            ((uint32_t *)out)[lane] = lane_value(special, lane);
    else
        fill(op, warp, out, launch_value(warp, special));
    return op + 1;
}
