/* The course of a library's call: the program's own, made on the library that the worker has. */
#include "remote/worker/library/invocation.h"

#include "base/diag.h"
#include "remote/calls/roles.h"

/* What a wait returns after a queued call has failed. */
#define QUEUED_FAILURE CUDA_ERROR_ILLEGAL_STATE

static bool changes(struct table_role role)
{
    return role.name == ROLE_SETS || role.name == ROLE_FILLS;
}

static void forget_arguments(struct invocation *invocation)
{
    if (invocation->made)
        held_free(invocation->made);
    held_blocks_free(invocation->blocks);
    memset(&invocation->refusal, 0,
           offsetof(struct invocation, blank_notes) - offsetof(struct invocation, refusal));
}

/* The lengths of a paused call's arrays may depend on its objects, which must stay as they are. */
static bool must_wait(const struct invocation *invocation)
{
    for (size_t i = 0; i < invocation->named_count; i++) {
        const struct held *held = invocation->named[i];
        if (held->is_changing || (held->users && changes(invocation->named_roles[i])))
            return true;
    }
    return false;
}

static void decode_in_turn(struct invocation *invocation)
{
    struct job *job = &invocation->job;
    uint8_t *start = job->codec.at;
    invocation_decode(invocation);
    for (bool has_paused = false; !job->codec.result && must_wait(invocation); has_paused = true) {
        forget_arguments(invocation);
        job->used_count = job->ending = 0;
        if (has_paused) {
            pthread_cond_wait(&worker.job_resumed, &worker.lock);
        } else {
            job_pause(job);
            job_resume(job);
        }
        job->codec.at = start;
        invocation_decode(invocation);
    }
}

static void claim(struct invocation *invocation, bool is_claimed)
{
    for (size_t i = 0; i < invocation->named_count; i++) {
        invocation->named[i]->users += is_claimed ? 1 : -1;
        if (changes(invocation->named_roles[i]))
            invocation->named[i]->is_changing = is_claimed;
    }
}

static uint64_t invoke(struct invocation *invocation)
{
    struct job *job = &invocation->job;
    const struct table_row *row = invocation->callee.row;
    bool pauses = job->request->wants_answer || (row->flags & (ROW_WAITS | ROW_BY_HAND));
    if (pauses) {
        claim(invocation, true);
        job_pause(job);
    }
    uint64_t result = row->invoke(invocation->callee.function, invocation->arguments);
    /* A library gives a context to a thread that has none. */
    if (job->context == CONTEXT_NONE)
        driver.cuCtxSetCurrent(NULL);
    if (pauses) {
        job_resume(job);
        claim(invocation, false);
    }
    return result;
}

static void keep(struct invocation *invocation, struct held *held, uint64_t slot)
{
    if (!held_set(held, slot, invocation->named, invocation->named_count, invocation->blocks))
        held->spoiled = held->table->memory;
    invocation->blocks = NULL;
}

static void take_effect(struct invocation *invocation)
{
    const struct table_row *row = invocation->callee.row;
    if (row->effect)
        row->effect(invocation->views);
    if (invocation->made)
        keep(invocation, invocation->made, 0);
    for (size_t i = 0; i < invocation->named_count; i++) {
        if (!changes(invocation->named_roles[i]))
            continue;
        keep(invocation, invocation->named[i], role_slot(row, invocation->named_roles[i]));
        if (invocation->has_stream && !(row->flags & ROW_OPERATION))
            invocation->named[i]->stream = invocation->stream;
    }
}

/* The program counts on a destructor's wait, also where that has been put off. The wait is the
 * turn of those that were put off before, since no queued request may wait for a host function. */
static void wait_as_destructor(struct job *job, bool is_put_off)
{
    struct held *overdue = held_take_overdue();
    job_pause(job);
    if (is_put_off)
        driver.cuCtxSynchronize();
    held_finish_overdue(overdue);
    job_resume(job);
}

/* Returns the call's result. Where its object lives on, the job no longer ends it. */
static uint64_t destroy(struct invocation *invocation)
{
    struct job *job = &invocation->job;
    struct object *object = objects_get(&worker.objects, job->ending);
    struct held *held = object->data;
    bool is_put_off = held_puts_off(held, invocation->callee);
    uint64_t result = is_put_off ? 0 : invoke(invocation);
    if (result) {
        job_revive(job->ending);
        job->ending = 0;
    } else {
        object->data = NULL;
        if (!is_put_off)
            held_free(held);
    }
    if (invocation->callee.row->flags & ROW_WAITS)
        wait_as_destructor(job, is_put_off);
    return result;
}

static void adopt_made(struct invocation *invocation)
{
    struct job *job = &invocation->job;
    job_created(job, KIND_DESCRIPTOR, &(uint64_t){0});
    if (job->result || job->codec.result)
        return;
    objects_get(&worker.objects, job->created)->data = invocation->made;
    invocation->made = NULL;
}

static uint64_t run(struct invocation *invocation)
{
    if (invocation->job.ending)
        return destroy(invocation);
    uint64_t result = invoke(invocation);
    if (invocation->callee.row->result == RESULT_STATUS && result)
        return result;
    take_effect(invocation);
    if (invocation->made)
        adopt_made(invocation);
    return result;
}

/* The program has long since been told that it succeeded, and the client counts on its effects. */
static void report_queued(struct invocation *invocation, int status)
{
    struct job *job = &invocation->job;
    const struct table_row *row = invocation->callee.row;
    if (!job_kept_error(job))
        diag("%s has failed with %s %d after it had returned, and the next wait fails; check its "
             "arguments",
             row->name, status ? "status" : "CUDA error", status ? status : (int)job->result);
    for (size_t i = 0; i < invocation->named_count; i++)
        if (changes(invocation->named_roles[i]))
            invocation->named[i]->spoiled = status ? status : row->table->failed;
    job->result = job->result ? job->result : QUEUED_FAILURE;
}

static void serve(struct invocation *invocation, unsigned major)
{
    struct job *job = &invocation->job;
    const struct table_row *row = invocation->callee.row;
    decode_in_turn(invocation);
    bool is_operation = row->flags & ROW_OPERATION, is_asked = job->request->wants_answer;
    bool shows_work = is_operation && invocation->has_results && is_asked;
    job->flags |= (is_operation ? CALL_STARTS : 0) |
                  (shows_work || (row->flags & ROW_WAITS) ? CALL_WAITS | CALL_PUBLISHES : 0);

    bool has_run =
        job_ready(job) && !(job->result = loading_find_function(major, &invocation->callee));
    uint64_t result = has_run ? run(invocation) : (uint64_t)invocation->refusal;
    int status = row->result == RESULT_STATUS ? (int)result : invocation->refusal;
    if (invocation->refusal && row->result == RESULT_STATUS)
        job->result = job->codec.result = CUDA_SUCCESS;
    /* A result may stand on a queued call that has failed. The error is left for the next wait. */
    if (shows_work && !job->result)
        job->result = job_kept_error(job);
    if (!is_asked && (status || job->result))
        report_queued(invocation, status);
    job_has_results(job);
    if (is_asked && !job->result)
        invocation_encode(invocation, result, has_run && (!status || (row->flags & ROW_ALWAYS)));
    if (status)
        job->flags |= CALL_SPEAKS;
}

void serve_remote_library_call(const struct service_request *request)
{
    struct invocation invocation;
    struct codec *codec = &invocation.job.codec;
    char name[TABLE_NAME_SIZE];
    uint8_t major = 0;
    uint64_t id = 0;
    memset(&invocation, 0, offsetof(struct invocation, blank_notes));
    job_begin(&invocation.job, request, CALL_CAPTURABLE);
    CODEC_VALUE(codec, name);
    CODEC_VALUE(codec, major);
    CODEC_VALUE(codec, id);
    if (!codec->result)
        codec->result = loading_find_row(name, id, &invocation.callee);
    if (!codec->result)
        serve(&invocation, major);
    forget_arguments(&invocation);
    job_end(&invocation.job);
}
