#include "libs/table/handles.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/map.h"

struct entry {
    struct list link;
    size_t size; /* with the object */
    unsigned kind;
    max_align_t object[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map entries;
/* Those that have ended, oldest first. If they were freed, a stale handle would name the next. */
static struct list resting = LIST_EMPTY_INIT(resting);
static size_t resting_size;

void *handles_new(unsigned kind, size_t size)
{
    struct entry *entry = calloc(1, sizeof *entry + size);
    if (!entry)
        return NULL;
    entry->size = sizeof *entry + size;
    entry->kind = kind;
    pthread_mutex_lock(&lock);
    int error = map_put(&entries, (uintptr_t)entry->object, entry);
    pthread_mutex_unlock(&lock);
    if (!error)
        return entry->object;
    free(entry);
    return NULL;
}

void *handles_hold(unsigned kind, const void *handle)
{
    pthread_mutex_lock(&lock);
    struct entry *entry = map_get(&entries, (uintptr_t)handle);
    return entry && entry->kind == kind ? entry->object : NULL;
}

void handles_release(void)
{
    pthread_mutex_unlock(&lock);
}

bool handles_is_live(unsigned kind, const void *handle)
{
    bool is_live = handles_hold(kind, handle);
    handles_release();
    return is_live;
}

static void put_to_rest(struct entry *entry)
{
    list_for_each (oldest, &resting, struct entry, link) {
        if (resting_size - oldest->size < HANDLES_RESTING_SIZE)
            break;
        resting_size -= oldest->size;
        list_remove(&oldest->link);
        free(oldest);
    }
    memset(entry->object, 0, entry->size - sizeof *entry);
    list_append(&resting, &entry->link);
    resting_size += entry->size;
}

bool handles_end(unsigned kind, const void *handle)
{
    bool is_live = handles_hold(kind, handle);
    if (is_live)
        put_to_rest(map_remove(&entries, (uintptr_t)handle));
    handles_release();
    return is_live;
}
