/* Green contexts. */
#include <stdlib.h>

#include "soft/driver/core/resources.h"
#include "soft/driver/core/thread.h"
#include "soft/driver/graph/capture.h"
#include "soft/driver/queue/event.h"

/* Never freed, and its handles stay known, so that what is left of it can say that it has ended. */
struct green {
    struct object object; /* owned by the primary context until it ends */
    struct scope scope;
    bool retains_primary;
    struct list link; /* among the destroyed */
};

static struct list destroyed = LIST_EMPTY_INIT(destroyed);

static void end(void *object)
{
    struct green *green = object;
    green->scope.has_ended = true;
    fence_replace(&green->scope.gate, NULL);
    object_disown(&green->object);
}

static bool belongs_to(const struct object *object, const struct scope *scope)
{
    if (object->kind == OBJECT_STREAM)
        return ((const struct stream *)object)->scope == scope;
    return object->kind == OBJECT_EVENT && ((const struct event *)object)->scope == scope;
}

/* On the strict device the one that was destroyed last comes back, less what it left behind. */
static struct green *new_green(void)
{
    if (!driver.hardware.strict || list_empty(&destroyed))
        return calloc(1, sizeof(struct green));
    struct green *green = CONTAINER_OF(destroyed.prev, struct green, link);
    list_remove(&green->link);
    list_for_each (object, &green->scope.context->owned, struct object, owner_link) {
        if (belongs_to(object, &green->scope))
            object->destroy(object);
    }
    *green = (struct green){0};
    return green;
}

static CUresult start(struct green *green, struct context *primary, unsigned multiprocessors)
{
    green->scope = (struct scope){.context = primary,
                                  .id = driver_new_id(),
                                  .multiprocessors = multiprocessors,
                                  .green = (CUgreenCtx)green};
    green->retains_primary = true;
    context_adopt(primary, &green->object, end);
    REQUIRE_MEMORY(object_publish(&green->object, OBJECT_GREEN) &&
                   object_publish(&green->scope.object, OBJECT_CONTEXT));
    return stream_create(&green->scope, CU_STREAM_DEFAULT, &green->scope.legacy_stream);
}

/* Waits. */
static CUresult destroy(struct green *green)
{
    struct scope *scope = &green->scope;
    green->retains_primary = false;
    if (!scope->has_ended) {
        end(green);
        list_for_each (stream, &scope->context->streams, struct stream, context_link) {
            if (stream->scope == scope)
                capture_abandon(stream);
        }
        if (scope->legacy_stream)
            scope->legacy_stream->object.destroy(scope->legacy_stream);
        stream_wait_scope(scope);
    }
    CUdevice device = scope->context->device;
    list_append(&destroyed, &green->link);
    return context_release_primary(device);
}

CUresult cuGreenCtxCreate(CUgreenCtx *phCtx, CUdevResourceDesc desc, CUdevice dev,
                          unsigned int flags)
{
    DRIVER_CALL();
    const struct resources *resources = object_find(desc, OBJECT_RESOURCES);
    struct context *primary;
    REQUIRE_DEVICE(dev);
    REQUIRE(phCtx && resources && resources->device == dev && flags == CU_GREEN_CTX_DEFAULT_STREAM);
    TRY(context_retain_primary(dev, &primary));
    struct green *green = new_green();
    if (!green) {
        context_release_primary(dev);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    CUresult result = start(green, primary, resources->multiprocessors);
    if (result == CUDA_SUCCESS)
        *phCtx = (CUgreenCtx)green;
    else
        destroy(green);
    return result;
}

CUresult cuGreenCtxDestroy(CUgreenCtx hCtx)
{
    DRIVER_CALL();
    struct green *green = object_find(hCtx, OBJECT_GREEN);
    REQUIRE_OR(green, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE_OR(green->retains_primary, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    REQUIRE_OR(!this_thread.callback, CUDA_ERROR_NOT_PERMITTED);
    return destroy(green);
}

static CUresult find(CUgreenCtx handle, struct scope **scope)
{
    struct green *green = object_find(handle, OBJECT_GREEN);
    REQUIRE_OR(green, CUDA_ERROR_INVALID_CONTEXT);
    return scope_find((CUcontext)&green->scope, scope);
}

CUresult cuCtxFromGreenCtx(CUcontext *pContext, CUgreenCtx hCtx)
{
    DRIVER_CALL();
    struct scope *scope;
    REQUIRE(pContext);
    TRY(find(hCtx, &scope));
    *pContext = (CUcontext)scope;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxGetId(CUgreenCtx greenCtx, unsigned long long *greenCtxId)
{
    DRIVER_CALL();
    struct scope *scope = thread_scope();
    REQUIRE(greenCtxId);
    TRY(find(greenCtx || !scope ? greenCtx : scope->green, &scope));
    *greenCtxId = scope->id;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxStreamCreate(CUstream *phStream, CUgreenCtx greenCtx, unsigned int flags,
                                int priority)
{
    DRIVER_CALL();
    struct scope *scope;
    REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    TRY(find(greenCtx, &scope));
    return stream_create_for_program(scope, flags, priority, phStream);
}

CUresult cuGreenCtxGetDevResource(CUgreenCtx hCtx, CUdevResource *resource, CUdevResourceType type)
{
    CUcontext context;
    TRY(cuCtxFromGreenCtx(&context, hCtx));
    return cuCtxGetDevResource(context, resource, type);
}

CUresult cuGreenCtxRecordEvent(CUgreenCtx hCtx, CUevent hEvent)
{
    CUcontext context;
    TRY(cuCtxFromGreenCtx(&context, hCtx));
    return cuCtxRecordEvent(context, hEvent);
}

CUresult cuGreenCtxWaitEvent(CUgreenCtx hCtx, CUevent hEvent)
{
    CUcontext context;
    TRY(cuCtxFromGreenCtx(&context, hCtx));
    return cuCtxWaitEvent(context, hEvent);
}
