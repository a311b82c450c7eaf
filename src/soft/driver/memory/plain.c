/* Plain, pitched and managed allocations, and the calls that free any kind. */
#include "soft/driver/memory/plain.h"

#include <stdlib.h>

#include "soft/driver/graph/capture.h"
#include "soft/driver/graph/memory.h"
#include "soft/driver/memory/ipc.h"
#include "soft/driver/memory/pool.h"

#define PITCH_UNIT 512

struct plain {
    struct allocation allocation;
    struct store *store;
    struct heap_block *block;
};

struct pending_free {
    struct work work;
    struct store *store;
    struct heap_block *block;
};

static void reclaim(void)
{
    pool_trim_all(true);
    for (CUdevice device = 0; device < driver.device_count; device++)
        graph_memory_trim(device);
}

CUresult memory_allocate(struct store *store, uint64_t size, struct heap_block **block)
{
    if (store_allocate(store, size, block) == CUDA_SUCCESS)
        return CUDA_SUCCESS;
    reclaim();
    return store_allocate(store, size, block);
}

CUresult memory_charge_or_reclaim(CUdevice device, uint64_t size)
{
    if (memory_charge(device, size) == CUDA_SUCCESS)
        return CUDA_SUCCESS;
    reclaim();
    return memory_charge(device, size);
}

static void plain_destroy(void *object)
{
    struct plain *plain = object;
    allocation_remove(&plain->allocation);
    store_give(plain->store, plain->block);
    free(plain);
}

static CUresult allocate(struct context *context, struct store *store, uint64_t size,
                         CUdeviceptr *address)
{
    REQUIRE(address && size);
    TRY(capture_forbid_unsafe_call());
    struct heap_block *block;
    TRY(memory_allocate(store, size, &block));
    struct plain *plain = malloc(sizeof *plain);
    if (plain)
        *plain = (struct plain){
            .allocation = {.address = block->address,
                           .size = size,
                           .kind = ALLOCATION_PLAIN,
                           .device = context->device,
                           .context = context,
                           .mapping = store_mapping(block),
                           .managed = store->kind == STORE_MANAGED},
            .store = store,
            .block = block,
        };
    if (!plain || allocation_add(&plain->allocation) != CUDA_SUCCESS) {
        store_give(store, block);
        free(plain);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    context_adopt(context, &plain->allocation.object, plain_destroy);
    *address = block->address;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    CONTEXT_CALL(context);
    return allocate(context, context->device_memory, bytesize, dptr);
}

CUresult cuMemAllocPitch(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                         unsigned int ElementSizeBytes)
{
    CONTEXT_CALL(context);
    REQUIRE(pPitch && (ElementSizeBytes == 4 || ElementSizeBytes == 8 || ElementSizeBytes == 16));
    REQUIRE_MEMORY(WidthInBytes <= ALLOCATION_MAX);
    uint64_t size, pitch = align_up(WidthInBytes, PITCH_UNIT);
    REQUIRE_MEMORY(!__builtin_mul_overflow(pitch, Height, &size));
    TRY(allocate(context, context->device_memory, size, dptr));
    *pPitch = pitch;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned int flags)
{
    CONTEXT_CALL(context);
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    return allocate(context, context->managed_memory, bytesize, dptr);
}

static bool can_be_freed(const struct allocation *allocation, CUdeviceptr address)
{
    if (!allocation || allocation->address != address)
        return false;
    return allocation->kind == ALLOCATION_PLAIN || allocation->kind == ALLOCATION_POOLED ||
           allocation->kind == ALLOCATION_GRAPH || ipc_is_from_pool(allocation);
}

/* Frees at once what no queued work uses any more. */
static CUresult free_now(CUdeviceptr address)
{
    struct allocation *allocation = allocation_holding(address);
    REQUIRE(can_be_freed(allocation, address));
    switch (allocation->kind) {
    case ALLOCATION_POOLED:
        pool_free(allocation, NULL);
        pool_trim_all(false);
        return CUDA_SUCCESS;
    case ALLOCATION_GRAPH:
        return graph_memory_free(allocation, NULL);
    case ALLOCATION_IMPORTED:
        ipc_close(allocation);
        return CUDA_SUCCESS;
    default:
        plain_destroy(allocation);
        return CUDA_SUCCESS;
    }
}

static CUresult free_in_order(struct allocation *allocation, struct stream *stream)
{
    if (allocation->kind == ALLOCATION_GRAPH)
        return graph_memory_free(allocation, stream);
    if (allocation->kind == ALLOCATION_IMPORTED)
        return ipc_close_in_turn(allocation, stream);
    pool_free(allocation, stream);
    return CUDA_SUCCESS;
}

static bool is_stream_ordered(const struct allocation *allocation)
{
    return allocation->kind == ALLOCATION_POOLED || allocation->kind == ALLOCATION_GRAPH;
}

/* CUDA does not wait here. The memory stays all the same, for the work that is queued now. */
static CUresult free_without_waiting(struct allocation *allocation, struct context *context)
{
    struct stream *gatherer;
    TRY(stream_gather(&context->whole, &gatherer));
    CUresult result = free_in_order(allocation, gatherer);
    stream_destroy(gatherer);
    pool_trim_all(false);
    return result;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    DRIVER_CALL();
    struct context *context;
    CUresult status = context_current(&context);
    struct allocation *allocation = allocation_holding(dptr);
    /* The address names its context, so a thread that has none may free too. */
    if (!allocation || status != CUDA_ERROR_INVALID_CONTEXT)
        TRY(status);
    if (!dptr)
        return CUDA_SUCCESS;
    REQUIRE(can_be_freed(allocation, dptr));
    TRY(capture_forbid_unsafe_call());

    if (context && is_stream_ordered(allocation))
        return free_without_waiting(allocation, context);
    struct context *owner = allocation->context;
    if (context)
        TRY(stream_wait_context(context));
    if (owner && owner != context)
        TRY(stream_wait_context(owner));
    if (context)
        TRY(context_status(context));
    return free_now(dptr);
}

static void finish_free(struct work *work)
{
    const struct pending_free *pending = (struct pending_free *)work;
    if (pending->block)
        store_give(pending->store, pending->block);
}

/* The address ends now, and the memory once the stream, which is of the same context, is there. */
static CUresult free_in_turn(struct plain *plain, struct stream *stream)
{
    static const struct work_type type = {.destroy = finish_free};
    struct pending_free *pending = work_new(&type, sizeof *pending);
    REQUIRE_MEMORY(pending);
    CUresult result = scheduler_hold(stream, &pending->work);
    if (result == CUDA_SUCCESS) {
        pending->store = plain->store;
        pending->block = plain->block;
        allocation_remove(&plain->allocation);
        free(plain);
    }
    work_release(&pending->work);
    return result;
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    STREAM_CALL(stream, hStream);
    if (!dptr)
        return CUDA_SUCCESS;
    struct allocation *allocation = allocation_holding(dptr);
    REQUIRE(can_be_freed(allocation, dptr));
    if (stream->capture)
        return graph_memory_capture_free(stream, dptr);

    TRY(stream_order(stream));
    if (is_stream_ordered(allocation))
        return free_in_order(allocation, stream);
    /* A pool's own memory outlasts a free that another stream overtakes, and so must this. */
    if (allocation->kind == ALLOCATION_IMPORTED)
        return free_without_waiting(allocation, stream->context);
    if (allocation->context == stream->context)
        return free_in_turn((struct plain *)allocation, stream);
    TRY(stream_wait(stream));
    return free_now(dptr);
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    CONTEXT_CALL(context);
    if (free)
        *free =
            driver.hardware.memory - board_used(driver.board, driver.device_index[context->device]);
    if (total)
        *total = driver.hardware.memory;
    return CUDA_SUCCESS;
}
