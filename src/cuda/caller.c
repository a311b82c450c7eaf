#include "cuda/caller.h"

#include <dlfcn.h>
#include <pthread.h>

#include "cuda/open.h"

#define DRIVER_CALLS(X)                                                                            \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxSetCurrent)                                                                             \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuInit)                                                                                      \
    X(cuLaunchKernel)                                                                              \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleLoadData)                                                                            \
    X(cuStreamCreate)                                                                              \
    X(cuStreamSynchronize)

#define TRAP_KERNEL "unsupported_library_operation"

static struct {
    DRIVER_CALLS(CUDA_MEMBER)
    void *library;
    const struct driver_extension *extension;
} driver;

static void load(void)
{
    static const char *const names[] = {DRIVER_CALLS(CUDA_NAME) NULL};
    driver.library = cuda_open(CUDA_DRIVER, names, &driver, NULL);
    driver.extension = driver.library ? dlsym(driver.library, EXTENSION_SYMBOL) : NULL;
}

static bool has_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return driver.library;
}

const struct driver_extension *caller_extension(uint32_t version)
{
    bool has_it = has_driver() && driver.extension && driver.extension->version >= version;
    return has_it ? driver.extension : NULL;
}

CUresult caller_start(void)
{
    return has_driver() ? driver.cuInit(0) : CUDA_ERROR_NO_DEVICE;
}

CUresult caller_take_context(void)
{
    if (!has_driver())
        return CUDA_ERROR_NO_DEVICE;
    CUcontext context;
    if (!driver.cuCtxGetCurrent(&context) && context)
        return CUDA_SUCCESS;
    CUresult result = caller_start();
    if (!result)
        result = driver.cuDevicePrimaryCtxRetain(&context, 0);
    return result ? result : driver.cuCtxSetCurrent(context);
}

/* The module and the stream end with the context, which is of no more use. */
void caller_fail_context(void)
{
    static const char text[] = ".version 7.0\n.target sm_50\n.address_size 64\n"
                               ".visible .entry " TRAP_KERNEL "()\n{\n    trap;\n}\n";
    CUmodule module;
    CUfunction trap;
    CUstream stream;
    if (!caller_take_context() && !driver.cuModuleLoadData(&module, text) &&
        !driver.cuModuleGetFunction(&trap, module, TRAP_KERNEL) &&
        !driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) &&
        !driver.cuLaunchKernel(trap, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL))
        driver.cuStreamSynchronize(stream);
}
