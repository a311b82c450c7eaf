/* The stream-ordered allocator's calls. blocks.h says how most of them need no answer. */
#include "remote/client/mirrors.h"
#include "remote/client/pool_returns.h"
#include "remote/client/streams.h"

/* Larger than any device, and small enough for sums not to wrap. */
#define DIVIDED_SIZE_MOST (UINT64_C(1) << 48)

/* How many gaps an allocation asks about, where the device is full. */
#define GAPS_MOST 16

struct wish {
    struct pool *pool;
    CUmemoryPool handle;
    CUstream stream;
    struct order order;
    uint64_t size;
};

/* With the client locked, which it lets go of meanwhile. An older server divides no pool. */
static struct pool *learn_pool(CUmemoryPool handle)
{
    struct pool_facts facts = {0};
    client_unlock();
    CUresult result = send_remote_describe_pool(
        &(struct route){.server = SERVER_ANY, .may_be_unknown = true}, handle, &facts);
    client_lock();
    struct object *object = objects_get_kind(&client.objects, KIND_POOL, (uint64_t)handle);
    if (object && !object->data && (!result || result == CUDA_ERROR_NOT_SUPPORTED))
        object->data = pool_new(&facts);
    return pool_of(handle);
}

/* With the client locked, for a stream that was resolved. NULL where it or its context has gone. */
static const struct object *context_of(CUstream handle, struct order *order)
{
    const struct object *stream = objects_get_kind(&client.objects, KIND_STREAM, (uint64_t)handle);
    uint64_t id = stream ? stream->context : handle == CU_STREAM_LEGACY ? this_thread.current : 0;
    *order = (struct order){stream ? stream->id : id, id};
    return objects_get_kind(&client.objects, KIND_CONTEXT, id);
}

/* With the client locked. Whether it may hold the room that the server lacks. */
static bool has_reserve(const struct wish *wish)
{
    return client.idle_blocks || pool_waste(wish->pool) >= wish->size;
}

/* With the client locked, which it lets go of meanwhile. */
static CUresult lease(const struct wish *wish, uint64_t most, CUdeviceptr *address)
{
    struct pool *pool = wish->pool;
    struct route route = {.server = SERVER_ANY, .context = wish->order.context};
    CUdeviceptr start;
    uint64_t size, reserved, least = align_up(wish->size, PIECE_ALIGNMENT);
    uint32_t has_idle = most && has_reserve(wish);
    /* To make room, the driver may trim the other pools. */
    struct shrinkings seen = {++client.reclaims, client.waits};
    client_unlock();
    CUresult result = pool->facts.is_mirrored
                          ? send_remote_lease_mirrored_block(&route, wish->handle, wish->stream,
                                                             least, &start, &size, &reserved)
                          : send_remote_lease_block(&route, wish->handle, wish->stream, least, most,
                                                    has_idle, &start, &size, &reserved);
    if (!result && pool->facts.is_mirrored && (result = mirrors_open_managed(start)))
        send_remote_return_mirrored_block(&route, start);
    client_lock();
    struct object *memory = result ? NULL : objects_memory_at(&client.objects, start);
    if (memory) {
        client.takings += reserved > pool->reserved;
        pool->reserved = reserved;
        pool->seen = seen;
        *address = blocks_add(pool, memory, wish->size, wish->order);
    }
    return result || *address ? result : CUDA_ERROR_OUT_OF_MEMORY;
}

/*
 * Likewise. The server knows whether a gap's frees have run, and can make the stream wait for them.
 * Where another thread has been at the block meanwhile, the search starts again.
 */
static CUdeviceptr claim(const struct wish *wish, bool is_full, bool may_wait)
{
    struct route route = {.server = SERVER_ANY, .context = wish->order.context};
    struct gap gaps[GAPS_MOST];
    CUdeviceptr address = 0;
    for (int searches = is_full ? GAPS_MOST : 1; searches && !address; searches--) {
        size_t count =
            blocks_find_gaps(wish->pool, wish->size, is_full, gaps, is_full ? GAPS_MOST : 1);
        size_t i = 0;
        client_unlock();
        while (i < count && send_remote_claim_block(&route, wish->stream, gaps[i].start, may_wait))
            i++;
        client_lock();
        if (i == count)
            break;
        address = blocks_take_gap(gaps[i], wish->size, wish->order);
    }
    return address;
}

/* Likewise. Waiting for another stream comes last, as in a driver. */
static CUresult scrape(const struct wish *wish, bool had_reserve, CUdeviceptr *address)
{
    client_unlock();
    pools_before_call(CALL_RECLAIMS);
    client_lock();
    if ((*address = claim(wish, true, false)))
        return CUDA_SUCCESS;
    CUresult result = had_reserve ? lease(wish, 0, address) : CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_ERROR_OUT_OF_MEMORY && (*address = claim(wish, true, true)))
        return CUDA_SUCCESS;
    return result;
}

/* Likewise. In doubt the driver gets a call to refuse. */
static CUresult divide(const struct wish *wish, bool is_sure, CUdeviceptr *address)
{
    struct pool *pool = wish->pool;
    bool was_crowded = false;
    *address = is_sure ? blocks_take(pool, wish->size, wish->order, &was_crowded) : 0;
    if (!*address && is_sure && pool_waste(pool) > pool->facts.spare)
        *address = claim(wish, false, false);
    if (*address)
        return CUDA_SUCCESS;
    for (size_t left = pool->idle_count;
         left && (was_crowded || pool->idle_size > pool->facts.spare); left--, was_crowded = false)
        pool_return_one(pool, false);
    bool had_reserve = has_reserve(wish);
    CUresult result = lease(wish, blocks_size_most(pool, wish->size), address);
    return result == CUDA_ERROR_OUT_OF_MEMORY ? scrape(wish, had_reserve, address) : result;
}

/* False where the call must go to the server as it is. */
static bool try_dividing(struct wish wish, CUdeviceptr *address, CUresult *result)
{
    if (!address || !wish.size || wish.size > DIVIDED_SIZE_MOST || this_thread.in_callback ||
        streams_resolve(&wish.stream) || streams_is_capturing(wish.stream))
        return false;
    client_lock();
    wish.pool = pool_of(wish.handle);
    if (!wish.pool)
        wish.pool = learn_pool(wish.handle);
    const struct object *context = context_of(wish.stream, &wish.order);
    const struct object *object = objects_get(&client.objects, (uint64_t)wish.handle);
    bool divides = wish.pool && wish.pool->facts.is_divided && context;
    if (divides) {
        bool is_sure = !context->inactive && context->server == object->server &&
                       !client.servers[context->server].in_doubt &&
                       !(client.objects.captures && wish.stream == CU_STREAM_LEGACY);
        wish.pool->users++;
        *result = divide(&wish, is_sure, address);
        pool_release(wish.pool);
    }
    client_unlock();
    return divides;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream)
{
    CUresult result;
    struct wish wish = {.handle = pool, .stream = hStream, .size = bytesize};
    return try_dividing(wish, dptr, &result)
               ? result
               : send_cuMemAllocFromPoolAsync(NULL, dptr, bytesize, pool, hStream);
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    struct wish wish = {.stream = hStream, .size = bytesize};
    CUresult result = streams_resolve(&wish.stream);
    if (result)
        return result;
    client_lock();
    const struct object *context = context_of(wish.stream, &wish.order);
    CUdevice device = context ? context->device : CU_DEVICE_INVALID;
    client_unlock();
    return !cuDeviceGetMemPool(&wish.handle, device) && try_dividing(wish, dptr, &result)
               ? result
               : send_cuMemAllocAsync(NULL, dptr, bytesize, hStream);
}

/* The server of the piece that starts there, or SERVER_ANY. */
static int server_of_piece(CUdeviceptr address)
{
    struct piece_range piece;
    if (client.state || this_thread.in_callback)
        return SERVER_ANY;
    client_lock();
    int server = blocks_find(address, &piece) && piece.range.start == address
                     ? objects_memory_at(&client.objects, address)->server
                     : SERVER_ANY;
    client_unlock();
    return server;
}

/* The server hears first, so that no other thread can give the block back ahead of the free. */
CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    int server = server_of_piece(dptr);
    if (server == SERVER_ANY)
        return send_cuMemFreeAsync(NULL, dptr, hStream);
    struct order order;
    CUresult result = streams_resolve(&hStream);
    if (result)
        return result;
    client_lock();
    context_of(hStream, &order);
    client_unlock();
    if (hStream == CU_STREAM_LEGACY && streams_server(hStream) != server)
        return api_unsupported("freeing in the order of another server's stream");
    result = send_remote_mark_free(&(struct route){.server = server, .context = order.context},
                                   hStream, dptr);
    if (result)
        return result;
    client_lock();
    result = blocks_give(dptr, order) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    client_unlock();
    return result;
}

/*
 * A free waits for the device, but the worker stops mirroring the memory as soon as it begins. So
 * the wait comes first, for the host functions and kernels that still use managed memory.
 */
static CUresult free_whole(CUdeviceptr address)
{
    if (client.state || this_thread.in_callback)
        return send_cuMemFree_v2(NULL, address);
    client_lock();
    const struct object *memory = objects_memory_at(&client.objects, address);
    const struct server *server = memory ? &client.servers[memory->server] : NULL;
    bool may_be_used = memory && memory->type == MEMORY_MANAGED && memory->start == address &&
                       server->started != server->finished;
    struct route route = {.may_be_unknown = true};
    if (may_be_used) {
        route.server = memory->server;
        route.context = memory->context;
    }
    client_unlock();
    CUresult waited = may_be_used ? send_remote_outwait(&route) : CUDA_SUCCESS;
    CUresult result = send_cuMemFree_v2(NULL, address);
    return result || waited == CUDA_ERROR_NOT_SUPPORTED ? result : waited;
}

/*
 * CUDA does not wait here, and a GPU's pool keeps the memory until the next wait. So does this one
 * while work may be running, and that wait must then reach the server.
 */
CUresult cuMemFree_v2(CUdeviceptr dptr)
{
    int index = server_of_piece(dptr);
    if (index == SERVER_ANY)
        return free_whole(dptr);
    struct server *server = &client.servers[index];
    /* Any question shows a sticky error. */
    CUresult result = server->in_doubt && this_thread.current
                          ? send_cuMemGetInfo_v2(NULL, &(size_t){0}, &(size_t){0})
                          : CUDA_SUCCESS;
    if (result)
        return result;
    client_lock();
    struct pool *pool = blocks_give(dptr, (struct order){0});
    result = pool ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    server->settled_ns = 0;
    if (pool && !pool_keeps(pool) && server->finished == server->started) {
        pool->users++;
        pool_return_all(pool, true);
        pool_release(pool);
    }
    client_unlock();
    return result;
}
