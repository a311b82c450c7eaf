/* The driver's devices, each tied to the tenant's budget for it. For driver wrappers, any thread.
 */
#ifndef KERF_SHARE_HOOK_DEVICES_H
#define KERF_SHARE_HOOK_DEVICES_H

#include <stdatomic.h>
#include <stdbool.h>

#include "share/hook/driver.h"

#define DEVICES_MAX 64

struct device {
    struct tenant_device *_Atomic budget; /* set in every device that is handed out */
    atomic_bool context_charged;          /* --count-overhead has seen a context here */
    /* Under the lock of the contexts. */
    CUcontext primary;
    atomic_uint primary_retains;
};

/* Each starts the hook if need be. An error is one that the program's call should return. */
CUresult device_get(CUdevice ordinal, struct device **device);
/* With no current context it gives the first device, and leaves the complaint to the driver. */
CUresult device_current(struct device **device);
CUresult device_of_stream(CUstream stream, struct device **device);

/* Makes the stream's context current where it is not, until stream_leave is given the result. */
bool stream_enter(CUstream stream);
void stream_leave(bool entered);

CUdevice device_ordinal(const struct device *device);

#define USE_UNKNOWN UINT64_MAX

/* The memory that all processes hold. It needs no context, but it needs NVML, and is slow. */
uint64_t device_used_by_all(const struct device *device);

#endif
