/* The hook's life in a process: loading, the first CUDA call, fork and exit. */
#include "share/hook/state.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "cuda/extension.h"
#include "share/hook/loans.h"
#include "share/hook/nvml_calls.h"
#include "share/hook/wrap.h"
#include "share/swap/swap.h"

struct hook_state hook;
_Thread_local struct hook_thread hook_thread;

/* Outlives a fork, unlike the rest. */
static struct tenant *announced;

static void announce(void)
{
    announced = tenant_announce();
}

/* Another library's constructor may call CUDA before ours has run. */
static struct tenant *the_tenant(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, announce);
    return announced;
}

__attribute__((constructor)) static void on_load(void)
{
    int saved = errno;
    the_tenant();
    errno = saved;
}

__attribute__((destructor)) static void on_exit_of_process(void)
{
    if (announced)
        tenant_leave(announced);
}

/*
 * Other threads may have been anywhere at the fork, so nothing is freed or unlocked. The parent's
 * state is set aside, where a leak checker still finds it.
 */
static void start_afresh_in_child(void)
{
    static struct hook_state inherited __attribute__((used));
    loans_disown(hook.virtual_memory.files);
    if (hook.started)
        inherited = hook;
    hook = (struct hook_state){0};
    hook_thread.context = NULL;
    swap_after_fork();
    tenant_after_fork(announced);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh_in_child);
}

bool hook_join(void)
{
    static pthread_once_t watching = PTHREAD_ONCE_INIT;
    if (hook.started)
        return true;
    struct tenant *tenant = the_tenant();
    if (!tenant) {
        DIAG_ONCE("there is no memory to read the limits, so CUDA cannot be used");
        return false;
    }
    pthread_once(&watching, watch_forks);

    struct problem problem;
    if (tenant_join(tenant, &problem)) {
        DIAG_ONCE("%s", problem.text);
        return false;
    }
    pthread_mutex_lock(&hook.start_lock);
    if (!hook.started) {
        hook.tenant = tenant;
        hook.log_level = tenant_log_level(tenant);
        hook.started = true;
    }
    pthread_mutex_unlock(&hook.start_lock);
    return true;
}

static int utilisation(const uint8_t *uuid)
{
    return nvml_load() ? nvml_utilisation(uuid) : -1;
}

static struct tenant_device *budget_of(CUdevice ordinal)
{
    struct device *device;
    return device_get(ordinal, &device) ? NULL : device->budget;
}

/* Under the start lock, and once. */
static bool start_swap(const struct swap_host *host)
{
    const char *obstacle = hook.is_remote
                               ? "on a server, swap and idle are limits of the tenant's key"
                           : layer_address() ? "the checker needs its memory on the device"
                                             : NULL;
    if (!hook.has_swap_layer && (hook.has_swap_layer = swap_start(host, obstacle)))
        driver_route();
    return hook.has_swap_layer;
}

CUresult hook_start_slowly(void)
{
    if (!hook_join())
        return CUDA_ERROR_INVALID_VALUE;
    /* Drivers before 12.8 have only the first version. */
    __typeof__(cuEventElapsedTime) *elapsed_time = driver_symbol("cuEventElapsedTime_v2");
    const struct driver_extension *extension = driver_symbol(EXTENSION_SYMBOL);
    const char *blocking = environment_get(environ, "CUDA_LAUNCH_BLOCKING");
    const struct governor_driver calls = {
        .ctx_set_current = driver.cuCtxSetCurrent,
        .ctx_push_current = driver.cuCtxPushCurrent_v2,
        .ctx_pop_current = driver.cuCtxPopCurrent_v2,
        .event_create = driver.cuEventCreate,
        .event_destroy = driver.cuEventDestroy_v2,
        .event_record = driver.cuEventRecord,
        .event_query = driver.cuEventQuery,
        .event_elapsed_time = elapsed_time ? elapsed_time : driver.cuEventElapsedTime,
        .stream_query = driver.cuStreamQuery,
        .thread_exchange_stream_capture_mode = driver.cuThreadExchangeStreamCaptureMode,
        .utilisation = utilisation,
        .is_remote = extension && extension->version >= 2 && extension->is_remote,
        .launches_block = blocking && strtol(blocking, NULL, 10),
    };
    const struct swap_host host = {hook.tenant, driver_symbol, budget_of};
    CUresult failure = CUDA_ERROR_OUT_OF_MEMORY;
    swap_prepare(&host);
    pthread_mutex_lock(&hook.start_lock);
    if (!hook.governor) {
        hook.has_layer = layer_wraps("cuMemAlloc_v2");
        hook.is_remote = calls.is_remote;
        if (start_swap(&host))
            hook.governor = governor_create(hook.tenant, &calls);
        else
            failure = CUDA_ERROR_INVALID_VALUE;
    }
    pthread_mutex_unlock(&hook.start_lock);
    return hook.governor ? CUDA_SUCCESS : failure;
}

WRAP(cuInit, (unsigned flags), (flags))
{
    CUresult result = hook_start();
    return result ? result : next(flags);
}
