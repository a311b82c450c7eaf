/*
 * The compute limit's arithmetic. Each level's ledger keeps the time until which the tenant has
 * used up its share of a device: 1 ms of device time moves it by 10 ms under a limit of 10%. A
 * launch pays its predicted length ahead, and what it takes beyond the usual goes through
 * arrears.h. Lock-free between processes; within one, a thread at a time.
 */
#ifndef KERF_SHARE_COMPUTE_PACE_H
#define KERF_SHARE_COMPUTE_PACE_H

#include "base/clock.h"
#include "share/compute/arrears.h"
#include "share/tenant/tenant_state.h"

/* This process under the limits of one device. */
struct pace {
    struct tenant_device *device;
    struct pace_level {
        uint64_t private_ns; /* advances that the tenant's other processes do not see */
        uint64_t delayed_ns; /* how far overruns have ever put off its launches */
        struct arrears arrears;
    } levels[TENANCY_DEPTH];
};

/* What a launch, or a run of them, has paid and may use. The caller sets the first two. */
struct bill {
    struct overrun overrun;
    uint64_t usual_ns; /* what is left of the time that is no overrun */
    bool is_shared;    /* its advance is in the ledger */
    struct bill_level {
        uint64_t advance_ns; /* paid ahead, and not yet used */
        uint64_t level_at;   /* the level's delay at which the launch would have had no credit */
    } levels[TENANCY_DEPTH];
};

/* Up to `most_ns` of device time, somewhere between two moments. */
struct usage {
    uint64_t from, until, most_ns;
};

void pace_init(struct pace *pace, struct tenant_device *device);

/* Once before each launch: makes due what its key must repay of the arrears. */
void pace_take_instalment(struct pace *pace, const struct bill *bill);

/*
 * Unused time repays the arrears, and is otherwise lost beyond a small credit, and beyond
 * `excused_ns` that the caller has spent waiting for other tenants.
 */
void pace_expire_credit(struct pace *pace, uint64_t now, uint64_t excused_ns);

/* The most that is deferred at any level. */
uint64_t pace_deferred(const struct pace *pace);

/* When the next launch may start. */
uint64_t pace_due(const struct pace *pace);

/* Pays `advance_ns` for a launch, if that is due by `now`. */
bool pace_admit(struct pace *pace, struct bill *bill, uint64_t now, uint64_t advance_ns);
/* For a run, which was admitted with no advance, once it is known to hold `ns` of work. */
void pace_extend(struct pace *pace, struct bill *bill, uint64_t ns);

/* Charges for time in which the launch ran, less what the tenant's other work has covered. */
void pace_charge(struct pace *pace, struct bill *bill, struct usage usage);

enum bill_end {
    BILL_MEASURED,  /* what is left of the advance comes back */
    BILL_BY_NATURE, /* the same, and its key's overruns were no waits, so they fall due */
    BILL_LOST,      /* it cannot be measured, so the advance is its charge */
};
void pace_close(struct pace *pace, struct bill *bill, enum bill_end end);

void pace_count_wait(struct pace *pace, uint64_t ns);

bool pace_watched(const struct pace *pace, uint64_t now);

#endif
