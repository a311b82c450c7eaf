#include "remote/worker/green.h"

#include <stdlib.h>

#include "base/hash.h"
#include "remote/calls/layouts.h"

/* CUDA has no call that ends a resource, so equal ones share an object. Gives its value, or 0. */
static uint64_t keep(const CUdevResource *resource)
{
    uint64_t value = hash_bytes(0, resource, sizeof *resource) >> 8 | 1;
    for (struct object *known; (known = objects_get_value(&worker.objects, KIND_RESOURCE, value));
         value++) {
        if (memcmp(known->data, (const void *)resource, sizeof *resource) == 0)
            return value;
    }
    struct object model = {.kind = KIND_RESOURCE, .value = value}, *object = NULL;
    void *copy = malloc(sizeof *resource);
    if (copy && worker.objects.counts[KIND_RESOURCE] < WORKER_HANDLES_MAX / 16)
        object = objects_add(&worker.objects, &model);
    if (object)
        object->data = memcpy(copy, resource, sizeof *resource);
    else
        free(copy);
    return object ? value : 0;
}

/* The driver trusts a resource's bytes, so it gets back only those that it has written. */
void codec_CUdevResource(struct codec *codec, CUdevResource *resource)
{
    uint64_t value = 0;
    if (codec->writing && resource->type && !(value = keep(resource)))
        codec_fail(codec, CUDA_ERROR_OUT_OF_MEMORY);
    layout_resource(codec, resource, &value);
    if (codec->writing)
        return;
    const struct object *kept = objects_get_value(&worker.objects, KIND_RESOURCE, value);
    *resource = kept ? *(const CUdevResource *)kept->data : (CUdevResource){0};
}

/* It ends with the request's context, which must be the one whose memory it shares. */
CUresult work_cuGreenCtxCreate(struct job *job, CUgreenCtx *phCtx, CUdevResourceDesc desc,
                               CUdevice dev, unsigned int flags)
{
    if (job->context != worker.primaries[dev].id || !worker.primaries[dev].references)
        return CUDA_ERROR_INVALID_CONTEXT;
    return driver.cuGreenCtxCreate(phCtx, desc, dev, flags);
}

CUresult work_cuCtxFromGreenCtx(struct job *job, CUcontext *pContext, CUgreenCtx hCtx)
{
    CUresult result = driver.cuCtxFromGreenCtx(pContext, hCtx);
    if (result || job_object(KIND_CONTEXT, *pContext))
        return result;
    struct object model = {
        .kind = KIND_CONTEXT, .value = (uint64_t)*pContext, .parent = job_named(job, KIND_GREEN)};
    return objects_add(&worker.objects, &model) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static struct object *any_in(uint64_t primary)
{
    map_for_each (slot, &worker.objects.by_id) {
        struct object *object = slot->value;
        if (object->kind == KIND_GREEN && object->context == primary && !object->ending)
            return object;
    }
    return NULL;
}

void green_destroy_all(struct job *job, uint64_t primary)
{
    for (struct object *green; worker.objects.counts[KIND_GREEN] && (green = any_in(primary));) {
        CUgreenCtx handle = (CUgreenCtx)green->value;
        objects_drop(&worker.objects, green);
        job_pause(job);
        driver.cuGreenCtxDestroy(handle);
        job_resume(job);
    }
}
