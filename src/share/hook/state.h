/*
 * Everything that the hook knows about this process. All zero is "nothing yet", which is also what
 * the child of a fork starts from: it owns none of its parent's device memory.
 *
 * Locks are taken in the order device, virtual memory, pools, records. The others are leaves.
 */
#ifndef KERF_SHARE_HOOK_STATE_H
#define KERF_SHARE_HOOK_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "share/compute/governor.h"
#include "share/hook/devices.h"
#include "share/hook/record_table.h"
#include "share/hook/records.h"
#include "share/tenant/tenant.h"

#define STACK_SLOT_BITS 12

struct hook_state {
    pthread_mutex_t start_lock;
    atomic_bool started; /* the next three are set */
    struct tenant *tenant;
    struct governor *_Atomic governor; /* NULL until a driver is there */
    enum log_level log_level;
    bool has_layer, is_remote, has_swap_layer; /* set before the governor */

    atomic_bool has_captured; /* some stream has begun a capture at some time */
    struct device devices[DEVICES_MAX];
    atomic_uint devices_met;

    struct {
        pthread_mutex_t lock;
        struct record_table by_key[RECORD_SPACES];
        struct map blocks; /* 2 MiB block -> the number of small allocations in it */
    } records;
    struct {
        pthread_mutex_t lock;
        struct pool *first;
        atomic_bool in_use; /* some pool is charged for something */
    } pools;
    struct {
        pthread_mutex_t lock;
        struct map by_handle, by_address;
        struct physical *shared; /* with other processes; see physical_review */
        atomic_bool any_shared;
        bool has_reviewer;
        uint64_t reviewed_at;
        struct loan_file *files;
    } virtual_memory;
    struct {
        pthread_mutex_t lock;
        struct map plans;
        atomic_bool any;
        atomic_bool may_allocate; /* some graph has been given an allocation node */
    } graphs;
    struct {
        pthread_mutex_t lock;
        struct map by_handle;
        struct map by_kernel; /* of libraries with large variables */
        bool may_reload;
        atomic_bool watch_launches;
    } libraries;
    struct {
        pthread_mutex_t lock;
        struct map created; /* every context that is not a primary one -> its device */
    } contexts;
    struct {
        pthread_mutex_t lock;
        struct map busy_ns; /* device and process -> its device time when last asked */
        struct nvml_calls *_Atomic calls;
        atomic_bool is_missing;
    } nvml;
    struct {
        atomic_bool any, any_large;
        _Atomic uintptr_t known[1 << STACK_SLOT_BITS]; /* see stacks.h */
    } stacks;
};

extern struct hook_state hook __attribute__((visibility("hidden")));

/* Joins the tenant. False where the settings or the ledger are bad; the cause is said once. */
bool hook_join(void);

/* The same for the driver's wrappers, with the governor too. */
CUresult hook_start_slowly(void);

static inline CUresult hook_start(void)
{
    return LIKELY(hook.governor) ? CUDA_SUCCESS : hook_start_slowly();
}

#endif
