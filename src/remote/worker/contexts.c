#include "remote/worker/contexts.h"

#include "base/diag.h"
#include "remote/worker/green.h"
#include "remote/worker/places.h"
#include "remote/worker/staging.h"

/* Bounds on what a client may ask of the worker's address space. */
#define REGION_SIZE_MAX (UINT64_C(1) << 41)
#define REGION_END_MAX (UINT64_C(1) << 47)

/* Requests move between threads. A handle is never used twice, so this cannot go stale. */
static _Thread_local uint64_t entered = CONTEXT_NONE;

static CUresult enter_default(struct job *job)
{
    CUcontext context;
    CUresult result = CUDA_SUCCESS;
    if (!worker.primaries[0].references)
        result = work_cuDevicePrimaryCtxRetain(job, &context, 0);
    job->context = result ? CONTEXT_NONE : worker.primaries[0].id;
    return result;
}

CUresult contexts_enter(struct job *job)
{
    CUresult result = driver_start((struct region){0});
    if (!result && job->context == CONTEXT_DEFAULT)
        result = enter_default(job);
    if (result)
        return result;
    struct object *context = objects_get_kind(&worker.objects, KIND_CONTEXT, job->context);
    if (job->context != CONTEXT_NONE && (!context || job_is_retired(context)))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (entered != job->context)
        result = driver.cuCtxSetCurrent(context ? (CUcontext)context->value : NULL);
    if (!result)
        entered = job->context;
    return result;
}

static bool is_sound(struct region region)
{
    return region.size <= REGION_SIZE_MAX && region.start <= REGION_END_MAX - region.size &&
           (region.start | region.size) % (2 * MIB) == 0;
}

CUresult work_remote_open(struct job *job, uint32_t version, struct region arena,
                          struct region window, uint64_t first_handle, int *device_count)
{
    if (version != CALLS_VERSION) {
        diag("a client speaks version %u of the calls, and this server version %d", version,
             CALLS_VERSION);
        return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
    }
    if (worker.opened || worker.objects.by_id.count || !is_sound(arena) || !is_sound(window) ||
        first_handle < HANDLE_FIRST_FOUND || first_handle > INT64_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    worker.opened = true;
    worker.objects.next_id = first_handle;
    worker.window.start = places_reserve(window.start, window.size);
    worker.window.size = worker.window.start ? window.size : 0;
    CUresult result = driver_start(arena);
    if (!result)
        result = driver.cuDeviceGetCount(device_count);
    *device_count = min_u64(*device_count, WORKER_DEVICES_MAX);
    return result;
}

CUresult work_remote_device_attributes(struct job *job, CUdevice device, uint32_t count,
                                       int *values, CUresult *results)
{
    for (uint32_t i = 0; i < count; i++)
        results[i] = driver.cuDeviceGetAttribute(&values[i], i, device);
    return CUDA_SUCCESS;
}

CUresult work_remote_create_context(struct job *job, CUcontext *context, uint32_t flags,
                                    CUdevice device)
{
    CUresult result = driver.cuCtxCreate_v4(context, NULL, flags, device);
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        result = driver.cuCtxCreate_v2(context, flags, device);
    if (!result)
        driver.cuCtxPopCurrent_v2(&(CUcontext){0});
    return result;
}

CUresult work_cuDevicePrimaryCtxRetain(struct job *job, CUcontext *pctx, CUdevice dev)
{
    CUresult result = driver.cuDevicePrimaryCtxRetain(pctx, dev);
    if (result)
        return result;
    struct object *context = job_object(KIND_CONTEXT, *pctx);
    if (!context)
        context = objects_add(&worker.objects,
                              &(struct object){.kind = KIND_CONTEXT, .value = (uint64_t)*pctx});
    if (!context)
        return CUDA_ERROR_OUT_OF_MEMORY;
    worker.primaries[dev].id = context->id;
    worker.primaries[dev].references++;
    return CUDA_SUCCESS;
}

/* Runs a call that empties a primary context, whose handle stays. */
static CUresult empty_primary(struct job *job, CUdevice device, CUresult (*call)(CUdevice))
{
    uint64_t id = worker.primaries[device].id;
    struct object *context = objects_get(&worker.objects, id);
    if (!context)
        return call(device);
    if (context->ending)
        return CUDA_ERROR_ILLEGAL_STATE;
    job_retire(job, id);
    green_destroy_all(job, id);
    job_pause(job);
    CUresult result = call(device);
    job_resume(job);
    if (!result) {
        objects_clear_context(&worker.objects, id);
        context->deferred_error = CUDA_SUCCESS;
        staging_forget_pinning();
    }
    job_revive(id);
    job->ending = 0;
    return result;
}

CUresult work_cuDevicePrimaryCtxRelease_v2(struct job *job, CUdevice dev)
{
    uint32_t *references = &worker.primaries[dev].references;
    CUresult result = *references == 1
                          ? empty_primary(job, dev, driver.cuDevicePrimaryCtxRelease_v2)
                          : driver.cuDevicePrimaryCtxRelease_v2(dev);
    if (!result && *references)
        --*references;
    return result;
}

CUresult work_cuDevicePrimaryCtxReset_v2(struct job *job, CUdevice dev)
{
    return empty_primary(job, dev, driver.cuDevicePrimaryCtxReset_v2);
}
