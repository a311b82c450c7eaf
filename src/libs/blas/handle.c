#include "libs/blas/handle.h"

#include <libs/blas/calls.h>

#include "libs/operation/operation.h"
#include "libs/table/handles.h"

enum {
    WORKSPACE_ALIGNMENT = 256
};

static const struct {
    int initial, least, most;
} settings[BLAS_SETTINGS] = {
    [BLAS_POINTER_MODE] = {.most = 1},
    [BLAS_MATH_MODE] = {.most = 31},
    [BLAS_ATOMICS_MODE] = {.most = 1},
    [BLAS_SM_TARGET] = {.most = INT_MAX},
    [BLAS_EMULATION] = {.most = 2},
    [BLAS_SPECIAL_VALUES] = {.initial = 0xffff, .most = 0xffff},
    [BLAS_MANTISSA_CONTROL] = {.most = 1},
    [BLAS_MANTISSA_BITS] = {.most = INT_MAX},
    [BLAS_MANTISSA_OFFSET] = {.least = INT_MIN, .most = INT_MAX},
};

int blas_create(struct blas_handle **handle)
{
    if (!handle)
        return BLAS_INVALID_VALUE;
    *handle = NULL;
    if (operation_start())
        return BLAS_NOT_INITIALIZED;
    if (!(*handle = lt_new(LT_HANDLE, sizeof **handle)))
        return BLAS_ALLOC_FAILED;
    for (int i = 0; i < BLAS_SETTINGS; i++)
        (*handle)->settings[i] = settings[i].initial;
    return BLAS_SUCCESS;
}

int blas_destroy(struct blas_handle *handle)
{
    if (!handles_end(LT_HANDLE, handle))
        return BLAS_NOT_INITIALIZED;
    operation_wait_for_context();
    return BLAS_SUCCESS;
}

bool blas_is_live(const struct blas_handle *handle)
{
    return handles_is_live(LT_HANDLE, handle);
}

int blas_set(struct blas_handle *handle, enum blas_setting setting, int value)
{
    if (!blas_is_live(handle))
        return BLAS_NOT_INITIALIZED;
    if (value < settings[setting].least || value > settings[setting].most)
        return BLAS_INVALID_VALUE;
    handle->settings[setting] = value;
    return BLAS_SUCCESS;
}

int blas_get(const struct blas_handle *handle, enum blas_setting setting, int *value)
{
    if (!blas_is_live(handle))
        return BLAS_NOT_INITIALIZED;
    if (value)
        *value = handle->settings[setting];
    return value ? BLAS_SUCCESS : BLAS_INVALID_VALUE;
}

int cublasSetStream_v2(struct blas_handle *h, CUstream stream)
{
    if (!blas_is_live(h))
        return BLAS_NOT_INITIALIZED;
    h->stream = stream;
    return BLAS_SUCCESS;
}

int cublasGetStream_v2(struct blas_handle *h, CUstream *stream)
{
    if (!blas_is_live(h))
        return BLAS_NOT_INITIALIZED;
    if (stream)
        *stream = h->stream;
    return stream ? BLAS_SUCCESS : BLAS_INVALID_VALUE;
}

/* A workspace is an offer of memory, and no routine of ours needs any. */
int cublasSetWorkspace_v2(struct blas_handle *h, void *workspace, size_t size)
{
    if (!blas_is_live(h))
        return BLAS_NOT_INITIALIZED;
    return (uintptr_t)workspace % WORKSPACE_ALIGNMENT ? BLAS_INVALID_VALUE : BLAS_SUCCESS;
}
