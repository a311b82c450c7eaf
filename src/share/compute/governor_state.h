/* What the launching threads (governor.c) and the monitor (monitor.c) share. */
#ifndef KERF_SHARE_COMPUTE_GOVERNOR_STATE_H
#define KERF_SHARE_COMPUTE_GOVERNOR_STATE_H

#include "share/compute/meter.h"
#include "share/compute/turns.h"

/* This process on one device. */
struct lane {
    struct governor *governor;
    unsigned want_room, want_turn; /* threads that wait for the monitor */
    bool out_of_credit;            /* the last launch had to wait for the limit */
    unsigned escapes;              /* launches let through since the device seemed stuck */
    uint64_t excused_ns;           /* the longest wait for a turn since then */
    uint64_t active_at;            /* when a launch was last in flight */
    struct meter meter;
    struct turns turns;
};

struct governor {
    atomic_bool active, stopping;
    struct tenant *tenant;
    struct governor_driver driver;
    /* Futexes: to wake the monitor, and for it to say that it has looked, and that it has ended. */
    _Atomic uint32_t alarm, looks, ended;

    pthread_mutex_t lock; /* all below; taken before the tenant's lock */
    int monitor_pid;      /* 0 until the monitor runs */
    uint64_t next_look;
    struct lane *lanes[LEDGER_DEVICES];
};

/* All of these need the lock. */

/* NULL without memory. */
struct lane *lane_of(struct governor *governor, struct tenant_device *device);
bool lane_is_measured(const struct lane *lane, uint64_t now);

/*
 * How long launches may stay in flight with none ending. After that they may be waiting for a later
 * launch, or for the host, and holding anything back could be a deadlock.
 */
uint64_t lane_patience(const struct lane *lane);
bool lane_is_stuck(const struct lane *lane, uint64_t now);

/* False after a message. */
bool monitor_start(struct governor *governor);
/* Brings the monitor's next look forward, if the lane needs that. */
void monitor_attend(struct lane *lane, uint64_t now);
/* Waits for the next look, which `hurry` asks for now, or until the deadline. Drops the lock. */
void monitor_await(struct governor *governor, bool hurry, uint64_t deadline_ns);

#endif
