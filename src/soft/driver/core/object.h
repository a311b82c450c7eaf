/*
 * What a handle points to. A handle is trusted only once it is found among the published objects,
 * so a stale or wild one is an error, not a crash.
 */
#ifndef KERF_SOFT_DRIVER_CORE_OBJECT_H
#define KERF_SOFT_DRIVER_CORE_OBJECT_H

#include "soft/driver/core/driver.h"

enum object_kind {
    OBJECT_UNPUBLISHED,
    OBJECT_ARRAY,
    OBJECT_CONTEXT,
    OBJECT_EVENT,
    OBJECT_EXECUTABLE,
    OBJECT_FUNCTION,
    OBJECT_GRAPH,
    OBJECT_GREEN,
    OBJECT_KERNEL,
    OBJECT_LIBRARY,
    OBJECT_LINKER,
    OBJECT_MIPMAP,
    OBJECT_MODULE,
    OBJECT_NODE,
    OBJECT_PHYSICAL,
    OBJECT_POOL,
    OBJECT_RESOURCES,
    OBJECT_STREAM,
    OBJECT_USER,
};

/* The first member of its structure. All zero is unpublished and unowned. */
struct object {
    enum object_kind kind;
    /* Set by context_adopt. */
    struct list owner_link;
    void (*destroy)(void *object);
};

/*
 * calloc and free for whatever handles point into. The strict device hands out first what was freed
 * last, so that a stale handle soon names another object, as on a GPU.
 */
void *object_allocate(size_t size);
void object_free(void *memory);

/* False where there is no memory. */
bool object_publish(struct object *object, enum object_kind kind);
/* A zeroed, published object of `size` bytes, or NULL. */
void *object_new(size_t size, enum object_kind kind);
/* Ends the context's ownership alone. */
void object_disown(struct object *object);
/* Ends the handle, and the context's ownership. Doing it twice is harmless. */
void object_withdraw(struct object *object);
/* Withdraws and frees. */
void object_delete(void *object);
/* NULL unless `handle` is a live object of this kind. */
void *object_find(const void *handle, enum object_kind kind);

#endif
