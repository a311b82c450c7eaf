#include "soft/driver/code/native.h"

#include "soft/driver/code/module.h"
#include "soft/driver/core/extension.h"
#include "soft/engine/exec.h"

struct native_call {
    struct native_device device;
    struct context *context;
    void *ticket;
};

static const struct native_call *call_of(const struct native_device *device)
{
    return CONTAINER_OF(device, struct native_call, device);
}

/*
 * Whatever a kernel could touch. It stays mapped for the host: the arena always does, and freeing
 * host memory waits for this launch.
 */
static bool device_allows(const struct native_device *device, uint64_t address, uint64_t size,
                          bool writing)
{
    return exec_space_allows(call_of(device)->context->space, address, size,
                             writing ? EXEC_WRITE : EXEC_READ);
}

static void device_written(const struct native_device *device, uint64_t address, uint64_t size)
{
    observer_transfer(call_of(device)->ticket, address, 0, size);
}

static bool device_is_aborted(const struct native_device *device)
{
    return call_of(device)->context->aborted;
}

CUresult native_bind(CUlibrary handle, native_function *function)
{
    DRIVER_CALL();
    struct library *library = object_find(handle, OBJECT_LIBRARY);
    REQUIRE_OR(library, CUDA_ERROR_INVALID_HANDLE);
    library->native = function;
    return CUDA_SUCCESS;
}

CUresult native_run(native_function *function, const void *arguments, struct context *context,
                    void *ticket)
{
    struct native_call call = {
        {device_allows, device_written, device_is_aborted, queue_observer != NULL},
        context,
        ticket};
    driver_unlock();
    CUresult result = function(arguments, &call.device);
    driver_lock();
    return result;
}
