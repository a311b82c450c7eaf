/* What is behind tenant.h, for this folder and for compute/. */
#ifndef KERF_SHARE_TENANT_TENANT_STATE_H
#define KERF_SHARE_TENANT_TENANT_STATE_H

#include <pthread.h>

#include "share/ledger/ledger.h"
#include "share/settings/tenancy.h"
#include "share/tenant/tenant.h"

/* The atomic fields below are caches of the ledgers' limits; tenant_refresh keeps them current. */

struct tenant_level {
    _Atomic uint32_t revision;
    _Atomic uint64_t token_ns, size_ns, weight;
    atomic_bool prefill_pass;
    struct ledger ledger;
    struct limits limits; /* in force for this process */
};

/* A device in the ledger of one level. */
struct account {
    struct ledger_device *shared;
    unsigned number;
    _Atomic uint64_t memory_limit, compute_limit;
};

struct tenant_device {
    struct tenant *tenant;
    unsigned number; /* in tenant->devices */
    atomic_bool used;
    atomic_bool may_peak; /* a reservation has passed the peak */
    uint64_t reaped_at;
    uint8_t uuid[DEVICE_UUID_SIZE];
    uint64_t total_bytes;
    struct account accounts[TENANCY_DEPTH];
};

struct tenant {
    _Atomic unsigned depth; /* 0 until it has joined */
    atomic_bool has_rate, has_share, denies, counts_overhead;
    _Atomic int deny_code;
    struct tenant_level levels[TENANCY_DEPTH]; /* the outermost first */

    pthread_mutex_t lock; /* joining, refreshing, and all use of the ledgers' slots */
    _Atomic unsigned device_count;
    struct tenant_device *devices[LEDGER_DEVICES];
    int error;
    struct problem problem;
    struct tenancy tenancy;
    char root[PLACE_MAX];
    struct activity_places activity;
    struct hold hold;
};

void tenant_reload(struct tenant *tenant);

/* Takes up what `kerf set` has changed. Not under the lock. */
static inline void tenant_refresh(struct tenant *tenant)
{
    for (unsigned level = 0, depth = tenant->depth; level < depth; level++)
        if (UNLIKELY(tenant->levels[level].ledger.file->revision != tenant->levels[level].revision))
            tenant_reload(tenant);
}

/* Lists this process among the device's users. Under the lock. */
void tenant_mark_used(struct tenant_device *device);

/* Reads the settings anew, as the program may have set variables since it was loaded. */
int tenant_read_settings(struct tenant *tenant, struct problem *problem);

#endif
