/*
 * A process's view of its tenant: the memory budgets and the token bucket that it shares with the
 * tenant's other processes, and with the tenants that enclose it. Any thread, unless a call says
 * otherwise. No call waits for another process, and all leave errno alone.
 */
#ifndef KERF_SHARE_TENANT_TENANT_H
#define KERF_SHARE_TENANT_TENANT_H

#include "cuda/uuid.h"
#include "share/settings/settings.h"

struct tenant;
struct tenant_device;

/*
 * For the hook's constructor. Where limits are set, names the tenant in the environment, so that
 * children share it. Says nothing: tenant_join reports what is wrong. NULL without memory.
 */
struct tenant *tenant_announce(void);
/* Whether the settings now give this process a limit, or a tenant's name that others may limit. */
bool tenant_may_be_limited(void);

/*
 * Opens the ledgers; cheap once it has succeeded. The calls below need that. With no limit set, the
 * ledger is private and only counts. A failure is final, and gives the same problem each time.
 */
int tenant_join(struct tenant *tenant, struct problem *problem);

/* In the child of a fork. It holds nothing, its devices are void, and it must join again. */
void tenant_after_fork(struct tenant *tenant);

/* For the hook's destructor, joined or not: the last one out removes the ledger. */
void tenant_leave(struct tenant *tenant);

/* False where no limit or name is set, and the ledger only counts for this process. */
bool tenant_is_shared(const struct tenant *tenant);
enum log_level tenant_log_level(const struct tenant *tenant);
bool tenant_counts_overhead(struct tenant *tenant);
/* What a denied launch returns. */
int tenant_deny_code(const struct tenant *tenant);

/* Whether it matters which index tenant_device is given. */
bool tenant_limits_differ_by_device(struct tenant *tenant);

/*
 * The tenant's budget on a device; the same pointer for the same UUID, valid for ever. `index` is
 * the one that nvidia-smi shows; with -1 the lowest of the devices' limits applies. NULL after a
 * message. Call it for each device that gets a context, and keep the result. It does not list the
 * process as a user.
 */
struct tenant_device *tenant_device(struct tenant *tenant, const uint8_t uuid[DEVICE_UUID_SIZE],
                                    int index, uint64_t total_bytes);

/*
 * Reserve, then allocate, then release if that failed or once it is freed. What a process holds
 * when it dies comes back by itself. False where it does not fit, even without what dead processes
 * held. No system call unless it refuses.
 */
bool tenant_reserve(struct tenant_device *device, uint64_t bytes);
/*
 * Charges what the driver has taken already and cannot undo, over the limit if need be. Charging 0
 * bytes lists the process among the device's users.
 */
void tenant_charge(struct tenant_device *device, uint64_t bytes);
void tenant_release(struct tenant_device *device, uint64_t bytes);
/* Once memory that was reserved or charged is really held. A system call only at a new peak. */
void tenant_note_peak(struct tenant_device *device);
/* Counts a refusal that reached the program. */
void tenant_count_denial(struct tenant_device *device);

struct tenant_memory {
    uint64_t used;  /* by all of the tenant's processes */
    uint64_t limit; /* or UNLIMITED; it may exceed the device */
    uint64_t free;  /* what tenant_reserve would grant, or UNLIMITED */
};

/* Frees what the dead held first: one system call for each other process that holds memory. */
struct tenant_memory tenant_memory(struct tenant_device *device);
/* Its `limit` alone, with no system call. */
uint64_t tenant_memory_limit(struct tenant_device *device);

struct tenant_process {
    int pid; /* in the caller's pid namespace; where it is not visible there, in its own */
    uint64_t memory;
    uint64_t busy_ns; /* device time so far, while it was measured */
};

/* Fills in the live processes that use the device, and returns their number, even past `room`. */
size_t tenant_processes(struct tenant_device *device, struct tenant_process *processes,
                        size_t room);

/*
 * The tenant's part of the device's time in the last half second, in per cent. A tenant with no
 * compute limit is measured only while somebody asks, so the first answer may be 0.
 */
unsigned tenant_utilisation(struct tenant_device *device);

/*
 * Takes a token for a launch, or waits for one; false where the launch is denied. Pass 0 blocks for
 * a launch without a shape, such as a graph. `tokens`, unless NULL, gets what is left, or -1 with
 * no rate.
 */
bool tenant_take_token(struct tenant *tenant, uint64_t blocks, uint64_t threads_per_block,
                       double *tokens);

#endif
