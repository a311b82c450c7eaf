/* Memsets. */
#include <string.h>

#include "cuda/copy.h"
#include "soft/driver/core/extension.h"
#include "soft/driver/memory/arena.h"
#include "soft/driver/queue/side.h"
#include "soft/driver/queue/stream.h"

struct fill_work {
    struct work work;
    CUDA_MEMSET_NODE_PARAMS_v2 params;
    struct side side;
};

static void describe(struct work *work, CUgraphNodeParams *params)
{
    params->memset = ((struct fill_work *)work)->params;
}

static CUresult check_again(struct work *work)
{
    REQUIRE(side_is_still_mapped(&((struct fill_work *)work)->side));
    return CUDA_SUCCESS;
}

static CUgraphExecUpdateResult compare(const struct work *old, const struct work *new,
                                       unsigned rules)
{
    const struct fill_work *before = (const struct fill_work *)old;
    const struct fill_work *after = (const struct fill_work *)new;
    const CUDA_MEMSET_NODE_PARAMS_v2 *was = &before->params, *is = &after->params;
    bool fits = was->height == is->height &&
                (is->height == 1 || (was->width == is->width && was->pitch == is->pitch &&
                                     was->elementSize == is->elementSize));
    return fits && side_may_become(&before->side, &after->side)
               ? CU_GRAPH_EXEC_UPDATE_SUCCESS
               : CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
}

static void fill_row(char *row, uint64_t size, uint32_t value, unsigned element_size)
{
    if (element_size == 1 || value == (value & 0xff) * UINT32_C(0x01010101)) {
        memset(row, (int)(value & 0xff), size);
        return;
    }
    /* Doubles what is there, up to a piece that stays in the cache. */
    memcpy(row, &value, element_size);
    for (uint64_t done = element_size; done < size;) {
        uint64_t piece = min_u64(min_u64(done, 16 * KIB), size - done);
        memcpy(row + done, row, piece);
        done += piece;
    }
}

static CUresult run(struct work *work, struct context *context, void *ticket)
{
    const struct fill_work *fill = (struct fill_work *)work;
    uint64_t size = fill->params.width * fill->params.elementSize;
    driver_unlock();
    for (uint64_t y = 0; y < fill->params.height; y++) {
        uint64_t row = box_row(&fill->side.place, y, 0);
        observer_transfer(ticket, row, 0, size);
        if (!fill->params.value && arena_contains(row)) {
            arena_zero(row, size);
            continue;
        }
        arena_prepare_write(row, size);
        fill_row((char *)row, size, fill->params.value, fill->params.elementSize);
    }
    driver_lock();
    return CUDA_SUCCESS;
}

static CUresult create(const CUDA_MEMSET_NODE_PARAMS_v2 *params, struct context *context,
                       struct fill_work **fill)
{
    static const struct work_type type = {.node_type = CU_GRAPH_NODE_TYPE_MEMSET,
                                          .describe = describe,
                                          .compare = compare,
                                          .check = check_again,
                                          .run = run,
                                          .observed = true};
    unsigned unit = params->elementSize;
    struct extent extent = {.height = params->height, .depth = 1};
    struct place request = {
        .type = CU_MEMORYTYPE_DEVICE, .address = params->dst, .pitch = params->pitch};
    struct side side;
    REQUIRE((unit == 1 || unit == 2 || unit == 4) && params->width && params->height &&
            params->dst % unit == 0);
    REQUIRE(params->height == 1 || (params->pitch && params->pitch % unit == 0));
    REQUIRE(!__builtin_mul_overflow(params->width, unit, &extent.width));
    TRY(side_resolve(&request, extent, &side));

    *fill = work_new(&type, sizeof **fill);
    REQUIRE_MEMORY(*fill);
    (*fill)->work.brief = side.span <= SIDE_BRIEF_BYTES;
    (*fill)->params = *params;
    (*fill)->params.ctx = (CUcontext)context;
    (*fill)->side = side;
    return CUDA_SUCCESS;
}

CUresult fill_work(const CUgraphNodeParams *params, struct work **work)
{
    struct context *context;
    struct fill_work *fill;
    TRY(context_find(params->memset.ctx, &context));
    TRY(create(&params->memset, context, &fill));
    *work = &fill->work;
    return CUDA_SUCCESS;
}

static CUresult submit(struct fill given, bool async, CUstream handle)
{
    STREAM_CALL(stream, handle);
    struct fill_work *fill;
    if (!given.width || !given.height)
        return CUDA_SUCCESS;
    CUDA_MEMSET_NODE_PARAMS_v2 params = {given.address, given.pitch,  given.value, given.value_size,
                                         given.width,   given.height, NULL};
    TRY(create(&params, stream->context, &fill));
    /* Even the blocking form blocks only where the host could see the difference, or on request. */
    bool blocks = fill->side.memory != SIDE_DEVICE || fill->side.sync_memops ||
                  (stream->context->flags & CU_CTX_SYNC_MEMOPS);
    return async || !blocks ? stream_submit(stream, &fill->work) : stream_run(stream, &fill->work);
}

#define ENTRY_POINT(symbol, suffix, name, parameters, arguments, fill, is_async, stream)           \
    CUresult symbol parameters                                                                     \
    {                                                                                              \
        return submit(fill, is_async, stream);                                                     \
    }
CUDA_FILLS(ENTRY_POINT)
