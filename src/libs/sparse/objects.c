#include "libs/sparse/objects.h"

#include "libs/table/handles.h"

void *object_create(enum object_kind kind, const struct object *contents)
{
    struct object *object = handles_new(kind, sizeof *object);
    if (object)
        *object = *contents;
    return object;
}

bool object_get(const void *name, enum object_kind kind, struct object *contents)
{
    const struct object *object = handles_hold(kind, name);
    if (object)
        *contents = *object;
    handles_release();
    return object;
}

bool object_set(const void *name, enum object_kind kind, const struct object *contents)
{
    struct object *object = handles_hold(kind, name);
    if (object)
        *object = *contents;
    handles_release();
    return object;
}

void object_set_pivot(const void *name, int64_t pivot)
{
    struct object *object = handles_hold(OBJECT_INFO, name);
    if (object) {
        object->info.has_pivot = pivot >= 0;
        object->info.pivot = pivot;
    }
    handles_release();
}
