#include "libs/table/handles.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/map.h"

struct entry {
    unsigned kind;
    max_align_t object[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map entries;

void *handles_new(unsigned kind, size_t size)
{
    struct entry *entry = calloc(1, sizeof *entry + size);
    if (!entry)
        return NULL;
    entry->kind = kind;
    pthread_mutex_lock(&lock);
    int error = map_put(&entries, (uintptr_t)entry->object, entry);
    pthread_mutex_unlock(&lock);
    if (!error)
        return entry->object;
    free(entry);
    return NULL;
}

static bool find(unsigned kind, const void *handle, bool ends)
{
    pthread_mutex_lock(&lock);
    const struct entry *entry = map_get(&entries, (uintptr_t)handle);
    bool is_live = entry && entry->kind == kind;
    if (is_live && ends)
        free(map_remove(&entries, (uintptr_t)handle));
    pthread_mutex_unlock(&lock);
    return is_live;
}

bool handles_is_live(unsigned kind, const void *handle)
{
    return find(kind, handle, false);
}

bool handles_end(unsigned kind, const void *handle)
{
    return find(kind, handle, true);
}
