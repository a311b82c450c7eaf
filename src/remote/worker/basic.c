#include "remote/worker/basic.h"

#include "remote/worker/contexts.h"

void basic_malloc(const struct service_request *request)
{
    struct job job;
    uint64_t cookie = 0, size = 0;
    CUdeviceptr address = 0;
    job_begin_basic(&job, request, CALL_ALWAYS);
    CODEC_VALUE(&job.codec, cookie);
    CODEC_VALUE(&job.codec, size);
    if (job_ready(&job))
        job.result = work_cuMemAlloc_v2(&job, &address, size);
    job_has_results(&job);
    if (job.result)
        address = 0;
    job_allocated(&job, MEMORY_DEVICE, address, size);
    CODEC_VALUE(&job.codec, address);
    CODEC_VALUE(&job.codec, job.result);
    job_end(&job);
}

void basic_free(const struct service_request *request)
{
    struct job job;
    CUdeviceptr address = 0;
    job_begin_basic(&job, request, CALL_WAITS);
    job_free(&job, &address, MEMORY_DEVICE);
    if (job_ready(&job)) {
        job_pause(&job);
        job.result = driver.cuMemFree_v2(address);
        job_resume(&job);
    }
    job_has_results(&job);
    job_end(&job);
}

struct basic_copy {
    CUdeviceptr target, source;
    uint64_t size;
    uint32_t kind;
    const void *bytes;
};

static void check_owned(struct job *job, CUdeviceptr address, uint64_t size)
{
    const struct object *memory = objects_cover(&worker.objects, address, size);
    if (memory && !job_is_retired(memory))
        job_use(job, memory);
    else if (size)
        codec_fail(&job->codec, CUDA_ERROR_INVALID_VALUE);
}

static struct basic_copy decode_copy(struct job *job)
{
    struct codec *codec = &job->codec;
    struct basic_copy copy = {0};
    CODEC_VALUE(codec, copy.target);
    CODEC_VALUE(codec, copy.source);
    CODEC_VALUE(codec, copy.size);
    CODEC_VALUE(codec, copy.kind);
    if (copy.kind == WIRE_TO_DEVICE)
        copy.bytes = codec_advance(codec, copy.size);
    if (copy.kind < WIRE_TO_DEVICE || copy.kind > WIRE_ON_DEVICE ||
        (copy.kind == WIRE_TO_HOST && copy.size > WIRE_DATA_MAX))
        codec_fail(codec, CUDA_ERROR_INVALID_VALUE);
    if (copy.kind != WIRE_TO_HOST)
        check_owned(job, copy.target, copy.size);
    if (copy.kind != WIRE_TO_DEVICE)
        check_owned(job, copy.source, copy.size);
    return copy;
}

static CUresult read_back(struct job *job, struct basic_copy copy)
{
    void *buffer = job->request->wants_answer ? service_buffer(worker.service, copy.size) : NULL;
    if (!buffer)
        return job->request->wants_answer ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
    CUresult result = driver.cuMemcpyDtoH_v2(buffer, copy.source, copy.size);
    job->answer = (struct sink){buffer, result ? 0 : copy.size};
    return result;
}

void basic_memcpy(const struct service_request *request)
{
    struct job job;
    job_begin_basic(&job, request, CALL_WAITS);
    struct basic_copy copy = decode_copy(&job);
    if (copy.kind == WIRE_TO_HOST)
        job.flags |= CALL_SYNCS;
    if (job_ready(&job) && copy.size) {
        job_pause(&job);
        if (copy.kind == WIRE_TO_DEVICE)
            job.result = driver.cuMemcpyHtoD_v2(copy.target, copy.bytes, copy.size);
        else if (copy.kind == WIRE_ON_DEVICE)
            job.result = driver.cuMemcpyDtoD_v2(copy.target, copy.source, copy.size);
        else
            job.result = read_back(&job, copy);
        job_resume(&job);
    }
    job_has_results(&job);
    job_end(&job);
}

/* Waits for one context, and takes over the error that it had kept. */
static CUresult sync_context(struct job *job, uint64_t id)
{
    struct object *context = objects_get(&worker.objects, id);
    if (!context || context->ending)
        return CUDA_SUCCESS;
    CUresult deferred = context->deferred_error;
    context->deferred_error = CUDA_SUCCESS;
    job->context = id;
    CUresult result = contexts_enter(job);
    if (!result) {
        job_pause(job);
        result = driver.cuCtxSynchronize();
        job_resume(job);
    }
    /* A primary context that was released has no work. */
    bool inactive = result == CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return deferred || inactive ? deferred : result;
}

static CUresult sync_all(struct job *job)
{
    size_t count = worker.objects.counts[KIND_CONTEXT];
    if (count == 1)
        return sync_context(job, job->context);
    uint64_t *ids = codec_alloc(&job->codec, count, sizeof *ids), *next = ids;
    if (!ids)
        return job->codec.result;
    map_for_each (slot, &worker.objects.by_id) {
        if (((struct object *)slot->value)->kind == KIND_CONTEXT)
            *next++ = slot->key;
    }
    CUresult first_error = CUDA_SUCCESS;
    for (size_t i = 0; i < count; i++) {
        CUresult result = sync_context(job, ids[i]);
        first_error = first_error ? first_error : result;
    }
    return first_error;
}

void basic_sync(const struct service_request *request)
{
    struct job job;
    job_begin_basic(&job, request, CALL_WAITS | CALL_SYNCS);
    if (job_ready(&job))
        job.result = sync_all(&job);
    job_has_results(&job);
    job_end(&job);
}
