/* A block, whose warps take turns on one thread. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "soft/engine/run/doubts.h"

#define VECTOR_ALIGNMENT 64

bool buffer_reserve(struct buffer *buffer, size_t size)
{
    if (size <= buffer->size)
        return true;
    size = align_up(max_u64(size, buffer->size + buffer->size / 2), VECTOR_ALIGNMENT);
    char *bytes = aligned_alloc(VECTOR_ALIGNMENT, size);
    if (!bytes)
        return false;
    if (buffer->size)
        memcpy(bytes, buffer->bytes, buffer->size);
    memset(bytes + buffer->size, 0, size - buffer->size);
    free(buffer->bytes);
    *buffer = (struct buffer){bytes, size};
    return true;
}

struct block *block_create(void)
{
    struct buffer buffer = {0};
    buffer_reserve(&buffer, sizeof(struct block));
    return (struct block *)buffer.bytes;
}

void block_destroy(struct block *block)
{
    frames_free(block);
    for (int i = 0; i < MAX_WARPS; i++)
        free(block->warps[i].local.bytes);
    free(block->registers.bytes);
    free(block->shared.bytes);
    free(block);
}

size_t block_footprint(const struct block *block)
{
    size_t bytes = sizeof *block + block->registers.size + block->shared.size + block->frame_bytes;
    for (int i = 0; i < MAX_WARPS; i++)
        bytes += block->warps[i].local.size;
    return bytes;
}

/* What stays the same for all the blocks of a launch. */
static bool set_up(struct block *block, struct run *run)
{
    const struct function *kernel = run->program->kernel;
    uint32_t reachable =
        run->launch->observer
            ? align_up(run->shared_bytes, OBSERVED_SHARED_UNIT)
            : align_up(run->shared_bytes + run->launch->spare_shared_bytes, EXEC_SHARED_UNIT);
    if (!buffer_reserve(&block->registers, (size_t)kernel->register_bytes * run->warp_count) ||
        !buffer_reserve(&block->shared, reachable + SHARED_PADDING))
        return false;
    for (uint32_t i = 0; i < run->warp_count; i++) {
        struct warp *warp = &block->warps[i];
        if (!buffer_reserve(&warp->local, (size_t)kernel->local_bytes * LANES + 1))
            return false;
        warp->block = block;
        warp->index = i;
        warp->space = run->launch->space;
        warp->shared = block->shared.bytes;
        warp->shared_bytes = reachable;
        warp->root = (struct frame){
            .function = kernel,
            .regs = block->registers.bytes + (size_t)i * kernel->register_bytes,
            .local_end = kernel->local_bytes,
        };
        warp->active = ALL_LANES;
        warp_run_prologue(warp, &warp->root);
    }
    block->serial = run->serial;
    return true;
}

static uint32_t lowest_bits(uint32_t count)
{
    return count >= LANES ? ALL_LANES : LANE_BIT(count) - 1;
}

/* The toolkit's code reads this memory before it writes it, so an observer must see it as set. */
static void clear_reserved_shared(struct block *block)
{
    uint32_t start = block->run->shared_bytes - RESERVED_SHARED_BYTES;
    memset(block->shared.bytes + start, 0, RESERVED_SHARED_BYTES);
    if (!block->observed)
        return;
    uint64_t addresses[LANES];
    struct observed_access write = {.site = 1,
                                    .lanes = ALL_LANES,
                                    .size = 16,
                                    .space = OBSERVED_SHARED,
                                    .operation = OBSERVED_WRITE,
                                    .strong = true,
                                    .addresses = addresses};
    while (start < block->run->shared_bytes) {
        for (int lane = 0; lane < LANES; lane++, start += write.size)
            addresses[lane] = start;
        observer_of(block)->access(block->observed, &write);
    }
}

bool block_start(struct block *block, struct run *run, uint64_t number)
{
    block->run = run;
    block->failed = false;
    if (block->serial != run->serial && !set_up(block, run)) {
        run_fail(run, EXEC_OUT_OF_MEMORY,
                 "the host has no memory for a block's registers and stacks");
        return false;
    }
    const uint32_t *grid = run->launch->grid;
    block->index[0] = number % grid[0];
    block->index[1] = number / grid[0] % grid[1];
    block->index[2] = number / grid[0] / grid[1];
    block->live_warps = block->ready_warps = lowest_bits(run->warp_count);
    for_each_lane (open, block->open_barriers)
        block->barriers[open] = (struct barrier){0};
    block->open_barriers = 0;
    for (uint32_t i = 0; i < run->warp_count; i++) {
        struct warp *warp = &block->warps[i];
        warp->live = warp->root.lanes = lowest_bits(run->thread_count - i * LANES);
        warp->meeting = warp->at_barrier = 0;
        warp->fuel = WARP_FUEL;
        warp->polled = false;
        warp->wake_ns = 0;
        warp->paths[0] =
            (struct path){warp->root.function->entry, &warp->root, warp->live, PATH_READY};
        warp->path_count = 1;
        if (run->program->calls_supplied)
            memset(warp->thread_words, 0, sizeof warp->thread_words);
    }
    block->observed =
        run->observed ? observer_of(block)->block_begin(run->observed, block->index) : NULL;
    if (run->program->uses_reserved_shared)
        clear_reserved_shared(block);
    return true;
}

void block_finish(struct block *block)
{
    if (block->doubts)
        doubts_end(block);
    if (block->observed)
        observer_of(block)->block_end(block->observed);
    if (block->live_warps)
        frames_free(block);
}

/* What happened in one round of a block's warps. */
struct round {
    bool ran, worked, polled;
    uint64_t now_ns; /* 0 until somebody asks */
    uint64_t *wake_ns;
};

static bool is_asleep(struct warp *warp, struct round *round)
{
    if (LIKELY(!warp->wake_ns))
        return false;
    round->now_ns = round->now_ns ? round->now_ns : clock_now_ns();
    if (warp->wake_ns <= round->now_ns)
        warp->wake_ns = 0;
    else
        *round->wake_ns = min_u64(*round->wake_ns, warp->wake_ns);
    return warp->wake_ns != 0;
}

static void give_turn(struct warp *warp, struct round *round)
{
    struct block *block = warp->block;
    round->ran = true;
    warp_run(warp);
    if (warp->fuel <= 0) {
        *(warp->polled ? &round->polled : &round->worked) = true;
        warp->fuel = WARP_FUEL;
        warp->polled = false;
        return;
    }
    if (block->failed)
        return;
    block->ready_warps &= ~LANE_BIT(warp->index);
    if (!warp->live) {
        block->live_warps &= ~LANE_BIT(warp->index);
        barrier_warp_exited(block);
    } else if (warp->at_barrier == warp->live) {
        barrier_arrive(warp);
    }
}

enum block_state block_advance(struct block *block, uint64_t *wake_ns)
{
    while (block->live_warps && !block->failed) {
        if (!block->ready_warps) {
            barrier_report_deadlock(block);
            break;
        }
        struct round round = {.wake_ns = wake_ns};
        for_each_lane (index, block->ready_warps)
            if (!block->failed && !is_asleep(&block->warps[index], &round))
                give_turn(&block->warps[index], &round);
        if (round.worked || round.polled)
            return round.worked ? BLOCK_BUSY : BLOCK_POLLING;
        if (!round.ran)
            return BLOCK_ASLEEP;
    }
    return BLOCK_DONE;
}
