/* Devices and contexts. A context's handle holds its device in the low byte. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "null.h"

#define STACK_DEPTH 16
#define PRIMARY(device) ((CUcontext)(uintptr_t)(0x100 | (device)))

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    CUcontext current, below[STACK_DEPTH];
    int depth;
} thread;
static atomic_int retained[NULL_DEVICE_COUNT];

static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 48 * KIB,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 108,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
    [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 8,
};

static int attribute_value(CUdevice_attribute which)
{
    int value = (unsigned)which < ARRAY_SIZE(attributes) ? attributes[which] : 0;
    return value ? value : getenv("NULL_HAS_EVERY_FEATURE") != NULL;
}

void *null_handle(void)
{
    static _Atomic uintptr_t next = 0x10000;
    return (void *)atomic_fetch_add_explicit(&next, 0x100, memory_order_relaxed);
}

NOTHING(cuInit, unsigned flags)
ANSWER(cuDeviceGetCount, NULL_DEVICE_COUNT, int *out)
ANSWER(cuDeviceTotalMem, NULL_DEVICE_BYTES, size_t *out, CUdevice device)
ANSWER(cuDeviceGetUuid, ((CUuuid){{'n', 'u', 'l', 'l', [15] = (char)device}}), CUuuid *out,
       CUdevice device)
ANSWER(cuDeviceGetAttribute, attribute_value(which), int *out, CUdevice_attribute which,
       CUdevice device)

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    if (ordinal < 0 || ordinal >= NULL_DEVICE_COUNT)
        return CUDA_ERROR_INVALID_DEVICE;
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    snprintf(name, (size_t)length, "kerf null device");
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    retained[(unsigned)device % NULL_DEVICE_COUNT]++;
    *context = PRIMARY(device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    retained[(unsigned)device % NULL_DEVICE_COUNT]--;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    *flags = 0;
    *active = retained[(unsigned)device % NULL_DEVICE_COUNT] > 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *params, unsigned flags, CUdevice device)
{
    *context = (CUcontext)((uintptr_t)null_handle() | (uintptr_t)device);
    return cuCtxPushCurrent(*context);
}

CUresult cuCtxDestroy(CUcontext context)
{
    return context == thread.current ? cuCtxPopCurrent(NULL) : CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    thread.current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    if (thread.depth == STACK_DEPTH)
        return CUDA_ERROR_OUT_OF_MEMORY;
    thread.below[thread.depth++] = thread.current;
    thread.current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    if (context)
        *context = thread.current;
    thread.current = thread.depth ? thread.below[--thread.depth] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    *device = (CUdevice)((uintptr_t)thread.current & 0xff);
    return thread.current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

ANSWER(cuCtxGetCurrent, thread.current, CUcontext *out)
ANSWER(cuStreamGetCtx, thread.current, CUstream stream, CUcontext *out)
ANSWER(cuCtxGetLimit, which == CU_LIMIT_STACK_SIZE ? KIB : MIB, size_t *out, CUlimit which)
NOTHING(cuCtxSetLimit, CUlimit which, size_t value)
NOTHING(cuDevicePrimaryCtxReset, CUdevice device)
NOTHING(cuCtxSynchronize, void)
