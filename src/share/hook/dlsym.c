/*
 * The hook's dlsym. Every program under the hook comes through here, CUDA or not.
 *
 * The build gives this file two flags of its own. It is never instrumented, and calls no string
 * function, because a sanitizer's runtime looks symbols up before it can serve either. And it is
 * always optimised, because the C library finds the meaning of RTLD_NEXT and RTLD_DEFAULT from its
 * return address: only a tail call leaves that pointing into our caller.
 */
#include <dlfcn.h>
#include <stdatomic.h>

#include "base/macros.h"
#include "share/hook/loader.h"
#include "share/hook/lookup.h"

#ifdef __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

typedef void *dlsym_function(void *handle, const char *symbol);

static dlsym_function *libc_dlsym(void)
{
    static dlsym_function *_Atomic known;
    dlsym_function *function = atomic_load_explicit(&known, memory_order_relaxed);
    if (UNLIKELY(!function)) {
        function = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
        atomic_store_explicit(&known, function, memory_order_relaxed);
    }
    return function;
}

/* Another library's dlsym, where one is preloaded after us, keeps seeing the program's calls. */
static dlsym_function *next_dlsym(void)
{
    static dlsym_function *_Atomic known;
    dlsym_function *function = atomic_load_explicit(&known, memory_order_relaxed);
    if (UNLIKELY(!function)) {
        function = libc_dlsym()(RTLD_NEXT, "dlsym");
        atomic_store_explicit(&known, function, memory_order_relaxed);
    }
    return function;
}

void *loader_dlsym(void *handle, const char *symbol)
{
    /* Volatile, so that this one is not a tail call. */
    void *volatile result = libc_dlsym()(handle, symbol);
    return result;
}

static bool starts_with(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

/* Leaves out curl, curses and cuserid too: in CUDA's names a capital or "da" follows. */
static bool may_be_wrapped(const char *symbol)
{
    if (starts_with(symbol, "cu"))
        return (symbol[2] >= 'A' && symbol[2] <= 'Z') || starts_with(symbol, "cuda");
    return starts_with(symbol, "__cuda") || starts_with(symbol, "nvml");
}

EXPORT void *dlsym(void *restrict handle, const char *restrict symbol)
{
    if (may_be_wrapped(symbol)) {
        struct lookup_answer answer = lookup_symbol(handle, symbol, __builtin_return_address(0));
        if (answer.given)
            return answer.address;
    }
    return next_dlsym()(handle, symbol);
}
