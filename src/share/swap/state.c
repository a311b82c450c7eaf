/* The layer's life in a process: its start, the devices that it meets, and fork. */
#include "share/swap/state.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "share/ledger/files.h"
#include "share/swap/keeper.h"
#include "share/tenant/tenant_state.h"

/* How long a first allocation waits for the keeper to tell the neighbours of it. */
#define ANNOUNCING_NS (500 * NS_PER_MS)

#define FRESH_STATE                                                                                \
    {                                                                                              \
        .contexts = LIST_EMPTY_INIT(swap.contexts),                                                \
        .spare_marks = LIST_EMPTY_INIT(swap.spare_marks),                                          \
        .captures = LIST_EMPTY_INIT(swap.captures), .arenas = LIST_EMPTY_INIT(swap.arenas),        \
        .dead_chunks = LIST_EMPTY_INIT(swap.dead_chunks),                                          \
    }

struct swap_state swap = FRESH_STATE;
struct swap_driver real;

static CUresult not_supported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* Threads that race here each ask the loader for themselves, as in the hook. */
void swap_prepare(const struct swap_host *host)
{
    static const char *const names[] = {SWAP_DRIVER_CALLS(CUDA_NAME)};
    void *functions[ARRAY_SIZE(names)];
    _Static_assert(sizeof functions == sizeof real, "one pointer for each name");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (!(functions[i] = host->driver_symbol(names[i])))
            functions[i] = not_supported;
    pthread_mutex_lock(&swap.lock);
    if (!real.cuCtxGetCurrent)
        memcpy(&real, functions, sizeof real);
    pthread_mutex_unlock(&swap.lock);
}

/* The outermost tenant that swaps takes those inside it along. */
static int open_roster(struct tenant *tenant, struct problem *problem)
{
    const struct tenancy *tenancy = &tenant->tenancy;
    int error = -ENOENT;
    if (tenancy->swap_ceiling == TOGGLE_OFF)
        return error;
    for (unsigned level = 0; error == -ENOENT && level < tenancy->depth; level++) {
        const struct settings *settings = &tenancy->levels[level];
        swap.level = level;
        if (tenancy->own.swap != TOGGLE_OFF || settings_swaps(settings))
            error = roster_open(&swap.roster, &tenant->levels[level].ledger, settings, problem);
    }
    if (!error)
        roster_bound_idle(swap.roster.file, tenancy->idle_ceiling);
    return error;
}

bool swap_start(const struct swap_host *host, const char *obstacle)
{
    struct problem problem;
    swap.host = *host;
    swap.is_bypassed = obstacle;
    int error = open_roster(host->tenant, &problem);
    if (error == -ENOENT)
        return true;
    if (!error && !obstacle && (void *)real.cuCtxRecordEvent == not_supported)
        obstacle = "swapping needs a driver for CUDA 12.5 or later";
    if (!error && obstacle) {
        diag("--swap has no effect in this process: %s", obstacle);
        roster_close(&swap.roster);
        return true;
    }
    if (!error)
        error = roster_join(&swap.roster, host->tenant->levels[swap.level].ledger.self, &problem);
    swap.is_on = !error;
    if (!error && (error = keeper_start()))
        problem_write(&problem, "cannot start the thread that swaps: %s", strerror(-error));
    if (!error)
        return true;
    DIAG_ONCE("%s", problem.text);
    swap.is_on = false;
    roster_close(&swap.roster);
    return false;
}

/* Other threads may have been anywhere, so the parent's state is only set aside. */
void swap_after_fork(void)
{
    static struct swap_state inherited __attribute__((used));
    if (!swap.host.tenant)
        return;
    if (swap.is_on && file_is(swap.roster.descriptor, swap.roster.inode))
        close(swap.roster.descriptor);
    if (swap.office)
        close(swap.office_socket);
    if (swap.office && swap.mailbox >= 0)
        close(swap.mailbox);
    keeper_after_fork();
    door_after_fork();
    inherited = swap;
    swap = (struct swap_state)FRESH_STATE;
}

void swap_bound_host_memory(bool (*admits)(uint64_t bytes))
{
    swap.admits_host_memory = admits;
}

static CUresult meet(CUdevice ordinal, struct swap_device *device)
{
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}};
    size_t granule;
    int serves_rdma = 0;
    if (!swap.host.tenant)
        return CUDA_ERROR_NOT_INITIALIZED;
    CUresult result =
        real.cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        DIAG_ONCE("device %d has no virtual memory management, which --swap needs", ordinal);
    if (result)
        return result;
    struct tenant_device *budget = swap.host.budget_of(ordinal);
    if (!budget)
        return CUDA_ERROR_INVALID_DEVICE;
    real.cuDeviceGetAttribute(&serves_rdma,
                              CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, ordinal);

    pthread_mutex_lock(&swap.lock);
    if (!device->budget) {
        device->ordinal = ordinal;
        device->number = budget->accounts[swap.is_on ? swap.level : 0].number;
        device->granule = granule;
        device->serves_rdma = serves_rdma;
        list_init(&device->here);
        list_init(&device->away);
        device->budget = budget;
    }
    pthread_mutex_unlock(&swap.lock);

    /* Memory that nobody is known to hold would make a neighbour's allocation fail. */
    keeper_wake();
    uint64_t deadline = clock_now_ns() + ANNOUNCING_NS;
    while (swap.is_on && !device->is_announced && clock_now_ns() < deadline)
        clock_sleep_until(clock_now_ns() + 100 * NS_PER_US);
    return CUDA_SUCCESS;
}

CUresult swap_device_get(CUdevice ordinal, struct swap_device **device)
{
    if (UNLIKELY((unsigned)ordinal >= SWAP_DEVICES))
        return CUDA_ERROR_INVALID_DEVICE;
    *device = &swap.devices[ordinal];
    return LIKELY((*device)->budget) ? CUDA_SUCCESS : meet(ordinal, *device);
}
