#include "soft/driver/queue/copy.h"

#include <stdlib.h>
#include <string.h>

#include "soft/driver/core/extension.h"
#include "soft/driver/memory/arena.h"
#include "soft/driver/queue/box.h"
#include "soft/driver/queue/stream.h"

/* Of pageable memory that is kept for queued copies. Past this the caller waits for its turn. */
#define STAGED_MAX (64 * MIB)

struct copy {
    struct work work;
    CUDA_MEMCPY_NODE_PARAMS params;
    struct box from, to;
    struct extent extent;
    void *staged; /* the source's span, as it was during the call */
};

static uint64_t staged_bytes;

static void describe(struct work *work, CUgraphNodeParams *params)
{
    params->memcpy = ((struct copy *)work)->params;
}

static CUresult check_again(struct work *work)
{
    const struct copy *copy = (struct copy *)work;
    REQUIRE(box_is_still_mapped(&copy->from) && box_is_still_mapped(&copy->to));
    return CUDA_SUCCESS;
}

static CUresult run(struct work *work, struct context *context, void *ticket)
{
    const struct copy *copy = (struct copy *)work;
    uint64_t shift = copy->staged ? (uintptr_t)copy->staged - copy->from.address : 0;
    driver_unlock();
    for (uint64_t z = 0; z < copy->extent.depth; z++) {
        for (uint64_t y = 0; y < copy->extent.height; y++) {
            uint64_t to = box_row(&copy->to, y, z), from = box_row(&copy->from, y, z);
            observer_transfer(ticket, copy->to.memory == BOX_ARRAY ? 0 : to,
                              copy->from.memory == BOX_ARRAY ? 0 : from, copy->extent.width);
            arena_prepare_write(to, copy->extent.width);
            memmove((void *)to, (const void *)(from + shift), copy->extent.width);
        }
    }
    driver_lock();
    return CUDA_SUCCESS;
}

static void destroy(struct work *work)
{
    struct copy *copy = (struct copy *)work;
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

#define REQUEST(params, side)                                                                      \
    (struct box_request)                                                                           \
    {                                                                                              \
        (params)->side##MemoryType,                                                                \
            (params)->side##MemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)(params)->side##Host     \
                                                             : (params)->side##Device,             \
            (params)->side##Array, (params)->side##XInBytes, (params)->side##Y, (params)->side##Z, \
            (params)->side##LOD, (params)->side##Pitch, (params)->side##Height                     \
    }

static CUresult create(const CUDA_MEMCPY3D *params, CUcontext context, struct copy **created)
{
    struct extent extent = {params->WidthInBytes, params->Height, params->Depth};
    struct box from, to;
    REQUIRE(extent.width && extent.height && extent.depth);
    TRY(box_resolve(&REQUEST(params, src), extent, &from));
    TRY(box_resolve(&REQUEST(params, dst), extent, &to));
    if (extent.depth == 1 && from.row_stride == extent.width && to.row_stride == extent.width)
        extent = (struct extent){from.span, 1, 1};

    struct copy *copy = work_new(&copy_type, sizeof *copy);
    REQUIRE_MEMORY(copy);
    copy->work.brief = max_u64(from.span, to.span) <= BOX_BRIEF_BYTES;
    copy->params = (CUDA_MEMCPY_NODE_PARAMS){.copyCtx = context, .copyParams = *params};
    copy->from = from;
    copy->to = to;
    copy->extent = extent;
    *created = copy;
    return CUDA_SUCCESS;
}

CUresult copy_work(const CUgraphNodeParams *params, struct work **work)
{
    struct context *context;
    struct copy *copy;
    TRY(context_find(params->memcpy.copyCtx, &context));
    TRY(create(&params->memcpy.copyParams, (CUcontext)context, &copy));
    *work = &copy->work;
    return CUDA_SUCCESS;
}

/* Lets a copy from pageable memory wait in a busy stream, while the program reuses the memory. */
static bool stage(struct copy *copy)
{
    if (copy->from.span > STAGED_MAX - staged_bytes || !(copy->staged = malloc(copy->from.span)))
        return false;
    staged_bytes += copy->from.span;
    memcpy(copy->staged, (const void *)copy->from.address, copy->from.span);
    return true;
}

/* CUDA's rules for which copies may still be under way when their call returns. */
static bool may_be_queued(struct copy *copy, const struct stream *stream, enum copy_call call)
{
    if (call == COPY_BLOCKING)
        return !stream->capture && copy->from.memory >= BOX_DEVICE && copy->to.memory >= BOX_DEVICE;
    if (stream->capture)
        return true;
    if (copy->to.memory == BOX_PAGEABLE)
        return false;
    return copy->from.memory != BOX_PAGEABLE || (stream->depth && stage(copy));
}

CUresult copy_submit(const CUDA_MEMCPY3D *params, CUstream handle, enum copy_call call)
{
    STREAM_CALL(stream, handle);
    struct copy *copy;
    REQUIRE(params);
    if (!params->WidthInBytes || !params->Height || !params->Depth)
        return CUDA_SUCCESS;
    if (!stream->capture)
        TRY(stream_order(stream));
    TRY(create(params, (CUcontext)stream->context, &copy));
    return may_be_queued(copy, stream, call) ? stream_submit(stream, &copy->work)
                                             : stream_run(stream, &copy->work);
}
