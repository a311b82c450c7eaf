/*
 * A thread usually runs one block at a time. But a block that polls may be waiting for one that has
 * not started, so a thread whose blocks all keep polling takes in another and runs them in turns.
 */
#include "soft/engine/run/runner.h"

#include <fenv.h>
#include <sched.h>

#include "base/clock.h"

#define ROUNDS_BEFORE_ADMITTING 32
#define ROUNDS_BEFORE_YIELDING 128
#define MAX_RESIDENT_BLOCKS 256
#define MAX_RESIDENT_BYTES (256 * MIB)
#define MAX_KEPT_BYTES (32 * MIB)
/* The kernel oversleeps by about this much, so a shorter wait is spun. */
#define SHORTEST_SLEEP_NS (60 * NS_PER_US)

struct runner {
    struct run *run;
    struct list resident;
    uint32_t resident_count;
    struct block *idle;
    uint64_t next, end; /* the blocks that this thread has claimed */
    uint64_t polling_rounds;
};

static bool claim(struct runner *runner)
{
    struct run *run = runner->run;
    if (runner->next < runner->end)
        return true;
    if (atomic_load_explicit(&run->next_block, memory_order_relaxed) >= run->block_count)
        return false;
    runner->next = atomic_fetch_add_explicit(&run->next_block, run->chunk, memory_order_relaxed);
    runner->end = min_u64(runner->next + run->chunk, run->block_count);
    return runner->next < runner->end;
}

static bool admit(struct runner *runner)
{
    if (!claim(runner))
        return false;
    if (!runner->idle)
        runner->idle = block_create();
    if (!runner->idle) {
        run_fail(runner->run, EXEC_OUT_OF_MEMORY, "the host has no memory for a block");
        return false;
    }
    if (!block_start(runner->idle, runner->run, runner->next++))
        return false;
    list_append(&runner->resident, &runner->idle->link);
    runner->resident_count++;
    runner->idle = NULL;
    return true;
}

static void retire(struct runner *runner, struct block *block)
{
    block_finish(block);
    list_remove(&block->link);
    runner->resident_count--;
    if (runner->idle)
        block_destroy(block);
    else
        runner->idle = block;
}

static bool has_room(const struct runner *runner)
{
    const struct block *sample = CONTAINER_OF(runner->resident.next, struct block, link);
    return runner->resident_count < MAX_RESIDENT_BLOCKS &&
           runner->resident_count * block_footprint(sample) < MAX_RESIDENT_BYTES;
}

static void wait_for_others(struct runner *runner)
{
    uint64_t rounds = ++runner->polling_rounds;
    if (runner->run->launch->cooperative ||
        (rounds % ROUNDS_BEFORE_ADMITTING == 0 && has_room(runner)))
        admit(runner);
    if (rounds % ROUNDS_BEFORE_YIELDING == 0)
        sched_yield();
}

static bool must_stop(struct run *run)
{
    const atomic_bool *abort = run->launch->abort;
    if (abort && atomic_load_explicit(abort, memory_order_relaxed))
        run_fail(run, EXEC_ABORTED, "it was stopped before its end");
    return atomic_load_explicit(&run->stopped, memory_order_relaxed);
}

static void run_round(struct runner *runner, unsigned *phase)
{
    bool seen[BLOCK_ASLEEP + 1] = {0};
    uint64_t wake_ns = UINT64_MAX;
    list_for_each (block, &runner->resident, struct block, link) {
        enum block_state state = block_advance(block, &wake_ns);
        seen[state] = true;
        if (state == BLOCK_DONE)
            retire(runner, block);
        *phase = space_checkpoint(runner->run->launch->space, *phase);
    }
    if (seen[BLOCK_DONE] || seen[BLOCK_BUSY])
        runner->polling_rounds = 0;
    else if (seen[BLOCK_POLLING])
        wait_for_others(runner);
    else if (wake_ns > clock_now_ns() + SHORTEST_SLEEP_NS)
        clock_sleep_until(wake_ns);
    else
        sched_yield(); /* A kernel that naps in a loop waits for somebody who needs a processor. */
}

struct block *runner_work(struct run *run, struct block *kept)
{
    /* The program may have changed this thread's rounding, or made it flush subnormal numbers. */
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);

    struct runner runner = {.run = run, .idle = kept};
    list_init(&runner.resident);
    unsigned phase = space_enter(run->launch->space);
    while (!must_stop(run) && (runner.resident_count || admit(&runner)))
        run_round(&runner, &phase);
    space_leave(run->launch->space, phase);
    list_for_each (block, &runner.resident, struct block, link)
        retire(&runner, block);

    fesetenv(&environment);
    if (!runner.idle || block_footprint(runner.idle) <= MAX_KEPT_BYTES)
        return runner.idle;
    block_destroy(runner.idle);
    return NULL;
}
