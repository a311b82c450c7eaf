#include "soft/driver/core/object.h"

#include <stdlib.h>

bool object_publish(struct object *object, enum object_kind kind)
{
    if (map_put(&driver.objects, (uintptr_t)object, object) != 0)
        return false;
    object->kind = kind;
    return true;
}

void *object_new(size_t size, enum object_kind kind)
{
    struct object *object = calloc(1, size);
    if (object && object_publish(object, kind))
        return object;
    free(object);
    return NULL;
}

void object_withdraw(struct object *object)
{
    if (object->kind != OBJECT_UNPUBLISHED)
        map_remove(&driver.objects, (uintptr_t)object);
    if (object->destroy)
        list_remove(&object->owner_link);
    object->kind = OBJECT_UNPUBLISHED;
    object->destroy = NULL;
}

void object_delete(void *object)
{
    object_withdraw(object);
    free(object);
}

void *object_find(const void *handle, enum object_kind kind)
{
    struct object *object = handle ? map_get(&driver.objects, (uintptr_t)handle) : NULL;
    return object && object->kind == kind ? object : NULL;
}
