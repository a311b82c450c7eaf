/*
 * The hook's dlopen and dlmopen, which only note that a library may not see the hook. They are
 * built as dlsym.c is, and for its reasons: the C library takes the search path and $ORIGIN from
 * its return address, so nothing can be done here after the call.
 */
#include <dlfcn.h>
#include <stdatomic.h>

#include "base/macros.h"
#include "share/hook/loader.h"
#include "share/hook/rebind.h"

static void *next_function(void *_Atomic *known, const char *symbol)
{
    if (UNLIKELY(!*known))
        *known = loader_dlsym(RTLD_NEXT, symbol);
    return *known;
}

EXPORT void *dlopen(const char *name, int flags)
{
    static void *_Atomic known;
    __typeof__(dlopen) *next = next_function(&known, "dlopen");
    if (flags & RTLD_DEEPBIND)
        rebind_needed = true;
    return next(name, flags);
}

EXPORT void *dlmopen(Lmid_t space, const char *name, int flags)
{
    static void *_Atomic known;
    __typeof__(dlmopen) *next = next_function(&known, "dlmopen");
    rebind_needed = true;
    return next(space, name, flags);
}
