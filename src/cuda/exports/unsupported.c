/* Saying no. */
#include "cuda/exports/exports.h"

#include <dlfcn.h>
#include <string.h>

#include "base/diag.h"
#include "cuda/advice.h"

/* Lock-free, so that it is safe in a forked child. Past the table's end everything is new. */
static bool first_time(const void *what)
{
    static _Atomic(const void *) seen[2048];
    for (size_t i = 0; i < ARRAY_SIZE(seen); i++) {
        const void *holder = atomic_load(&seen[i]);
        if (!holder && atomic_compare_exchange_strong(&seen[i], &holder, what))
            return true;
        if (holder == what)
            return false;
    }
    return true;
}

CUresult api_unsupported(const char *what)
{
    if (first_time(what))
        diag("%s is not supported on this device; it needs NVIDIA's driver (--device native)",
             what);
    return CUDA_ERROR_NOT_SUPPORTED;
}

__attribute__((weak)) bool api_is_initialized(void)
{
    return true;
}

CUresult api_unserved(const char *symbol)
{
    return api_is_initialized() ? api_unsupported(symbol) : CUDA_ERROR_NOT_INITIALIZED;
}

/* NVIDIA's driver gives this error too, for any context that a newer call has made. */
CUresult api_narrow(const char *symbol)
{
    if (!api_is_initialized())
        return CUDA_ERROR_NOT_INITIALIZED;
    if (first_time(symbol))
        diag("%s has 32-bit device addresses, which no context has; call %s_v2", symbol, symbol);
    return CUDA_ERROR_INVALID_CONTEXT;
}

/* NVIDIA's compilers look for a table too, and work as well without it. */
static bool is_compiler(const char *path)
{
    return strstr(path, "libnvJitLink") || strstr(path, "libnvrtc") || strstr(path, "libnvvm");
}

/* These tables are private to NVIDIA. Only its runtime, and what embeds that, asks for them. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId)
{
    Dl_info caller = {.dli_fname = "this program"};
    dladdr(__builtin_return_address(0), &caller);
    if (!is_compiler(caller.dli_fname) &&
        first_time(caller.dli_fbase ? caller.dli_fbase : caller.dli_fname))
        diag("%s carries NVIDIA's CUDA runtime, which runs only on NVIDIA's driver; %s",
             basename(caller.dli_fname), advice_for(ADVICE_STATIC_RUNTIME, caller.dli_fname).text);
    if (ppExportTable)
        *ppExportTable = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}
