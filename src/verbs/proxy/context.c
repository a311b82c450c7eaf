#include "verbs/proxy/context.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "verbs/proxy/completion_queue.h"
#include "verbs/proxy/objects.h"
#include "verbs/proxy/proxy.h"
#include "verbs/proxy/work_queue.h"
#include "verbs/warn.h"

/* A kernel cannot wake a thread, so an idle one naps, for a part of the time that it has idled. */
#define POLL_NS (200 * NS_PER_US)
#define NAP_MAX_NS NS_PER_MS
#define NAP_DIVISOR 8

static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list contexts = LIST_EMPTY_INIT(contexts);

static unsigned sweep(struct proxy_context *context)
{
    unsigned moved = 0;
    list_for_each (queue, &context->work_queues, struct work_queue, link)
        moved += work_queue_serve(queue);
    list_for_each (queue, &context->completion_queues, struct completion_queue, link)
        moved += completion_queue_serve(queue, &context->work_queues);
    return moved;
}

static void rest(struct proxy_context *context, uint64_t *idle_since)
{
    uint64_t now = clock_now_ns();
    *idle_since = *idle_since ? *idle_since : now;
    if (list_empty(&context->work_queues) && list_empty(&context->completion_queues)) {
        pthread_cond_wait(&context->changed, &context->lock);
    } else if (now - *idle_since < POLL_NS) {
        sched_yield();
    } else {
        struct timespec until =
            clock_timespec(now + min_u64((now - *idle_since) / NAP_DIVISOR, NAP_MAX_NS));
        pthread_cond_timedwait(&context->changed, &context->lock, &until);
    }
}

static void *serve(void *argument)
{
    struct proxy_context *context = argument;
    uint64_t idle_since = 0;
    pthread_mutex_lock(&context->lock);
    while (!context->stopping) {
        /* A mutex is not fair: a busy thread would take it back before anyone else woke. */
        if (atomic_load_explicit(&context->waiters, memory_order_relaxed))
            pthread_cond_wait(&context->changed, &context->lock);
        else if (sweep(context))
            idle_since = 0;
        else
            rest(context, &idle_since);
    }
    pthread_mutex_unlock(&context->lock);
    return NULL;
}

void context_pause(struct proxy_context *context)
{
    context->waiters++;
    pthread_mutex_lock(&context->lock);
    context->waiters--;
}

void context_resume(struct proxy_context *context)
{
    pthread_cond_signal(&context->changed);
    pthread_mutex_unlock(&context->lock);
}

static int start_thread(struct proxy_context *context)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&context->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);

    return -thread_start(&context->thread, "ibv-proxy", serve, context);
}

static struct proxy_context *create(struct ibv_context *device)
{
    struct proxy_context *context = malloc(sizeof *context);
    if (!context)
        return NULL;
    *context = (struct proxy_context){
        .public = {device, &proxy_operations},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work_queues = LIST_EMPTY_INIT(context->work_queues),
        .completion_queues = LIST_EMPTY_INIT(context->completion_queues),
    };
    int error = ibv_query_device(device, &context->limits);
    if (!error)
        error = start_thread(context);
    if (error) {
        free(context);
        return verbs_refuse(error, "the proxy cannot query the device, or start its thread");
    }
    list_append(&contexts, &context->link);
    return context;
}

static struct proxy_context *find(struct ibv_context *device)
{
    list_for_each (context, &contexts, struct proxy_context, link)
        if (context->public.context == device)
            return context;
    return NULL;
}

struct proxy_context *context_of(struct ibv_context *device)
{
    pthread_mutex_lock(&contexts_lock);
    struct proxy_context *context = find(device);
    pthread_mutex_unlock(&contexts_lock);
    return context ? context : verbs_refuse(EINVAL, "the extended context is closed");
}

/* A provider's create calls get only the plain context, so all opens of one share the same. */
static struct ibv_context_extend *proxy_open(struct ibv_context *device)
{
    pthread_mutex_lock(&contexts_lock);
    struct proxy_context *context = find(device);
    if (!context)
        context = create(device);
    if (context)
        context->opens++;
    pthread_mutex_unlock(&contexts_lock);
    return context ? &context->public : NULL;
}

int proxy_close(struct ibv_context_extend *public)
{
    struct proxy_context *context = CONTAINER_OF(public, struct proxy_context, public);
    pthread_mutex_lock(&contexts_lock);
    context_pause(context);
    bool last = context->opens == 1;
    bool busy =
        last && !(list_empty(&context->work_queues) && list_empty(&context->completion_queues));
    context->opens -= !busy;
    context->stopping = last && !busy;
    context_resume(context);

    if (last && !busy) {
        list_remove(&context->link);
        pthread_join(context->thread, NULL);
        pthread_cond_destroy(&context->changed);
        free(context);
    }
    pthread_mutex_unlock(&contexts_lock);
    return busy ? -EBUSY : 0;
}

const struct verbs_device_extend_ops proxy_provider = {.name = "proxy",
                                                       .alloc_context = proxy_open};
