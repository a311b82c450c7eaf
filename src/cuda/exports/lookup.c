/* cuGetProcAddress, with the answers that NVIDIA's driver gives. */
#include "cuda/exports/exports.h"

#include <string.h>

#define DRIVER_VERSION 13000

_Thread_local bool api_per_thread_stream;

static size_t first_named(const char *name)
{
    size_t low = 0, high = api_export_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(api_exports[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static CUdriverProcAddressQueryResult find(const char *name, int version, bool per_thread,
                                           void **function)
{
    /* For each kind of default stream: does the call have that variant, and its newest fit. */
    bool exists[2] = {false, false};
    void *newest[2] = {NULL, NULL};
    for (size_t i = first_named(name); i < api_export_count; i++) {
        const struct api_export *entry = &api_exports[i];
        if (strcmp(entry->name, name) != 0)
            break;
        exists[entry->per_thread] = true;
        if (entry->since <= version)
            newest[entry->per_thread] = entry->function;
    }

    *function = newest[per_thread && exists[true]];
    if (*function)
        return CU_GET_PROC_ADDRESS_SUCCESS;
    return exists[false] ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                         : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus)
{
    const cuuint64_t known =
        CU_GET_PROC_ADDRESS_LEGACY_STREAM | CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    if (!symbol || !pfn || cudaVersion > DRIVER_VERSION || (flags & ~known))
        return CUDA_ERROR_INVALID_VALUE;

    CUdriverProcAddressQueryResult status =
        find(symbol, cudaVersion, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, pfn);
    if (symbolStatus)
        *symbolStatus = status;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags)
{
    CUresult result = cuGetProcAddress_v2(symbol, pfn, cudaVersion, flags, NULL);
    return result == CUDA_SUCCESS && !*pfn ? CUDA_ERROR_NOT_FOUND : result;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    if (!driverVersion)
        return CUDA_ERROR_INVALID_VALUE;
    *driverVersion = DRIVER_VERSION;
    return CUDA_SUCCESS;
}
