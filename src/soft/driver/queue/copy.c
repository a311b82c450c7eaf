/* Copies. */
#include <stdlib.h>
#include <string.h>

#include "cuda/copy.h"
#include "soft/driver/core/extension.h"
#include "soft/driver/memory/arena.h"
#include "soft/driver/queue/side.h"
#include "soft/driver/queue/stream.h"

/* Of pageable memory that is kept for queued copies. Past this the caller waits for its turn. */
#define STAGED_MAX (64 * MIB)

struct copy_work {
    struct work work;
    CUDA_MEMCPY_NODE_PARAMS params;
    struct side from, to;
    struct extent extent;
    void *staged; /* the source's span, as it was during the call */
};

static uint64_t staged_bytes;

static void describe(struct work *work, CUgraphNodeParams *params)
{
    params->memcpy = ((struct copy_work *)work)->params;
}

static CUresult check_again(struct work *work)
{
    const struct copy_work *copy = (struct copy_work *)work;
    REQUIRE(side_is_still_mapped(&copy->from) && side_is_still_mapped(&copy->to));
    return CUDA_SUCCESS;
}

static CUresult run(struct work *work, struct context *context, void *ticket)
{
    const struct copy_work *copy = (struct copy_work *)work;
    uint64_t shift = copy->staged ? (uintptr_t)copy->staged - copy->from.start : 0;
    driver_unlock();
    for (uint64_t z = 0; z < copy->extent.depth; z++) {
        for (uint64_t y = 0; y < copy->extent.height; y++) {
            uint64_t to = box_row(&copy->to.place, y, z), from = box_row(&copy->from.place, y, z);
            observer_transfer(ticket, copy->to.memory == SIDE_ARRAY ? 0 : to,
                              copy->from.memory == SIDE_ARRAY ? 0 : from, copy->extent.width);
            arena_prepare_write(to, copy->extent.width);
            memmove((void *)to, (const void *)(from + shift), copy->extent.width);
        }
    }
    driver_lock();
    return CUDA_SUCCESS;
}

static void destroy(struct work *work)
{
    struct copy_work *copy = (struct copy_work *)work;
    if (copy->staged)
        staged_bytes -= copy->from.span;
    free(copy->staged);
}

static const struct work_type copy_type = {.node_type = CU_GRAPH_NODE_TYPE_MEMCPY,
                                           .describe = describe,
                                           .check = check_again,
                                           .run = run,
                                           .destroy = destroy,
                                           .observed = true};

/* Leaves `params` for the caller to fill in. */
static CUresult create(const struct copy *given, struct copy_work **created)
{
    struct extent extent = given->extent;
    struct side from, to;
    REQUIRE(!given->malformed && box_volume(extent));
    TRY(side_resolve(&given->source, extent, &from));
    TRY(side_resolve(&given->target, extent, &to));
    if (from.span == box_volume(extent) && to.span == from.span)
        extent = (struct extent){from.span, 1, 1};

    struct copy_work *copy = work_new(&copy_type, sizeof *copy);
    REQUIRE_MEMORY(copy);
    copy->work.brief = max_u64(from.span, to.span) <= SIDE_BRIEF_BYTES;
    copy->from = from;
    copy->to = to;
    copy->extent = extent;
    *created = copy;
    return CUDA_SUCCESS;
}

CUresult copy_work(const CUgraphNodeParams *params, struct work **work)
{
    struct context *context;
    struct copy_work *copy;
    TRY(context_find(params->memcpy.copyCtx, &context));
    struct copy given = copy_of_3d(&params->memcpy.copyParams);
    TRY(create(&given, &copy));
    copy->params = (CUDA_MEMCPY_NODE_PARAMS){.copyCtx = (CUcontext)context,
                                             .copyParams = params->memcpy.copyParams};
    *work = &copy->work;
    return CUDA_SUCCESS;
}

/* Lets a copy from pageable memory wait in a busy stream, while the program reuses the memory. */
static bool stage(struct copy_work *copy)
{
    if (driver.hardware.strict && copy->from.span > SIDE_BRIEF_BYTES)
        return false;
    if (copy->from.span > STAGED_MAX - staged_bytes || !(copy->staged = malloc(copy->from.span)))
        return false;
    staged_bytes += copy->from.span;
    memcpy(copy->staged, (const void *)copy->from.start, copy->from.span);
    return true;
}

/* CUDA's rules for which copies may still be under way when their call returns. */
static bool may_be_queued(struct copy_work *copy, const struct stream *stream, bool is_async)
{
    if (!is_async)
        return !stream->capture && copy->from.memory >= SIDE_DEVICE &&
               copy->to.memory >= SIDE_DEVICE;
    if (stream->capture)
        return true;
    if (copy->to.memory == SIDE_PAGEABLE)
        return false;
    return copy->from.memory != SIDE_PAGEABLE || (stream->depth && stage(copy));
}

/* Addresses are unified, so the contexts of a copy between peers add nothing. */
static CUresult submit(struct copy given, bool is_async, CUstream handle)
{
    STREAM_CALL(stream, handle);
    struct copy_work *copy;
    if (!given.malformed && !box_volume(given.extent))
        return CUDA_SUCCESS;
    if (!stream->capture)
        TRY(stream_order(stream));
    TRY(create(&given, &copy));
    if (stream->capture)
        copy->params = (CUDA_MEMCPY_NODE_PARAMS){
            .copyCtx = (CUcontext)stream->context,
            .copyParams = copy_to_cuda(&given.target, &given.source, given.extent)};
    return may_be_queued(copy, stream, is_async) ? stream_submit(stream, &copy->work)
                                                 : stream_run(stream, &copy->work);
}

#define ENTRY_POINT(symbol, suffix, name, parameters, arguments, copy, is_async, stream)           \
    CUresult symbol parameters                                                                     \
    {                                                                                              \
        return submit(copy, is_async, stream);                                                     \
    }
CUDA_COPIES(ENTRY_POINT)
