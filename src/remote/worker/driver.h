/* The CUDA driver under the worker: whichever libcuda.so.1 the loader finds, through the hook. */
#ifndef KERF_REMOTE_WORKER_DRIVER_H
#define KERF_REMOTE_WORKER_DRIVER_H

#include <remote/calls/serve.h>

#include "cuda/extension.h"
#include "cuda/open.h"
#include "share/hook/layer.h"

#define DRIVER_OWN_CALLS(X)                                                                        \
    X(cuLaunchKernel) X(cuLibraryLoadData) X(cuMemcpy3DAsync_v2) X(cuMemsetD8Async)

struct driver {
    /* A call that the driver lacks returns CUDA_ERROR_NOT_SUPPORTED. */
    DRIVER_SYMBOLS(CUDA_MEMBER)
    /* The same past the hook, for the worker's own work, which is not the tenant's to pay for. */
    struct {
        DRIVER_OWN_CALLS(CUDA_MEMBER)
    } own;
    /* Write tracking sees what the device writes. It cannot see a GPU's DMA. */
    bool writes_like_host;
    /* NULL where the driver's IPC handles work by themselves. */
    const struct ipc_extension *ipc;
    /* NULL without a hook. */
    const struct hook_services *hook;
};

/* Never changes after driver_start, so any thread may read it. */
extern struct driver driver;

/*
 * Loads and initialises the driver, the first time; later it repeats that result. Device addresses
 * are steered into `arena`, unless that is empty. Call with the worker locked.
 */
CUresult driver_start(struct region arena);

#endif
