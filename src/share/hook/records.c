#include "share/hook/records.h"

#include <stdlib.h>

#include "base/diag.h"
#include "share/hook/pools.h"
#include "share/hook/rounding.h"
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

bool record_charge(struct record *record)
{
    lock();
    bool fits = rounding_charge(record);
    unlock();
    return fits;
}

void record_release(const struct record *record)
{
    if (record->backing == BACKED_BY_POOL) {
        pool_give_back(record->pool, record->bytes);
        return;
    }
    lock();
    rounding_release(record);
    unlock();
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
    rounding_release(record);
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
