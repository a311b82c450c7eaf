#include "share/hook/overhead.h"

#include <stdlib.h>

#include "share/hook/account.h"
#include "share/hook/nvml_calls.h"
#include "share/hook/rounding.h"
#include "share/hook/stacks.h"
#include "share/hook/state.h"
#include "share/swap/swap.h"

/* The bytes that one unit of a limit takes, or 0. Every thread that can be resident has a stack. */
static uint64_t unit_of(CUlimit limit, const struct device *device)
{
    int processors = 0, threads = 0;
    if (limit != CU_LIMIT_STACK_SIZE)
        return limit == CU_LIMIT_MALLOC_HEAP_SIZE || limit == CU_LIMIT_PRINTF_FIFO_SIZE;
    CUdevice ordinal = device_ordinal(device);
    driver.cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, ordinal);
    driver.cuDeviceGetAttribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                                ordinal);
    return (uint64_t)processors * (uint64_t)threads;
}

static uint64_t value_of(CUlimit limit)
{
    size_t value = 0;
    return driver.cuCtxGetLimit(&value, limit) ? 0 : value;
}

/* What all processes hold on the current context's device. */
static uint64_t use_now(void)
{
    size_t free_bytes = 0, total = 0;
    CUstreamCaptureMode mode = captures_relax();
    CUresult result = driver.cuMemGetInfo_v2(&free_bytes, &total);
    captures_restore(mode);
    return result ? USE_UNKNOWN : total - free_bytes;
}

static uint64_t growth_between(uint64_t before, uint64_t after)
{
    return before == USE_UNKNOWN || after == USE_UNKNOWN || after < before ? USE_UNKNOWN
                                                                           : after - before;
}

/*
 * No call gives a context's size. The current one's is at most the memory in use on the device that
 * the tenant does not account for. That includes the neighbours', so it is capped by what the
 * limits suggest.
 */
static uint64_t most_for_current(const struct device *device)
{
    uint64_t taken = use_now(), explained = tenant_memory(device->budget).used, limits = 0;
    if (taken == USE_UNKNOWN)
        return 0;
    for (CUlimit limit = CU_LIMIT_STACK_SIZE; limit <= CU_LIMIT_MALLOC_HEAP_SIZE; limit++)
        limits += size_multiply(value_of(limit), unit_of(limit, device));
    return min_u64(taken - min_u64(taken, explained), limits ? 2 * limits : GIB);
}

static uint64_t bytes_due(const struct device *device)
{
    uint64_t sum = 0, least_fixed = UINT64_MAX;
    for (const struct overhead *context = device->contexts; context; context = context->next) {
        uint64_t grown = 0;
        for (CUlimit limit = 0; limit < OVERHEAD_LIMITS; limit++)
            grown = size_add(grown, context->grown_bytes[limit]);
        sum = size_add(sum, size_add(context->fixed_bytes, size_round_up(grown, DRIVER_BLOCK)));
        least_fixed = min_u64(least_fixed, context->fixed_bytes);
    }
    return device->contexts && !tenant_counts_overhead(hook.tenant) ? sum - least_fixed : sum;
}

/* Brings the charge up to date. Returns the bytes that did not fit, and then changes nothing. */
static uint64_t settle(struct device *device, bool is_forced)
{
    uint64_t due = bytes_due(device), charged = device->overhead_bytes;
    if (due < charged)
        tenant_release(device->budget, charged - due);
    else if (is_forced)
        tenant_charge(device->budget, due - charged);
    else if (!account_make_room(device, due - charged))
        return due - charged;
    device->overhead_bytes = due;
    if (is_forced)
        tenant_note_peak(device->budget);
    return 0;
}

static struct overhead *find(const struct device *device, CUcontext handle)
{
    struct overhead *context = device->contexts;
    while (context && context->handle != handle)
        context = context->next;
    return context;
}

struct overhead *overhead_of_created(const struct device *device, CUcontext context)
{
    return context ? find(device, context) : NULL;
}

static bool is_worth_measuring(const struct device *device)
{
    return device->contexts || tenant_counts_overhead(hook.tenant);
}

/* Through a context that is there already, or else through NVML, which needs none. */
static uint64_t use_of(struct device *device)
{
    CUcontext other = !device->contexts          ? NULL
                      : device->contexts->handle ? device->contexts->handle
                                                 : device->primary;
    if (!other || driver.cuCtxPushCurrent_v2(other))
        return device_used_by_all(device);
    uint64_t used = use_now();
    driver.cuCtxPopCurrent_v2(&other);
    return used;
}

void overhead_prepare(void)
{
    if (tenant_counts_overhead(hook.tenant))
        nvml_load();
}

uint64_t overhead_before(struct device *device)
{
    return is_worth_measuring(device) ? use_of(device) : USE_UNKNOWN;
}

/* For the current context. A neighbour's free may hide its growth, so none is less than the last.
 */
static void measure(struct device *device, struct overhead *context, uint64_t growth)
{
    if (growth == USE_UNKNOWN && device->context_bytes)
        growth = device->context_bytes;
    context->fixed_bytes =
        min_u64(max_u64(growth, device->context_bytes), most_for_current(device));
    context->is_measured = true;
    if (growth != USE_UNKNOWN)
        device->context_bytes = context->fixed_bytes;
}

/* Even a charge of nothing lists the process among the device's users. */
static struct overhead *enlist(struct device *device, CUcontext handle)
{
    struct overhead *context = calloc(1, sizeof *context);
    if (!context)
        return NULL;
    context->handle = handle;
    context->next = device->contexts;
    device->contexts = context;
    device->knows_primary |= !handle;
    device->is_measured = false;
    tenant_charge(device->budget, 0);
    governor_expect(hook.governor, device->budget);
    return context;
}

CUresult overhead_add(const struct wrapped *entry, struct device *device, CUcontext handle,
                      bool is_primary, uint64_t before)
{
    if (is_primary && device->knows_primary)
        return CUDA_SUCCESS;
    bool measures = is_worth_measuring(device);
    uint64_t growth = before == USE_UNKNOWN ? before : growth_between(before, use_of(device));
    struct overhead *context = enlist(device, is_primary ? NULL : handle);
    if (!context)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (measures && !driver.cuCtxPushCurrent_v2(handle)) {
        measure(device, context, growth);
        driver.cuCtxPopCurrent_v2(&handle);
    }
    uint64_t lacking = settle(device, false);
    if (!lacking) {
        tenant_note_peak(device->budget);
        return CUDA_SUCCESS;
    }
    overhead_remove(device, context->handle);
    return account_refuse(entry, CALL_LOAD, device, lacking);
}

void overhead_remove(struct device *device, CUcontext handle)
{
    for (struct overhead **link = &device->contexts, *context; (context = *link);) {
        if (context->handle == handle) {
            *link = context->next;
            free(context);
        } else {
            link = &context->next;
        }
    }
    device->knows_primary &= handle != NULL;
    device->known_context = NULL;
    settle(device, true);
}

/* Under the lock. NULL without host memory. */
static struct overhead *catch_up(struct device *device, CUcontext handle)
{
    struct overhead *context = overhead_of_created(device, handle);
    bool measures = tenant_counts_overhead(hook.tenant);
    if (!context && !(context = find(device, NULL))) {
        measures |= device->contexts != NULL;
        context = enlist(device, NULL);
    }
    if (context && measures && !context->is_measured)
        measure(device, context, USE_UNKNOWN);
    settle(device, true);
    device->known_context = handle;
    device->is_measured = tenant_counts_overhead(hook.tenant);
    return context;
}

void overhead_catch_up(struct device *device, CUcontext context)
{
    if (!context)
        return;
    door_lock(&device->lock);
    catch_up(device, context);
    pthread_mutex_unlock(&device->lock);
}

/* Returns with the lock of `*device` held, unless it returns NULL. */
static struct overhead *lock_current(struct device **device)
{
    CUcontext handle = NULL;
    if (driver.cuCtxGetCurrent(&handle) || !handle || device_current(device))
        return NULL;
    door_lock(&(*device)->lock);
    struct overhead *context = catch_up(*device, handle);
    if (!context)
        pthread_mutex_unlock(&(*device)->lock);
    return context;
}

static uint64_t growth_at(struct overhead *context, const struct device *device, CUlimit limit,
                          uint64_t value)
{
    if (!context->first[limit])
        context->first[limit] = value_of(limit) + 1;
    if (limit == CU_LIMIT_STACK_SIZE)
        value = max_u64(value, context->graph_stack);
    return size_multiply(value - min_u64(value, context->first[limit] - 1), unit_of(limit, device));
}

/* Returns the bytes that did not fit, and then changes nothing. */
static uint64_t set_growth(struct overhead *context, struct device *device, CUlimit limit,
                           uint64_t bytes, bool is_forced)
{
    uint64_t before = context->grown_bytes[limit];
    context->grown_bytes[limit] = bytes;
    uint64_t lacking = settle(device, is_forced);
    if (lacking)
        context->grown_bytes[limit] = before;
    return lacking;
}

CUresult overhead_need_stack(const struct wrapped *entry, uint64_t bytes, enum stack_need need)
{
    struct device *device;
    struct overhead *context = lock_current(&device);
    if (!context)
        return CUDA_SUCCESS;
    const CUlimit limit = CU_LIMIT_STACK_SIZE;
    if (need == STACK_TAKEN && !context->first[limit])
        context->first[limit] = STACK_DEFAULT_BYTES + 1;
    uint64_t grown = max_u64(growth_at(context, device, limit, bytes), context->grown_bytes[limit]);
    uint64_t lacking = set_growth(context, device, limit, grown, need == STACK_TAKEN);
    if (!lacking && need == STACK_FOR_GRAPH)
        context->graph_stack = max_u64(context->graph_stack, bytes);
    pthread_mutex_unlock(&device->lock);
    return lacking ? account_refuse(entry, CALL_LAUNCH, device, lacking) : CUDA_SUCCESS;
}

/* A limit whose size is known is charged before it is set. Afterwards the driver has the last word.
 */
static CUresult set_sized(const struct wrapped *entry, struct overhead *context,
                          struct device *device, CUlimit limit, size_t value)
{
    __typeof__(cuCtxSetLimit) *next = entry->next;
    uint64_t before = context->grown_bytes[limit], after = growth_at(context, device, limit, value);
    uint64_t lacking = set_growth(context, device, limit, max_u64(before, after), false);
    /* A larger quota would not help, and the driver too would call it invalid. */
    if (lacking && limit == CU_LIMIT_STACK_SIZE && value > STACK_MOST_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    if (lacking)
        return account_refuse(entry, CALL_LOAD, device, lacking);
    CUresult result = next(limit, value);
    if (!result)
        after = max_u64(after, growth_at(context, device, limit, value_of(limit)));
    set_growth(context, device, limit, result ? before : after, true);
    return result;
}

/* What the device runtime reserves shows only in the device's memory, so it is undone if need be.
 */
static CUresult set_unsized(const struct wrapped *entry, struct overhead *context,
                            struct device *device, CUlimit limit, size_t value)
{
    __typeof__(cuCtxSetLimit) *next = entry->next;
    uint64_t old_value = value_of(limit), before = use_now(), grown = context->grown_bytes[limit];
    CUresult result = next(limit, value);
    uint64_t after = use_now();
    if (result || before == USE_UNKNOWN || after == USE_UNKNOWN)
        return result;
    if (value > old_value)
        grown += after - min_u64(after, before);
    else
        grown -= min_u64(grown, before - min_u64(before, after));
    uint64_t lacking = set_growth(context, device, limit, grown, false);
    if (!lacking)
        return CUDA_SUCCESS;
    next(limit, old_value);
    return account_refuse(entry, CALL_LOAD, device, lacking);
}

WRAP(cuCtxSetLimit, (CUlimit limit, size_t value), (limit, value))
{
    struct device *device;
    struct overhead *context = (unsigned)limit < OVERHEAD_LIMITS ? lock_current(&device) : NULL;
    if (!context)
        return next(limit, value);
    CUresult result = (limit <= CU_LIMIT_MALLOC_HEAP_SIZE ? set_sized : set_unsized)(
        entry, context, device, limit, value);
    stacks_forget();
    pthread_mutex_unlock(&device->lock);
    return result;
}
