/* A pool's attributes, of which the client knows those that its pieces decide. */
#include "remote/client/call.h"
#include "remote/client/pool_returns.h"

/* With the client locked. The driver counts whole blocks as used, and can release only the rest. */
static const uint64_t *known_figure(const struct pool *pool, CUmemPool_attribute attribute)
{
    if (!pool || !pool->facts.is_divided)
        return NULL;
    if (attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        return &pool->used;
    if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        return &pool->used_high;
    bool is_current =
        pool->reserved == pool->held || (pool->seen.reclaims == client.reclaims &&
                                         (pool_keeps(pool) || pool->seen.waits == client.waits));
    return attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT && is_current ? &pool->reserved : NULL;
}

/* The hook asks what a pool holds after each allocation and each wait. */
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    if (client.state || !value || this_thread.in_callback)
        return send_cuMemPoolGetAttribute(NULL, pool, attr, value);
    client_lock();
    struct shrinkings seen = {client.reclaims, client.waits};
    const uint64_t *known = known_figure(pool_of(pool), attr);
    if (known)
        wire_put64(value, *known);
    client_unlock();
    CUresult result = known ? CUDA_SUCCESS : send_cuMemPoolGetAttribute(NULL, pool, attr, value);
    if (known || result || attr != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        return result;
    client_lock();
    struct pool *own = pool_of(pool);
    if (own && seen.reclaims == client.reclaims) {
        own->reserved = wire_get64(value);
        own->seen = seen;
    }
    client_unlock();
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    CUresult result = send_cuMemPoolSetAttribute(NULL, pool, attr, value);
    client_lock();
    struct pool *own = result ? NULL : pool_of(pool);
    if (own && attr == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
        own->facts.threshold = wire_get64(value);
        /* It may have shrunk under the threshold that it had. */
        client.reclaims++;
    }
    if (own && attr == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        own->used_high = own->used;
    client_unlock();
    return result;
}
