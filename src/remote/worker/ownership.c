/* Checks each handle and address of a request against what the client owns, and keeps that true. */
#include <stdlib.h>

#include "remote/worker/job.h"

#include "base/diag.h"
#include "cuda/box.h"

bool job_is_retired(const struct object *object)
{
    if (LIKELY(!worker.retired_count))
        return false;
    for (; object; object = object->parent) {
        const struct object *context = objects_get(&worker.objects, object->context);
        if (object->ending || (context && context->ending))
            return true;
    }
    return false;
}

void job_use(struct job *job, const struct object *object)
{
    if (UNLIKELY(job->used_count == job->used_capacity)) {
        bool is_first = job->used == job->first_used;
        uint64_t *larger =
            reallocarray(is_first ? NULL : job->used, 2 * job->used_count, sizeof *larger);
        if (!larger) {
            job->codec.result = CUDA_ERROR_OUT_OF_MEMORY;
            return;
        }
        job->used = is_first ? memcpy(larger, job->first_used, sizeof job->first_used) : larger;
        job->used_capacity *= 2;
    }
    job->used[job->used_count++] = object->id;
}

struct object *job_named(const struct job *job, enum object_kind kind)
{
    for (size_t i = 0; i < job->used_count; i++) {
        struct object *object = objects_get(&worker.objects, job->used[i]);
        if (object && object->kind == kind)
            return object;
    }
    return NULL;
}

static bool is_default_stream(enum object_kind kind, uint64_t handle)
{
    return kind == KIND_STREAM && handle <= (uint64_t)CU_STREAM_LEGACY;
}

static uint64_t resolve(struct job *job, enum object_kind kind, uint64_t *value, unsigned roles)
{
    uint64_t wire = 0;
    CODEC_VALUE(&job->codec, wire);
    if ((!wire && (roles & HANDLE_OPT)) || (is_default_stream(kind, wire) && !(roles & HANDLE_END)))
        return *value = wire;

    struct object *object = kind_rules[kind].verbatim
                                ? objects_get_value(&worker.objects, kind, wire)
                                : objects_get_kind(&worker.objects, kind, wire);
    bool lent = object && object->parent && kind_rules[kind].lent;
    if (!object || job_is_retired(object) || (lent && (roles & HANDLE_END))) {
        codec_fail(&job->codec, kind_rules[kind].error);
        return 0;
    }
    if (roles & HANDLE_END)
        job->ending = object->id;
    if (kind == KIND_FUNCTION)
        job->function = object;
    job_use(job, object);
    *value = object->value;
    return object->id;
}

static struct object *add(struct job *job, enum object_kind kind, uint64_t id, uint64_t value)
{
    struct object model = {.id = id, .kind = kind, .value = value};
    model.parent = objects_get(&worker.objects, job->codec.parent);
    if (kind_rules[kind].in_context && job->context != CONTEXT_NONE)
        model.context = job->context;
    struct object *object = objects_add(&worker.objects, &model);
    if (!object)
        codec_fail(&job->codec, CUDA_ERROR_OUT_OF_MEMORY);
    return object;
}

/* Only a request makes these, so one that is not in the table has ended, whoever still names it. */
static bool is_never_found(const struct job *job, enum object_kind kind)
{
    return kind == KIND_CONTEXT || kind == KIND_STREAM || kind == KIND_EVENT ||
           kind == KIND_LIBRARY || kind == KIND_MIPMAP ||
           (kind == KIND_ARRAY && !job->codec.parent);
}

/* Gives the client a handle for one of the driver's, the same one each time. */
static uint64_t reveal(struct job *job, enum object_kind kind, uint64_t value, unsigned roles)
{
    uint64_t wire = value;
    if (value && !is_default_stream(kind, value)) {
        struct object *object = objects_get_value(&worker.objects, kind, value);
        if (!object && kind == KIND_FUNCTION)
            object = objects_get_value(&worker.objects, KIND_KERNEL, value);
        if (!object || job_is_retired(object))
            object = is_never_found(job, kind) ? NULL : add(job, kind, 0, value);
        else if (roles & HANDLE_RETAIN)
            object->references++;
        if (!kind_rules[kind].verbatim)
            wire = object ? object->id : 0;
    }
    CODEC_VALUE(&job->codec, wire);
    return wire;
}

uint64_t end_handle(struct codec *codec, enum object_kind kind, void *handle, unsigned roles)
{
    uint64_t value = wire_get64(handle);
    if (codec->writing)
        return reveal(job_of(codec), kind, value, roles);
    uint64_t id = resolve(job_of(codec), kind, &value, roles);
    wire_put64(handle, value);
    return id;
}

void end_device(struct codec *codec, CUdevice *device)
{
    CODEC_VALUE(codec, *device);
    if (*device < 0 || *device >= WORKER_DEVICES_MAX)
        codec_fail(codec, CUDA_ERROR_INVALID_DEVICE);
}

void end_span(struct codec *codec, CUdeviceptr *address, uint64_t offset, uint64_t size)
{
    CODEC_VALUE(codec, *address);
    if (codec->writing || codec->result || !size)
        return;
    struct object *memory = objects_cover(&worker.objects, size_add(*address, offset), size);
    if (!memory || job_is_retired(memory)) {
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
        return;
    }
    job_use(job_of(codec), memory);
    job_of(codec)->touches_mirror |= memory_is_mirrored(memory);
}

struct place job_typed(struct place place)
{
    const struct object *memory =
        place.array ? NULL : objects_memory_at(&worker.objects, box_start(&place));
    if (memory && memory->type == MEMORY_PAGEABLE)
        place.type = CU_MEMORYTYPE_HOST;
    return place;
}

void job_new(struct job *job)
{
    CODEC_VALUE(&job->codec, job->created);
    if (job->created < HANDLE_FIRST_CHOSEN || job->created >= HANDLE_FIRST_FOUND ||
        objects_get(&worker.objects, job->created))
        codec_fail(&job->codec, CUDA_ERROR_INVALID_HANDLE);
    if (worker.objects.by_id.count - worker.objects.counts[KIND_MEMORY] >= WORKER_HANDLES_MAX) {
        DIAG_ONCE("a client may hold %d handles on a server; destroy some", WORKER_HANDLES_MAX);
        codec_fail(&job->codec, CUDA_ERROR_OUT_OF_MEMORY);
    }
}

void job_free(struct job *job, CUdeviceptr *address, enum memory_type type)
{
    CODEC_VALUE(&job->codec, *address);
    if (job->codec.result || !*address)
        return;
    struct object *memory = objects_memory_at(&worker.objects, *address);
    bool allocated =
        memory && !memory->parent && !job_is_retired(memory) && memory_is_freed_as(memory, type);
    if (allocated && (memory->start == *address || memory->type == MEMORY_GRAPH))
        job->ending = memory->id;
    else
        codec_fail(&job->codec, CUDA_ERROR_INVALID_VALUE);
}

uint64_t job_parent_of(uint64_t id)
{
    const struct object *object = objects_get(&worker.objects, id);
    return object && object->parent ? object->parent->id : 0;
}

void job_created(struct job *job, enum object_kind kind, const void *value)
{
    if (!job->created)
        return;
    /* While this job was paused, another may have taken the same handle. */
    if (!job->result && objects_get(&worker.objects, job->created))
        job->result = CUDA_ERROR_INVALID_HANDLE;
    struct object *object = job->result ? NULL : add(job, kind, job->created, wire_get64(value));
    if (object) {
        object->data = job->created_data;
        job->created_data = NULL;
    }
}

void job_allocated(struct job *job, enum memory_type type, CUdeviceptr address, uint64_t size)
{
    struct object model = objects_memory_model(&worker.objects, type, job->context, address, size);
    if (!address || !size)
        return;
    struct object *memory = objects_add_memory(&worker.objects, &model);
    if (!memory) {
        codec_fail(&job->codec, CUDA_ERROR_OUT_OF_MEMORY);
    } else if (type == MEMORY_BLOCK) {
        memory->data = job->created_data;
        job->created_data = NULL;
    }
}
