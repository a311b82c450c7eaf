/*
 * Stream-ordered allocation. What a pool hands out again is the client's own, and queued work may
 * still be using it. Only a block that the pool has newly gained is cleared, and all of it.
 */
#include "remote/worker/pools.h"

#include "base/clock.h"
#include "base/saturate.h"
#include "remote/worker/blocks.h"
#include "remote/worker/clearing.h"
#include "remote/worker/footprint.h"

#define POLL_NS (100 * NS_PER_US)
/* The most of a pool's unused memory that a client takes at once, for small allocations. */
#define LEASE_AHEAD_MOST (32 * MIB)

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

bool pools_is_captured(CUstream stream)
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
    bool captured = pools_is_captured(stream);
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
    /* A client leases all other memory of such a pool. */
    if (bytesize && (job_named(job, KIND_POOL)->flags & POOL_MIRRORED))
        return pools_is_captured(hStream) ? pools_refuse_graph() : CUDA_ERROR_OUT_OF_MEMORY;
    return allocate(job, dptr, bytesize, pool, hStream);
}

static uint64_t room_in(CUmemoryPool pool)
{
    cuuint64_t used = 0;
    driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used);
    return size_subtract(reserved_by(pool), used);
}

static bool may_lease(const struct job *job, CUstream stream, unsigned flags, uint64_t size)
{
    return job_named(job, KIND_POOL)->flags == flags && size && size <= INT64_MAX &&
           !pools_is_captured(stream);
}

/*
 * For a pool that may be unable to grow. The stream waits for no free of another that it can do
 * without, and for none if all of them would not be enough.
 */
static CUresult allocate_by_waiting(struct job *job, CUdeviceptr *address, uint64_t size,
                                    CUmemoryPool pool, CUstream stream, uint64_t free)
{
    bool may_help = size <= free + room_in(pool) + blocks_size_leaving(pool);
    if (may_help && room_in(pool) < size && !blocks_free_another(pool, stream, size)) {
        while (room_in(pool) < size && blocks_free_another(pool, stream, 0)) {
        }
    }
    CUresult result = allocate(job, address, size, pool, stream);
    while (result == CUDA_ERROR_OUT_OF_MEMORY && may_help &&
           (blocks_free_another(pool, stream, size) || blocks_free_another(pool, stream, 0)))
        result = allocate(job, address, size, pool, stream);
    return result;
}

/*
 * More than `least` only where that takes no more of the device. A client that has memory in
 * reserve is refused before the quota would refuse, and count, what may fit there.
 */
CUresult work_remote_lease_block(struct job *job, CUmemoryPool pool, CUstream stream,
                                 uint64_t least, uint64_t most, uint32_t has_idle,
                                 CUdeviceptr *address, uint64_t *size, uint64_t *reserved)
{
    if (!may_lease(job, stream, 0, least))
        return CUDA_ERROR_INVALID_VALUE;
    blocks_collect(false);
    blocks_free_own(job, pool, stream);
    size_t free = 0;
    CUresult result = driver.cuMemGetInfo_v2(&free, &(size_t){0});
    if (result)
        return result;
    bool may_grow = free >= align_up(least, BLOCK_UNIT);
    if (has_idle && !may_grow)
        return CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t room = room_in(pool);
    uint64_t ahead = min_u64(room < least ? BLOCK_UNIT : room, min_u64(most, LEASE_AHEAD_MOST));
    *size =
        max_u64(least, free < align_up(ahead, BLOCK_UNIT) ? 0 : ahead - ahead % PIECE_ALIGNMENT);
    result = may_grow ? allocate(job, address, *size, pool, stream) : CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        result = allocate_by_waiting(job, address, *size = least, pool, stream, free);
    if (!result && (result = blocks_mark_new(job, stream)))
        driver.cuMemFreeAsync(*address, stream);
    *reserved = reserved_by(pool);
    return result;
}

/* Such a pool has no free that is still waiting, so the host can clear its memory at once. */
CUresult work_remote_lease_mirrored_block(struct job *job, CUmemoryPool pool, CUstream stream,
                                          uint64_t least, CUdeviceptr *address, uint64_t *size,
                                          uint64_t *reserved)
{
    if (!may_lease(job, stream, POOL_MIRRORED, least))
        return CUDA_ERROR_INVALID_VALUE;
    *size = align_up(least, BLOCK_UNIT);
    if (!footprint_reserve(*size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = driver.cuMemAllocFromPoolAsync(address, *size, pool, stream);
    if (result)
        return result;
    footprint_count_shared((int64_t)*size);
    memset((void *)*address, 0, *size);
    *reserved = reserved_by(pool);
    return CUDA_SUCCESS;
}
