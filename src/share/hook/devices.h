/* The driver's devices, each tied to the tenant's budget for it. For driver wrappers, any thread.
 */
#ifndef KERF_SHARE_HOOK_DEVICES_H
#define KERF_SHARE_HOOK_DEVICES_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "share/hook/driver.h"

#define DEVICES_MAX 64

struct device {
    struct tenant_device *_Atomic budget; /* set in every device that is handed out */
    /* See rounding.h. Under the records' lock. */
    int64_t waste_bytes;
    struct heap *model;

    pthread_mutex_t lock; /* changes to all below; take it with door_lock */
    CUcontext primary;
    unsigned primary_retains;
    struct overhead *contexts;
    uint64_t overhead_bytes; /* charged for them */
    uint64_t context_bytes;  /* the size of the last one that could be measured */
    /* So that an allocation can tell without the lock that overhead_catch_up has nothing to do. */
    _Atomic(CUcontext) known_context;
    atomic_bool knows_primary, is_measured;
};

/* Each starts the hook if need be. An error is one that the program's call should return. */
CUresult device_get(CUdevice ordinal, struct device **device);
/* With no current context it gives the first device, and leaves the complaint to the driver. */
CUresult device_current(struct device **device);
CUresult device_of_stream(CUstream stream, struct device **device);

/*
 * Makes the stream's context current where it is not, until stream_leave is given the result.
 * `*context` gets the one that is then current, or NULL.
 */
bool stream_enter(CUstream stream, CUcontext *context);
void stream_leave(bool entered);

CUdevice device_ordinal(const struct device *device);

#define USE_UNKNOWN UINT64_MAX

/* The memory that all processes hold. It needs no context, but nvml_load before it. */
uint64_t device_used_by_all(const struct device *device);

#endif
