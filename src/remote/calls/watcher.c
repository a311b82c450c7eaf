#include "remote/calls/watcher.h"

#include "base/clock.h"
#include "base/futex.h"
#include "base/thread.h"

#define LOOK_EVERY_NS (400 * NS_PER_US)
#define SWEEP_EVERY_NS (5 * NS_PER_MS)
/* Pauses, as multiples of the time spent. */
#define PAUSE_AFTER_SWEEP 50
#define PAUSE_AFTER_LOOK 4

static uint64_t own_cpu_ns(void)
{
    struct timespec spent;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
    return spent.tv_sec * NS_PER_S + spent.tv_nsec;
}

static void *watch(void *argument)
{
    struct watcher *watcher = argument;
    for (uint64_t sweep_ns = 0;;) {
        while (!watcher->is_on)
            futex_wait(&watcher->is_on, false, FUTEX_FOREVER);
        if (watcher->tick)
            watcher->tick(watcher);
        uint64_t start = own_cpu_ns();
        bool sweeps = clock_now_ns() >= sweep_ns || mirrors_have_flag(watcher->mirrors);
        if (sweeps)
            watcher->publish(watcher);
        uint64_t spent = own_cpu_ns() - start, now = clock_now_ns();
        if (sweeps)
            sweep_ns = now + max_u64(SWEEP_EVERY_NS, PAUSE_AFTER_SWEEP * spent);
        clock_sleep_until(now + max_u64(LOOK_EVERY_NS, PAUSE_AFTER_LOOK * spent));
    }
    return NULL;
}

int watcher_start(struct watcher *watcher)
{
    return thread_start(NULL, "kerf-mirrors", watch, watcher);
}

void watcher_switch(struct watcher *watcher, bool is_on)
{
    watcher->is_on = is_on;
    if (is_on)
        futex_wake_all(&watcher->is_on);
}
