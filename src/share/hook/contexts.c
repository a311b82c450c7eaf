/*
 * The start and the end of contexts. A device's lock is held across the driver's calls, since a new
 * context there may get an old one's handle.
 */
#include "share/hook/account.h"
#include "share/hook/modules.h"
#include "share/hook/overhead.h"
#include "share/hook/pools.h"
#include "share/hook/stacks.h"
#include "share/hook/state.h"
#include "share/swap/swap.h"

/* Notes the device of a context that the program has created. False without host memory. */
static bool file_under(CUcontext context, struct device *device)
{
    pthread_mutex_lock(&hook.contexts.lock);
    int error = map_put(&hook.contexts.created, (uintptr_t)context, device);
    pthread_mutex_unlock(&hook.contexts.lock);
    return !error;
}

/* Before its end, since another device may give out its handle at once. */
static struct device *unfile(CUcontext context)
{
    pthread_mutex_lock(&hook.contexts.lock);
    struct device *device = context ? map_remove(&hook.contexts.created, (uintptr_t)context) : NULL;
    pthread_mutex_unlock(&hook.contexts.lock);
    return device;
}

static CUresult adopt(const struct wrapped *entry, CUresult result, CUcontext *context,
                      struct device *device, uint64_t before)
{
    hook_thread.context = NULL;
    if (result)
        return result;
    result = file_under(*context, device) && swap_context_made(*context, device_ordinal(device))
                 ? overhead_add(entry, device, *context, false, before)
                 : CUDA_ERROR_OUT_OF_MEMORY;
    if (result) {
        unfile(*context);
        swap_ending_begin();
        driver.cuCtxDestroy_v2(*context);
        swap_ending_finish(*context, device_ordinal(device), true);
        *context = NULL;
    }
    return result;
}

#define WRAP_CREATE(name, parameters, arguments)                                                   \
    WRAP(name, parameters, arguments)                                                              \
    {                                                                                              \
        struct device *device;                                                                     \
        CUresult result = device_get(ordinal, &device);                                            \
        if (result)                                                                                \
            return result;                                                                         \
        overhead_prepare();                                                                        \
        door_lock(&device->lock);                                                                  \
        uint64_t before = overhead_before(device);                                                 \
        result = adopt(entry, next arguments, context, device, before);                            \
        pthread_mutex_unlock(&device->lock);                                                       \
        return result;                                                                             \
    }

WRAP_CREATE(cuCtxCreate, (CUcontext * context, unsigned flags, CUdevice ordinal),
            (context, flags, ordinal))
WRAP_CREATE(cuCtxCreate_v2, (CUcontext * context, unsigned flags, CUdevice ordinal),
            (context, flags, ordinal))
WRAP_CREATE(cuCtxCreate_v3,
            (CUcontext * context, CUexecAffinityParam *affinities, int count, unsigned flags,
             CUdevice ordinal),
            (context, affinities, count, flags, ordinal))
WRAP_CREATE(cuCtxCreate_v4,
            (CUcontext * context, CUctxCreateParams *params, unsigned flags, CUdevice ordinal),
            (context, params, flags, ordinal))

/* One context, or with no handle the primary one and the green ones, which live inside that. */
struct ending {
    struct governor_ending base;
    struct device *device; /* locked; NULL for a green context */
    CUcontext handle;
};

static bool takes(const struct ending *ending, CUcontext context)
{
    return ending->handle ? context == ending->handle
                          : !overhead_of_created(ending->device, context);
}

static bool covers_events(const struct governor_ending *base, const struct tenant_device *budget,
                          CUcontext context)
{
    const struct ending *ending = CONTAINER_OF(base, const struct ending, base);
    return (!ending->device || ending->device->budget == budget) && takes(ending, context);
}

static bool covers_record(const struct record *record, const void *data)
{
    const struct ending *ending = data;
    return record->device == ending->device && takes(ending, record->context);
}

static void begin_ending(struct ending *ending, struct device *device, CUcontext handle,
                         bool is_likely)
{
    *ending = (struct ending){{covers_events}, device, handle};
    swap_ending_begin();
    if (is_likely)
        governor_pause(hook.governor, &ending->base);
}

static void finish_ending(const struct ending *ending, bool has_ended)
{
    hook_thread.context = NULL;
    governor_resume(hook.governor, &ending->base, has_ended);
    swap_ending_finish(ending->handle, ending->device ? device_ordinal(ending->device) : -1,
                       has_ended);
    if (!has_ended || !ending->device)
        return;
    records_drop(covers_record, ending);
    overhead_remove(ending->device, ending->handle);
    stacks_forget();
    modules_expect_reloads();
    pools_refresh();
}

/* cuCtxDetach, the old way that PyCUDA still takes, ends a context only with its last user. */
static CUresult end_created(CUresult (*next)(CUcontext), CUcontext context, bool detaches)
{
    struct device *device = unfile(context);
    if (!device)
        return next(context);
    struct ending ending;
    CUcontext current = NULL;
    door_lock(&device->lock);
    begin_ending(&ending, device, context, true);
    CUresult result = next(context);
    if (detaches)
        driver.cuCtxGetCurrent(&current);
    bool has_ended = !result && current != context;
    if (!has_ended)
        file_under(context, device);
    finish_ending(&ending, has_ended);
    pthread_mutex_unlock(&device->lock);
    return result;
}

WRAP_BOTH(cuCtxDestroy, _v2, (CUcontext context), (context))
{
    return end_created(next, context, false);
}

WRAP(cuCtxDetach, (CUcontext context), (context))
{
    return end_created(next, context, true);
}

/* Its memory is the primary context's, and stays. Its events do not. */
WRAP(cuGreenCtxDestroy, (CUgreenCtx green), (green))
{
    CUcontext context = NULL;
    if (!hook.governor || driver.cuCtxFromGreenCtx(&context, green) || !context)
        return next(green);
    struct ending ending;
    begin_ending(&ending, NULL, context, true);
    CUresult result = next(green);
    finish_ending(&ending, !result);
    return result;
}

/* A driver that does not say is judged by the calls that the hook has seen. */
static bool primary_is_active(const struct device *device)
{
    unsigned flags;
    int active;
    if (driver.cuDevicePrimaryCtxGetState(device_ordinal(device), &flags, &active))
        return device->primary_retains > 0;
    return active;
}

WRAP(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice ordinal), (context, ordinal))
{
    struct device *device;
    CUresult result = device_get(ordinal, &device);
    if (result)
        return result;
    overhead_prepare();
    door_lock(&device->lock);
    bool is_there = device->knows_primary || primary_is_active(device);
    uint64_t before = is_there ? USE_UNKNOWN : overhead_before(device);
    result = next(context, ordinal);
    if (!result && (result = overhead_add(entry, device, *context, true, before)))
        driver.cuDevicePrimaryCtxRelease_v2(ordinal);
    if (!result) {
        device->primary = *context;
        device->primary_retains++;
    }
    pthread_mutex_unlock(&device->lock);
    return result;
}

/* NVIDIA's runtime can hold the primary context without a call that the hook sees. */
static CUresult end_primary(CUresult (*next)(CUdevice), CUdevice ordinal, bool resets)
{
    if ((unsigned)ordinal >= DEVICES_MAX || !hook.devices[ordinal].budget)
        return next(ordinal);
    struct device *device = &hook.devices[ordinal];
    struct ending ending;
    door_lock(&device->lock);
    begin_ending(&ending, device, NULL, resets || device->primary_retains <= 1);
    CUresult result = next(ordinal);
    if (!result && !resets && device->primary_retains)
        device->primary_retains--;
    finish_ending(&ending, !result && (resets || !primary_is_active(device)));
    pthread_mutex_unlock(&device->lock);
    return result;
}

WRAP_BOTH(cuDevicePrimaryCtxRelease, _v2, (CUdevice ordinal), (ordinal))
{
    return end_primary(next, ordinal, false);
}

WRAP_BOTH(cuDevicePrimaryCtxReset, _v2, (CUdevice ordinal), (ordinal))
{
    return end_primary(next, ordinal, true);
}
