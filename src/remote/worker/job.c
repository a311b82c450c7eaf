/* The course of a request. */
#include "remote/worker/job.h"

#include <stdlib.h>

#include "remote/worker/activity.h"
#include "remote/worker/blocks.h"
#include "remote/worker/contexts.h"
#include "remote/worker/footprint.h"
#include "remote/worker/output.h"
#include "remote/worker/shadows.h"

void job_begin_basic(struct job *job, const struct service_request *request, unsigned flags)
{
    memset(job, 0, offsetof(struct job, codec));
    job->request = request;
    job->flags = flags;
    job->context = CONTEXT_DEFAULT;
    job->used = job->first_used;
    job->used_capacity = ARRAY_SIZE(job->first_used);
    codec_init(&job->codec);
    codec_start_reading(&job->codec, request->params, request->size);
    pthread_mutex_lock(&worker.lock);
}

void job_begin(struct job *job, const struct service_request *request, unsigned flags)
{
    job_begin_basic(job, request, flags);
    CODEC_VALUE(&job->codec, job->context);
}

void job_pause(struct job *job)
{
    list_append(&worker.paused_jobs, &job->paused_link);
    pthread_mutex_unlock(&worker.lock);
    /* What follows a queued request may count on its having run. */
    if (job->request->wants_answer && !job->stepped_aside)
        job->stepped_aside = service_step_aside(worker.service);
}

void job_resume(struct job *job)
{
    pthread_mutex_lock(&worker.lock);
    list_remove(&job->paused_link);
    pthread_cond_broadcast(&worker.job_resumed);
}

CUresult job_after_stream(struct job *job, CUstream stream, CUstreamCallback callback, void *data)
{
    CUresult result = driver.cuStreamAddCallback(stream, callback, data, 0);
    if (result) {
        job_pause(job);
        driver.cuStreamSynchronize(stream);
        callback(stream, result, data);
        job_resume(job);
    }
    return result;
}

static bool is_retired(uint64_t id)
{
    const struct object *object = objects_get(&worker.objects, id);
    return object && job_is_retired(object);
}

/* Whether a paused job uses something that is being ended, and is not itself ending it. */
static bool is_retired_in_use(void)
{
    list_for_each (other, &worker.paused_jobs, struct job, paused_link) {
        bool uses = is_retired(other->context);
        for (size_t i = 0; i < other->used_count; i++)
            uses |= is_retired(other->used[i]);
        if (uses && !other->ending)
            return true;
    }
    return false;
}

void job_retire(struct job *job, uint64_t id)
{
    job->ending = id;
    struct object *object = objects_get(&worker.objects, id);
    object->ending = true;
    worker.retired_count++;
    /* The return of a block is refused while it is in use, and its mirror must miss nothing. */
    if (object->type != MEMORY_MIRRORED_BLOCK)
        shadows_mind_ending(object);
    if (is_retired_in_use()) {
        job_pause(job);
        job_resume(job);
    }
    while (is_retired_in_use())
        pthread_cond_wait(&worker.job_resumed, &worker.lock);
}

void job_revive(uint64_t id)
{
    struct object *object = objects_get(&worker.objects, id);
    worker.retired_count--;
    if (object) {
        object->ending = false;
        shadows_mind_ending(object);
    }
}

bool job_ready(struct job *job)
{
    struct codec *codec = &job->codec;
    if (!codec->result && codec->at != codec->end) {
        codec->malformed = true;
        codec->result = CUDA_ERROR_INVALID_VALUE;
    }
    job->result = codec->result;
    if (!job->result && !footprint_admits(job))
        job->result = CUDA_ERROR_OUT_OF_MEMORY;
    if (!job->result && !(job->flags & CALL_OPENS))
        job->result = contexts_enter(job);
    if (job->result)
        return false;
    if (job->flags & CALL_RECLAIMS)
        blocks_collect(false);
    if (job->ending)
        job_retire(job, job->ending);
    if ((job->flags & (CALL_STARTS | CALL_HOLDS)) || job->touches_mirror) {
        worker.started++;
        activity_note(job);
    }
    job->started_before = worker.started;
    worker.requests++;
    return job->ran = true;
}

static void finish_ending(struct job *job)
{
    struct object *object = objects_get(&worker.objects, job->ending);
    if (object && !job->result)
        objects_end(&worker.objects, object);
    job_revive(job->ending);
}

bool job_has_results(struct job *job)
{
    codec_start_writing(&job->codec);
    if (job->ran && job->ending)
        finish_ending(job);
    if (job->ran && (job->flags & CALL_SYNCS) && UNLIKELY(!list_empty(&worker.leavers)))
        blocks_collect(true);
    return job->ran && (!job->result || (job->flags & CALL_ALWAYS));
}

static CUresult *deferred_error(uint64_t id)
{
    struct object *context = objects_get_kind(&worker.objects, KIND_CONTEXT, id);
    if (context && context_is_green(context))
        context = objects_get(&worker.objects, context->context);
    return context ? &context->deferred_error : &worker.deferred_error;
}

CUresult job_kept_error(const struct job *job)
{
    return worker.deferred_error ? worker.deferred_error : *deferred_error(job->context);
}

/* Keeps the error of a queued request for the next wait, or hands one over to a wait. */
static void settle_errors(struct job *job)
{
    if (!job->request->wants_answer) {
        CUresult *kept = job->result ? deferred_error(job->context) : NULL;
        if (kept && !*kept)
            *kept = job->result;
    } else if ((job->flags & CALL_SYNCS) && job->ran && job->result != CUDA_ERROR_NOT_READY) {
        CUresult *error =
            worker.deferred_error ? &worker.deferred_error : deferred_error(job->context);
        if (*error)
            job->result = *error;
        *error = CUDA_SUCCESS;
        if (!job->result && mirrors_take_conflict(&worker.mirrors))
            job->result = CONFLICT_ERROR;
    }
}

/* Looking for output costs a system call, which a wait on an idle device should not pay. */
static bool may_have_output(const struct job *job)
{
    if (job->result)
        return job->result != CUDA_ERROR_NOT_READY;
    if (job->flags & CALL_SPEAKS)
        return true;
    bool shows_work =
        (job->flags & (CALL_SYNCS | CALL_PUBLISHES)) && worker.finished != worker.started;
    if ((job->flags & CALL_DRAINS) && worker.objects.counts[KIND_CONTEXT] == 1)
        worker.finished = job->started_before;
    return shows_work;
}

static void answer(struct job *job, bool has_output)
{
    if (job->flags & (CALL_WAITS | CALL_SYNCS | CALL_PUBLISHES))
        mirrors_publish(&worker.mirrors, PUBLISH_FOR_GRAPHS);
    if (has_output)
        output_flush();
    struct codec *codec = &job->codec;
    if (job->answer.bytes)
        service_answer_buffer(worker.service, job->request, job->result, job->answer.bytes,
                              job->answer.size);
    else
        service_answer(worker.service, job->request, job->result, codec->start,
                       codec->result ? 0 : codec_size(codec));
}

void job_end(struct job *job)
{
    if (!job->result)
        job->result = job->codec.result;
    settle_errors(job);
    footprint_end_job(job);
    bool wants_answer = job->request->wants_answer;
    bool has_output = wants_answer && may_have_output(job);
    pthread_mutex_unlock(&worker.lock);

    if (job->codec.malformed)
        service_refuse(worker.service, job->request, WIRE_MALFORMED);
    else if (wants_answer)
        answer(job, has_output);
    if (UNLIKELY(job->used != job->first_used))
        free(job->used);
    free(job->created_data);
    codec_release(&job->codec);
}
