/*
 * The thread that publishes while device work runs, so that a polled flag gets through without a
 * call. It looks at the small mirrors often, and at all of them as often as a fiftieth of its time
 * allows. While it is off, it sleeps for good.
 */
#ifndef KERF_REMOTE_CALLS_WATCHER_H
#define KERF_REMOTE_CALLS_WATCHER_H

#include "remote/calls/mirror.h"

struct watcher {
    struct mirrors *mirrors;
    /* These run on its thread. `tick` comes before each look, and may be NULL. */
    void (*publish)(struct watcher *watcher);
    void (*tick)(struct watcher *watcher);
    _Atomic uint32_t is_on;
};

/* 0 or a negative errno. */
int watcher_start(struct watcher *watcher);
/* Any thread, and also before the start. It never blocks. */
void watcher_switch(struct watcher *watcher, bool is_on);

#endif
