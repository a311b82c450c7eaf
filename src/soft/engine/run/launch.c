/* A launch, from its description to its result. */
#include <errno.h>

#include "soft/engine/module.h"
#include "soft/engine/run/pool.h"

#define MAX_GRID_X INT32_MAX
#define MAX_GRID_YZ 65535
#define MAX_COOPERATIVE_BLOCKS 65536
#define MAX_CHUNK 32
#define CHUNKS_PER_THREAD 16

static struct observed_place locate(const struct observed_launch *launch, observed_site site)
{
    const struct program *program = launch->program;
    const struct exec_site *found = &program->sites[site < program->site_count ? site : 0];
    return (struct observed_place){found->function, found->file, found->line, found->ptx_line};
}

/* Fills in the sizes, or says what is wrong with them. */
static const char *measure(struct run *run, unsigned threads)
{
    const struct exec_launch *launch = run->launch;
    const uint32_t *grid = launch->grid;
    uint64_t thread_count = 1;
    for (int axis = 0; axis < 3; axis++)
        thread_count = min_u64(thread_count * launch->block[axis], UINT32_MAX);
    if (thread_count == 0 || thread_count > EXEC_MAX_BLOCK_THREADS)
        return "a block must have 1 to 1,024 threads";
    run->block_count = (uint64_t)grid[0] * grid[1] * grid[2];
    if (grid[0] > MAX_GRID_X || grid[1] > MAX_GRID_YZ || grid[2] > MAX_GRID_YZ || !run->block_count)
        return "a grid must have 1 to 2,147,483,647 blocks in x, and 1 to 65,535 in y and z";
    if (launch->cooperative && run->block_count > MAX_COOPERATIVE_BLOCKS)
        return "a cooperative grid must have at most 65,536 blocks";
    uint64_t shared_bytes = run->program->shared_bytes;
    if (launch->dynamic_shared_bytes)
        shared_bytes = (uint64_t)run->program->dynamic_shared_offset + launch->dynamic_shared_bytes;
    if (shared_bytes > EXEC_MAX_SHARED_BYTES)
        return "a block must have at most 256 KiB of shared memory";

    if (run->program->uses_reserved_shared)
        shared_bytes = align_up(shared_bytes, 16) + RESERVED_SHARED_BYTES;
    run->thread_count = thread_count;
    run->warp_count = align_up(thread_count, LANES) / LANES;
    run->shared_bytes = shared_bytes;
    run->param_bytes = launch->kernel->signature.param_bytes;
    /* Neighbouring blocks share cache lines, but one that waits must not hold back its successors.
     */
    uint64_t fair = run->block_count / threads / CHUNKS_PER_THREAD;
    run->chunk = run->program->polls ? 1 : max_u64(min_u64(fair, MAX_CHUNK), 1);
    return NULL;
}

static void run_observed(struct exec_pool *pool, struct run *run)
{
    const struct exec_launch *launch = run->launch;
    struct observed_launch description = {
        .kernel = run->program->kernel->name,
        .shared_bytes = run->shared_bytes,
        .locate = locate,
        .program = run->program,
    };
    memcpy(description.grid, launch->grid, sizeof description.grid);
    memcpy(description.block, launch->block, sizeof description.block);
    run->hides = run->grid_workspace || launch->hidden_size;
    run->observed = launch->observer->launch_begin(launch->ticket, &description);
    pool_run(pool, run);
    if (run->observed)
        launch->observer->launch_end(run->observed);
}

static void run_grid(struct exec_pool *pool, struct run *run)
{
    const struct exec_launch *launch = run->launch;
    if (launch->cooperative) {
        /* Cooperative groups keep the grid's barrier there. */
        run->grid_workspace = exec_space_allocate(launch->space, EXEC_PAGE_SIZE);
        if (!run->grid_workspace) {
            run_fail(run, EXEC_OUT_OF_MEMORY, "the host has no memory for the grid's barrier");
            return;
        }
    }
    if (launch->observer)
        run_observed(pool, run);
    else
        pool_run(pool, run);
    if (launch->cooperative)
        exec_space_free(launch->space, run->grid_workspace, EXEC_PAGE_SIZE);
}

enum exec_status exec_run(struct exec_pool *pool, const struct exec_launch *launch,
                          struct exec_fault *fault)
{
    static _Atomic uint64_t launches;
    struct run run = {.launch = launch, .kit = lane_kit(), .serial = ++launches, .fault = fault};
    struct exec_error error;
    int status = kernel_program(launch->kernel, launch->observer != NULL, &run.program, &error);
    if (status) {
        *fault = (struct exec_fault){
            .status = status == -ENOMEM ? EXEC_OUT_OF_MEMORY : EXEC_INVALID_LAUNCH,
            .kernel = launch->kernel->signature.name,
        };
        memcpy(fault->message, error.message, sizeof fault->message);
        return fault->status;
    }
    const char *flaw = measure(&run, exec_pool_threads(pool));
    if (flaw)
        run_fail(&run, EXEC_INVALID_LAUNCH, flaw);
    else
        run_grid(pool, &run);
    return run.stopped ? fault->status : EXEC_OK;
}
