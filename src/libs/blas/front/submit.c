#include "libs/blas/front/submit.h"

#include <dlfcn.h>
#include <pthread.h>

#include "base/diag.h"

/* Valid for any driver, and loud on one that does not know what the name means. */
static const char kernel_text[] = ".version 7.0\n.target sm_50\n.address_size 64\n"
                                  ".visible .entry " BLAS_KERNEL "(.param .align 8 .b8 task[240])\n"
                                  "{\n    trap;\n}\n";

struct blas_driver blas_driver;
static CUkernel kernel;

static void load(void)
{
    static const char *const names[] = {DRIVER_CALLS(CUDA_NAME) NULL};
    CUlibrary library;
    if (!cuda_open(CUDA_DRIVER, names, &blas_driver, NULL))
        diag("cuBLAS found no driver: %s; start the program with kerf run", dlerror());
    else if (!blas_driver.cuInit(0) &&
             !blas_driver.cuLibraryLoadData(&library, kernel_text, NULL, NULL, 0, NULL, NULL, 0))
        blas_driver.cuLibraryGetKernel(&kernel, library, BLAS_KERNEL);
}

enum blas_status blas_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    CUcontext context;
    bool failed = !kernel || blas_driver.cuCtxGetCurrent(&context) ||
                  (!context && (blas_driver.cuDevicePrimaryCtxRetain(&context, 0) ||
                                blas_driver.cuCtxSetCurrent(context)));
    return failed ? BLAS_NOT_INITIALIZED : BLAS_SUCCESS;
}

static bool take_scalar(const struct blas_task *task, const void *scalar, uint64_t *bits)
{
    *bits = task->flags & BLAS_DEVICE_SCALARS ? (uintptr_t)scalar : 0;
    if (scalar && !*bits)
        memcpy(bits, scalar, blas_type_size(blas_scalar_type(task->compute)));
    return scalar;
}

enum blas_status blas_submit(struct blas_task *task, const void *alpha, const void *beta,
                             CUstream stream)
{
    enum blas_status status = blas_check(task);
    if (status)
        return status;
    struct blas_shape result = blas_shape(task, BLAS_D);
    if (!task->batch || !result.rows || !result.columns)
        return BLAS_SUCCESS;
    if (!task->operands[BLAS_D].address ||
        (task->kind != BLAS_DOT && !take_scalar(task, alpha, &task->alpha)) ||
        (task->kind <= BLAS_GEMV && !take_scalar(task, beta, &task->beta)))
        return BLAS_INVALID_VALUE;

    void *arguments[] = {task};
    status = blas_start();
    if (!status && blas_driver.cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, stream,
                                              arguments, NULL))
        return BLAS_EXECUTION_FAILED;
    return status;
}
