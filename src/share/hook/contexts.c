/* The lock is held across the driver's calls, since a new context may get an old one's handle. */
#include "share/hook/contexts.h"

#include "share/hook/account.h"
#include "share/hook/modules.h"
#include "share/hook/pools.h"
#include "share/hook/state.h"

static void lock(void)
{
    pthread_mutex_lock(&hook.contexts.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&hook.contexts.lock);
}

/* The bytes that one unit of a limit takes. Every thread that can be resident has a stack. */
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

static uint64_t limit_bytes(CUlimit limit, const struct device *device)
{
    size_t value = 0;
    return driver.cuCtxGetLimit(&value, limit) ? 0 : size_multiply(value, unit_of(limit, device));
}

/*
 * No call gives a context's size. It is taken as the memory in use on the device that the tenant
 * does not account for. That includes the neighbours', so it is capped by what the limits suggest.
 */
static uint64_t current_context_bytes(const struct device *device)
{
    size_t free_bytes = 0, total = 0;
    if (driver.cuMemGetInfo_v2(&free_bytes, &total))
        return 0;
    uint64_t taken = total - free_bytes, explained = tenant_memory(device->budget).used;
    uint64_t limits = limit_bytes(CU_LIMIT_STACK_SIZE, device) +
                      limit_bytes(CU_LIMIT_MALLOC_HEAP_SIZE, device) +
                      limit_bytes(CU_LIMIT_PRINTF_FIFO_SIZE, device);
    return min_u64(taken - min_u64(taken, explained), limits ? 2 * limits : GIB);
}

static struct record context_record(struct device *device, CUcontext context, uint64_t bytes)
{
    return (struct record){.key = (uintptr_t)context,
                           .bytes = bytes,
                           .cost = bytes,
                           .device = device,
                           .context = context,
                           .space = RECORD_CONTEXT};
}

static bool is_charged(CUcontext context)
{
    struct record record;
    return records_find(RECORD_CONTEXT, (uintptr_t)context, &record);
}

/* Before a context is made. NVML's figure then tells the context from what neighbours hold. */
static uint64_t use_before(const struct device *device)
{
    return tenant_counts_overhead(hook.tenant) ? device_used_by_all(device) : USE_UNKNOWN;
}

static uint64_t growth_since(const struct device *device, uint64_t before)
{
    uint64_t after = before == USE_UNKNOWN ? USE_UNKNOWN : device_used_by_all(device);
    return after == USE_UNKNOWN || after < before ? USE_UNKNOWN : after - before;
}

/* Under the lock. Even a charge of nothing lists the process among the device's users. */
static CUresult charge_new(const struct wrapped *entry, struct device *device, CUcontext context,
                           uint64_t before)
{
    tenant_charge(device->budget, 0);
    if (!tenant_counts_overhead(hook.tenant) || is_charged(context) ||
        driver.cuCtxPushCurrent_v2(context))
        return CUDA_SUCCESS;
    uint64_t bytes = min_u64(growth_since(device, before), current_context_bytes(device));
    struct record record = context_record(device, context, bytes);
    driver.cuCtxPopCurrent_v2(&context);
    if (!account_make_room(device, record.cost))
        return account_refuse(entry, CALL_LOAD, device, record.cost);
    records_add(&record);
    device->context_charged = true;
    return CUDA_SUCCESS;
}

void context_charge_late(struct device *device, CUcontext context)
{
    if (!context)
        return;
    lock();
    if (!device->context_charged && !is_charged(context)) {
        struct record record = context_record(device, context, current_context_bytes(device));
        tenant_charge(device->budget, record.cost);
        records_add(&record);
    }
    device->context_charged = true;
    unlock();
}

static CUresult adopt(const struct wrapped *entry, CUresult result, CUcontext *context,
                      struct device *device, uint64_t before)
{
    if (result)
        return result;
    result = map_put(&hook.contexts.created, (uintptr_t)*context, device)
                 ? CUDA_ERROR_OUT_OF_MEMORY
                 : charge_new(entry, device, *context, before);
    if (result) {
        map_remove(&hook.contexts.created, (uintptr_t)*context);
        driver.cuCtxDestroy_v2(*context);
        *context = NULL;
    }
    return result;
}

#define WRAP_CREATE(name, parameters, arguments)                                                   \
    WRAP(name, parameters, arguments)                                                              \
    {                                                                                              \
        struct device *device;                                                                     \
        CUresult result = device_get(ordinal, &device);                                            \
        if (result)                                                                                \
            return result;                                                                         \
        uint64_t before = use_before(device);                                                      \
        lock();                                                                                    \
        result = adopt(entry, next arguments, context, device, before);                            \
        unlock();                                                                                  \
        return result;                                                                             \
    }

WRAP_CREATE(cuCtxCreate, (CUcontext * context, unsigned flags, CUdevice ordinal),
            (context, flags, ordinal))
WRAP_CREATE(cuCtxCreate_v2, (CUcontext * context, unsigned flags, CUdevice ordinal),
            (context, flags, ordinal))
WRAP_CREATE(cuCtxCreate_v3,
            (CUcontext * context, CUexecAffinityParam *affinities, int count, unsigned flags,
             CUdevice ordinal),
            (context, affinities, count, flags, ordinal))
WRAP_CREATE(cuCtxCreate_v4,
            (CUcontext * context, CUctxCreateParams *params, unsigned flags, CUdevice ordinal),
            (context, params, flags, ordinal))

static bool is_in_context(const struct record *record, const void *context)
{
    return record->context == context;
}

static void forget_events(CUcontext context)
{
    if (hook.governor && context)
        governor_forget_context(hook.governor, context);
}

static void give_back_context(CUcontext context)
{
    if (context)
        records_drop(is_in_context, context);
    map_remove(&hook.contexts.created, (uintptr_t)context);
    modules_expect_reloads();
    pools_refresh();
}

WRAP_BOTH(cuCtxDestroy, _v2, (CUcontext context), (context))
{
    lock();
    forget_events(context);
    CUresult result = next(context);
    if (!result)
        give_back_context(context);
    unlock();
    return result;
}

/* The old way to end a context, which PyCUDA still takes. It ends only with its last user. */
WRAP(cuCtxDetach, (CUcontext context), (context))
{
    CUcontext current = NULL;
    lock();
    forget_events(context);
    CUresult result = next(context);
    driver.cuCtxGetCurrent(&current);
    if (!result && current != context && map_get(&hook.contexts.created, (uintptr_t)context))
        give_back_context(context);
    unlock();
    return result;
}

/* A driver that does not say is judged by the calls that the hook has seen. */
static bool primary_is_active(const struct device *device)
{
    unsigned flags;
    int active;
    if (driver.cuDevicePrimaryCtxGetState(device_ordinal(device), &flags, &active))
        return device->primary_retains > 0;
    return active;
}

WRAP(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice ordinal), (context, ordinal))
{
    struct device *device;
    CUresult result = device_get(ordinal, &device);
    if (result)
        return result;
    uint64_t before = primary_is_active(device) ? USE_UNKNOWN : use_before(device);
    lock();
    result = next(context, ordinal);
    if (!result && (result = charge_new(entry, device, *context, before)))
        driver.cuDevicePrimaryCtxRelease_v2(ordinal);
    if (!result) {
        device->primary = *context;
        device->primary_retains++;
    }
    unlock();
    return result;
}

/* A green context has a handle of its own, but its memory is the primary context's. */
static bool is_in_primary(const struct record *record, const void *device)
{
    return record->device == device && !map_get(&hook.contexts.created, (uintptr_t)record->context);
}

/* NVIDIA's runtime can reach the primary context without a call that the hook sees. */
static CUcontext primary_of(struct device *device)
{
    CUdevice ordinal = device_ordinal(device);
    if (!device->primary && primary_is_active(device) &&
        !driver.cuDevicePrimaryCtxRetain(&device->primary, ordinal))
        driver.cuDevicePrimaryCtxRelease_v2(ordinal);
    return device->primary;
}

static CUresult end_primary(CUresult (*next)(CUdevice), CUdevice ordinal, bool resets)
{
    if ((unsigned)ordinal >= DEVICES_MAX || !hook.devices[ordinal].budget)
        return next(ordinal);
    struct device *device = &hook.devices[ordinal];
    lock();
    if (resets || device->primary_retains <= 1)
        forget_events(primary_of(device));
    CUresult result = next(ordinal);
    if (!result && !resets && device->primary_retains)
        device->primary_retains--;
    if (!result && (resets || !primary_is_active(device))) {
        records_drop(is_in_primary, device);
        device->context_charged = false;
        modules_expect_reloads();
        pools_refresh();
    }
    unlock();
    return result;
}

WRAP_BOTH(cuDevicePrimaryCtxRelease, _v2, (CUdevice ordinal), (ordinal))
{
    return end_primary(next, ordinal, false);
}

WRAP_BOTH(cuDevicePrimaryCtxReset, _v2, (CUdevice ordinal), (ordinal))
{
    return end_primary(next, ordinal, true);
}

/* Under the lock, for a context whose record is taken. */
static CUresult set_limit(const struct wrapped *entry, struct record *record, CUlimit limit,
                          size_t value)
{
    __typeof__(cuCtxSetLimit) *next = entry->next;
    uint64_t before = limit_bytes(limit, record->device);
    uint64_t after = size_multiply(value, unit_of(limit, record->device));
    uint64_t growth = after - min_u64(after, before);
    if (!account_make_room(record->device, growth))
        return account_refuse(entry, CALL_LOAD, record->device, growth);

    CUresult result = next(limit, value);
    uint64_t spare = result ? growth : min_u64(before - min_u64(before, after), record->cost);
    tenant_release(record->device->budget, spare);
    record->cost += growth - spare;
    return result;
}

WRAP(cuCtxSetLimit, (CUlimit limit, size_t value), (limit, value))
{
    struct device *device;
    CUcontext context = NULL;
    if (device_current(&device) || !tenant_counts_overhead(hook.tenant) ||
        driver.cuCtxGetCurrent(&context) || !context)
        return next(limit, value);
    context_charge_late(device, context);

    lock();
    struct record record = context_record(device, context, 0);
    records_take(RECORD_CONTEXT, record.key, &record);
    CUresult result = set_limit(entry, &record, limit, value);
    records_add(&record);
    unlock();
    return result;
}
