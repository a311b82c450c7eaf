/*
 * The swap layer, between the hook and the driver. It serves allocations from addresses that it
 * reserves, so the memory behind them can leave the device and come back. docs/swapping.md has the
 * design. Any thread.
 *
 * In a tenant that does not swap, it only asks idle neighbours for room when the device is full,
 * and opens the IPC handles of those that do.
 */
#ifndef KERF_SHARE_SWAP_SWAP_H
#define KERF_SHARE_SWAP_SWAP_H

#include "cuda/symbols.h"
#include "share/swap/door.h"
#include "share/tenant/tenant.h"

/* What the layer needs from the hook. */
struct swap_host {
    struct tenant *tenant;
    void *(*driver_symbol)(const char *symbol);
    /* The tenant's budget on a device, or NULL. Called with no lock held. */
    struct tenant_device *(*budget_of)(CUdevice ordinal);
};

/* Finds the driver's functions. It takes the loader's lock, so call it with no lock held. */
void swap_prepare(const struct swap_host *host);
/* Once, after that. `obstacle` is NULL, or why memory must stay. False after a message. */
bool swap_start(const struct swap_host *host, const char *obstacle);
/* In the child of a fork, which must start again. */
void swap_after_fork(void);

/*
 * Around the hook's and the layer's own calls, which must not spoil a capture: many do, from any
 * thread. After swap_prepare.
 */
CUstreamCaptureMode captures_relax(void);
void captures_restore(CUstreamCaptureMode mode);

struct swap_route {
    void *function;
    bool is_held; /* at the door, while memory is away */
    bool keeps_errno;
};

/* What the hook should call for `symbol`, where it would have called `next`. After swap_start. */
struct swap_route swap_route(const char *symbol, void *next);

/*
 * Before the quota refuses a call. Makes the waits that frees have put off during a capture, and is
 * true where that has lowered the tenant's charge.
 */
bool swap_reclaim(void);

/* Lets a server's worker bound the host memory further. `admits` is called from another thread. */
void swap_bound_host_memory(bool (*admits)(uint64_t bytes));

/*
 * A confined worker cannot connect to another, and passes a descriptor with each IPC handle. As in
 * struct ipc_extension, but the second is false, and the first -ENOENT, for a driver's handle.
 */
int swap_copy_ipc_file(const void *handle);
bool swap_point_at_ipc_file(void *handle, int file);

/* The hook tells of each context but the primary and green ones. False without memory. */
bool swap_context_made(CUcontext context, CUdevice device);
/*
 * Around each call that may end a context. With NULL for the handle it is the device's primary
 * context, together with the green ones. For one green context the device is -1.
 */
void swap_ending_begin(void);
void swap_ending_finish(CUcontext handle, CUdevice device, bool has_ended);

#endif
