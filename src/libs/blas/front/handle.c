#include <stdlib.h>

#include "libs/blas/front/routines.h"
#include "libs/blas/front/submit.h"

enum {
    WORKSPACE_ALIGNMENT = 256,
    MATH_MODE_BITS = 31
};

int handle_create(struct handle **handle)
{
    if (!handle)
        return BLAS_INVALID_VALUE;
    int status = blas_start();
    *handle = status ? NULL : calloc(1, sizeof **handle);
    return status || *handle ? status : BLAS_ALLOC_FAILED;
}

int handle_destroy(struct handle *handle)
{
    if (!handle)
        return BLAS_NOT_INITIALIZED;
    if (handle->scratch)
        blas_driver.cuMemFree_v2(handle->scratch);
    free(handle);
    return BLAS_SUCCESS;
}

int handle_set(struct handle *handle, enum handle_setting setting, int value)
{
    static const int most[HANDLE_SETTINGS] = {1, MATH_MODE_BITS, 1, INT32_MAX};
    if (!handle)
        return BLAS_NOT_INITIALIZED;
    if (value < 0 || value > most[setting])
        return BLAS_INVALID_VALUE;
    handle->settings[setting] = value;
    return BLAS_SUCCESS;
}

int handle_get(const struct handle *handle, enum handle_setting setting, int *value)
{
    return handle ? about_store(handle->settings[setting], value) : BLAS_NOT_INITIALIZED;
}

int handle_set_stream(struct handle *handle, CUstream stream)
{
    if (handle)
        handle->stream = stream;
    return handle ? BLAS_SUCCESS : BLAS_NOT_INITIALIZED;
}

int handle_get_stream(const struct handle *handle, CUstream *stream)
{
    if (handle && stream)
        *stream = handle->stream;
    return !handle ? BLAS_NOT_INITIALIZED : stream ? BLAS_SUCCESS : BLAS_INVALID_VALUE;
}

/* A workspace is an offer of memory, and no routine of ours needs any. */
int handle_set_workspace(const struct handle *handle, const void *workspace)
{
    if (!handle)
        return BLAS_NOT_INITIALIZED;
    return (uintptr_t)workspace % WORKSPACE_ALIGNMENT ? BLAS_INVALID_VALUE : BLAS_SUCCESS;
}
