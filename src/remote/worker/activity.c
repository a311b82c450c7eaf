#include "remote/worker/activity.h"

#include "base/clock.h"
#include "remote/calls/watcher.h"

#define ASK_EVERY_NS (10 * NS_PER_MS)
#define NO_EVENT ((void *)1)

static void publish(struct watcher *watcher);
static void tick(struct watcher *watcher);

static struct {
    struct watcher watcher;
    /* For the handle of each context that has had work: that of an event behind it, or NO_EVENT. */
    struct map contexts;
    uint64_t last_context;
    /* How much work had started when the first of those events was recorded. 0 without any. */
    uint64_t started_before_events;
    /* The rest is the watcher's own. */
    uint64_t asked_ns, started_then;
    bool has_told_busy;
} activity = {.watcher = {&worker.mirrors, publish, tick}};

int activity_start(void)
{
    return watcher_start(&activity.watcher);
}

/* Work runs in the context of its stream, which need not be the current one. */
static uint64_t context_of_work(const struct job *job)
{
    bool is_certain = job->context != CONTEXT_NONE && worker.objects.counts[KIND_CONTEXT] == 1;
    const struct object *stream = is_certain ? NULL : job_named(job, KIND_STREAM);
    return stream && stream->context ? stream->context : job->context;
}

void activity_note(const struct job *job)
{
    uint64_t context = context_of_work(job);
    if (context != activity.last_context && context != CONTEXT_NONE &&
        (map_get(&activity.contexts, context) || !map_put(&activity.contexts, context, NO_EVENT)))
        activity.last_context = context;
    if (worker.mirrors.count && !activity.watcher.is_on)
        watcher_switch(&activity.watcher, true);
}

static void publish(struct watcher *watcher)
{
    mirrors_publish(&worker.mirrors, PUBLISH_FOR_GRAPHS | PUBLISH_UNASKED);
}

/* An object like the client's own, so that it ends with its context. */
static struct object *record_event(const struct object *context)
{
    CUevent event;
    if (driver.cuCtxSetCurrent((CUcontext)context->value) ||
        driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING))
        return NULL;
    struct object model = {.kind = KIND_EVENT, .value = (uint64_t)event, .context = context->id};
    struct object *object = objects_add(&worker.objects, &model);
    if (!object)
        driver.cuEventDestroy_v2(event);
    else if (driver.cuCtxRecordEvent((CUcontext)context->value, event) == CUDA_ERROR_NOT_SUPPORTED)
        object->inactive = true;
    return object;
}

/* A driver before CUDA 12.5 cannot tell, so its work counts as running until a wait for all of it.
 */
static bool is_busy(struct map_slot *slot)
{
    const struct object *context = objects_get(&worker.objects, slot->key);
    const struct object *event = objects_get(&worker.objects, (uint64_t)slot->value);
    if (!event && (!context || !(event = record_event(context))))
        return false;
    slot->value = (void *)event->id;
    return event->inactive || driver.cuEventQuery((CUevent)event->value) == CUDA_ERROR_NOT_READY;
}

static void forget_events(void)
{
    map_for_each (slot, &activity.contexts) {
        struct object *event = objects_get(&worker.objects, (uint64_t)slot->value);
        if (event) {
            driver.cuEventDestroy_v2((CUevent)event->value);
            objects_drop(&worker.objects, event);
        }
        slot->value = NO_EVENT;
    }
    activity.started_before_events = 0;
}

/* Asking would spoil a capture, and the worker's lock keeps one from beginning meanwhile. */
static bool is_idle(void)
{
    bool is_known = !worker.mirrors.count || worker.finished == worker.started, is_running = false;
    if (worker.retired_count || (worker.objects.captures && !is_known))
        return false;
    if (!is_known) {
        if (!activity.started_before_events)
            activity.started_before_events = worker.started;
        map_for_each (slot, &activity.contexts)
            is_running |= is_busy(slot);
        driver.cuCtxSetCurrent(NULL);
        is_known = activity.started_before_events == worker.started;
    }
    if (is_running)
        return false;
    forget_events();
    if (is_known && worker.mirrors.count) {
        map_clear(&activity.contexts);
        activity.last_context = 0;
    }
    return is_known;
}

static void tell_client(bool is_running)
{
    uint8_t notice[4];
    wire_put32(notice, is_running);
    if (is_running != activity.has_told_busy)
        service_notify(worker.service, NOTICE_BUSY, notice, sizeof notice);
    activity.has_told_busy = is_running;
}

/* The watcher stays on between the steps of a loop, since waking it would cost each step a call. */
static void tick(struct watcher *watcher)
{
    uint64_t now = clock_now_ns();
    tell_client(true);
    if (now - activity.asked_ns < ASK_EVERY_NS || pthread_mutex_trylock(&worker.lock))
        return;
    bool stops = activity.started_then == worker.started && is_idle();
    activity.asked_ns = now;
    activity.started_then = worker.started;
    if (stops)
        watcher_switch(watcher, false);
    pthread_mutex_unlock(&worker.lock);
    if (stops) {
        publish(watcher);
        tell_client(false);
    }
}
