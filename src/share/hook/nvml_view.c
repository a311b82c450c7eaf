/*
 * NVML, as a tenant sees it: its quota, its own use and its own processes. The real call comes
 * first, so that NVML still judges the handle and the arguments. Outside a tenant nothing changes.
 */
#include <stdlib.h>
#include <time.h>

#include "cuda/extension.h"
#include "share/hook/loader.h"
#include "share/hook/nvml_calls.h"
#include "share/hook/state.h"
#include "share/hook/wrap.h"

#define WRAP_NVML(name, parameters, arguments)                                                     \
    WRAP_IN(nvmlReturn_t, nvml_library, name, false, parameters, arguments)

static bool uuid_of(void *library, nvmlDevice_t device, uint8_t uuid[DEVICE_UUID_SIZE])
{
    char text[NVML_DEVICE_UUID_V2_BUFFER_SIZE] = "";
    return !NVML_OWN(library, nvmlDeviceGetUUID)(device, text, sizeof text) &&
           nvml_read_uuid(text, uuid);
}

/* With bad settings calls fail, and show nobody else's figures. */
static bool is_tenant(void)
{
    return !hook_join() || tenant_is_shared(hook.tenant);
}

/* Takes the real call's `result`, and gives the tenant's budget where the answer is to be replaced.
 */
static struct tenant_device *view_of(nvmlDevice_t device, nvmlReturn_t *result)
{
    if (*result || !is_tenant())
        return NULL;
    void *library = nvml_library.handle;
    uint8_t uuid[DEVICE_UUID_SIZE];
    nvmlMemory_t memory;
    unsigned index;
    struct tenant_device *budget = NULL;
    if (hook.started && uuid_of(library, device, uuid) &&
        !NVML_OWN(library, nvmlDeviceGetMemoryInfo)(device, &memory))
        budget = tenant_device(
            hook.tenant, uuid,
            NVML_OWN(library, nvmlDeviceGetIndex)(device, &index) ? -1 : (int)index, memory.total);
    *result = budget ? NVML_SUCCESS : NVML_ERROR_UNKNOWN;
    return budget;
}

static bool is_servers(void)
{
    const struct driver_extension *source =
        loader_find(nvml_library.handle, EXTENSION_SYMBOL, NULL);
    return source && source->is_remote;
}

/* As view_of. A server's figures are already those of a tenant, and stand unless a quota is set
 * here. */
static struct tenant_device *figures_of(nvmlDevice_t device, nvmlReturn_t *result)
{
    struct tenant_device *budget = view_of(device, result);
    if (!budget || tenant_memory_limit(budget) != UNLIMITED)
        return budget;
    return is_servers() ? NULL : budget;
}

static nvmlMemory_t tenants_memory(struct tenant_device *budget, uint64_t total, uint64_t available)
{
    struct tenant_memory memory = tenant_memory(budget);
    total = min_u64(total, memory.limit);
    available = min_u64(min_u64(available, memory.free), total - min_u64(total, memory.used));
    return (nvmlMemory_t){.total = total, .free = available, .used = memory.used};
}

WRAP_NVML(nvmlDeviceGetMemoryInfo, (nvmlDevice_t device, nvmlMemory_t *memory), (device, memory))
{
    nvmlReturn_t result = next(device, memory);
    struct tenant_device *budget = figures_of(device, &result);
    if (budget)
        *memory = tenants_memory(budget, memory->total, memory->free);
    return result;
}

/* The part of the quota that neighbours have left no room for shows as reserved. */
WRAP_NVML(nvmlDeviceGetMemoryInfo_v2, (nvmlDevice_t device, nvmlMemory_v2_t *memory),
          (device, memory))
{
    nvmlReturn_t result = next(device, memory);
    struct tenant_device *budget = figures_of(device, &result);
    if (budget) {
        nvmlMemory_t seen = tenants_memory(budget, memory->total, memory->free);
        uint64_t reserved = seen.total - min_u64(seen.total, seen.used + seen.free);
        *memory = (nvmlMemory_v2_t){memory->version, seen.total, reserved, seen.free, seen.used};
    }
    return result;
}

WRAP_NVML(nvmlDeviceGetUtilizationRates, (nvmlDevice_t device, nvmlUtilization_t *rates),
          (device, rates))
{
    nvmlReturn_t result = next(device, rates);
    struct tenant_device *budget = figures_of(device, &result);
    if (budget) {
        rates->gpu = tenant_utilisation(budget);
        rates->memory = (unsigned)min_u64(rates->memory, rates->gpu);
    }
    return result;
}

/* NVML has a struct for each version of each list. They are filled from this. */
struct listed {
    unsigned pid;
    uint64_t memory;
    unsigned utilisation;
    uint64_t time_us;
};

struct list_format {
    void (*store)(void *rows, size_t index, const struct listed *process);
    bool samples; /* a list of utilisations, which is "not found" where it is empty */
};

#define NO_INSTANCE UINT32_MAX
#define LIST_FORMAT(name, type, is_samples, ...)                                                   \
    static void store_##name(void *rows, size_t index, const struct listed *p)                     \
    {                                                                                              \
        ((type *)rows)[index] = (type){.pid = p->pid, __VA_ARGS__};                                \
    }                                                                                              \
    static const struct list_format name = {store_##name, is_samples};

LIST_FORMAT(info_v1, nvmlProcessInfo_v1_t, false, .usedGpuMemory = p->memory)
LIST_FORMAT(info_v2, nvmlProcessInfo_v2_t, false, .usedGpuMemory = p->memory,
            .gpuInstanceId = NO_INSTANCE, .computeInstanceId = NO_INSTANCE)
LIST_FORMAT(detail, nvmlProcessDetail_v1_t, false, .usedGpuMemory = p->memory,
            .gpuInstanceId = NO_INSTANCE, .computeInstanceId = NO_INSTANCE)
LIST_FORMAT(sample, nvmlProcessUtilizationSample_t, true, .timeStamp = p->time_us,
            .smUtil = p->utilisation)
LIST_FORMAT(sample_v1, nvmlProcessUtilizationInfo_v1_t, true, .timeStamp = p->time_us,
            .smUtil = p->utilisation)

/* Turns each process's device time into what it has gained since it was last listed. Gives the sum.
 */
static uint64_t keep_recent_time(const struct tenant_device *budget,
                                 struct tenant_process *processes, size_t count)
{
    uint64_t sum = 0;
    pthread_mutex_lock(&hook.nvml.lock);
    for (struct tenant_process *process = processes; process < processes + count; process++) {
        uint64_t key = (uintptr_t)budget ^ (uint64_t)process->pid << 40;
        uint64_t earlier = (uintptr_t)map_get(&hook.nvml.busy_ns, key);
        if (process->busy_ns)
            map_put(&hook.nvml.busy_ns, key, (void *)(uintptr_t)process->busy_ns);
        process->busy_ns -= min_u64(earlier, process->busy_ns);
        sum += process->busy_ns;
    }
    pthread_mutex_unlock(&hook.nvml.lock);
    return sum;
}

static void store_rows(struct tenant_device *budget, const struct list_format *format,
                       struct tenant_process *processes, size_t count, void *rows)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t time_us = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
    uint64_t busy_ns = format->samples ? keep_recent_time(budget, processes, count) : 0;
    unsigned whole = format->samples ? tenant_utilisation(budget) : 0;
    for (size_t index = 0; index < count; index++) {
        const struct tenant_process *process = &processes[index];
        unsigned part = busy_ns ? (unsigned)(whole * process->busy_ns / busy_ns) : 0;
        format->store(rows, index, &(struct listed){process->pid, process->memory, part, time_us});
    }
}

/* Follows NVML's protocol: `*count` is the room on the way in, and the number on the way out. */
static nvmlReturn_t list_processes(struct tenant_device *budget, const struct list_format *format,
                                   unsigned *count, void *rows)
{
    size_t room = rows ? min_u64(*count, tenant_processes(budget, NULL, 0) + 16) : 0;
    struct tenant_process *processes = calloc(room + 1, sizeof *processes);
    if (!processes)
        return NVML_ERROR_MEMORY;
    size_t found = tenant_processes(budget, processes, room);
    if (found <= room)
        store_rows(budget, format, processes, found, rows);
    free(processes);
    *count = (unsigned)found;
    if (!found && format->samples)
        return NVML_ERROR_NOT_FOUND;
    return found > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

/* `result` is what the real call said when it was given no room. */
static nvmlReturn_t tenants_list(nvmlDevice_t device, nvmlReturn_t result,
                                 const struct list_format *format, unsigned *count, void *rows)
{
    if (result == NVML_ERROR_INSUFFICIENT_SIZE || result == NVML_ERROR_NOT_FOUND ||
        result == NVML_ERROR_NOT_SUPPORTED)
        result = NVML_SUCCESS;
    struct tenant_device *budget = view_of(device, &result);
    if (budget && format)
        return list_processes(budget, format, count, rows);
    *count = 0;
    return result;
}

/* As for figures_of, a server's list stands unless a quota is set here. It has no samples. */
static bool keeps_list(nvmlDevice_t device, const struct list_format *format)
{
    nvmlReturn_t result = NVML_SUCCESS;
    return format && !format->samples && is_servers() && !figures_of(device, &result) && !result;
}

/*
 * The body of a list's wrapper. A tenant has only compute processes, so the other lists have no
 * format. The real call is given no room, so that it leaves no neighbour in the caller's buffer.
 */
#define LIST(call, format, count, rows)                                                            \
    if (!is_tenant())                                                                              \
        return call;                                                                               \
    nvmlReturn_t result = keeps_list(device, format) ? (call) : NVML_ERROR_NOT_SUPPORTED;          \
    if (result != NVML_ERROR_NOT_SUPPORTED)                                                        \
        return result;                                                                             \
    unsigned room = *(count);                                                                      \
    *(count) = 0;                                                                                  \
    result = (call);                                                                               \
    *(count) = room;                                                                               \
    return tenants_list(device, result, format, count, rows)

// NOLINTBEGIN(bugprone-macro-parentheses): `type` makes a declaration
#define WRAP_RUNNING(name, type, format)                                                           \
    WRAP_NVML(name, (nvmlDevice_t device, unsigned *count, type *rows), (device, count, rows))     \
    {                                                                                              \
        if (!count)                                                                                \
            return next(device, count, rows);                                                      \
        LIST(next(device, count, rows), format, count, rows);                                      \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define WRAP_RUNNING_VERSIONS(name, is_compute)                                                    \
    WRAP_RUNNING(name, nvmlProcessInfo_v1_t, (is_compute) ? &info_v1 : NULL)                       \
    WRAP_RUNNING(name##_v2, nvmlProcessInfo_v2_t, (is_compute) ? &info_v2 : NULL)                  \
    WRAP_RUNNING(name##_v3, nvmlProcessInfo_t, (is_compute) ? &info_v2 : NULL)

WRAP_RUNNING_VERSIONS(nvmlDeviceGetComputeRunningProcesses, true)
WRAP_RUNNING_VERSIONS(nvmlDeviceGetGraphicsRunningProcesses, false)
WRAP_RUNNING_VERSIONS(nvmlDeviceGetMPSComputeRunningProcesses, false)

WRAP_NVML(nvmlDeviceGetRunningProcessDetailList,
          (nvmlDevice_t device, nvmlProcessDetailList_t *list), (device, list))
{
    if (!list)
        return next(device, list);
    LIST(next(device, list), list->mode == 0 ? &detail : NULL, &list->numProcArrayEntries,
         list->procArray);
}

WRAP_NVML(nvmlDeviceGetProcessUtilization,
          (nvmlDevice_t device, nvmlProcessUtilizationSample_t *rows, unsigned *count,
           unsigned long long since_us),
          (device, rows, count, since_us))
{
    if (!count)
        return next(device, rows, count, since_us);
    LIST(next(device, *count ? rows : NULL, count, since_us), &sample, count, rows);
}

WRAP_NVML(nvmlDeviceGetProcessesUtilizationInfo,
          (nvmlDevice_t device, nvmlProcessesUtilizationInfo_t *list), (device, list))
{
    if (!list)
        return next(device, list);
    LIST(next(device, list), &sample_v1, &list->processSamplesCount, list->procUtilArray);
}
