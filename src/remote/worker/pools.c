/*
 * Stream-ordered allocation. What a pool hands out again is the client's own, and queued work may
 * still be using it. Only a block that the pool has newly gained is cleared, and all of it.
 */
#include "base/clock.h"
#include "remote/worker/clearing.h"

#define POLL_NS (100 * NS_PER_US)

/* A piece of physical memory, as the driver has mapped it. */
struct block {
    struct region range;
    unsigned long long id;
    CUdevice device;
};

static struct {
    /* The blocks that are clear: the address of each id, and the latest id at each address. */
    struct map addresses, ids;
    struct map being_cleared; /* by id */
} blocks;

/* Clearing what is no block of the pool would fault, so the answer must be plausible. */
static bool find_block(CUdeviceptr address, uint64_t reserved, struct block *block)
{
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE,
        CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    struct region *range = &block->range;
    void *answers[] = {&range->start, &range->size, &block->id, &block->device};
    *block = (struct block){0};
    return !driver.cuPointerGetAttributes(ARRAY_SIZE(asked), asked, answers, address) &&
           block->id && address - range->start < range->size && range->size <= reserved &&
           (range->start | range->size) % 16 == 0;
}

/* A block whose place another has taken is gone, unless it has been seen elsewhere since. */
static bool remember(const struct block *block)
{
    uint64_t start = block->range.start, former = (uintptr_t)map_get(&blocks.ids, start);
    if (former && (uintptr_t)map_get(&blocks.addresses, former) == start)
        map_remove(&blocks.addresses, former);
    return !map_put(&blocks.addresses, block->id, (void *)start) &&
           !map_put(&blocks.ids, start, (void *)block->id);
}

static CUresult admit(struct job *job, const struct block *block, bool *was_new)
{
    while (map_get(&blocks.being_cleared, block->id)) {
        job_pause(job);
        clock_sleep_until(clock_now_ns() + POLL_NS);
        job_resume(job);
    }
    uintptr_t known_at = (uintptr_t)map_get(&blocks.addresses, block->id);
    if (known_at == block->range.start)
        return CUDA_SUCCESS;
    if (!known_at) {
        *was_new = true;
        if (map_put(&blocks.being_cleared, block->id, job))
            return CUDA_ERROR_OUT_OF_MEMORY;
        CUresult result = clear_block(job, block->range, block->device);
        map_remove(&blocks.being_cleared, block->id);
        if (result)
            return result;
    }
    return remember(block) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* A thread that is not capturing may ask, since all of the worker's captures are relaxed. */
static uint64_t reserved_by(CUmemoryPool pool)
{
    cuuint64_t bytes = 0;
    driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
    return bytes;
}

/* Where the driver does not show the blocks, the allocation itself is cleared, in its turn. */
static CUresult clear_gain(struct job *job, CUmemoryPool pool, uint64_t reserved_before,
                           struct region allocation, CUstream stream)
{
    uint64_t reserved = reserved_by(pool), at = allocation.start, end = at + allocation.size;
    bool found_new = false;
    for (struct block block; at < end && find_block(at, reserved, &block);) {
        CUresult result = admit(job, &block, &found_new);
        if (result)
            return result;
        at = block.range.start + block.range.size;
    }
    if (at >= end && (found_new || reserved <= reserved_before))
        return CUDA_SUCCESS;
    return driver.own.cuMemsetD8Async(allocation.start, 0, allocation.size, stream);
}

static bool is_captured(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (worker.objects.captures)
        driver.cuStreamIsCapturing(stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* From the pool that is named, or for NULL from the current one of the stream's device. */
static CUresult allocate(struct job *job, CUdeviceptr *address, size_t size, CUmemoryPool named,
                         CUstream stream)
{
    CUmemoryPool pool = named;
    CUdevice device;
    bool captured = is_captured(stream);
    if (!pool && !captured && !driver.cuStreamGetDevice(stream, &device))
        driver.cuDeviceGetMemPool(&pool, device);
    uint64_t before = captured ? 0 : reserved_by(pool);
    worker.has_graph_memory |= captured;
    CUresult result = named ? driver.cuMemAllocFromPoolAsync(address, size, named, stream)
                            : driver.cuMemAllocAsync(address, size, stream);
    if (result || captured || !size)
        return result;
    result = clear_gain(job, pool, before, (struct region){*address, size}, stream);
    if (result)
        driver.cuMemFreeAsync(*address, stream);
    return result;
}

CUresult work_cuMemAllocAsync(struct job *job, CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    return allocate(job, dptr, bytesize, NULL, hStream);
}

CUresult work_cuMemAllocFromPoolAsync(struct job *job, CUdeviceptr *dptr, size_t bytesize,
                                      CUmemoryPool pool, CUstream hStream)
{
    return allocate(job, dptr, bytesize, pool, hStream);
}
