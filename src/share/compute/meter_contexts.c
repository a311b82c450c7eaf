/* The contexts in which a meter has events, and what becomes of those when a context ends. */
#include <stdlib.h>

#include "share/compute/meter.h"

struct meter_context *meter_context_of(struct meter *meter, CUcontext handle)
{
    list_for_each (context, &meter->contexts, struct meter_context, link)
        if (context->handle == handle)
            return context;
    struct meter_context *context = malloc(sizeof *context);
    if (context) {
        *context = (struct meter_context){.handle = handle, .timers.driver = meter->driver};
        list_init(&context->running);
        list_append(&meter->contexts, &context->link);
    }
    return context;
}

void meter_context_release(struct meter_context *context)
{
    if (context->is_gone && !context->open)
        free(context);
}

static bool may_end(const struct meter *meter, const struct meter_context *context,
                    const struct governor_ending *ending)
{
    return ending->covers(ending, meter->pace.device, context->handle);
}

bool meter_is_using(const struct meter *meter, const struct governor_ending *ending)
{
    list_for_each (context, &meter->contexts, struct meter_context, link)
        if ((context->open || !list_empty(&context->running)) && may_end(meter, context, ending))
            return true;
    return false;
}

void meter_pause(struct meter *meter, const struct governor_ending *ending)
{
    list_for_each (context, &meter->contexts, struct meter_context, link) {
        if (!context->paused_by && may_end(meter, context, ending)) {
            context->paused_by = ending;
            timers_clear(&context->timers, false);
        }
    }
}

/* The driver either waited for the work or ended it, so the work may have run until now. */
static void drop(struct meter *meter, struct meter_context *context)
{
    context->is_gone = true;
    list_for_each (span, &context->running, struct meter_span, link)
        meter_abandon(span);
    timers_clear(&context->timers, true);
    /* A new context may be given the same handle. */
    meter->current = NULL;
    list_remove(&context->link);
    meter_context_release(context);
}

void meter_resume(struct meter *meter, const struct governor_ending *ending, bool has_ended)
{
    list_for_each (context, &meter->contexts, struct meter_context, link) {
        if (context->paused_by != ending)
            continue;
        context->paused_by = NULL;
        if (has_ended)
            drop(meter, context);
    }
}
