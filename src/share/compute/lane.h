/* What the launching threads (governor.c, admission.c) and the monitors (monitor.c) share. */
#ifndef KERF_SHARE_COMPUTE_LANE_H
#define KERF_SHARE_COMPUTE_LANE_H

#include "share/compute/runs.h"
#include "share/compute/turns.h"

/* In a governor's `active`: the next launch must see to it that each device in use has a lane. */
#define LANES_WANTED (UINT64_C(1) << LEDGER_DEVICES)

/* This process on one device. Lanes share no lock, so one device never holds up another. */
struct lane {
    struct governor *governor;
    /* Futexes: to wake the monitor, and for it to say that it has looked, and that it has ended. */
    _Atomic uint32_t alarm, looks, ended;

    pthread_mutex_t lock; /* all below; taken before the tenant's lock */
    uint64_t next_look, probed_at;
    unsigned want_look;            /* threads that wait for the monitor */
    unsigned want_room, want_turn; /* threads that wait for launches to end, and for the turn */
    bool out_of_credit;            /* the last launch had to wait for the limit */
    uint64_t excused_ns;           /* the longest wait for a turn since then */
    uint64_t active_at;            /* when a launch was last in flight */
    struct meter meter;
    struct turns turns;
};

struct governor {
    _Atomic uint64_t active; /* a bit for each lane that is measured, and LANES_WANTED */
    struct tenant *tenant;
    struct governor_driver driver;
    atomic_bool stopping;
    int pid;
    pthread_mutex_t lock; /* adding lanes */
    struct lane *_Atomic lanes[LEDGER_DEVICES];
    struct runs runs;
};

/* With no lock held. */

/* Starts the lane and its monitor if need be. NULL after a message. */
struct lane *lane_of(struct governor *governor, struct tenant_device *device);
/* Hands over a span whose events are dealt with. `content` is NULL unless it is a run. */
void lane_submit(struct meter_span *span, const struct run_content *content,
                 enum span_outcome outcome);

/* With the lane's lock. */

bool lane_is_measured(const struct lane *lane, uint64_t now);

/*
 * How long launches have stayed in flight with none ending, if that is past all patience; or 0.
 * They may then be waiting for a later launch, or for the host, so that holding it back would be a
 * deadlock.
 */
uint64_t lane_stuck_for(const struct lane *lane, uint64_t now);

/* Waits until a launch has room in the queue, credit and the turn, and fills in its bill. */
void lane_admit(struct lane *lane, uint64_t key, bool is_run, struct bill *bill);

/* Brings the monitor's next look forward, if the lane needs that. */
void monitor_attend(struct lane *lane, uint64_t now);
/* Waits for the next look, which `hurry` asks for now, or until the deadline. Drops the lock. */
void monitor_await(struct lane *lane, bool hurry, uint64_t deadline_ns);

#endif
