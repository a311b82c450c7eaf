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

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    return function ? function : (void *)missing_call;
}

static void *find_per_thread(void *library, const char *name)
{
    char variant[64];
    snprintf(variant, sizeof variant, "%s_ptds", name);
    return find(library, variant);
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        diag("no CUDA driver: %s; start the program with `kerf run`", dlerror());
        return;
    }

#define FIND(name) driver.name = find(library, #name);
    RUNTIME_DRIVER_CALLS(FIND)

    driver_per_thread = driver;
#define FIND_PER_THREAD(name) driver_per_thread.name = find_per_thread(library, #name)
    FIND_PER_THREAD(cuMemcpy);
    FIND_PER_THREAD(cuMemcpyHtoD_v2);
    FIND_PER_THREAD(cuMemcpyDtoH_v2);
    FIND_PER_THREAD(cuMemcpyDtoD_v2);
    FIND_PER_THREAD(cuMemcpy3D_v2);
    FIND_PER_THREAD(cuMemcpy3DPeer);
    FIND_PER_THREAD(cuMemsetD8_v2);
    FIND_PER_THREAD(cuMemsetD2D8_v2);

    /* A call that the driver lacks must not show in the program's next dlerror. */
    dlerror();
    loaded = true;
}

static bool driver_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded;
}

static void initialise(void)
{
    init_result = driver_load() ? DRIVER(cuInit, 0) : cudaErrorInsufficientDriver;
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
    return driver_load() ? DRIVER(cuDriverGetVersion, version) : cudaSuccess;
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
