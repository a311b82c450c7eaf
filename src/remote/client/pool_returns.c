#include "remote/client/pool_returns.h"

#include <stdlib.h>

#include "remote/client/call.h"

static struct list pools = LIST_EMPTY_INIT(pools);

/* Blocks that are neither in a pool's list nor known to the server to be free. Under the lock. */
static struct {
    size_t count;
    pthread_cond_t arrived;
} under_way = {0, PTHREAD_COND_INITIALIZER};

struct pool *pool_new(const struct pool_facts *facts)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->facts = *facts;
    pool->users = 1;
    list_init(&pool->idle);
    for (size_t i = 0; i < ARRAY_SIZE(pool->roomy); i++)
        list_init(&pool->roomy[i]);
    list_append(&pools, &pool->link);
    return pool;
}

struct pool *pool_of(CUmemoryPool handle)
{
    const struct object *object = objects_get_kind(&client.objects, KIND_POOL, (uint64_t)handle);
    return object ? object->data : NULL;
}

void pool_release(struct pool *pool)
{
    if (--pool->users)
        return;
    list_remove(&pool->link);
    free(pool);
}

/* A host function may read a mirrored block until its stream has passed the free. */
bool pool_return_one(struct pool *pool, bool must_ask)
{
    if (!pool->idle_count)
        return false;
    /* Other threads read this without the lock, and must go on seeing the block. */
    client.idle_blocks++;
    under_way.count++;
    const struct object *memory = blocks_withdraw(pool);
    uint64_t id = memory->id, start = memory->start;
    struct route route = {memory->server, blocks_context(memory), .must_ask = must_ask};
    client_unlock();
    CUresult result = pool->facts.is_mirrored ? send_remote_return_mirrored_block(&route, start)
                                              : send_remote_return_block(&route, start);
    client.reclaims++;
    client_lock();
    if (result && (memory = objects_get(&client.objects, id)))
        blocks_restore(memory);
    client.idle_blocks--;
    if (!--under_way.count)
        pthread_cond_broadcast(&under_way.arrived);
    return true;
}

/* A block that the server does not take goes to the end of the list. */
void pool_return_all(struct pool *pool, bool must_ask)
{
    for (size_t left = pool->idle_count; left && pool_return_one(pool, must_ask); left--) {
    }
}

/* The caller's next request follows the returns that other threads have begun, too. */
static void return_each(bool (*is_due)(const struct pool *))
{
    client_lock();
    for (struct list *link = pools.next; link != &pools;) {
        struct pool *pool = CONTAINER_OF(link, struct pool, link);
        pool->users++;
        if (is_due(pool))
            pool_return_all(pool, false);
        link = link->next;
        pool_release(pool);
    }
    while (under_way.count)
        pthread_cond_wait(&under_way.arrived, &client.lock);
    client_unlock();
}

static bool is_any(const struct pool *pool)
{
    return true;
}

static bool shrinks_during_wait(const struct pool *pool)
{
    return !pool_keeps(pool) && !pool->facts.is_mirrored;
}

static bool shrinks_after_wait(const struct pool *pool)
{
    return !pool_keeps(pool) && pool->facts.is_mirrored;
}

NEVER_INLINE void pools_before_call(unsigned flags)
{
    return_each(flags & CALL_RECLAIMS ? is_any : shrinks_during_wait);
}

NEVER_INLINE void pools_after_wait(void)
{
    return_each(shrinks_after_wait);
}

void pools_finalize(struct object *object)
{
    struct pool *pool = object->kind == KIND_POOL ? object->data : blocks_finalize(object);
    if (pool && object->kind == KIND_POOL) {
        pool->has_ended = true;
        object->data = NULL;
    }
    if (pool)
        pool_release(pool);
}
