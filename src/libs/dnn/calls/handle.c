/* Handles, each of which holds a stream, and the library's version. */
#include "libs/dnn/calls/call.h"
#include "libs/operation/operation.h"

/* That of the headers which the table is held against. */
static const int version[] = {9, 19, 0};

size_t cudnnGetVersion(void)
{
    return version[0] * 10000 + version[1] * 100 + version[2];
}

int cudnnGetProperty(int property, int *value)
{
    if (!value || (unsigned)property >= ARRAY_SIZE(version))
        return DNN_BAD("%d is no property, or there is no place for it", property);
    *value = version[property];
    return 0;
}

size_t cudnnGetCudartVersion(void)
{
    return CUDA_VERSION;
}

size_t cudnnGetMaxDeviceVersion(void)
{
    return 1210;
}

int cudnnCreate(void **handle)
{
    CUresult result = operation_start();
    return result ? DNN_FAIL(NOT_INITIALIZED, "the driver returned %d", result)
                  : store_create(STORE_HANDLE, handle);
}

/* NVIDIA's waits too, and programs read managed memory right after it. */
int cudnnDestroy(void *handle)
{
    int status = store_destroy(STORE_HANDLE, handle);
    if (handle && !status)
        operation_wait_for_context();
    return status;
}

int cudnnSetStream(void *handle, CUstream stream)
{
    return store_write(STORE_HANDLE, handle, &stream, sizeof stream);
}

int cudnnGetStream(void *handle, CUstream *stream)
{
    return stream ? store_peek(STORE_HANDLE, handle, stream, sizeof *stream) : DNN_NULL();
}

/* The library is of one piece, so its parts cannot differ in version. */
#define VERSION_CHECK(Part)                                                                        \
    int cudnn##Part##VersionCheck(void)                                                            \
    {                                                                                              \
        return 0;                                                                                  \
    }

VERSION_CHECK(Graph)
VERSION_CHECK(Ops)
VERSION_CHECK(Cnn)
VERSION_CHECK(Adv)
