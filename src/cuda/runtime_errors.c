#include "cuda/runtime_errors.h"

#include "base/macros.h"
#include "cuda/error_lists.h"

static const struct error {
    cudaError_t code;
    const char *name;
    /* The name, split into words. */
    const char *words;
} errors[] = {
#define ROW(code, words) {code, #code, words},
    RUNTIME_ERRORS(ROW)
#undef ROW
};

/* For the errors whose name alone says too little. */
static const struct {
    cudaError_t code;
    const char *text;
} explanations[] = {
    {cudaSuccess, "no error"},
    {cudaErrorInvalidValue, "invalid argument"},
    {cudaErrorMemoryAllocation, "out of memory"},
    {cudaErrorInitializationError, "the driver could not be initialised in this process"},
    {cudaErrorCudartUnloading, "the process is exiting, and the driver has shut down"},
    {cudaErrorInvalidConfiguration, "invalid configuration: the device allows no such launch"},
    {cudaErrorInvalidSymbol, "invalid symbol: not the address of a device variable"},
    {cudaErrorInsufficientDriver, "the CUDA driver is missing or too old"},
    {cudaErrorDevicesUnavailable, "the device is busy or out of reach"},
    {cudaErrorInvalidDeviceFunction, "invalid device function: not the address of a kernel"},
    {cudaErrorNoDevice, "no CUDA device was found"},
    {cudaErrorInvalidDevice, "invalid device: there is none with this number"},
    {cudaErrorDeviceUninitialized, "the thread has no usable context"},
    {cudaErrorNoKernelImageForDevice, "the program holds no code that this device can run"},
    {cudaErrorInvalidPtx, "the program's PTX could not be compiled"},
    {cudaErrorNotReady, "not ready: earlier work is still running"},
    {cudaErrorIllegalAddress, "illegal memory access by a kernel"},
    {cudaErrorAssert, "an assert failed in a kernel"},
    {cudaErrorHardwareStackError, "a kernel overflowed or damaged its stack"},
    {cudaErrorLaunchFailure, "launch failure: a kernel failed, or its launch was denied"},
    {cudaErrorStreamCaptureUnsupported, "this call is not allowed during a stream capture"},
    {cudaErrorStreamCaptureInvalidated, "an earlier error spoilt the stream capture"},
    {cudaErrorStreamCaptureImplicit, "the default stream would wait for a stream being captured"},
    {cudaErrorUnknown, "unknown error"},
};

static const struct error *find(cudaError_t code)
{
    static const struct error unknown = {.name = "unrecognized error code",
                                         .words = "unrecognized error code"};
    for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
        if (errors[i].code == code)
            return &errors[i];
    return &unknown;
}

const char *runtime_error_name(cudaError_t error)
{
    return find(error)->name;
}

const char *runtime_error_text(cudaError_t error)
{
    for (size_t i = 0; i < ARRAY_SIZE(explanations); i++)
        if (explanations[i].code == error)
            return explanations[i].text;
    return find(error)->words;
}
