#include "libs/operation/operation.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/diag.h"
#include "cuda/caller.h"
#include "cuda/open.h"

#define DRIVER_CALLS(X)                                                                            \
    X(cuCtxSynchronize)                                                                            \
    X(cuLaunchKernel)                                                                              \
    X(cuLibraryGetKernel)                                                                          \
    X(cuLibraryLoadData)                                                                           \
    X(cuLibraryUnload)                                                                             \
    X(cuStreamCreate)                                                                              \
    X(cuStreamSynchronize)

/* The kernel's body never runs. */
#define KERNEL_TEXT                                                                                \
    ".version 7.0\n.target sm_50\n.address_size 64\n"                                              \
    ".visible .entry %s(.param .align 16 .b8 arguments[%zu])\n{\n    trap;\n}\n"

static struct {
    DRIVER_CALLS(CUDA_MEMBER)
} driver;
static native_binder *bind_native;

static void load(void)
{
    static const char *const names[] = {DRIVER_CALLS(CUDA_NAME) NULL};
    const struct driver_extension *extension = caller_extension(5);
    if (extension && cuda_open(CUDA_DRIVER, names, &driver, NULL))
        bind_native = extension->bind_native;
    if (!bind_native)
        diag("this library of kerf needs the software device; start the program with kerf run");
}

CUresult operation_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return bind_native ? caller_take_context() : CUDA_ERROR_NO_DEVICE;
}

/* Of two threads that get here at once, one gives its copy back. */
static CUresult make_kernel(struct operation *operation)
{
    char text[sizeof KERNEL_TEXT + 128];
    if (operation->size > OPERATION_SIZE_MAX ||
        snprintf(text, sizeof text, KERNEL_TEXT, operation->name, operation->size) >=
            (int)sizeof text)
        return CUDA_ERROR_INVALID_VALUE;
    CUlibrary library;
    CUresult result = driver.cuLibraryLoadData(&library, text, NULL, NULL, 0, NULL, NULL, 0);
    if (result)
        return result;
    CUkernel kernel, none = NULL;
    result = bind_native(library, operation->run);
    if (!result)
        result = driver.cuLibraryGetKernel(&kernel, library, operation->name);
    if (result || !atomic_compare_exchange_strong(&operation->kernel, &none, kernel))
        driver.cuLibraryUnload(library);
    return result;
}

CUresult operation_queue(struct operation *operation, const void *arguments, CUstream stream)
{
    CUresult result = operation_start();
    if (!result && !operation->kernel)
        result = make_kernel(operation);
    CUkernel kernel = operation->kernel;
    return result ? result
                  : driver.cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, stream,
                                          (void *[]){(void *)arguments}, NULL);
}

/* In a capture the wait fails and spoils it, so no graph is left with the caller's addresses. */
CUresult operation_finish(struct operation *operation, const void *arguments, CUstream stream)
{
    CUresult result = operation_queue(operation, arguments, stream);
    return result ? result : driver.cuStreamSynchronize(stream);
}

void operation_wait_for_context(void)
{
    if (bind_native)
        driver.cuCtxSynchronize();
}

static CUresult fail(const void *arguments, const struct native_device *device)
{
    return CUDA_ERROR_LAUNCH_FAILED;
}

/* The stream ends with the context, which is of no more use. */
void operation_fail_context(void)
{
    static struct operation failure = {.name = "unsupported_operation", .size = 1, .run = fail};
    CUstream stream;
    if (!operation_start() && !driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING))
        operation_finish(&failure, "", stream);
}

CUresult operation_check(const struct native_device *device, struct operand operand)
{
    if (!operand.count)
        return CUDA_SUCCESS;
    uint64_t size = 0;
    bool wraps = __builtin_mul_overflow(operand.count, operand.unit, &size) ||
                 operand.address + size < operand.address;
    bool is_misaligned = operand.address % operand.unit;
    if (!is_misaligned && !wraps &&
        device->allows(device, operand.address, size, operand.is_written))
        return CUDA_SUCCESS;
    diag("%s, %" PRIu64 " elements at 0x%" PRIx64 ", is %s; check its sizes and strides",
         operand.what, operand.count, operand.address,
         is_misaligned ? "misaligned" : "not all in device memory");
    return is_misaligned ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}
