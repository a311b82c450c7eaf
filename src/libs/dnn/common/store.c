#include "libs/dnn/common/store.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"

struct entry {
    enum store_kind kind;
    size_t size;
    void *data;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map entries;
/* No address of a program, and no small number, is a handle. */
static uint64_t last_handle = UINT64_C(0xd22) << 48;

static const char *const names[] = {
    "handle",
    "backend descriptor",
    "tensor descriptor",
    "filter descriptor",
    "convolution descriptor",
    "activation descriptor",
    "pooling descriptor",
    "spatial transformer descriptor",
    "CTC descriptor",
    "dropout descriptor",
    "RNN descriptor",
    "RNN data descriptor",
    "LRN descriptor",
    "operator descriptor",
    "reduction descriptor",
};

/* The lock is held if, and only if, there is such an entry. */
static struct entry *hold(enum store_kind kind, const void *handle)
{
    pthread_mutex_lock(&lock);
    struct entry *entry = handle ? map_get(&entries, (uintptr_t)handle) : NULL;
    if (entry && entry->kind == kind)
        return entry;
    pthread_mutex_unlock(&lock);
    status_explain("%p is no %s, or has been destroyed", handle, names[kind]);
    return NULL;
}

int store_create(enum store_kind kind, void **handle)
{
    if (!handle)
        return DNN_BAD("there is no place for the new %s", names[kind]);
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return DNN_NO_MEMORY();
    entry->kind = kind;
    pthread_mutex_lock(&lock);
    uint64_t key = last_handle += 16;
    int error = map_put(&entries, key, entry);
    pthread_mutex_unlock(&lock);
    if (error) {
        free(entry);
        return DNN_NO_MEMORY();
    }
    *handle = (void *)key;
    return 0;
}

int store_destroy(enum store_kind kind, const void *handle)
{
    if (!handle)
        return 0;
    struct entry *entry = hold(kind, handle);
    if (!entry)
        return DNN_STATUS_BAD_PARAM;
    map_remove(&entries, (uintptr_t)handle);
    pthread_mutex_unlock(&lock);
    free(entry->data);
    free(entry);
    return 0;
}

int store_write(enum store_kind kind, const void *handle, const void *data, size_t size)
{
    struct entry *entry = hold(kind, handle);
    if (!entry)
        return DNN_STATUS_BAD_PARAM;
    void *room = entry->size == size ? entry->data : realloc(entry->data, size);
    if (room) {
        entry->data = memcpy(room, data, size);
        entry->size = size;
    }
    pthread_mutex_unlock(&lock);
    return room ? 0 : DNN_NO_MEMORY();
}

static int copy_out(enum store_kind kind, const void *handle, void *data, size_t size, size_t least)
{
    memset(data, 0, size);
    struct entry *entry = hold(kind, handle);
    if (!entry)
        return DNN_STATUS_BAD_PARAM;
    size_t written = entry->size;
    if (written)
        memcpy(data, entry->data, min_u64(size, written));
    pthread_mutex_unlock(&lock);
    return written >= least ? 0 : DNN_BAD("a %s has not been set", names[kind]);
}

int store_peek(enum store_kind kind, const void *handle, void *data, size_t size)
{
    return copy_out(kind, handle, data, size, 0);
}

int store_read(enum store_kind kind, const void *handle, void *data, size_t size)
{
    return copy_out(kind, handle, data, size, 1);
}

int store_copy(enum store_kind kind, const void *handle, void **data, size_t *size)
{
    *data = NULL;
    struct entry *entry = hold(kind, handle);
    if (!entry)
        return DNN_STATUS_BAD_PARAM;
    *size = entry->size;
    if (*size && (*data = malloc(*size)))
        memcpy(*data, entry->data, *size);
    pthread_mutex_unlock(&lock);
    return *data ? 0 : *size ? DNN_NO_MEMORY() : DNN_BAD("a %s has not been set", names[kind]);
}
