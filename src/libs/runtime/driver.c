#include "libs/runtime/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/diag.h"

struct driver driver, driver_per_thread;

static bool loaded;
static cudaError_t init_result;
static atomic_bool ready;

static CUresult missing_call(void)
{
    return CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER;
}

// clang-format off
#define BLOCKING_CALLS(X)                                                                          \
    X(cuMemcpy) X(cuMemcpyHtoD_v2) X(cuMemcpyDtoH_v2) X(cuMemcpyDtoD_v2) X(cuMemcpy3D_v2)          \
    X(cuMemcpy3DPeer) X(cuMemsetD8_v2) X(cuMemsetD2D8_v2)
// clang-format on
#define PER_THREAD_NAME(symbol) #symbol "_ptds",
#define USE_PER_THREAD(symbol) driver_per_thread.symbol = per_thread.symbol;

static void load(void)
{
    static const char *const names[] = {RUNTIME_DRIVER_CALLS(CUDA_NAME) NULL};
    static const char *const per_thread_names[] = {BLOCKING_CALLS(PER_THREAD_NAME) NULL};
    struct {
        BLOCKING_CALLS(CUDA_MEMBER)
    } per_thread;
    loaded = cuda_open(CUDA_DRIVER, names, &driver, missing_call) &&
             cuda_open(CUDA_DRIVER, per_thread_names, &per_thread, missing_call);
    if (!loaded) {
        diag("no CUDA driver: %s; start the program with `kerf run`", dlerror());
        return;
    }
    driver_per_thread = driver;
    BLOCKING_CALLS(USE_PER_THREAD)
}

cudaError_t driver_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded ? cudaSuccess : cudaErrorInsufficientDriver;
}

static void initialise(void)
{
    init_result = driver_load();
    if (!init_result)
        init_result = DRIVER(cuInit, 0);
    atomic_store_explicit(&ready, !init_result, memory_order_release);
}

cudaError_t driver_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (LIKELY(atomic_load_explicit(&ready, memory_order_acquire)))
        return cudaSuccess;
    pthread_once(&once, initialise);
    return init_result;
}

/* With no driver the version stays 0, and that is no error. */
cudaError_t driver_version(int *version)
{
    return driver_load() ? cudaSuccess : DRIVER(cuDriverGetVersion, version);
}

cudaError_t runtime_version(int *version)
{
    *version = runtime_release;
    return cudaSuccess;
}

cudaError_t driver_entry_point(const char *name, void **function, unsigned release,
                               unsigned long long flags,
                               enum cudaDriverEntryPointQueryResult *status, bool per_thread)
{
    if (flags == cudaEnableDefault && per_thread)
        flags = cudaEnablePerThreadDefaultStream;
    cudaError_t error = DRIVER(cuGetProcAddress, name, function, (int)release, flags,
                               SAME_LAYOUT(CUdriverProcAddressQueryResult *, status));
    return error == cudaErrorSymbolNotFound ? cudaSuccess : error;
}
