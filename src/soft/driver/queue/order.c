/* Putting work into streams, and waiting for it. */
#include <stdlib.h>

#include "base/array.h"
#include "soft/driver/code/output.h"
#include "soft/driver/core/extension.h"
#include "soft/driver/graph/capture.h"
#include "soft/driver/memory/pool.h"

/* Whether one of two streams of a context waits for the other without being told to. */
static bool implicitly_ordered(const struct stream *a, const struct stream *b)
{
    return a->scope == b->scope && stream_is_legacy(a) != stream_is_legacy(b) &&
           !((a->flags | b->flags) & CU_STREAM_NON_BLOCKING);
}

CUresult stream_order(struct stream *stream)
{
    struct stream *legacy = stream->scope->legacy_stream;
    if (stream != legacy)
        return implicitly_ordered(stream, legacy)
                   ? scheduler_queue_wait(stream, scheduler_tail(legacy))
                   : CUDA_SUCCESS;
    list_for_each (other, &stream->context->busy_streams, struct stream, busy_link) {
        if (implicitly_ordered(stream, other))
            TRY(scheduler_queue_wait(stream, scheduler_tail(other)));
    }
    return CUDA_SUCCESS;
}

CUresult stream_gather(struct scope *scope, struct stream **gatherer)
{
    CUresult result = CUDA_SUCCESS;
    TRY(stream_create_inner(scope, gatherer));
    list_for_each (stream, &scope->context->busy_streams, struct stream, busy_link) {
        if (result == CUDA_SUCCESS && scope_covers(scope, stream->scope))
            result = scheduler_queue_wait(*gatherer, scheduler_tail(stream));
    }
    if (result != CUDA_SUCCESS)
        stream_destroy(*gatherer);
    return result;
}

static CUresult queue(struct stream *stream, struct work *work)
{
    TRY(stream_order(stream));
    if (work->brief && !stream->depth && !driver.hardware.strict)
        return scheduler_run_here(stream->context, work);
    if (!work->type->observed)
        return scheduler_queue(stream, work, NULL);
    void *ticket = observer_take_ticket();
    CUresult result = scheduler_queue(stream, work, ticket);
    scheduler_drop_ticket(stream, ticket);
    return result;
}

CUresult stream_submit(struct stream *stream, struct work *work)
{
    CUresult result = stream->capture ? capture_add(stream, work) : queue(stream, work);
    work_release(work);
    return result;
}

CUresult stream_wait(struct stream *stream)
{
    struct context *context = stream->context;
    TRY(fence_wait(scheduler_tail(stream)));
    output_flush();
    return context_status(context);
}

CUresult stream_run(struct stream *stream, struct work *work)
{
    struct context *context = stream->context;
    CUresult result = capture_forbid_in_stream(stream);
    if (result == CUDA_SUCCESS)
        result = stream_order(stream);
    if (result == CUDA_SUCCESS)
        result = stream_wait(stream);
    if (result == CUDA_SUCCESS)
        result = scheduler_run_here(context, work);
    work_release(work);
    return result;
}

/* The ends of streams, taken before any wait, since the lists change meanwhile. */
struct tails {
    struct fence **fences;
    size_t count, capacity;
};

static CUresult collect_tails(struct tails *tails, const struct scope *scope)
{
    list_for_each (stream, &scope->context->busy_streams, struct stream, busy_link) {
        if (!scope_covers(scope, stream->scope))
            continue;
        REQUIRE_MEMORY(ARRAY_RESERVE(tails->fences, tails->capacity, tails->count + 1) == 0);
        tails->fences[tails->count++] = fence_retain(scheduler_tail(stream));
    }
    return CUDA_SUCCESS;
}

static CUresult wait_for_tails(struct tails *tails, CUresult result)
{
    for (size_t i = 0; i < tails->count; i++) {
        if (result == CUDA_SUCCESS)
            result = fence_wait(tails->fences[i]);
        fence_release(tails->fences[i]);
    }
    free(tails->fences);
    stream_synchronized();
    return result;
}

CUresult stream_wait_scope(struct scope *scope)
{
    struct tails tails = {0};
    return wait_for_tails(&tails, collect_tails(&tails, scope));
}

CUresult stream_wait_context(struct context *context)
{
    return stream_wait_scope(&context->whole);
}

CUresult stream_wait_everything(void)
{
    struct tails tails = {0};
    CUresult result = CUDA_SUCCESS;
    list_for_each (context, &driver.contexts, struct context, link) {
        if (result == CUDA_SUCCESS)
            result = collect_tails(&tails, &context->whole);
    }
    return wait_for_tails(&tails, result);
}

void stream_synchronized(void)
{
    output_flush();
    pool_trim_all(false);
}

/* For asking about a stream. The legacy one also stands for those that it waits for. */
static CUresult find_for_waiting(CUstream handle, struct stream **stream)
{
    TRY(stream_find(handle, stream));
    TRY((*stream)->context->sticky);
    TRY(capture_check_stream(*stream));
    TRY(capture_forbid_in_stream(*stream));
    TRY(capture_forbid_unsafe_call());
    return stream_is_legacy(*stream) ? stream_order(*stream) : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    DRIVER_CALL();
    struct stream *stream;
    TRY(find_for_waiting(hStream, &stream));
    CUresult result = stream_wait(stream);
    stream_synchronized();
    return result;
}

CUresult cuStreamQuery(CUstream hStream)
{
    DRIVER_CALL();
    struct stream *stream;
    TRY(find_for_waiting(hStream, &stream));
    REQUIRE_OR(!stream->depth, CUDA_ERROR_NOT_READY);
    output_flush();
    return CUDA_SUCCESS;
}
