#include "share/hook/records.h"

#include <stdlib.h>

#include "base/diag.h"
#include "share/hook/account.h"
#include "share/hook/pools.h"
#include "share/hook/state.h"

static void lock(void)
{
    pthread_mutex_lock(&hook.records.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&hook.records.lock);
}

void records_add(const struct record *record)
{
    struct record *copy = malloc(sizeof *copy), *stale = NULL;
    bool stored = false;
    if (copy) {
        *copy = *record;
        lock();
        stored = record_table_put(&hook.records.by_key[record->space], copy, &stale);
        unlock();
    }
    if (UNLIKELY(!stored)) {
        DIAG_ONCE("there is no host memory to record an allocation, so it stays charged until the "
                  "process ends");
        free(copy);
    } else if (UNLIKELY(stale)) {
        record_release(stale);
        free(stale);
    }
}

bool records_take(enum record_space space, uint64_t key, struct record *record)
{
    lock();
    struct record *stored = record_table_remove(&hook.records.by_key[space], key);
    unlock();
    if (!stored)
        return false;
    *record = *stored;
    free(stored);
    return true;
}

bool records_find(enum record_space space, uint64_t key, struct record *record)
{
    lock();
    const struct record *stored = record_table_find(&hook.records.by_key[space], key);
    if (stored)
        *record = *stored;
    unlock();
    return stored != NULL;
}

static uint64_t block_key(const struct record *record)
{
    return record->driver_address | (DRIVER_BLOCK - 1);
}

/* Changes the number of a block's users, and returns what it was. Under the lock. */
static uintptr_t count_in_block(const struct record *record, int change)
{
    struct map *blocks = &hook.records.blocks;
    uintptr_t users = (uintptr_t)map_get(blocks, block_key(record));
    if (users + change == 0)
        map_remove(blocks, block_key(record));
    else if (users || change > 0)
        map_put(blocks, block_key(record), (void *)(users + change));
    return users;
}

bool record_join_block(struct record *record)
{
    lock();
    bool paid = map_get(&hook.records.blocks, block_key(record)) && count_in_block(record, 1);
    unlock();
    if (!paid) {
        if (!account_make_room(record->device, DRIVER_BLOCK))
            return false;
        lock();
        bool paid_meanwhile = count_in_block(record, 1) > 0;
        unlock();
        if (paid_meanwhile)
            tenant_release(record->device->budget, DRIVER_BLOCK);
    }
    record->backing = BACKED_BY_BLOCK;
    return true;
}

/* What goes back with a record outside a pool. Under the lock, for one that shares a block. */
static uint64_t leaving_cost(const struct record *record)
{
    if (record->backing == BACKED_ALONE)
        return record->cost;
    return count_in_block(record, -1) == 1 ? DRIVER_BLOCK : 0;
}

void record_release(const struct record *record)
{
    if (record->backing == BACKED_BY_POOL) {
        pool_give_back(record->pool, record->bytes);
        return;
    }
    bool shares = record->backing == BACKED_BY_BLOCK;
    if (shares)
        lock();
    uint64_t cost = leaving_cost(record);
    if (shares)
        unlock();
    if (cost)
        tenant_release(record->device->budget, cost);
}

struct dropping {
    bool (*doomed)(const struct record *record, const void *data);
    const void *data;
};

static bool drop_if_doomed(struct record *record, void *data)
{
    const struct dropping *dropping = data;
    if (record->backing == BACKED_BY_POOL || !dropping->doomed(record, dropping->data))
        return false;
    tenant_release(record->device->budget, leaving_cost(record));
    free(record);
    return true;
}

void records_drop(bool (*doomed)(const struct record *record, const void *data), const void *data)
{
    lock();
    for (size_t space = 0; space < RECORD_SPACES; space++)
        record_table_sift(&hook.records.by_key[space], drop_if_doomed,
                          &(struct dropping){doomed, data});
    unlock();
}
