/* The observer of kernels: the life of its state, and where each event goes. */
#include "check/exact/watch.h"

#include <stdlib.h>
#include <string.h>

#include "check/exact/exact.h"
#include "check/spool.h"
#include "check/trace.h"

struct actor watch_actor(const struct watched_block *block, observed_site site, uint32_t warp,
                         uint32_t lanes, unsigned operation)
{
    const struct observed_launch *launch = block->launch->observed;
    const uint32_t *shape = launch->block;
    uint32_t thread = warp * OBSERVED_LANES + __builtin_ctz(lanes);
    return (struct actor){
        .known = true,
        .place = launch->locate(launch, site),
        .thread = {thread % shape[0], thread / shape[0] % shape[1], thread / shape[0] / shape[1]},
        .operation = operation};
}

struct finding watch_finding(const struct watched_block *block, enum finding_kind kind,
                             observed_site site, uint32_t warp, uint32_t lanes)
{
    return (struct finding){.kind = kind,
                            .count = __builtin_popcount(lanes),
                            .ticket = block->launch->ticket,
                            .kernel = block->launch->observed->kernel,
                            .block_index = {block->index[0], block->index[1], block->index[2]},
                            .actor = watch_actor(block, site, warp, lanes, 0)};
}

struct finding watch_access_finding(const struct watched_block *block, enum finding_kind kind,
                                    const struct observed_access *access, uint32_t lanes)
{
    struct finding finding = watch_finding(block, kind, access->site, access->warp, lanes);
    finding.actor.operation = access->operation;
    finding.has_address = true;
    finding.space = access->space;
    finding.address = access->addresses[__builtin_ctz(lanes)];
    finding.size = access->size;
    return finding;
}

static void *run_unchecked(const struct observed_launch *observed)
{
    spool_note("out of host memory: some or all of the kernel %s runs unchecked", observed->kernel);
    return NULL;
}

static void *begin_launch(void *ticket, const struct observed_launch *observed)
{
    struct watched_launch *launch =
        ticket ? aligned_alloc(_Alignof(struct watched_launch), sizeof *launch) : NULL;
    if (!launch)
        return run_unchecked(observed);
    *launch = (struct watched_launch){.ticket = ticket,
                                      .observed = observed,
                                      .threads = observed->block[0] * observed->block[1] *
                                                 observed->block[2],
                                      .start_ns = trace_now(),
                                      .lock = PTHREAD_MUTEX_INITIALIZER};
    return launch;
}

static void free_block(struct watched_block *block)
{
    races_release(&block->races);
    free(block->observed.shared_written);
    free(block);
}

static void end_launch(void *state)
{
    struct watched_launch *launch = state;
    const struct observed_launch *observed = launch->observed;
    findings_flush();
    trace_slice(&(struct trace_slice){"kernel", observed->kernel, launch->start_ns,
                                      .grid = observed->grid, .block = observed->block});
    for (struct watched_block *block = launch->idle, *next; block; block = next) {
        next = block->next_idle;
        free_block(block);
    }
    for (size_t i = 0; i < HANDY_SLOTS; i++)
        if (launch->handy[i].block)
            free_block(launch->handy[i].block);
    pthread_mutex_destroy(&launch->lock);
    free(launch);
}

static struct watched_block *new_block(struct watched_launch *launch)
{
    struct watched_block *block = calloc(1, sizeof *block);
    if (!block)
        return NULL;
    block->launch = launch;
    uint32_t shared_bytes = block->shared_bytes = launch->observed->shared_bytes;
    block->shared_room = align_up(shared_bytes, OBSERVED_SHARED_UNIT);
    bool ready = true;
    if (shared_bytes && (checker_wants(CHECK_UNINITIALISED) || block->shared_room > shared_bytes))
        ready = (block->observed.shared_written = malloc(block->shared_room)) != NULL;
    if (ready && shared_bytes && checker_wants(CHECK_RACES))
        ready = races_init(&block->races, block->shared_room);
    if (ready)
        return block;
    free_block(block);
    return NULL;
}

static struct watched_block *swap_handy(struct watched_launch *launch, struct watched_block *block)
{
    static atomic_uint workers;
    static _Thread_local unsigned worker;
    if (!worker)
        worker = ++workers;
    return atomic_exchange(&launch->handy[worker % HANDY_SLOTS].block, block);
}

static struct watched_block *take_block(struct watched_launch *launch)
{
    struct watched_block *block = swap_handy(launch, NULL);
    if (block)
        return block;
    pthread_mutex_lock(&launch->lock);
    block = launch->idle;
    if (block)
        launch->idle = block->next_idle;
    pthread_mutex_unlock(&launch->lock);
    return block ? block : new_block(launch);
}

static void set_all_written(struct watched_block *block, bool all_written)
{
    block->shared_all_written = all_written;
    block->observed.ignores_shared_reads =
        all_written && !block->races.cells && block->shared_room == block->shared_bytes;
}

static void *begin_block(void *state, const uint32_t index[3])
{
    struct watched_launch *launch = state;
    struct watched_block *block = take_block(launch);
    if (!block)
        return run_unchecked(launch->observed);
    memcpy(block->index, index, sizeof block->index);
    uint8_t *written = block->observed.shared_written;
    bool all_written = !written || !checker_wants(CHECK_UNINITIALISED);
    if (written) {
        memset(written, all_written, block->shared_bytes);
        memset(written + block->shared_bytes, 0, block->shared_room - block->shared_bytes);
    }
    set_all_written(block, all_written);
    block->observed.follows_values = false;
    block->just_fenced = 0;
    races_begin_block(&block->races);
    barriers_begin_block(block);
    return block;
}

static void end_block(void *state)
{
    struct watched_block *block = state;
    struct watched_launch *launch = block->launch;
    if (!(block = swap_handy(launch, block)))
        return;
    pthread_mutex_lock(&launch->lock);
    block->next_idle = launch->idle;
    launch->idle = block;
    pthread_mutex_unlock(&launch->lock);
}

static VECTORISED void fill_inactive(uint64_t *restrict filled, const uint64_t *restrict addresses,
                                     uint64_t lanes)
{
    uint64_t first = addresses[__builtin_ctz(lanes)];
    for (uint64_t lane = 0; lane < OBSERVED_LANES; lane++)
        filled[lane] = first ^ ((addresses[lane] ^ first) & -(lanes >> lane & 1));
}

static __attribute__((noinline)) uint32_t route_access(struct watched_block *block,
                                                       const struct observed_access *access)
{
    const uint64_t *addresses = access->addresses;
    uint64_t filled[OBSERVED_LANES];
    if (!access->lanes)
        return 0;
    if (access->lanes != ALL_LANES) {
        fill_inactive(filled, addresses, access->lanes);
        addresses = filled;
    }
    if (access->space == OBSERVED_LOCAL)
        return watch_local(block, access, addresses);
    if (access->operation != OBSERVED_READ)
        barriers_note_write(block, access);
    return access->space == OBSERVED_GLOBAL ? watch_global(block, access, addresses)
                                            : watch_shared(block, access, addresses);
}

/* Tiled kernels mostly read shared memory that is all written, so that case makes no call. */
static VECTORISED uint32_t on_access(void *state, const struct observed_access *access)
{
    struct watched_block *block = state;
    if (access->space != OBSERVED_SHARED || !block->shared_all_written ||
        !(access->operation & OBSERVED_READ) ||
        !lanes_fit(access->addresses, access->size, 0, block->shared_bytes))
        return route_access(block, access);
    if (!block->races.cells)
        return access->lanes;
    if (!races_can_defer(&block->races, access))
        return route_access(block, access);
    races_defer(&block->races, access, access->lanes);
    return access->lanes;
}

static void on_arrive(void *block, const struct observed_arrival *arrival)
{
    barriers_arrive(block, arrival);
}

static void on_release(void *state, uint32_t barrier)
{
    struct watched_block *block = state;
    races_barrier(&block->races, barriers_release(block, barrier));
    if (!block->shared_all_written)
        set_all_written(block, !memchr(block->observed.shared_written, 0, block->shared_bytes));
}

static void on_warp_sync(void *state, const struct observed_warp_sync *sync)
{
    struct watched_block *block = state;
    barriers_check_mask(block, sync);
    if (sync->orders_memory)
        races_warp_sync(&block->races, sync->warp, (sync->lanes | sync->gone) & sync->mask);
}

static void on_fence(void *state, uint32_t warp)
{
    struct watched_block *block = state;
    block->just_fenced |= 1u << warp;
    races_fence(&block->races, warp);
}

const struct observer exact_kernel_observer = {
    .launch_begin = begin_launch,
    .launch_end = end_launch,
    .block_begin = begin_block,
    .block_end = end_block,
    .access = on_access,
    .use = watch_use,
    .arrive = on_arrive,
    .release = on_release,
    .warp_sync = on_warp_sync,
    .fence = on_fence,
};
