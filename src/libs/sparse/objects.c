#include "libs/sparse/objects.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/map.h"

/* Aligned like a pointer, and far from any that a program has. */
#define FIRST_NAME UINT64_C(0x5ba5000000000000)
#define NAME_STEP 16

struct record {
    enum object_kind kind;
    struct object contents;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map records;
static uint64_t last_name = FIRST_NAME;

void *object_create(enum object_kind kind, const struct object *contents)
{
    struct record *record = malloc(sizeof *record);
    if (!record)
        return NULL;
    *record = (struct record){kind, *contents};
    pthread_mutex_lock(&lock);
    uint64_t name = last_name += NAME_STEP;
    int failure = map_put(&records, name, record);
    pthread_mutex_unlock(&lock);
    if (failure)
        free(record);
    return failure ? NULL : (void *)name;
}

/* Takes the lock, whatever it finds. */
static struct record *hold(const void *name, enum object_kind kind)
{
    pthread_mutex_lock(&lock);
    struct record *record = name ? map_get(&records, (uintptr_t)name) : NULL;
    return record && record->kind == kind ? record : NULL;
}

bool object_get(const void *name, enum object_kind kind, struct object *contents)
{
    struct record *record = hold(name, kind);
    if (record)
        *contents = record->contents;
    pthread_mutex_unlock(&lock);
    return record;
}

bool object_set(const void *name, enum object_kind kind, const struct object *contents)
{
    struct record *record = hold(name, kind);
    if (record)
        record->contents = *contents;
    pthread_mutex_unlock(&lock);
    return record;
}

bool object_destroy(const void *name, enum object_kind kind)
{
    bool exists = hold(name, kind);
    if (exists)
        free(map_remove(&records, (uintptr_t)name));
    pthread_mutex_unlock(&lock);
    return exists;
}

void object_set_pivot(const void *name, int64_t pivot)
{
    struct record *record = hold(name, OBJECT_INFO);
    if (record) {
        record->contents.info.has_pivot = pivot >= 0;
        record->contents.info.pivot = pivot;
    }
    pthread_mutex_unlock(&lock);
}
