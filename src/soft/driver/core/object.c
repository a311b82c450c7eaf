#include "soft/driver/core/object.h"

#include <stdlib.h>
#include <string.h>

static struct {
    struct map sizes; /* by the address of a block */
    struct map last;  /* by size: the block that was freed last, which leads to the one before */
} spares;

void *object_allocate(size_t size)
{
    size = max_u64(size, sizeof(void *));
    void **spare = map_get(&spares.last, size);
    if (spare) {
        if (*spare)
            map_put(&spares.last, size, *spare);
        else
            map_remove(&spares.last, size);
        return memset(spare, 0, size);
    }
    void *fresh = calloc(1, size);
    if (fresh && driver.hardware.strict)
        map_put(&spares.sizes, (uintptr_t)fresh, (void *)size);
    return fresh;
}

void object_free(void *memory)
{
    size_t size = memory ? (uintptr_t)map_get(&spares.sizes, (uintptr_t)memory) : 0;
    if (size) {
        *(void **)memory = map_get(&spares.last, size);
        if (map_put(&spares.last, size, memory) == 0)
            return;
        map_remove(&spares.sizes, (uintptr_t)memory);
    }
    free(memory);
}

bool object_publish(struct object *object, enum object_kind kind)
{
    if (map_put(&driver.objects, (uintptr_t)object, object) != 0)
        return false;
    object->kind = kind;
    return true;
}

void *object_new(size_t size, enum object_kind kind)
{
    struct object *object = object_allocate(size);
    if (object && object_publish(object, kind))
        return object;
    object_free(object);
    return NULL;
}

void object_disown(struct object *object)
{
    if (object->destroy)
        list_remove(&object->owner_link);
    object->destroy = NULL;
}

void object_withdraw(struct object *object)
{
    if (object->kind != OBJECT_UNPUBLISHED)
        map_remove(&driver.objects, (uintptr_t)object);
    object->kind = OBJECT_UNPUBLISHED;
    object_disown(object);
}

void object_delete(void *object)
{
    object_withdraw(object);
    object_free(object);
}

void *object_find(const void *handle, enum object_kind kind)
{
    struct object *object = handle ? map_get(&driver.objects, (uintptr_t)handle) : NULL;
    return object && object->kind == kind ? object : NULL;
}
