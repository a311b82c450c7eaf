/*
 * One rule serves dlsym and cuGetProcAddress: find what the program would get without us, and swap
 * it only where it is a function that we wrap. Names, versions and variants stay the driver's
 * business.
 */
#include "share/hook/lookup.h"

#include <dlfcn.h>

#include "base/diag.h"
#include "share/hook/apart.h"
#include "share/hook/loader.h"
#include "share/hook/runtime.h"
#include "share/hook/wrap.h"

static const struct lookup_answer unchanged = {0};

static struct lookup_answer found(void *address)
{
    dlerror();
    return (struct lookup_answer){true, address};
}

/* Only for a symbol that nothing after the hook defines: looking again is what sets dlerror. */
static struct lookup_answer not_found(const char *symbol)
{
    return (struct lookup_answer){true, loader_dlsym(RTLD_NEXT, symbol)};
}

/* RTLD_DEFAULT also reaches the libraries that were loaded with the caller under RTLD_LOCAL. */
static void *find_near(const void *caller, const char *symbol)
{
    void *handle = loader_open_address(caller);
    if (!handle)
        return NULL;
    void *address = loader_find(handle, symbol, NULL);
    dlclose(handle);
    return address && !loader_is_hook(address) ? address : NULL;
}

/*
 * The search has met our own export. That is right only where there is something behind it: a
 * program with no CUDA must not come to believe that it has some.
 */
static struct lookup_answer own_export(void *handle, const struct wrapped *entry,
                                       const void *caller)
{
    void *behind = loader_find(RTLD_NEXT, entry->symbol, NULL);
    if (behind && loader_is_hook(behind)) {
        /* A second copy of the hook hides what is behind it. Ask the library itself. */
        if (library_bind(entry->library, NULL) && entry->own)
            return found(entry->wrapper);
        return (struct lookup_answer){true, loader_dlsym(RTLD_NEXT, "a CUDA driver")};
    }
    if (!behind && handle == RTLD_DEFAULT)
        behind = find_near(caller, entry->symbol);
    if (!behind)
        return not_found(entry->symbol);
    library_bind(entry->library, behind);
    return found(entry->wrapper);
}

static struct lookup_answer lookup_entry(void *handle, const struct wrapped *entry,
                                         const void *caller)
{
    if (handle == RTLD_NEXT)
        return loader_precedes_hook(caller) && !loader_find(RTLD_NEXT, entry->symbol, NULL)
                   ? not_found(entry->symbol)
                   : unchanged;

    void *address = loader_find(handle, entry->symbol, NULL);
    if (address == entry->wrapper)
        return own_export(handle, entry, caller);
    if (address && library_bind(entry->library, address) && address == entry->own)
        return found(entry->wrapper);
    if (address && loader_defines(address, "cuDeviceGetCount") && !loader_is_hook(address))
        DIAG_ONCE("this program uses a second CUDA driver library, and the hook limits only the "
                  "first; load one driver");
    return unchanged;
}

/* A name that the hook does not export: the runtime's, or one that only the layer wraps. */
static struct lookup_answer lookup_other(void *handle, const char *symbol, const void *caller)
{
    int runtime_call = runtime_index(symbol);
    if (handle == RTLD_NEXT || (runtime_call < 0 && !layer_wraps(symbol)))
        return unchanged;

    void *address = loader_find(handle, symbol, NULL);
    if (!address && handle == RTLD_DEFAULT)
        address = find_near(caller, symbol);
    if (!address)
        return unchanged;
    if (runtime_call >= 0)
        return found(runtime_wrapper_for(runtime_call, address));
    library_bind(&driver_library, address);
    return found(driver_wrapper_for(address));
}

struct lookup_answer lookup_symbol(void *handle, const char *symbol, const void *caller)
{
    int saved = errno;
    const struct wrapped *entry = entry_named(symbol);
    void *apart = entry || runtime_index(symbol) >= 0 ? apart_find(handle, symbol) : NULL;
    struct lookup_answer answer = apart   ? found(apart)
                                  : entry ? lookup_entry(handle, entry, caller)
                                          : lookup_other(handle, symbol, caller);
    errno = saved;
    return answer;
}

static CUresult swapped(CUresult result, void **function)
{
    if (result == CUDA_SUCCESS && function && *function)
        *function = driver_wrapper_for(*function);
    return result;
}

WRAP(cuGetProcAddress, (const char *name, void **function, int version, cuuint64_t flags),
     (name, function, version, flags))
{
    return swapped(next(name, function, version, flags), function);
}

WRAP(cuGetProcAddress_v2,
     (const char *name, void **function, int version, cuuint64_t flags,
      CUdriverProcAddressQueryResult *status),
     (name, function, version, flags, status))
{
    return swapped(next(name, function, version, flags, status), function);
}
