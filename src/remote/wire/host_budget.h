/*
 * How much of the server's own memory a tenant's workers hold, and may hold. It lies in memory that
 * they share with the server, which never takes an index or a size from it. Any thread.
 */
#ifndef KERF_REMOTE_WIRE_HOST_BUDGET_H
#define KERF_REMOTE_WIRE_HOST_BUDGET_H

#include <stdatomic.h>
#include <stdint.h>

/* Tells a worker "DESCRIPTOR:SLOT". */
#define HOST_BUDGET_VARIABLE "KERF_HOST_BUDGET"
/* As many as --max-clients can allow. Only those in use take memory. */
#define HOST_BUDGET_SLOTS UINT16_MAX

struct host_budget {
    /* The server's. */
    _Atomic uint64_t limit;
    _Atomic uint32_t slots_used;
    /* The last sum of `held`, for a check that costs one load. Each report corrects it. */
    _Atomic uint64_t total;
    /* In bytes. A worker writes its own slot, and the server clears it after the worker's end. */
    _Atomic uint64_t held[HOST_BUDGET_SLOTS];
};

/* A zeroed budget, and a descriptor that a worker can map. NULL with errno set. */
struct host_budget *host_budget_create(int *fd);
/* NULL on failure. */
struct host_budget *host_budget_map(int fd);

/* Sets a slot, and returns the new total. Of two that report at once, one sees both. */
uint64_t host_budget_report(struct host_budget *budget, unsigned slot, uint64_t bytes);

#endif
