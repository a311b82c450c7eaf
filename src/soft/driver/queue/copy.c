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
    bool has_rows; /* as it was given, whether or not they lie side by side */
    void *staged;  /* the source's span, as it was during the call */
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

static CUgraphExecUpdateResult compare(const struct work *old, const struct work *new,
                                       unsigned rules)
{
    const struct copy_work *before = (const struct copy_work *)old;
    const struct copy_work *after = (const struct copy_work *)new;
    bool fits = !(rules & UPDATE_OF_ONE_NODE) || !(before->has_rows || after->has_rows);
    return fits && side_may_become(&before->from, &after->from) &&
                   side_may_become(&before->to, &after->to)
               ? CU_GRAPH_EXEC_UPDATE_SUCCESS
               : CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
}

const char *copy_direction(const struct work *work)
{
    static const char *const names[] = {"HtoH", "HtoD", "HtoA", "DtoH", "DtoD",
                                        "DtoA", "AtoH", "AtoD", "AtoA"};
    static const unsigned kinds[] = {[SIDE_DEVICE] = 1, [SIDE_ARRAY] = 2};
    const struct copy_work *copy = (const struct copy_work *)work;
    return names[3 * kinds[copy->from.memory] + kinds[copy->to.memory]];
}

bool copy_suits_device_launch(const struct work *work)
{
    const struct copy_work *copy = (const struct copy_work *)work;
    return (copy->from.memory == SIDE_PINNED || copy->from.memory == SIDE_DEVICE) &&
           (copy->to.memory == SIDE_PINNED || copy->to.memory == SIDE_DEVICE);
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
                                           .compare = compare,
                                           .check = check_again,
                                           .run = run,
                                           .destroy = destroy,
                                           .observed = true};

/* Only one row to or from the host may split an array's elements. */
static bool keeps_elements(const struct side *side, const struct side *other, bool has_rows,
                           uint64_t width)
{
    unsigned unit = side->element_bytes;
    if (!unit || (!has_rows && other->memory <= SIDE_PINNED))
        return true;
    return side->place.x % unit == 0 &&
           (has_rows ||
            (width % unit == 0 && (!other->element_bytes || other->element_bytes == unit)));
}

/* Leaves `params` for the caller to fill in. */
static CUresult create(const struct copy *given, struct copy_work **created)
{
    struct extent extent = given->extent;
    struct side from, to;
    REQUIRE(!given->malformed && box_volume(extent));
    TRY(side_resolve(&given->source, extent, &from));
    TRY(side_resolve(&given->target, extent, &to));
    bool has_rows = extent.height > 1 || extent.depth > 1;
    REQUIRE(keeps_elements(&from, &to, has_rows, extent.width) &&
            keeps_elements(&to, &from, has_rows, extent.width));
    if (from.span == box_volume(extent) && to.span == from.span)
        extent = (struct extent){from.span, 1, 1};

    struct copy_work *copy = work_new(&copy_type, sizeof *copy);
    REQUIRE_MEMORY(copy);
    copy->work.brief = max_u64(from.span, to.span) <= SIDE_BRIEF_BYTES;
    copy->from = from;
    copy->to = to;
    copy->extent = extent;
    copy->has_rows = has_rows;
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
               copy->to.memory >= SIDE_DEVICE && !copy->from.sync_memops && !copy->to.sync_memops &&
               !(stream->context->flags & CU_CTX_SYNC_MEMOPS);
    if (stream->capture)
        return true;
    if (copy->to.memory == SIDE_PAGEABLE)
        return false;
    return copy->from.memory != SIDE_PAGEABLE || (stream->depth && stage(copy));
}

/* The contexts that a copy between peers names. For another copy, both are the stream's. */
struct peers {
    struct scope *target, *source;
};

static CUresult find_peers(const struct copy *given, struct stream *stream, struct peers *peers)
{
    *peers = (struct peers){stream->scope, stream->scope};
    if (given->target_context)
        TRY(scope_find(given->target_context, &peers->target));
    return given->source_context ? scope_find(given->source_context, &peers->source) : CUDA_SUCCESS;
}

static bool is_open_to(const struct side *side, const struct scope *peer,
                       const struct stream *stream)
{
    return side->copiers & (1u << peer->context->device | 1u << stream->context->device);
}

/* Whatever `stream` gets next waits for what `other` has now, and for what that would wait for. */
static CUresult follow(struct stream *stream, struct stream *other)
{
    TRY(stream_order(other));
    return scheduler_queue_wait(stream, scheduler_tail(other));
}

/* A blocking copy between peers is in order with the legacy streams of both their contexts. */
static CUresult submit_between(struct copy_work *copy, struct stream *stream, struct peers peers)
{
    CUresult result = follow(stream, peers.target->legacy_stream);
    if (result == CUDA_SUCCESS)
        result = follow(stream, peers.source->legacy_stream);
    if (result == CUDA_SUCCESS && !may_be_queued(copy, stream, false))
        return stream_run(stream, &copy->work);
    /* Work that ran here would let go of the lock, and with it of the streams. */
    copy->work.brief = false;
    if (result != CUDA_SUCCESS) {
        work_release(&copy->work);
        return result;
    }
    TRY(stream_submit(stream, &copy->work));
    TRY(follow(peers.target->legacy_stream, stream));
    return follow(peers.source->legacy_stream, stream);
}

static CUresult submit(struct copy given, bool is_async, CUstream handle)
{
    STREAM_CALL(stream, handle);
    struct copy_work *copy;
    struct peers peers;
    TRY(find_peers(&given, stream, &peers));
    if (!given.malformed && !box_volume(given.extent))
        return CUDA_SUCCESS;
    if (!stream->capture)
        TRY(stream_order(stream));
    TRY(create(&given, &copy));
    if (!is_open_to(&copy->to, peers.target, stream) ||
        !is_open_to(&copy->from, peers.source, stream)) {
        work_release(&copy->work);
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (stream->capture)
        copy->params = (CUDA_MEMCPY_NODE_PARAMS){
            .copyCtx = (CUcontext)stream->context,
            .copyParams = copy_to_cuda(&given.target, &given.source, given.extent)};
    else if (!is_async && (peers.target != stream->scope || peers.source != stream->scope))
        return submit_between(copy, stream, peers);
    return may_be_queued(copy, stream, is_async) ? stream_submit(stream, &copy->work)
                                                 : stream_run(stream, &copy->work);
}

#define ENTRY_POINT(symbol, suffix, name, parameters, arguments, copy, is_async, stream)           \
    CUresult symbol parameters                                                                     \
    {                                                                                              \
        return submit(copy, is_async, stream);                                                     \
    }
CUDA_COPIES(ENTRY_POINT)
