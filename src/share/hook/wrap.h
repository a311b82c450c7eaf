/*
 * How a wrapper is written. Defining one with WRAP is all that it takes: that exports it, and lists
 * it for dlsym and cuGetProcAddress.
 *
 *     WRAP(cuMemFree_v2, (CUdeviceptr address), (address))
 *     {
 *         return next(address);
 *     }
 *
 * The body also sees its `entry`. It runs only where the library has the function, and never inside
 * another wrapper's body. errno is kept for it.
 */
#ifndef KERF_SHARE_HOOK_WRAP_H
#define KERF_SHARE_HOOK_WRAP_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/macros.h"
#include "share/hook/driver.h"
#include "share/hook/thread.h"
#include "share/swap/door.h"

/* One of NVIDIA's libraries, or ours in its place. */
struct library {
    const char *soname;
    const char *landmark; /* a symbol that every version has, and that the hook does not wrap */
    int absent, lacking;  /* what a call returns with no library, and with no such function */
    void *_Atomic handle; /* never closed, so that the addresses stay good */
    atomic_bool bound;
    bool is_symbolic; /* see loader_is_symbolic */
};

extern struct library driver_library, nvml_library;

/* One wrapped function. It is complete once its library is bound. */
struct wrapped {
    const char *symbol;
    struct library *library;
    void *wrapper;
    void *own;   /* the library's function, or NULL */
    void *bound; /* the layer's function, that of a library that is preloaded after us, or `own` */
    /* What the wrapper calls: `bound`, or the swap layer's function in front of that. */
    void *_Atomic next;
    /* `next` where that cannot come back to us, so that it needs no guard; or NULL. */
    void *_Atomic direct;
    /* It waits for a swapping tenant's memory before the body, which may lock or take a turn. */
    atomic_bool is_held;
    bool per_thread; /* a _ptsz or _ptds variant */
};

/*
 * Finds the library's functions, if it is loaded; the hook never loads it. `hint` is NULL, or an
 * address that the program took for one of them: a stand-in may have any name. Any thread.
 */
bool library_bind(struct library *library, const void *hint);

/* Puts the swap layer, which has started, under the driver's wrappers and the hook's own calls. */
void driver_route(void);

const struct wrapped *entry_named(const char *symbol);
/* The hook's or the layer's wrapper for one of the driver's functions, or else that function. */
void *driver_wrapper_for(void *function);
bool layer_wraps(const char *symbol);
/* An address within the layer's library, or NULL where there is none. */
const void *layer_address(void);

/* The stream that a call through `entry` means, in a form that any variant understands. */
static inline CUstream entry_stream(const struct wrapped *entry, CUstream stream)
{
    if (stream)
        return stream;
    return entry->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

/* The slow start of a wrapper: 0 once `next` is set, or else the library's error code. */
int entry_resolve(struct wrapped *entry);

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names and lists
#define WRAP_LIST(...) , ##__VA_ARGS__

#define WRAP_BODY(type, name, parameters)                                                          \
    static inline type on_##name(const struct wrapped *entry,                                      \
                                 __typeof__(name) *next WRAP_LIST parameters)

#define WRAP_EXPORT(type, owner, name, body, skip, parameters, arguments)                          \
    static struct wrapped entry_##name = {.symbol = #name, .library = &owner, .wrapper = name};    \
    static struct wrapped *const listed_##name __attribute__((used, section("hook_entries"))) =    \
        &entry_##name;                                                                             \
    static __typeof__(name) guarded_##name __attribute__((noinline));                              \
    static type guarded_##name parameters                                                          \
    {                                                                                              \
        struct wrapped *self = &entry_##name;                                                      \
        int error = LIKELY(self->next) ? 0 : entry_resolve(self);                                  \
        if (UNLIKELY(error))                                                                       \
            return error;                                                                          \
        if (UNLIKELY(hook_thread.inside))                                                          \
            return ((__typeof__(name) *)self->own)arguments;                                       \
        bool is_held = atomic_load_explicit(&self->is_held, memory_order_relaxed);                 \
        if (UNLIKELY(is_held) && (error = door_enter()))                                           \
            return error;                                                                          \
        int saved = thread_enter();                                                                \
        type outcome = on_##body(self, self->next WRAP_LIST arguments);                            \
        thread_leave(saved);                                                                       \
        if (UNLIKELY(is_held))                                                                     \
            door_leave();                                                                          \
        return outcome;                                                                            \
    }                                                                                              \
    type name parameters                                                                           \
    {                                                                                              \
        __typeof__(name) *direct = entry_##name.direct;                                            \
        return (direct && (skip) ? direct : guarded_##name) arguments;                             \
    }

#define WRAP_IN(type, owner, name, skip, parameters, arguments)                                    \
    WRAP_BODY(type, name, parameters);                                                             \
    WRAP_EXPORT(type, owner, name, name, skip, parameters, arguments)                              \
    WRAP_BODY(type, name, parameters)

#define WRAP(name, parameters, arguments)                                                          \
    WRAP_IN(CUresult, driver_library, name, false, parameters, arguments)

/* One body for `name` and for its variant with `suffix`, which takes the same parameters. */
#define WRAP_BOTH(name, suffix, parameters, arguments)                                             \
    WRAP_BOTH_UNLESS(false, name, suffix, parameters, arguments)

/* Where `skip` is evaluated and true, the call jumps to the driver without its body. */
#define WRAP_BOTH_UNLESS(skip, name, suffix, parameters, arguments)                                \
    WRAP_BODY(CUresult, name, parameters);                                                         \
    WRAP_EXPORT(CUresult, driver_library, name##suffix, name, skip, parameters, arguments)         \
    WRAP_IN(CUresult, driver_library, name, skip, parameters, arguments)
// NOLINTEND(bugprone-macro-parentheses)

#endif
