/* Memsets. */
#include <string.h>

#include "soft/driver/core/extension.h"
#include "soft/driver/memory/arena.h"
#include "soft/driver/queue/box.h"
#include "soft/driver/queue/stream.h"

struct fill {
    struct work work;
    CUDA_MEMSET_NODE_PARAMS_v2 params;
    struct box box;
};

static void describe(struct work *work, CUgraphNodeParams *params)
{
    params->memset = ((struct fill *)work)->params;
}

static CUresult check_again(struct work *work)
{
    REQUIRE(box_is_still_mapped(&((struct fill *)work)->box));
    return CUDA_SUCCESS;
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
    const struct fill *fill = (struct fill *)work;
    uint64_t size = fill->params.width * fill->params.elementSize;
    driver_unlock();
    for (uint64_t y = 0; y < fill->params.height; y++) {
        uint64_t row = box_row(&fill->box, y, 0);
        observer_transfer(ticket, row, 0, size);
        arena_prepare_write(row, size);
        fill_row((char *)row, size, fill->params.value, fill->params.elementSize);
    }
    driver_lock();
    return CUDA_SUCCESS;
}

static CUresult create(const CUDA_MEMSET_NODE_PARAMS_v2 *params, struct context *context,
                       struct fill **fill)
{
    static const struct work_type type = {.node_type = CU_GRAPH_NODE_TYPE_MEMSET,
                                          .describe = describe,
                                          .check = check_again,
                                          .run = run,
                                          .observed = true};
    unsigned unit = params->elementSize;
    struct extent extent = {.height = params->height, .depth = 1};
    struct box_request request = {
        .type = CU_MEMORYTYPE_DEVICE, .address = params->dst, .pitch = params->pitch};
    struct box box;
    REQUIRE((unit == 1 || unit == 2 || unit == 4) && params->width && params->height &&
            params->dst % unit == 0);
    REQUIRE(params->height == 1 || (params->pitch && params->pitch % unit == 0));
    REQUIRE(!__builtin_mul_overflow(params->width, unit, &extent.width));
    TRY(box_resolve(&request, extent, &box));

    *fill = work_new(&type, sizeof **fill);
    REQUIRE_MEMORY(*fill);
    (*fill)->work.brief = box.span <= BOX_BRIEF_BYTES;
    (*fill)->params = *params;
    (*fill)->params.ctx = (CUcontext)context;
    (*fill)->box = box;
    return CUDA_SUCCESS;
}

CUresult fill_work(const CUgraphNodeParams *params, struct work **work)
{
    struct context *context;
    struct fill *fill;
    TRY(context_find(params->memset.ctx, &context));
    TRY(create(&params->memset, context, &fill));
    *work = &fill->work;
    return CUDA_SUCCESS;
}

static CUresult submit(const CUDA_MEMSET_NODE_PARAMS_v2 *params, CUstream handle, bool async)
{
    STREAM_CALL(stream, handle);
    struct fill *fill;
    if (!params->width || !params->height)
        return CUDA_SUCCESS;
    TRY(create(params, stream->context, &fill));
    /* Even the blocking form only blocks where the host could see the difference. */
    return async || fill->box.memory == BOX_DEVICE ? stream_submit(stream, &fill->work)
                                                   : stream_run(stream, &fill->work);
}

#define FILL(address, pitch, value, width, height)                                                 \
    &(CUDA_MEMSET_NODE_PARAMS_v2)                                                                  \
    {                                                                                              \
        address, pitch, value, sizeof(value), width, height, NULL                                  \
    }

CUresult cuMemsetD8(CUdeviceptr dstDevice, unsigned char uc, size_t N)
{
    return submit(FILL(dstDevice, 0, uc, N, 1), NULL, false);
}

CUresult cuMemsetD2D8(CUdeviceptr dstDevice, size_t dstPitch, unsigned char uc, size_t Width,
                      size_t Height)
{
    return submit(FILL(dstDevice, dstPitch, uc, Width, Height), NULL, false);
}

CUresult cuMemsetD16(CUdeviceptr dstDevice, unsigned short us, size_t N)
{
    return submit(FILL(dstDevice, 0, us, N, 1), NULL, false);
}

CUresult cuMemsetD2D16(CUdeviceptr dstDevice, size_t dstPitch, unsigned short us, size_t Width,
                       size_t Height)
{
    return submit(FILL(dstDevice, dstPitch, us, Width, Height), NULL, false);
}

CUresult cuMemsetD32(CUdeviceptr dstDevice, unsigned int ui, size_t N)
{
    return submit(FILL(dstDevice, 0, ui, N, 1), NULL, false);
}

CUresult cuMemsetD2D32(CUdeviceptr dstDevice, size_t dstPitch, unsigned int ui, size_t Width,
                       size_t Height)
{
    return submit(FILL(dstDevice, dstPitch, ui, Width, Height), NULL, false);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    return submit(FILL(dstDevice, 0, uc, N, 1), hStream, true);
}

CUresult cuMemsetD2D8Async(CUdeviceptr dstDevice, size_t dstPitch, unsigned char uc, size_t Width,
                           size_t Height, CUstream hStream)
{
    return submit(FILL(dstDevice, dstPitch, uc, Width, Height), hStream, true);
}

CUresult cuMemsetD16Async(CUdeviceptr dstDevice, unsigned short us, size_t N, CUstream hStream)
{
    return submit(FILL(dstDevice, 0, us, N, 1), hStream, true);
}

CUresult cuMemsetD2D16Async(CUdeviceptr dstDevice, size_t dstPitch, unsigned short us, size_t Width,
                            size_t Height, CUstream hStream)
{
    return submit(FILL(dstDevice, dstPitch, us, Width, Height), hStream, true);
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned int ui, size_t N, CUstream hStream)
{
    return submit(FILL(dstDevice, 0, ui, N, 1), hStream, true);
}

CUresult cuMemsetD2D32Async(CUdeviceptr dstDevice, size_t dstPitch, unsigned int ui, size_t Width,
                            size_t Height, CUstream hStream)
{
    return submit(FILL(dstDevice, dstPitch, ui, Width, Height), hStream, true);
}
