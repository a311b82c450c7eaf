#include "remote/client/library/descriptors.h"

#include <stdlib.h>

#include "base/hash.h"
#include "remote/calls/roles.h"

/* A handle that is an int is too short for an object's id, and is kept as the object's value. */
static uint64_t next_short_handle(void)
{
    static uint32_t last;
    do
        last = last % INT32_MAX + 1;
    while (objects_get_value(&client.objects, KIND_DESCRIPTOR, last));
    return last;
}

struct object *descriptors_find(const struct table_row *row, struct table_role role, unsigned kind,
                                uint64_t handle)
{
    struct object *object = row->table->kinds[kind].size == sizeof(int)
                                ? objects_get_value(&client.objects, KIND_DESCRIPTOR, handle)
                                : objects_get_kind(&client.objects, KIND_DESCRIPTOR, handle);
    const struct descriptor *descriptor = object ? object->data : NULL;
    bool fits = descriptor && role_accepts(row, role, kind, descriptor->table, descriptor->kind);
    return fits ? object : NULL;
}

struct descriptor *descriptors_add(struct call *call, const struct table_row *row, unsigned kind,
                                   struct digest origin, void *handle)
{
    size_t size = row->table->kinds[kind].size;
    struct object model = {.id = call->created,
                           .kind = KIND_DESCRIPTOR,
                           .value = size == sizeof(int) ? next_short_handle() : 0,
                           .server = call->route.server};
    struct descriptor *descriptor = malloc(sizeof *descriptor);
    struct object *object = descriptor ? objects_add(&client.objects, &model) : NULL;
    if (!object) {
        free(descriptor);
        codec_fail(&call->codec, CUDA_ERROR_OUT_OF_MEMORY);
        return NULL;
    }
    memset(descriptor, 0, offsetof(struct descriptor, settings));
    descriptor->table = row->table;
    descriptor->kind = kind;
    descriptor->digest = descriptor->origin = origin;
    memcpy(handle, model.value ? &model.value : &model.id, size);
    return object->data = descriptor;
}

static struct digest fold(struct digest start, const struct descriptor_setting *settings,
                          size_t count)
{
    uint64_t shapes[DESCRIPTOR_SETTINGS_MAX], places[DESCRIPTOR_SETTINGS_MAX];
    for (size_t i = 0; i < count; i++) {
        shapes[i] = settings[i].digest.shape;
        places[i] = settings[i].digest.places;
    }
    return (struct digest){hash_bytes(start.shape, shapes, count * sizeof *shapes),
                           hash_bytes(start.places, places, count * sizeof *places)};
}

void descriptors_set(struct descriptor *descriptor, uint64_t slot, struct digest digest)
{
    struct descriptor_setting *settings = descriptor->settings;
    size_t at = 0;
    while (at < descriptor->setting_count && settings[at].slot != slot)
        at++;
    if (at == DESCRIPTOR_SETTINGS_MAX) {
        descriptor->origin = fold(descriptor->origin, settings, 1);
        at = 0;
    }
    if (at < descriptor->setting_count)
        memmove(&settings[at], &settings[at + 1],
                (--descriptor->setting_count - at) * sizeof *settings);
    settings[descriptor->setting_count++] = (struct descriptor_setting){slot, digest};
    descriptor->digest = fold(descriptor->origin, settings, descriptor->setting_count);
}
