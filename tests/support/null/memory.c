/* Memory. Each thread counts addresses upwards, and takes back only its newest. */
#include <stdatomic.h>
#include <stdlib.h>

#include "null.h"

#define ALIGNMENT 512
#define THREAD_SPAN (UINT64_C(1) << 40)

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    CUdeviceptr newest, next, end;
} thread;

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    static _Atomic uint64_t next_span = 16 * THREAD_SPAN;
    if (!bytes || bytes > NULL_DEVICE_BYTES)
        return bytes ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    if (bytes > thread.end - thread.next) {
        thread.next = atomic_fetch_add(&next_span, THREAD_SPAN);
        thread.end = thread.next + THREAD_SPAN;
    }
    *address = thread.newest = thread.next;
    thread.next += align_up(bytes, ALIGNMENT);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    if (address && address == thread.newest)
        thread.next = address;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    const char *taken = getenv("NULL_CONTEXT_BYTES");
    *total_bytes = NULL_DEVICE_BYTES;
    *free_bytes = NULL_DEVICE_BYTES - (taken ? strtoull(taken, NULL, 0) : 0);
    return CUDA_SUCCESS;
}

/* The program itself touches host memory, so that is real. */
CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    return posix_memalign(pointer, 4 * KIB, bytes) ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **pointer, size_t bytes)
{
    return cuMemHostAlloc(pointer, bytes, 0);
}

CUresult cuMemFreeHost(void *pointer)
{
    free(pointer);
    return CUDA_SUCCESS;
}

NOTHING(cuMemHostRegister, void *pointer, size_t bytes, unsigned flags)
NOTHING(cuMemHostUnregister, void *pointer)
NOTHING(cuMemcpy, CUdeviceptr to, CUdeviceptr from, size_t bytes)
NOTHING(cuMemcpyHtoD, CUdeviceptr to, const void *from, size_t bytes)
NOTHING(cuMemcpyDtoH, void *to, CUdeviceptr from, size_t bytes)
NOTHING(cuMemcpyDtoD, CUdeviceptr to, CUdeviceptr from, size_t bytes)
NOTHING(cuMemcpyAsync, CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
NOTHING(cuMemcpyHtoDAsync, CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
NOTHING(cuMemcpyDtoHAsync, void *to, CUdeviceptr from, size_t bytes, CUstream stream)
NOTHING(cuMemcpyDtoDAsync, CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
NOTHING(cuMemsetD8, CUdeviceptr to, unsigned char value, size_t count)
NOTHING(cuMemsetD32, CUdeviceptr to, unsigned value, size_t count)
NOTHING(cuMemsetD8Async, CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
NOTHING(cuMemsetD32Async, CUdeviceptr to, unsigned value, size_t count, CUstream stream)

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment,
                             CUdeviceptr wanted, unsigned long long flags)
{
    *address = wanted;
    return wanted ? CUDA_SUCCESS : cuMemAlloc(address, min_u64(bytes, NULL_DEVICE_BYTES));
}

NOTHING(cuMemAddressFree, CUdeviceptr address, size_t bytes)
NOTHING(cuMemSetAccess, CUdeviceptr address, size_t size, const CUmemAccessDesc *to, size_t count)

/* Served, as its attributes may say, but there is no room unless the build asks for some. */
CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
#ifdef NULL_HAS_VIRTUAL_MEMORY
    *handle = (uintptr_t)null_handle();
    return CUDA_SUCCESS;
#else
    return CUDA_ERROR_OUT_OF_MEMORY;
#endif
}
