#include "share/compute/timers.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"

/* Elapsed times are floats, and lose precision with distance. */
#define ANCHOR_LIFE_NS (200 * NS_PER_MS)
/*
 * The device's clock may drift by this much in an anchor's life. An anchor that is early is put
 * right by the next event on an idle stream, and one that is late is not, so each is set back.
 */
#define DRIFT_NS (20 * NS_PER_US)

CUevent timers_take(struct timers *timers)
{
    CUevent event = NULL;
    if (timers->spare_count)
        return timers->spare[--timers->spare_count];
    return timers->driver->event_create(&event, CU_EVENT_DEFAULT) ? NULL : event;
}

void timers_give(struct timers *timers, CUevent event)
{
    if (!event)
        return;
    if (ARRAY_RESERVE(timers->spare, timers->spare_room, timers->spare_count + 1))
        timers->driver->event_destroy(event);
    else
        timers->spare[timers->spare_count++] = event;
}

void timers_clear(struct timers *timers, bool gone)
{
    for (size_t i = 0; !gone && i < timers->spare_count; i++)
        timers->driver->event_destroy(timers->spare[i]);
    if (!gone && timers->anchor)
        timers->driver->event_destroy(timers->anchor);
    free(timers->spare);
    *timers = (struct timers){.driver = timers->driver};
}

bool timers_between(const struct timers *timers, CUevent from, CUevent to, int64_t *ns)
{
    float ms = 0;
    bool known = timers->driver->event_elapsed_time(&ms, from, to) == CUDA_SUCCESS;
    *ns = (int64_t)((double)ms * 1e6);
    return known;
}

uint64_t timers_place(struct timers *timers, CUevent event, uint64_t earliest, uint64_t latest)
{
    int64_t offset = 0;
    bool anchored = timers->anchor && timers_between(timers, timers->anchor, event, &offset);
    int64_t guess = anchored ? timers->anchor_ns + offset : 0;
    uint64_t time = min_u64(max_u64(guess > 0 ? (uint64_t)guess : 0, earliest), latest);
    if (anchored)
        timers->anchor_ns = (int64_t)time - offset;
    return time;
}

void timers_give_placed(struct timers *timers, CUevent event, uint64_t time)
{
    CUevent spare = event;
    if (!timers->anchor || (int64_t)time - timers->anchor_ns >= (int64_t)ANCHOR_LIFE_NS) {
        spare = timers->anchor;
        timers->anchor = event;
        timers->anchor_ns = (int64_t)(time - DRIFT_NS);
    }
    timers_give(timers, spare);
}
