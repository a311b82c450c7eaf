#include "libs/runtime/context.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct device {
    int ordinal;
    /* The primary context while we hold a reference to it, else NULL. Set under the lock. */
    _Atomic(CUcontext) primary;
    /* Its handle, kept after a reset, since threads still have that as their current context. */
    _Atomic(CUcontext) handle;
};

static struct {
    pthread_mutex_t lock;
    struct device *all;
    int count;
    cudaError_t listing_result;
    /* The devices to try, in order, for a thread that has chosen none. Under the lock. */
    int *preferred;
    int preferred_count;
} devices = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The device whose primary context this thread used last, and the handle that it had then. */
static _Thread_local struct {
    struct device *device;
    CUcontext context;
} bound;

static cudaError_t list_devices(void)
{
    int count = 0;
    TRY(driver_init());
    TRY(DRIVER(cuDeviceGetCount, &count));
    if (count <= 0)
        return cudaErrorNoDevice;
    devices.all = calloc(count, sizeof *devices.all);
    devices.preferred = calloc(count, sizeof *devices.preferred);
    if (!devices.all || !devices.preferred)
        return cudaErrorMemoryAllocation;
    for (int i = 0; i < count; i++)
        devices.all[i].ordinal = devices.preferred[i] = i;
    devices.count = devices.preferred_count = count;
    return cudaSuccess;
}

static void list_devices_once(void)
{
    devices.listing_result = list_devices();
}

static cudaError_t devices_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_devices_once);
    return devices.listing_result;
}

static cudaError_t find_device(int ordinal, struct device **device)
{
    TRY(devices_init());
    if (ordinal < 0 || ordinal >= devices.count)
        return cudaErrorInvalidDevice;
    *device = &devices.all[ordinal];
    return cudaSuccess;
}

/* The device of which `context` is, or was, our primary context. NULL for any other context. */
static struct device *owner_of(CUcontext context)
{
    if (!context)
        return NULL;
    if (context == bound.context)
        return bound.device;
    for (int i = 0; i < devices.count; i++)
        if (devices.all[i].handle == context)
            return &devices.all[i];
    return NULL;
}

/* The device to try at `rank`, or NULL past the last. */
static struct device *preferred_device(int rank)
{
    pthread_mutex_lock(&devices.lock);
    struct device *device =
        rank < devices.preferred_count ? &devices.all[devices.preferred[rank]] : NULL;
    pthread_mutex_unlock(&devices.lock);
    return device;
}

static cudaError_t retain(struct device *device, CUcontext *context)
{
    *context = device->primary;
    if (*context)
        return cudaSuccess;

    cudaError_t error = cudaSuccess;
    pthread_mutex_lock(&devices.lock);
    *context = device->primary;
    if (!*context) {
        error = DRIVER(cuDevicePrimaryCtxRetain, context, device->ordinal);
        if (!error)
            device->primary = device->handle = *context;
    }
    pthread_mutex_unlock(&devices.lock);
    return error;
}

/* Gives up our reference, if we have one. */
static void release(struct device *device)
{
    if (atomic_exchange(&device->primary, NULL))
        driver.cuDevicePrimaryCtxRelease(device->ordinal);
}

static cudaError_t bind_device(struct device *device)
{
    CUcontext context;
    TRY(retain(device, &context));
    TRY(DRIVER(cuCtxSetCurrent, context));
    bound.device = device;
    bound.context = context;
    return cudaSuccess;
}

static cudaError_t bind_first_available(void)
{
    cudaError_t error = cudaErrorDevicesUnavailable;
    struct device *device;
    for (int rank = 0; error == cudaErrorDevicesUnavailable && (device = preferred_device(rank));
         rank++)
        error = bind_device(device);
    return error;
}

static __attribute__((noinline)) cudaError_t bind_slowly(void)
{
    CUcontext current;
    TRY(devices_init());
    TRY(DRIVER(cuCtxGetCurrent, &current));
    if (!current)
        return bound.device ? bind_device(bound.device) : bind_first_available();
    struct device *device = owner_of(current);
    return device ? bind_device(device) : cudaSuccess;
}

cudaError_t context_bind(void)
{
    const struct device *device = bound.device;
    CUcontext current;
    if (LIKELY(device && !driver.cuCtxGetCurrent(&current) && current &&
               current == atomic_load_explicit(&device->primary, memory_order_relaxed)))
        return cudaSuccess;
    return bind_slowly();
}

bool context_recover(cudaError_t error)
{
    if (error != cudaErrorContextIsDestroyed && error != cudaErrorDeviceUninitialized)
        return false;
    struct device *device = bound.device;
    if (!device || !device->primary)
        return false;

    unsigned flags;
    int active = true;
    pthread_mutex_lock(&devices.lock);
    driver.cuDevicePrimaryCtxGetState(device->ordinal, &flags, &active);
    if (!active)
        release(device);
    pthread_mutex_unlock(&devices.lock);
    return !active;
}

CUcontext context_current(void)
{
    CUcontext current = NULL;
    driver.cuCtxGetCurrent(&current);
    return current;
}

cudaError_t context_primary(int ordinal, CUcontext *context)
{
    struct device *device;
    TRY(find_device(ordinal, &device));
    return retain(device, context);
}

cudaError_t context_count_devices(int *count)
{
    TRY(devices_init());
    *count = devices.count;
    return cudaSuccess;
}

static cudaError_t current_device(struct device **device)
{
    TRY(devices_init());
    CUcontext current = context_current();
    *device = owner_of(current);
    if (*device)
        return cudaSuccess;
    if (!current) {
        *device = bound.device ? bound.device : preferred_device(0);
        return cudaSuccess;
    }
    int ordinal;
    TRY(DRIVER(cuCtxGetDevice, &ordinal));
    return find_device(ordinal, device);
}

cudaError_t context_get_device(int *ordinal)
{
    if (!ordinal)
        return cudaErrorInvalidValue;
    struct device *device;
    TRY(current_device(&device));
    *ordinal = device->ordinal;
    return cudaSuccess;
}

cudaError_t context_set_device(int ordinal)
{
    struct device *device;
    TRY(find_device(ordinal, &device));
    return bind_device(device);
}

cudaError_t context_prefer_devices(const int *ordinals, int count)
{
    TRY(devices_init());
    if (count < 0 || count > devices.count || (count && !ordinals))
        return cudaErrorInvalidValue;
    struct device *device;
    for (int i = 0; i < count; i++)
        TRY(find_device(ordinals[i], &device));

    pthread_mutex_lock(&devices.lock);
    devices.preferred_count = count ? count : devices.count;
    for (int i = 0; i < devices.preferred_count; i++)
        devices.preferred[i] = count ? ordinals[i] : i;
    pthread_mutex_unlock(&devices.lock);
    return cudaSuccess;
}

/* Host memory can always be mapped, so the driver's primary context has no flag for that. */
static cudaError_t set_flags(const struct device *device, unsigned flags)
{
    unsigned schedule = flags & cudaDeviceScheduleMask;
    if ((flags & ~cudaDeviceMask) || (schedule & (schedule - 1)))
        return cudaErrorInvalidValue;
    return DRIVER(cuDevicePrimaryCtxSetFlags, device->ordinal, flags & ~cudaDeviceMapHost);
}

cudaError_t context_set_flags(unsigned flags)
{
    struct device *device;
    TRY(current_device(&device));
    return set_flags(device, flags);
}

cudaError_t context_get_flags(unsigned *flags)
{
    struct device *device;
    int active;
    TRY(current_device(&device));
    CUcontext current = context_current();
    if (current && !owner_of(current))
        TRY(DRIVER(cuCtxGetFlags, flags));
    else
        TRY(DRIVER(cuDevicePrimaryCtxGetState, device->ordinal, flags, &active));
    *flags |= cudaDeviceMapHost;
    return cudaSuccess;
}

cudaError_t context_init_device(int ordinal, unsigned device_flags, unsigned flags)
{
    struct device *device;
    CUcontext context;
    TRY(find_device(ordinal, &device));
    if (flags & ~cudaInitDeviceFlagsAreValid)
        return cudaErrorInvalidValue;
    if (flags)
        TRY(set_flags(device, device_flags));
    return retain(device, &context);
}

cudaError_t context_reset(void)
{
    struct device *device;
    TRY(current_device(&device));
    pthread_mutex_lock(&devices.lock);
    cudaError_t error = DRIVER(cuDevicePrimaryCtxReset, device->ordinal);
    if (!error)
        release(device);
    pthread_mutex_unlock(&devices.lock);
    return error;
}

cudaError_t context_enable_peer(int ordinal, unsigned flags)
{
    CUcontext peer;
    TRY(context_primary(ordinal, &peer));
    if (peer == context_current())
        return cudaErrorInvalidDevice;
    return DRIVER(cuCtxEnablePeerAccess, peer, flags);
}

cudaError_t context_disable_peer(int ordinal)
{
    CUcontext peer;
    TRY(context_primary(ordinal, &peer));
    return DRIVER(cuCtxDisablePeerAccess, peer);
}
