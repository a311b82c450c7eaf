/*
 * The memory that contexts take by themselves: a fixed part, and what their stacks, heap and printf
 * buffer have grown by. All is charged but the fixed part of one context on each device, which only
 * --count-overhead adds. For driver wrappers, any thread.
 */
#ifndef KERF_SHARE_HOOK_OVERHEAD_H
#define KERF_SHARE_HOOK_OVERHEAD_H

#include "share/hook/devices.h"
#include "share/hook/wrap.h"

#define OVERHEAD_LIMITS (CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT + 1)

/* One context, in its device's list. Green contexts are part of the primary one. */
struct overhead {
    struct overhead *next;
    CUcontext handle; /* NULL for the primary context */
    bool is_measured;
    uint64_t fixed_bytes;
    uint64_t first[OVERHEAD_LIMITS]; /* a limit's value before it first changed, plus 1 */
    uint64_t grown_bytes[OVERHEAD_LIMITS];
    uint64_t graph_stack; /* for each thread; a graph may grow the stack to this at any time */
};

/* Before a context is made, with no lock held: loads NVML where its size is to come from there. */
void overhead_prepare(void);

/* These need the device's lock. */

/* NULL where the context is not one that the program has created. */
struct overhead *overhead_of_created(const struct device *device, CUcontext context);

/* Before a context is made: what overhead_add needs to tell its size. */
uint64_t overhead_before(struct device *device);
/* Charges for a new context, or refuses it. */
CUresult overhead_add(const struct wrapped *entry, struct device *device, CUcontext context,
                      bool is_primary, uint64_t before);
/* Gives back what a context has been charged. NULL is the primary one. */
void overhead_remove(struct device *device, CUcontext context);

/* These take it. */

/* Catches up with the current context, where the hook has not seen it start: after a reset, say. */
void overhead_catch_up(struct device *device, CUcontext context);

enum stack_need {
    STACK_FOR_LAUNCH,
    STACK_FOR_GRAPH,
    STACK_TAKEN, /* the driver has it already, so it cannot be refused */
};

/* Charges for the current context's stack to have `bytes` for each thread, or refuses that. */
CUresult overhead_need_stack(const struct wrapped *entry, uint64_t bytes, enum stack_need need);

#endif
