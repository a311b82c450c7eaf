#include "share/hook/devices.h"

#include <unistd.h>

#include "base/diag.h"
#include "cuda/visible.h"
#include "share/hook/modules.h"
#include "share/hook/nvml_calls.h"
#include "share/hook/physical.h"
#include "share/hook/pools.h"
#include "share/hook/state.h"
#include "share/hook/wrap.h"

/* For a stand-in driver that does not say. */
#define ASSUMED_DEVICE_BYTES (1024 * GIB)

/* The second version tells the instances of a partitioned GPU apart. */
static CUuuid uuid_of(CUdevice ordinal)
{
    CUuuid uuid;
    if (driver.cuDeviceGetUuid_v2(&uuid, ordinal) && driver.cuDeviceGetUuid(&uuid, ordinal))
        uuid = (CUuuid){{(char)(ordinal + 1)}};
    return uuid;
}

/*
 * A limit for device N means the device that nvidia-smi shows as N. CUDA numbers them in its own
 * order, so NVML is asked where the answer matters.
 */
static int index_of(CUdevice ordinal, const uint8_t *uuid)
{
    int index = tenant_limits_differ_by_device(hook.tenant) && nvml_load() ? nvml_index(uuid) : -1;
    return index >= 0 ? index : visible_index(environment_get(environ, VISIBLE_VARIABLE), ordinal);
}

static __attribute__((noinline)) CUresult meet_device(CUdevice ordinal)
{
    size_t bytes = ASSUMED_DEVICE_BYTES;
    CUresult result = hook_start();
    if (!result)
        result = driver.cuDeviceTotalMem_v2(&bytes, ordinal);
    if (result && result != CUDA_ERROR_NOT_SUPPORTED)
        return result;
    if ((unsigned)ordinal >= DEVICES_MAX) {
        DIAG_ONCE("the hook serves %d devices, and device %d is past that; name fewer in "
                  "CUDA_VISIBLE_DEVICES",
                  DEVICES_MAX, ordinal);
        return CUDA_ERROR_INVALID_DEVICE;
    }

    CUuuid uuid = uuid_of(ordinal);
    const uint8_t *key = (const uint8_t *)uuid.bytes;
    struct tenant_device *budget = tenant_device(hook.tenant, key, index_of(ordinal, key), bytes);
    if (!budget)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (hook.devices_met++)
        modules_expect_reloads();
    hook.devices[ordinal].budget = budget;
    return CUDA_SUCCESS;
}

CUresult device_get(CUdevice ordinal, struct device **device)
{
    if (UNLIKELY((unsigned)ordinal >= DEVICES_MAX || !hook.devices[ordinal].budget)) {
        CUresult result = meet_device(ordinal);
        if (result)
            return result;
    }
    *device = &hook.devices[ordinal];
    return CUDA_SUCCESS;
}

CUresult device_current(struct device **device)
{
    CUdevice ordinal;
    return device_get(driver.cuCtxGetDevice(&ordinal) ? 0 : ordinal, device);
}

bool stream_enter(CUstream stream, CUcontext *context)
{
    CUcontext owner;
    if (driver.cuCtxGetCurrent(context))
        *context = NULL;
    if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD ||
        driver.cuStreamGetCtx(stream, &owner) || owner == *context ||
        driver.cuCtxPushCurrent_v2(owner))
        return false;
    *context = owner;
    return true;
}

void stream_leave(bool entered)
{
    CUcontext owner;
    if (entered)
        driver.cuCtxPopCurrent_v2(&owner);
}

CUresult device_of_stream(CUstream stream, struct device **device)
{
    CUcontext context;
    bool entered = stream_enter(stream, &context);
    CUresult result = device_current(device);
    stream_leave(entered);
    return result;
}

uint64_t device_used_by_all(const struct device *device)
{
    CUuuid uuid = uuid_of(device_ordinal(device));
    return nvml_used_bytes((const uint8_t *)uuid.bytes);
}

CUdevice device_ordinal(const struct device *device)
{
    return (CUdevice)(device - hook.devices);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `type` makes declarations
#define WRAP_SIZES(suffix, type)                                                                   \
    WRAP(cuDeviceTotalMem##suffix, (type * total, CUdevice ordinal), (total, ordinal))             \
    {                                                                                              \
        struct device *device;                                                                     \
        CUresult result = next(total, ordinal);                                                    \
        if (result || (result = device_get(ordinal, &device)))                                     \
            return result;                                                                         \
        *total = min_u64(*total, tenant_memory_limit(device->budget));                             \
        return CUDA_SUCCESS;                                                                       \
    }                                                                                              \
    WRAP(cuMemGetInfo##suffix, (type * free_bytes, type * total), (free_bytes, total))             \
    {                                                                                              \
        struct device *device;                                                                     \
        CUresult result = next(free_bytes, total);                                                 \
        if (result || (result = device_current(&device)))                                          \
            return result;                                                                         \
        pools_refresh();                                                                           \
        physical_review(true);                                                                     \
        struct tenant_memory memory = tenant_memory(device->budget);                               \
        if (free_bytes)                                                                            \
            *free_bytes = min_u64(*free_bytes, memory.free);                                       \
        if (total)                                                                                 \
            *total = min_u64(*total, memory.limit);                                                \
        return CUDA_SUCCESS;                                                                       \
    }
// NOLINTEND(bugprone-macro-parentheses)

WRAP_SIZES(_v2, size_t)
WRAP_SIZES(, unsigned)
