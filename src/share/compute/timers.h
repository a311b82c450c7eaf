/*
 * The events of one context, and their place on the host's clock. One thread at a time, with that
 * context current. All zero, but for `driver`, is a start.
 */
#ifndef KERF_SHARE_COMPUTE_TIMERS_H
#define KERF_SHARE_COMPUTE_TIMERS_H

#include "share/compute/driver.h"

struct timers {
    const struct governor_driver *driver;
    CUevent *spare;
    size_t spare_count, spare_room;
    /* A finished event, and our best idea of when it happened. */
    CUevent anchor;
    int64_t anchor_ns;
};

/* NULL where the driver gives none. */
CUevent timers_take(struct timers *timers);
/* `event` may be NULL. */
void timers_give(struct timers *timers, CUevent event);
/* Destroys the events that it holds, unless they are `gone` with their context. */
void timers_clear(struct timers *timers, bool gone);

/* False where the driver cannot tell. */
bool timers_between(const struct timers *timers, CUevent from, CUevent to, int64_t *ns);
/* When a finished event happened, which is known to lie between two moments. */
uint64_t timers_place(struct timers *timers, CUevent event, uint64_t earliest, uint64_t latest);
/* Gives back a finished event whose time is known. It may become the anchor. */
void timers_give_placed(struct timers *timers, CUevent event, uint64_t time);

#endif
