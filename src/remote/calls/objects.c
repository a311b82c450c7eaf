#include "remote/calls/objects.h"

#include <stdlib.h>

const struct kind_rules kind_rules[KIND_COUNT] = {
    [KIND_CONTEXT] = {.error = CUDA_ERROR_INVALID_CONTEXT, .lent = true},
    [KIND_STREAM] = {.error = CUDA_ERROR_INVALID_HANDLE, .in_context = true},
    [KIND_EVENT] = {.error = CUDA_ERROR_INVALID_HANDLE, .in_context = true},
    [KIND_MODULE] = {.error = CUDA_ERROR_INVALID_HANDLE, .in_context = true, .lent = true},
    [KIND_FUNCTION] = {.error = CUDA_ERROR_INVALID_HANDLE, .in_context = true},
    [KIND_LIBRARY] = {.error = CUDA_ERROR_INVALID_HANDLE},
    [KIND_KERNEL] = {.error = CUDA_ERROR_INVALID_HANDLE},
    [KIND_LINK] = {.error = CUDA_ERROR_INVALID_HANDLE, .in_context = true},
    [KIND_ARRAY] = {.error = CUDA_ERROR_INVALID_HANDLE, .in_context = true, .lent = true},
    [KIND_MIPMAP] = {.error = CUDA_ERROR_INVALID_HANDLE, .in_context = true},
    [KIND_TEXTURE] = {.error = CUDA_ERROR_INVALID_VALUE, .in_context = true, .verbatim = true},
    [KIND_SURFACE] = {.error = CUDA_ERROR_INVALID_VALUE, .in_context = true, .verbatim = true},
    [KIND_POOL] = {.error = CUDA_ERROR_INVALID_VALUE},
    [KIND_ALLOCATION] = {.error = CUDA_ERROR_INVALID_VALUE},
    [KIND_GRAPH] = {.error = CUDA_ERROR_INVALID_VALUE, .lent = true},
    [KIND_NODE] = {.error = CUDA_ERROR_INVALID_VALUE},
    [KIND_EXEC] = {.error = CUDA_ERROR_INVALID_VALUE, .in_context = true},
    [KIND_CONDITION] = {.error = CUDA_ERROR_INVALID_VALUE, .verbatim = true},
    [KIND_USER_OBJECT] = {.error = CUDA_ERROR_INVALID_VALUE},
    [KIND_GREEN] = {.error = CUDA_ERROR_CONTEXT_IS_DESTROYED, .in_context = true},
    [KIND_PARTITION] = {.error = CUDA_ERROR_INVALID_VALUE},
    [KIND_RESOURCE] = {.error = CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION},
    [KIND_MIRROR] = {.error = CUDA_ERROR_INVALID_VALUE, .in_context = true},
    [KIND_DESCRIPTOR] = {.error = CUDA_ERROR_INVALID_HANDLE},
    [KIND_MARK] = {.error = CUDA_ERROR_INVALID_VALUE, .in_context = true},
    [KIND_MEMORY] = {.error = CUDA_ERROR_INVALID_VALUE},
};

/* Handles of two kinds may have one value. */
static uint64_t value_key(enum object_kind kind, uint64_t value)
{
    return value ^ (uint64_t)(kind + 1) << 58;
}

struct object *objects_get_kind(const struct objects *objects, enum object_kind kind, uint64_t id)
{
    struct object *object = objects_get(objects, id);
    if (!object || object->kind == kind || (kind == KIND_FUNCTION && object->kind == KIND_KERNEL))
        return object;
    return NULL;
}

struct object *objects_get_value(const struct objects *objects, enum object_kind kind,
                                 uint64_t value)
{
    struct object *object = map_get(&objects->by_value, value_key(kind, value));
    return object && object->kind == kind ? object : NULL;
}

void objects_set_parent(struct object *object, struct object *parent)
{
    list_remove(&object->sibling);
    object->parent = parent;
    if (parent)
        list_append(&parent->children, &object->sibling);
}

static void place_among_green(struct objects *objects, struct object *object)
{
    struct object *context = objects_get(objects, object->context);
    if (object->kind == KIND_CONTEXT && context_is_green(object)) {
        object->context = object->parent->context;
        object->device = object->parent->device;
    } else if (context && context_is_green(context)) {
        if (object->kind == KIND_STREAM || object->kind == KIND_EVENT)
            objects_set_parent(object, context);
        else
            object->context = context->context;
    }
}

struct object *objects_add(struct objects *objects, const struct object *model)
{
    struct object *object = malloc(sizeof *object);
    if (!object)
        return NULL;
    *object = (struct object){.id = model->id ? model->id : objects->next_id++,
                              .value = model->value,
                              .kind = model->kind,
                              .context = model->context,
                              .server = model->server,
                              .references = 1};
    list_init(&object->children);
    list_init(&object->sibling);
    if (map_put(&objects->by_id, object->id, object)) {
        free(object);
        return NULL;
    }
    if (object->value &&
        map_put(&objects->by_value, value_key(object->kind, object->value), object)) {
        map_remove(&objects->by_id, object->id);
        free(object);
        return NULL;
    }
    objects_set_parent(object, model->parent);
    if (objects->counts[KIND_GREEN])
        place_among_green(objects, object);
    objects->counts[object->kind]++;
    return object;
}

void objects_drop(struct objects *objects, struct object *object)
{
    list_for_each (child, &object->children, struct object, sibling)
        objects_drop(objects, child);
    objects->finalize(object);
    list_remove(&object->sibling);
    map_remove(&objects->by_id, object->id);
    if (object->value && objects_get_value(objects, object->kind, object->value) == object)
        map_remove(&objects->by_value, value_key(object->kind, object->value));
    if (object->size)
        spans_remove(&objects->ranges, object->start);
    objects->counts[object->kind]--;
    objects->captures -= object->capturing;
    free(object);
}

/* Dropping changes the table, so the victims are gathered first, a handful at a time. */
static void drop_all(struct objects *objects, bool (*matches)(const struct object *, uint64_t),
                     uint64_t detail)
{
    uint64_t victims[1024];
    size_t count;
    do {
        count = 0;
        map_for_each (slot, &objects->by_id) {
            if (count < ARRAY_SIZE(victims) && matches(slot->value, detail))
                victims[count++] = slot->key;
        }
        for (size_t i = 0; i < count; i++) {
            struct object *object = objects_get(objects, victims[i]);
            if (object)
                objects_drop(objects, object);
        }
    } while (count == ARRAY_SIZE(victims));
}

static bool is_in_context(const struct object *object, uint64_t context)
{
    return object->context == context;
}

void objects_clear_context(struct objects *objects, uint64_t context)
{
    drop_all(objects, is_in_context, context);
}

NEVER_INLINE void objects_end(struct objects *objects, struct object *object)
{
    if (object->kind == KIND_MEMORY && object->type == MEMORY_GRAPH)
        return;
    if ((object->kind == KIND_ALLOCATION || memory_is_opened(object)) && --object->references)
        return;
    if (object->kind == KIND_CONTEXT)
        objects_clear_context(objects, object->id);
    if (object->capturing)
        objects_end_capture(objects, object, NULL, false);
    objects_drop(objects, object);
}

struct object *objects_overlapping(const struct objects *objects, uint64_t start, uint64_t size)
{
    return spans_find(&objects->ranges, start, size);
}

struct object *objects_add_memory(struct objects *objects, const struct object *model)
{
    uint64_t start = model->start, end = start + model->size;
    if (end <= start)
        return NULL;
    for (struct object *old; (old = objects_overlapping(objects, start, end - start));) {
        bool variable = old->type == MEMORY_GLOBAL || old->type == MEMORY_MANAGED_GLOBAL;
        if ((variable || memory_is_opened(old)) && old->type == model->type &&
            old->start == start && old->size == model->size) {
            old->references += !variable;
            return old;
        }
        /* Allocations of graphs share addresses, at different times. */
        if (old->type == MEMORY_GRAPH && model->type == MEMORY_GRAPH) {
            start = min_u64(start, old->start);
            end = max_u64(end, old->start + old->size);
        }
        objects_drop(objects, old);
    }
    struct object *object = objects_add(objects, model);
    if (!object)
        return NULL;
    object->type = model->type;
    object->start = start;
    object->size = end - start;
    if (!spans_insert(&objects->ranges, start, object->size, object))
        return object;
    object->size = 0;
    objects_drop(objects, object);
    return NULL;
}

struct object *objects_memory_at(const struct objects *objects, uint64_t address)
{
    return objects_overlapping(objects, address, 1);
}

struct object *objects_cover(const struct objects *objects, uint64_t address, uint64_t size)
{
    struct object *first = objects_memory_at(objects, address);
    for (struct object *last = first; last;) {
        uint64_t end = last->start + last->size;
        if (size <= end - address)
            return first;
        /* Reservations that touch act as one, and so do pieces of pageable memory. */
        last = objects_memory_at(objects, end);
        if ((first->type != MEMORY_RESERVED && first->type != MEMORY_PAGEABLE) ||
            (last && last->type != first->type))
            break;
    }
    return NULL;
}

void objects_begin_capture(struct objects *objects, struct object *stream)
{
    objects->captures += !stream->capturing;
    stream->capturing = true;
}

static bool is_being_captured(const struct object *object, uint64_t unused)
{
    return object->kind == KIND_GRAPH && object->parent && object->parent->kind == KIND_STREAM;
}

void objects_end_capture(struct objects *objects, struct object *stream, struct object *graph,
                         bool succeeded)
{
    if (!stream->capturing)
        return;
    stream->capturing = false;
    objects->captures--;
    if (graph && is_being_captured(graph, 0))
        objects_set_parent(graph, NULL);
    if (!succeeded)
        drop_all(objects, is_being_captured, 0);
}

struct object objects_memory_model(const struct objects *objects, enum memory_type type,
                                   uint64_t context, uint64_t start, uint64_t size)
{
    /* Which stream is capturing is not known here, and to keep a range for too long is harmless. */
    if (type == MEMORY_POOLED && objects->captures)
        type = MEMORY_GRAPH;
    bool outlives = type == MEMORY_POOLED || type == MEMORY_GRAPH || type == MEMORY_RESERVED ||
                    type == MEMORY_POOL_OPENED || type == MEMORY_BLOCK ||
                    type == MEMORY_MIRRORED_BLOCK;
    return (struct object){.kind = KIND_MEMORY,
                           .type = type,
                           .context = outlives || context == CONTEXT_NONE ? 0 : context,
                           .start = start,
                           .size = size};
}

struct object objects_global_model(struct object *owner, uint64_t context, uint64_t start,
                                   uint64_t size, bool managed)
{
    /* A library's managed variables are shared by all contexts. */
    bool outlives = managed && owner->kind == KIND_LIBRARY;
    return (struct object){.kind = KIND_MEMORY,
                           .type = managed ? MEMORY_MANAGED_GLOBAL : MEMORY_GLOBAL,
                           .context = outlives || context == CONTEXT_NONE ? 0 : context,
                           .parent = owner,
                           .start = start,
                           .size = size};
}
