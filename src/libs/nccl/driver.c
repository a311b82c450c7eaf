#include "libs/nccl/driver.h"

#include "base/thread.h"
#include "libs/nccl/report.h"

#define FAILURE "nccl_failure"
#define FAILURE_TEXT                                                                               \
    ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry " FAILURE                      \
    "()\n{\n    trap;\n}\n"

struct nccl_driver driver;
static bool is_loaded;

static void load(void)
{
    static const char *const names[] = {NCCL_DRIVER_CALLS(CUDA_NAME) NULL};
    is_loaded = cuda_open(CUDA_DRIVER, names, &driver, NULL);
}

ncclResult_t driver_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!is_loaded)
        return REPORT(ncclUnhandledCudaError, "no driver; start the program with kerf run");
    return report_cuda(driver.cuInit(0), "cannot start the driver");
}

ncclResult_t driver_current(CUcontext *context)
{
    TRY(driver_start());
    CUresult status = driver.cuCtxGetCurrent(context);
    if (!status && !*context && !(status = driver.cuDevicePrimaryCtxRetain(context, 0)))
        status = driver.cuCtxSetCurrent(*context);
    return report_cuda(status, "cannot get a context");
}

struct visit driver_enter(CUcontext context)
{
    struct visit visit = {CU_STREAM_CAPTURE_MODE_RELAXED, driver.cuCtxPushCurrent_v2(context)};
    driver.cuThreadExchangeStreamCaptureMode(&visit.mode);
    return visit;
}

void driver_leave(struct visit visit)
{
    driver.cuThreadExchangeStreamCaptureMode(&visit.mode);
    if (!visit.status)
        driver.cuCtxPopCurrent_v2(&(CUcontext){0});
}

/* What it makes ends with the context, which is of no more use. */
static void *trap(void *context)
{
    CUmodule module;
    CUfunction kernel;
    CUstream stream = NULL;
    struct visit visit = driver_enter(context);
    bool has_failed = visit.status || driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (!has_failed && !driver.cuModuleLoadData(&module, FAILURE_TEXT) &&
        !driver.cuModuleGetFunction(&kernel, module, FAILURE))
        driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
    /* Twice, since a server tells of a launch that it has denied once, and that does not stick. */
    for (int i = 0; i < 2 && stream; i++)
        has_failed = driver.cuStreamSynchronize(stream);
    driver_leave(visit);
    return has_failed ? context : NULL;
}

/* On a thread of its own, since a host function may not call the driver. */
bool driver_fail_context(CUcontext context)
{
    pthread_t thread;
    void *failed = NULL;
    if (!thread_start(&thread, "kerf-nccl-fail", trap, context))
        pthread_join(thread, &failed);
    return failed;
}
