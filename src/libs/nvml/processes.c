/* The processes that use a device. */
#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "base/clock.h"
#include "libs/nvml/library.h"

/* Sets `*count` to what is needed, and says whether the caller's array is that long. */
static nvmlReturn_t make_room(size_t needed, unsigned *count, const void *array)
{
    unsigned room = *count;
    *count = needed;
    if (needed > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    return needed && !array ? NVML_ERROR_INVALID_ARGUMENT : NVML_SUCCESS;
}

/* The first version of an entry is the start of the second. Every process of ours is a compute one.
 */
static nvmlReturn_t list(nvmlDevice_t device, bool compute, unsigned *count, void *entries,
                         size_t entry_size)
{
    READ_FIGURES_AND(compute, device, count);
    nvmlReturn_t result = make_room(compute ? figures.process_count : 0, count, entries);
    for (size_t i = 0; result == NVML_SUCCESS && i < *count; i++) {
        const struct nvml_process *process = &figures.processes[i];
        nvmlProcessInfo_v2_t entry = {process->pid, process->memory, UINT_MAX, UINT_MAX};
        memcpy((char *)entries + i * entry_size, &entry, entry_size);
    }
    return result;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `type` makes a declaration
#define LIST(name, type, compute)                                                                  \
    nvmlReturn_t name(nvmlDevice_t device, unsigned int *infoCount, type *infos)                   \
    {                                                                                              \
        return list(device, compute, infoCount, infos, sizeof *infos);                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define LISTS(kind, compute)                                                                       \
    LIST(nvmlDeviceGet##kind##RunningProcesses, nvmlProcessInfo_v1_t, compute)                     \
    LIST(nvmlDeviceGet##kind##RunningProcesses_v2, nvmlProcessInfo_v2_t, compute)                  \
    LIST(nvmlDeviceGet##kind##RunningProcesses_v3, nvmlProcessInfo_t, compute)

LISTS(Compute, true)
LISTS(Graphics, false)
LISTS(MPSCompute, false)

/* There is one sample for each process, and it is always the present one. */
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *utilization,
                                             unsigned int *processSamplesCount,
                                             unsigned long long lastSeenTimeStamp)
{
    /* A server's list has no device times, so it is not asked for. */
    READ_FIGURES(device, processSamplesCount);
    if (!utilization)
        *processSamplesCount = 0;
    nvmlReturn_t result = make_room(figures.process_count, processSamplesCount, utilization);
    if (!figures.process_count)
        return NVML_ERROR_NOT_FOUND;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    for (size_t i = 0; result == NVML_SUCCESS && i < figures.process_count; i++)
        utilization[i] = (nvmlProcessUtilizationSample_t){
            .pid = figures.processes[i].pid,
            .timeStamp = (now.tv_sec * NS_PER_S + now.tv_nsec) / NS_PER_US,
            .smUtil = figures.processes[i].busy_percent,
        };
    return result;
}
