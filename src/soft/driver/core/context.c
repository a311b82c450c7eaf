/* The life of contexts, primary and ordinary. */
#include "soft/driver/core/context.h"

#include <stdlib.h>

#include "soft/driver/core/extension.h"
#include "soft/driver/core/thread.h"
#include "soft/driver/graph/capture.h"
#include "soft/driver/memory/mapping.h"
#include "soft/driver/memory/store.h"
#include "soft/driver/queue/stream.h"
#include "soft/engine/exec.h"

static struct context primaries[HARDWARE_DEVICES_MAX];
static struct list destroyed = LIST_EMPTY_INIT(destroyed);

CUresult scope_find(CUcontext handle, struct scope **scope)
{
    *scope = handle ? object_find(handle, OBJECT_CONTEXT) : thread_scope();
    REQUIRE_OR(*scope, CUDA_ERROR_INVALID_CONTEXT);
    return scope_is_live(*scope) ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_find(CUcontext handle, struct context **context)
{
    struct scope *scope;
    CUresult result = scope_find(handle, &scope);
    *context = scope ? scope->context : NULL;
    return result;
}

CUresult context_current(struct context **context)
{
    TRY(context_find(NULL, context));
    return (*context)->sticky;
}

void context_adopt(struct context *context, struct object *object, void (*destroy)(void *object))
{
    object->destroy = destroy;
    list_append(&context->owned, &object->owner_link);
}

void context_fail(struct context *context, CUresult error)
{
    if (context->sticky == CUDA_SUCCESS)
        context->sticky = error;
    context->aborted = true;
}

static void release_resources(struct context *context)
{
    while (!list_empty(&context->owned)) {
        struct object *object = CONTAINER_OF(context->owned.prev, struct object, owner_link);
        object->destroy(object);
    }
    map_clear(&context->textures);
    fence_replace(&context->whole.gate, NULL);
    memory_credit(context->device, context->overhead);
    context->overhead = 0;
    store_destroy(context->device_memory);
    store_destroy(context->object_memory);
    store_destroy(context->managed_memory);
    if (context->space) {
        observer_remove_space(context->space);
        exec_space_destroy(context->space);
    }
    context->space = NULL;
}

static CUresult acquire_resources(struct context *context)
{
    context->space = exec_space_create();
    context->device_memory = store_create(STORE_DEVICE, context->device);
    context->object_memory = store_create(STORE_DEVICE, context->device);
    context->managed_memory = store_create(STORE_MANAGED, context->device);
    REQUIRE_MEMORY(context->space && context->device_memory && context->object_memory &&
                   context->managed_memory);
    REQUIRE_MEMORY(observer_add_space(context->space));
    TRY(mapping_update_context(context));
    TRY(context_reset_settings(context));
    TRY(scheduler_start());
    return stream_create(&context->whole, CU_STREAM_DEFAULT, &context->whole.legacy_stream);
}

static CUresult activate(struct context *context)
{
    /* Another thread may still be waiting for the work of its last life. */
    while (!context->active && context->space)
        scheduler_sleep();
    if (context->active)
        return CUDA_SUCCESS;

    context->whole.id = driver_new_id();
    context->whole.multiprocessors = HARDWARE_MULTIPROCESSORS;
    context->sticky = CUDA_SUCCESS;
    context->aborted = false;
    context->peers = 0;
    list_init(&context->streams);
    list_init(&context->busy_streams);
    list_init(&context->owned);
    CUresult result = acquire_resources(context);
    if (result != CUDA_SUCCESS) {
        release_resources(context);
        return result;
    }
    context->active = true;
    list_append(&driver.contexts, &context->link);
    board_count_context(driver.board, driver.device_index[context->device], 1);
    return CUDA_SUCCESS;
}

/* Waits. Queued work is finished first, as it is on a GPU. */
static CUresult deactivate(struct context *context)
{
    REQUIRE_OR(!this_thread.callback, CUDA_ERROR_NOT_PERMITTED);
    if (!context->active)
        return CUDA_SUCCESS;
    context->active = false;
    while (!list_empty(&context->busy_streams) || context->running_kernels)
        scheduler_sleep();
    stream_synchronized();
    release_resources(context);
    list_remove(&context->link);
    board_count_context(driver.board, driver.device_index[context->device], -1);
    scheduler_wake_sleepers();
    return CUDA_SUCCESS;
}

static bool is_primary(const struct context *context)
{
    return context == &primaries[context->device];
}

static CUresult start_primary(CUdevice device)
{
    struct context *primary = &primaries[device];
    primary->whole.context = primary;
    primary->device = device;
    REQUIRE_MEMORY(object_publish(&primary->whole.object, OBJECT_CONTEXT));
    return activate(primary);
}

CUresult context_on_device(CUdevice device, struct context **context)
{
    REQUIRE_DEVICE(device);
    *context = thread_context();
    if (*context && (*context)->active && (*context)->device == device)
        return CUDA_SUCCESS;
    *context = &primaries[device];
    return start_primary(device);
}

CUresult context_retain_primary(CUdevice device, struct context **primary)
{
    REQUIRE_DEVICE(device);
    TRY(start_primary(device));
    *primary = &primaries[device];
    (*primary)->retains++;
    return CUDA_SUCCESS;
}

CUresult context_release_primary(CUdevice device)
{
    REQUIRE_DEVICE(device);
    REQUIRE_OR(primaries[device].retains, CUDA_ERROR_INVALID_CONTEXT);
    return --primaries[device].retains ? CUDA_SUCCESS : deactivate(&primaries[device]);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    DRIVER_CALL();
    struct context *primary;
    REQUIRE(pctx);
    TRY(context_retain_primary(dev, &primary));
    *pctx = (CUcontext)primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    DRIVER_CALL();
    return context_release_primary(dev);
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev)
{
    DRIVER_CALL();
    REQUIRE_DEVICE(dev);
    TRY(deactivate(&primaries[dev]));
    primaries[dev].flags = 0;
    return CUDA_SUCCESS;
}

static bool flags_are_valid(unsigned flags)
{
    unsigned scheduling = flags & CU_CTX_SCHED_MASK;
    return !(flags & ~CU_CTX_FLAGS_MASK) && !(scheduling & (scheduling - 1));
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice dev, unsigned int flags)
{
    DRIVER_CALL();
    REQUIRE_DEVICE(dev);
    REQUIRE(flags_are_valid(flags));
    primaries[dev].flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned int *flags, int *active)
{
    DRIVER_CALL();
    REQUIRE_DEVICE(dev);
    REQUIRE(flags && active);
    *flags = primaries[dev].flags;
    *active = primaries[dev].active;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetFlags(unsigned int flags)
{
    CONTEXT_CALL(context);
    REQUIRE(flags_are_valid(flags));
    context->flags = flags;
    return CUDA_SUCCESS;
}

/* On the strict device, the one that was destroyed last comes back. */
static struct context *new_context(void)
{
    if (!driver.hardware.strict || list_empty(&destroyed))
        return calloc(1, sizeof(struct context));
    struct context *context = CONTAINER_OF(destroyed.prev, struct context, link);
    list_remove(&context->link);
    return context;
}

static void retire(struct context *context)
{
    object_withdraw(&context->whole.object);
    list_append(&destroyed, &context->link);
    if (thread_context() == context)
        this_thread.depth--;
}

CUresult cuCtxCreate(CUcontext *pctx, CUctxCreateParams *ctxCreateParams, unsigned int flags,
                     CUdevice dev)
{
    DRIVER_CALL();
    REQUIRE(pctx && flags_are_valid(flags));
    REQUIRE_DEVICE(dev);
    if (ctxCreateParams && ctxCreateParams->cigParams)
        return unsupported("a context that is shared with graphics");
    REQUIRE_OR(!ctxCreateParams || !ctxCreateParams->numExecAffinityParams,
               CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);

    struct context *context = new_context();
    REQUIRE_MEMORY(context);
    context->whole.context = context;
    context->device = dev;
    context->flags = flags;
    context->retains = 0;
    CUresult result = object_publish(&context->whole.object, OBJECT_CONTEXT)
                          ? thread_push(&context->whole)
                          : CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_SUCCESS)
        result = activate(context);
    if (result != CUDA_SUCCESS) {
        retire(context);
        return result;
    }
    *pctx = (CUcontext)context;
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext ctx)
{
    DRIVER_CALL();
    REQUIRE(ctx);
    struct context *context;
    TRY(context_find(ctx, &context));
    REQUIRE_OR(!is_primary(context), CUDA_ERROR_INVALID_CONTEXT);
    TRY(deactivate(context));
    retire(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxAttach(CUcontext *pctx, unsigned int flags)
{
    CONTEXT_CALL(context);
    REQUIRE(pctx && flags == 0);
    context->retains++;
    *pctx = (CUcontext)context;
    return CUDA_SUCCESS;
}

/* Drops an attachment, or says that there was none left to drop. */
static CUresult detach(CUcontext handle, bool *was_last)
{
    DRIVER_CALL();
    struct context *context = thread_context();
    REQUIRE_OR(context && handle == (CUcontext)context, CUDA_ERROR_INVALID_CONTEXT);
    *was_last = !context->retains;
    if (context->retains)
        context->retains--;
    return CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext ctx)
{
    bool was_last;
    TRY(detach(ctx, &was_last));
    return was_last ? cuCtxDestroy(ctx) : CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext ctx)
{
    DRIVER_CALL();
    struct scope *scope;
    TRY(scope_find(ctx, &scope));
    TRY(capture_forbid_in_scope(scope));
    TRY(stream_wait_scope(scope));
    return context_status(scope->context);
}

CUresult cuCtxSynchronize(void)
{
    return cuCtxSynchronize_v2(NULL);
}
