/*
 * The hook's dlopen and dlmopen, which act only on a library that would not see the hook. They are
 * built as dlsym.c is, and for its reasons: the C library takes the search path and $ORIGIN from
 * its return address, so any other call must be a tail call.
 */
#include <dlfcn.h>
#include <stdatomic.h>

#include "base/macros.h"
#include "share/hook/apart.h"
#include "share/hook/loader.h"
#include "share/hook/wrap.h"
#include "share/tenant/tenant.h"

static void *next_function(void *_Atomic *known, const char *symbol)
{
    if (UNLIKELY(!*known))
        *known = loader_dlsym(RTLD_NEXT, symbol);
    return *known;
}

static __typeof__(dlopen) *next_dlopen(void)
{
    static void *_Atomic known;
    return next_function(&known, "dlopen");
}

static bool loads_deeply(const char *name, int flags)
{
    return name && *name && (flags & (RTLD_DEEPBIND | RTLD_NOLOAD)) == RTLD_DEEPBIND &&
           loader_hook_is_first();
}

EXPORT void *dlopen(const char *name, int flags)
{
    if (UNLIKELY(loads_deeply(name, flags)))
        return apart_open_deeply(next_dlopen(), name, flags, __builtin_return_address(0));
    return next_dlopen()(name, flags);
}

/* In a namespace with nothing else but the C library, deep binding would only pass the hook. */
EXPORT void *dlmopen(Lmid_t space, const char *name, int flags)
{
    static void *_Atomic known;
    __typeof__(dlmopen) *next = next_function(&known, "dlmopen");
    if (space == LM_ID_BASE && loads_deeply(name, flags))
        return apart_open_deeply(next_dlopen(), name, flags, __builtin_return_address(0));
    /* A namespace with the hook in it can never end, so only a limit or a layer is worth one. */
    if (space == LM_ID_BASE || !name || !loader_hook_is_first() ||
        !(layer_address() || tenant_may_be_limited()))
        return next(space, name, flags);
    flags &= ~RTLD_DEEPBIND;
    if (space == LM_ID_NEWLM && *name && !(flags & RTLD_NOLOAD))
        return apart_open_anew(next, name, flags, __builtin_return_address(0));
    return next(space, name, flags);
}
