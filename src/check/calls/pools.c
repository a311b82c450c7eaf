/* A pool's blocks get a red zone behind them only, and no quarantine: programs count on reuse. */
#include "check/calls/pools.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/map.h"
#include "check/allocator.h"
#include "check/exact/shadow.h"
#include "check/guard.h"
#include "check/trace.h"

/* A pool grows by multiples of this. A red zone must not make it take one more. */
#define POOL_GRANULE (2 * MIB)

struct pool_zones {
    uint64_t now, peak;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map zones_by_pool;

static struct pool_zones change_zones(const void *pool, int64_t change)
{
    pthread_mutex_lock(&lock);
    struct pool_zones *zones = map_get(&zones_by_pool, (uintptr_t)pool), copy = {0};
    if (!zones && change && (zones = calloc(1, sizeof *zones)) &&
        map_put(&zones_by_pool, (uintptr_t)pool, zones)) {
        free(zones);
        zones = NULL;
    }
    if (zones) {
        zones->now += change;
        zones->peak = max_u64(zones->peak, zones->now);
        copy = *zones;
    }
    pthread_mutex_unlock(&lock);
    return copy;
}

void pools_forget_red_zone(const struct block *block)
{
    change_zones(block->owner, -(int64_t)block->back);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    CUresult result = DRIVER(cuMemPoolGetAttribute, pool, attribute, value);
    bool is_peak = attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH;
    if (result || (!is_peak && attribute != CU_MEMPOOL_ATTR_USED_MEM_CURRENT))
        return result;
    struct pool_zones zones = change_zones(pool, 0);
    cuuint64_t *bytes = value;
    *bytes -= min_u64(*bytes, is_peak ? zones.peak : zones.now);
    return result;
}

/* Graphs reuse their addresses, and any of their allocations may be live at a later launch. */
static void note_graph_memory(uint64_t address, uint64_t size)
{
    uint64_t end = address + size;
    struct block other;
    if (blocks_find(LEVEL_ALLOCATION, end - 1, &other) && other.kind == BLOCK_GRAPH)
        end = block_end(&other);
    if (blocks_find(LEVEL_ALLOCATION, address, &other) && other.kind == BLOCK_GRAPH)
        address = other.address;
    allocator_note(BLOCK_GRAPH, address, end - address);
}

struct pool_extent {
    uint64_t address, size;
};

static void mark_unwritten(void *argument)
{
    struct pool_extent *extent = argument;
    shadow_clear(extent->address, extent->size);
    free(extent);
}

/* In stream order: earlier work may still be using the same bytes under another name. */
static bool queue_unwritten(const struct block *block, CUstream stream)
{
    if (!checker_is_exact())
        return guard_queue_fill(block, block->tracked, stream);
    if (!block->tracked)
        return true;
    struct pool_extent *extent = malloc(sizeof *extent);
    if (!extent)
        return false;
    *extent = (struct pool_extent){block->address, block->size};
    if (!DRIVER(cuLaunchHostFunc, stream, mark_unwritten, extent))
        return true;
    free(extent);
    return false;
}

struct request {
    /* One of the two. */
    __typeof__(cuMemAllocAsync) *from_current_pool;
    __typeof__(cuMemAllocFromPoolAsync) *from_pool;
    CUmemoryPool pool;
    CUstream stream;
};

static CUresult from_request(void *context, CUdeviceptr *address, size_t size)
{
    const struct request *request = context;
    return request->from_pool ? request->from_pool(address, size, request->pool, request->stream)
                              : request->from_current_pool(address, size, request->stream);
}

/* The host can write to a pool of host or managed memory, unseen. */
static bool is_device_only(uint64_t address)
{
    unsigned type = 0, managed = 0;
    DRIVER(cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
    DRIVER(cuPointerGetAttribute, &managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
    return type == CU_MEMORYTYPE_DEVICE && !managed;
}

static CUresult allocate(const char *call, CUdeviceptr *address, size_t size,
                         struct request *request)
{
    if (!address || !size)
        return from_request(request, address, size);
    if (driver_is_capturing(request->stream)) {
        CUresult result = from_request(request, address, size);
        if (!result)
            note_graph_memory(*address, size);
        return result;
    }
    CUdevice device;
    if (!request->pool && !DRIVER(cuCtxGetDevice, &device))
        DRIVER(cuDeviceGetMemPool, &request->pool, device);
    bool has_room = -size % POOL_GRANULE >= checker.red_zone + CHECK_RED_ZONE_UNIT;
    struct block block = {.kind = BLOCK_POOLED,
                          .size = size,
                          .back = has_room ? checker.red_zone : 0,
                          .tracked = checker_wants(CHECK_UNINITIALISED) &&
                                     (checker_is_exact() || size <= GUARD_FILL_MAX),
                          .guarded = !checker_is_exact(),
                          .owner = request->pool};
    CUresult result = allocator_obtain(&block, call, from_request, request);
    if (result)
        return result;
    change_zones(block.owner, (int64_t)block.back);
    bool on_device = request->from_current_pool || is_device_only(block.address);
    if (!on_device || !queue_unwritten(&block, request->stream))
        blocks_stop_watching(&block);
    *address = block.address;
    return CUDA_SUCCESS;
}

WRAP_STREAMED(cuMemAllocAsync, _ptsz, (CUdeviceptr * address, size_t size, CUstream stream),
              (address, size, stream))
{
    struct request request = {.from_current_pool = real,
                              .stream = driver_stream(stream, per_thread)};
    return allocate("cuMemAllocAsync", address, size, &request);
}

WRAP_STREAMED(cuMemAllocFromPoolAsync, _ptsz,
              (CUdeviceptr * address, size_t size, CUmemoryPool pool, CUstream stream),
              (address, size, pool, stream))
{
    if (!pool)
        return real(address, size, pool, stream);
    struct request request = {
        .from_pool = real, .pool = pool, .stream = driver_stream(stream, per_thread)};
    return allocate("cuMemAllocFromPoolAsync", address, size, &request);
}

WRAP_STREAMED(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream), (address, stream))
{
    uint64_t start_ns = trace_now();
    struct block block;
    CUresult result;
    if (!allocator_judge_free("cuMemFreeAsync", address, &block, &result))
        return result ? result
                      : allocator_judge_answer("cuMemFreeAsync", address, real(address, stream));
    result = real(address - block.front, stream);
    if (result || block.kind == BLOCK_GRAPH)
        return result;
    if (block.kind == BLOCK_POOLED)
        pools_forget_red_zone(&block);
    blocks_free_if_same(&block);
    trace_slice(&(struct trace_slice){"free", checker_call_name("cuMemFreeAsync"), start_ns,
                                      .address = address, .bytes = block.size});
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *parameters)
{
    CUresult result = DRIVER(cuGraphAddMemAllocNode, node, graph, dependencies, count, parameters);
    if (!result)
        note_graph_memory(parameters->dptr, parameters->bytesize);
    return result;
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           const CUgraphEdgeData *edges, size_t count,
                           CUgraphNodeParams *parameters)
{
    CUresult result =
        DRIVER(cuGraphAddNode_v2, node, graph, dependencies, edges, count, parameters);
    if (!result && parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        note_graph_memory(parameters->alloc.dptr, parameters->alloc.bytesize);
    return result;
}
