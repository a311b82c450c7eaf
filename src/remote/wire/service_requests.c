/*
 * Starting requests in order. One thread at a time has the turn: it reads the connection and
 * executes what comes. Before it waits for long it passes the turn on, and becomes a spare
 * afterwards.
 */
#include <stdlib.h>

#include "base/futex.h"
#include "remote/wire/service_state.h"

#define WAITING_MAX 256
#define EAGER_PASSES 32
#define PINNED_MAX WIRE_WINDOW

struct job {
    struct list link;
    struct frame frame;
    struct block *block;
    /* For a batch that has started. Only the thread with the turn touches these. */
    struct batch_cursor cursor;
    bool started;
};

/* What this thread is executing. */
static _Thread_local struct {
    struct job *job;
    uint32_t function;
    /* Once it has stepped aside, the job is the next thread's, and this keeps its parameters. */
    struct block *kept;
} current;

static void pass_turn(struct service *service)
{
    service->turn_offered_by = NULL;
    service->turn_taken = false;
    pthread_cond_signal(&service->turn_free);
}

/* A small frame among notices would pin a whole block, which the window does not count. */
static bool keep_payload(struct job *job, struct inbox *inbox)
{
    if (inbox->pool.live <= PINNED_MAX)
        job->block = block_hold(inbox->block);
    else if ((job->block = block_new_exact(&inbox->pool, job->frame.size)))
        job->frame.payload = memcpy(job->block->bytes, job->frame.payload, job->frame.size);
    return job->block != NULL;
}

enum wire_fault service_enqueue(struct service *service, const struct frame *frame)
{
    struct job *job = malloc(sizeof *job);
    if (!job)
        return WIRE_UNAVAILABLE;
    *job = (struct job){.frame = *frame};
    if (!keep_payload(job, &service->channel.in)) {
        free(job);
        return WIRE_UNAVAILABLE;
    }
    list_append(&service->backlog, &job->link);
    channel_hold(&service->channel, frame);
    /* This request had to wait for the keeper's tick. Spare the next ones that. */
    if (service->turn_offered_by) {
        service->eager_passes = EAGER_PASSES;
        pass_turn(service);
    }
    return WIRE_OK;
}

static void finish_job(struct service *service, struct job *job)
{
    list_remove(&job->link);
    block_release(job->block);
    channel_release(&service->channel, &job->frame);
    free(job);
}

void service_clear_backlog(struct service *service)
{
    list_for_each (job, &service->backlog, struct job, link)
        finish_job(service, job);
}

static bool is_allowed(const struct service *service, uint32_t type)
{
    if (service->plain)
        return type >= WIRE_MALLOC && type <= WIRE_SYNC && type != WIRE_LAUNCH;
    return type >= WIRE_MALLOC && type <= WIRE_BATCH;
}

static void execute(struct service *service, const struct service_request *request)
{
    current.function = request->function;
    service->handlers->execute(service, request);
}

/* Executes a request frame, or prepares a batch. */
static void start_job(struct service *service, struct job *job)
{
    const struct frame *frame = &job->frame;
    struct service_request request = {.function = frame->type, .id = frame->id};
    bool is_batch = frame->type == WIRE_BATCH && !service->plain;
    request.wants_answer = !is_batch;
    job->started = true;
    if (!is_allowed(service, frame->type))
        service_refuse(service, &request, WIRE_UNKNOWN);
    else if (is_batch ? batch_decode(frame, &job->cursor) : request_decode(frame, &request))
        service_refuse(service, &request, WIRE_MALFORMED);
    else if (!is_batch)
        execute(service, &request);
}

/* Without the lock, so that a batch costs one locking and not one for each request. */
static void run_job(struct service *service, struct job *job)
{
    current.job = job;
    if (!job->started)
        start_job(service, job);
    while (current.job && job->cursor.left) {
        struct service_request request;
        batch_next(&job->cursor, &request);
        execute(service, &request);
    }
    current.job = NULL;
}

bool service_has_more(void)
{
    return current.job && current.job->cursor.left;
}

void service_skip_batch(void)
{
    if (current.job)
        current.job->cursor.left = 0;
}

static void end_after_input(struct service *service)
{
    struct channel *channel = &service->channel;
    enum wire_fault fault = channel->input_fault;
    bool has_id = fault != WIRE_TOO_SHORT || channel->in.has_header;
    if (fault)
        service_abort(service, has_id ? channel->in.frame.id : 0, fault, wire_fault_text(fault));
    channel_drain(channel, FUTEX_FOREVER);
    channel_fail(channel, "the client has closed the connection");
}

/* Returns when the session is over, or this thread has stepped aside and finished its request. */
static void take_turn(struct service *service)
{
    struct channel *channel = &service->channel;
    while (!channel->failed) {
        struct job *job = list_member(&service->backlog, service->backlog.next, 0);
        if (!job) {
            if (channel->input_ended)
                end_after_input(service);
            else
                channel_wait(channel, FUTEX_FOREVER);
            continue;
        }
        channel_touch(channel);
        channel_unlock(channel);
        run_job(service, job);
        channel_lock(channel);
        if (current.kept) {
            block_release(current.kept);
            current.kept = NULL;
            if (service->turn_offered_by != &current) {
                service->spare_threads++;
                return;
            }
            service->turn_offered_by = NULL;
        }
        finish_job(service, job);
    }
}

static void *work(void *argument)
{
    struct service *service = argument;
    struct channel *channel = &service->channel;
    channel_lock(channel);
    if (!service->started && service->handlers->start) {
        service->started = true;
        channel_touch(channel);
        channel_unlock(channel);
        service->handlers->start(service);
        channel_lock(channel);
    }
    while (!channel->failed) {
        if (service->turn_taken) {
            pthread_cond_wait(&service->turn_free, &channel->lock);
            continue;
        }
        service->turn_taken = true;
        service->spare_threads--;
        take_turn(service);
    }
    service->threads--;
    pthread_cond_broadcast(&service->over);
    channel_unlock(channel);
    return NULL;
}

int service_add_thread(struct service *service)
{
    pthread_t thread;
    int status = pthread_create(&thread, NULL, work, service);
    if (status)
        return -status;
    pthread_detach(thread);
    service->threads++;
    service->spare_threads++;
    return 0;
}

bool service_step_aside(struct service *service)
{
    /* A client may send these without waiting, and count on each to be done before the next. */
    bool keeps_order = current.function >= WIRE_MALLOC && current.function <= WIRE_LAUNCH;
    if (service->plain || keeps_order || !current.job)
        return current.kept != NULL;
    channel_lock(&service->channel);
    bool replaced = service->spare_threads ||
                    (service->threads <= WAITING_MAX && service_add_thread(service) == 0);
    if (replaced) {
        bool followed = current.job->cursor.left || service->backlog.prev != &current.job->link;
        current.kept = block_hold(current.job->block);
        current.job = NULL;
        service->turn_offered_by = &current;
        if (followed || service->eager_passes)
            pass_turn(service);
        if (!followed && service->eager_passes)
            service->eager_passes--;
    }
    channel_unlock(&service->channel);
    return replaced;
}
