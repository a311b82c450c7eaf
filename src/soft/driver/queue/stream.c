/* Making, finding and describing streams. */
#include "soft/driver/queue/stream.h"

#include <stdlib.h>

#include "soft/driver/core/thread.h"
#include "soft/driver/graph/capture.h"

void stream_destroy(void *object)
{
    struct stream *stream = object;
    capture_abandon(stream);
    object_withdraw(&stream->object);
    list_remove(&stream->context_link);
    stream->destroyed = true;
    if (!stream->depth)
        object_free(stream);
}

CUresult stream_create_inner(struct scope *scope, struct stream **stream)
{
    struct context *context = scope->context;
    struct stream *created = object_new(sizeof *created, OBJECT_STREAM);
    REQUIRE_MEMORY(created);
    created->context = context;
    created->scope = scope;
    created->id = driver_new_id();
    created->flags = CU_STREAM_NON_BLOCKING;
    created->is_inner = true;
    created->hints.synchronization = CU_SYNC_POLICY_AUTO;
    list_init(&created->jobs);
    list_append(&context->streams, &created->context_link);
    context_adopt(context, &created->object, stream_destroy);
    *stream = created;
    return CUDA_SUCCESS;
}

CUresult stream_create(struct scope *scope, unsigned flags, struct stream **stream)
{
    TRY(stream_create_inner(scope, stream));
    (*stream)->flags = flags;
    (*stream)->is_inner = false;
    TRY(scheduler_queue_wait(*stream, scope->context->whole.gate));
    return scheduler_queue_wait(*stream, scope->gate);
}

static struct stream *own_stream(const struct context *context)
{
    list_for_each (stream, &context->streams, struct stream, context_link) {
        if (stream->thread == &this_thread)
            return stream;
    }
    return NULL;
}

void stream_end_thread(void)
{
    list_for_each (context, &driver.contexts, struct context, link) {
        struct stream *stream = own_stream(context);
        if (stream)
            stream_destroy(stream);
    }
}

CUresult stream_find(CUstream handle, struct stream **stream)
{
    handle = api_stream(handle);
    if (handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
        *stream = object_find(handle, OBJECT_STREAM);
        REQUIRE_OR(*stream, CUDA_ERROR_INVALID_HANDLE);
        return scope_is_live((*stream)->scope) ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
    }
    struct scope *scope;
    TRY(scope_find(NULL, &scope));
    REQUIRE_OR(handle == CU_STREAM_LEGACY || !scope->green, CUDA_ERROR_INVALID_HANDLE);
    *stream = handle == CU_STREAM_LEGACY ? scope->legacy_stream : own_stream(scope->context);
    if (*stream)
        return CUDA_SUCCESS;
    TRY(stream_create(scope, CU_STREAM_DEFAULT, stream));
    (*stream)->thread = &this_thread;
    return CUDA_SUCCESS;
}

CUresult stream_find_for_work(CUstream handle, struct stream **stream)
{
    TRY(stream_find(handle, stream));
    while ((*stream)->depth >= stream_depth_max() && !this_thread.callback) {
        scheduler_sleep();
        TRY(stream_find(handle, stream));
    }
    TRY((*stream)->context->sticky);
    return capture_check_stream(*stream);
}

static int clamp_priority(int priority)
{
    if (priority < STREAM_PRIORITY_GREATEST)
        return STREAM_PRIORITY_GREATEST;
    return priority > 0 ? 0 : priority;
}

CUresult stream_create_for_program(struct scope *scope, unsigned flags, int priority,
                                   CUstream *handle)
{
    struct stream *stream;
    REQUIRE(handle && !(flags & ~CU_STREAM_NON_BLOCKING));
    TRY(stream_create(scope, flags, &stream));
    stream->hints.priority = clamp_priority(priority);
    *handle = (CUstream)stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned int flags, int priority)
{
    CONTEXT_CALL(context);
    return stream_create_for_program(thread_scope(), flags, priority, phStream);
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags)
{
    return cuStreamCreateWithPriority(phStream, Flags, 0);
}

CUresult cuStreamDestroy(CUstream hStream)
{
    DRIVER_CALL();
    struct stream *stream = object_find(hStream, OBJECT_STREAM);
    REQUIRE_OR(stream && !stream->thread && !stream_is_legacy(stream), CUDA_ERROR_INVALID_HANDLE);
    REQUIRE_OR(!stream->scope->has_ended, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    stream_destroy(stream);
    return CUDA_SUCCESS;
}

/* Defines an entry point that hands back one fact about a stream. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` makes a declaration
#define STREAM_GETTER(function, type, value)                                                       \
    CUresult function(CUstream hStream, type *out)                                                 \
    {                                                                                              \
        DRIVER_CALL();                                                                             \
        struct stream *stream;                                                                     \
        REQUIRE(out);                                                                              \
        TRY(stream_find(hStream, &stream));                                                        \
        *out = (value);                                                                            \
        return CUDA_SUCCESS;                                                                       \
    }
// NOLINTEND(bugprone-macro-parentheses)

STREAM_GETTER(cuStreamGetPriority, int, stream->hints.priority)
STREAM_GETTER(cuStreamGetFlags, unsigned int, stream->flags)
STREAM_GETTER(cuStreamGetId, unsigned long long, stream->id)
STREAM_GETTER(cuStreamGetDevice, CUdevice, stream->context->device)
STREAM_GETTER(cuStreamGetCtx, CUcontext, (CUcontext)stream->scope)
STREAM_GETTER(cuStreamGetGreenCtx, CUgreenCtx, stream->scope->green)

CUresult cuStreamGetCtx_v2(CUstream hStream, CUcontext *pCtx, CUgreenCtx *pGreenCtx)
{
    DRIVER_CALL();
    struct stream *stream;
    REQUIRE(pCtx || pGreenCtx);
    TRY(stream_find(hStream, &stream));
    if (pCtx)
        *pCtx = (CUcontext)stream->context;
    if (pGreenCtx)
        *pGreenCtx = stream->scope->green;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetAttribute(CUstream hStream, CUstreamAttrID attr, CUstreamAttrValue *value_out)
{
    DRIVER_CALL();
    struct stream *stream;
    TRY(stream_find(hStream, &stream));
    return hints_get(&stream->hints, HINTS_OF_STREAM, attr, value_out);
}

CUresult cuStreamSetAttribute(CUstream hStream, CUstreamAttrID attr, const CUstreamAttrValue *value)
{
    DRIVER_CALL();
    struct stream *stream;
    TRY(stream_find(hStream, &stream));
    TRY(hints_set(&stream->hints, HINTS_OF_STREAM, attr, value));
    stream->hints.priority = clamp_priority(stream->hints.priority);
    return CUDA_SUCCESS;
}

CUresult cuStreamCopyAttributes(CUstream dst, CUstream src)
{
    DRIVER_CALL();
    struct stream *to, *from;
    TRY(stream_find(dst, &to));
    TRY(stream_find(src, &from));
    REQUIRE(to->context == from->context);
    to->hints = from->hints;
    return CUDA_SUCCESS;
}
