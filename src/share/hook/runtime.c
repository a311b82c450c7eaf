/*
 * The runtime level. These wrappers only lend their name to the log and forward the call: charging
 * happens in the driver's wrappers, from where a refusal reaches the runtime's last error.
 *
 * Several runtimes can share a process, and each caller must reach its own. So each name is
 * exported once for each of the runtime's symbol versions, which lets the loader tell 12 from 13,
 * and the caller's address tells two copies of one version apart. None is a default version, so
 * dlsym never finds them, and a newer runtime's callers bind straight to it.
 */
#include "share/hook/runtime.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "share/hook/loader.h"
#include "share/hook/log.h"
#include "share/hook/thread.h"

/* X(context, symbol, name in the log, kind, parameters, arguments) */
#define CALL(X, context, symbol, ...) X(context, symbol, #symbol, __VA_ARGS__)
#define NAMED_PAIR(X, context, symbol, ...)                                                        \
    X(context, symbol, __VA_ARGS__) X(context, symbol##_ptsz, __VA_ARGS__)
#define PAIR(X, context, symbol, ...) NAMED_PAIR(X, context, symbol, #symbol, __VA_ARGS__)

#define KERNEL_SIGNATURE                                                                           \
    (const void *kernel, dim3 grid, dim3 block, void **values, size_t shared,                      \
     cudaStream_t stream),                                                                         \
        (kernel, grid, block, values, shared, stream)

// clang-format off
#define RUNTIME_CALLS(X, c)                                                                        \
    CALL(X, c, cudaMalloc, CALL_ALLOCATE, (void **out, size_t bytes), (out, bytes))                \
    CALL(X, c, cudaMallocManaged, CALL_ALLOCATE,                                                   \
         (void **out, size_t bytes, unsigned flags), (out, bytes, flags))                          \
    CALL(X, c, cudaMallocPitch, CALL_ALLOCATE,                                                     \
         (void **out, size_t *pitch, size_t width, size_t height), (out, pitch, width, height))    \
    CALL(X, c, cudaMalloc3D, CALL_ALLOCATE, (void *out, struct cudaExtent extent), (out, extent))  \
    CALL(X, c, cudaMallocArray, CALL_ALLOCATE,                                                     \
         (void *out, const void *format, size_t width, size_t height, unsigned flags),             \
         (out, format, width, height, flags))                                                      \
    CALL(X, c, cudaMalloc3DArray, CALL_ALLOCATE,                                                   \
         (void *out, const void *format, struct cudaExtent extent, unsigned flags),                \
         (out, format, extent, flags))                                                             \
    CALL(X, c, cudaMallocMipmappedArray, CALL_ALLOCATE,                                            \
         (void *out, const void *format, struct cudaExtent extent, unsigned levels,                \
          unsigned flags), (out, format, extent, levels, flags))                                   \
    PAIR(X, c, cudaMallocAsync, CALL_ALLOCATE,                                                     \
         (void **out, size_t bytes, cudaStream_t stream), (out, bytes, stream))                    \
    PAIR(X, c, cudaMallocFromPoolAsync, CALL_ALLOCATE,                                             \
         (void **out, size_t bytes, cudaMemPool_t pool, cudaStream_t stream),                      \
         (out, bytes, pool, stream))                                                               \
    CALL(X, c, cudaFree, CALL_FREE, (void *pointer), (pointer))                                    \
    CALL(X, c, cudaFreeArray, CALL_FREE, (void *array), (array))                                   \
    CALL(X, c, cudaFreeMipmappedArray, CALL_FREE, (void *array), (array))                          \
    PAIR(X, c, cudaFreeAsync, CALL_FREE, (void *pointer, cudaStream_t stream), (pointer, stream))  \
    PAIR(X, c, cudaLaunchKernel, CALL_LAUNCH, KERNEL_SIGNATURE)                                    \
    NAMED_PAIR(X, c, __cudaLaunchKernel, "cudaLaunchKernel", CALL_LAUNCH, KERNEL_SIGNATURE)        \
    PAIR(X, c, cudaLaunchCooperativeKernel, CALL_LAUNCH, KERNEL_SIGNATURE)                         \
    PAIR(X, c, cudaLaunchKernelExC, CALL_LAUNCH,                                                   \
         (const void *config, const void *kernel, void **values), (config, kernel, values))        \
    PAIR(X, c, cudaGraphLaunch, CALL_LAUNCH, (void *graph, cudaStream_t stream), (graph, stream))

#define AS_INDEX(c, symbol, ...) INDEX_##symbol,
enum { RUNTIME_CALLS(AS_INDEX, ) CALL_COUNT };
// clang-format on

#define AS_SYMBOL(c, symbol, ...) #symbol,
static const char *const symbols[] = {RUNTIME_CALLS(AS_SYMBOL, )};

#define AS_CALL(c, symbol, name, kind, ...) {name, kind},
static const struct runtime_call calls[] = {RUNTIME_CALLS(AS_CALL, )};

/* Where one segment of the program's code finds its runtime. Never freed. */
struct caller {
    struct caller *older;
    struct code_range code;
    void *_Atomic functions[CALL_COUNT];
};

struct runtime_version {
    const char *name; /* NULL for references that carry no version */
    struct caller *_Atomic callers;
};

/* Closes `handle`. The runtime that has the function is kept open, since its address is kept. */
static void *find_in(void *handle, const char *symbol, const char *version)
{
    if (!handle)
        return NULL;
    void *function = loader_find(handle, symbol, version);
    void *runtime = function && !loader_is_hook(function) ? loader_open_address(function) : NULL;
    dlclose(handle);
    return runtime ? function : NULL;
}

/* In the loader's own order: the global scope, then what was loaded with the caller. */
static void *find_function(const char *symbol, const char *version, const void *code)
{
    void *function = loader_find(RTLD_NEXT, symbol, NULL);
    if (function && !loader_defines(function, "cudaRuntimeGetVersion"))
        return function; /* another interposer, which has no versions */

    function = loader_find(RTLD_NEXT, symbol, version);
    function = function ? find_in(loader_open_address(function), symbol, version) : NULL;
    if (!function)
        function = find_in(loader_open_address(code), symbol, version);

    /* A tail call, or a call through a pointer, hides the caller. */
    void *handle = NULL;
    for (size_t position = 0; !function && loader_open_nth(position, &handle); position++)
        function = find_in(handle, symbol, version);
    return function;
}

static inline struct caller *known_caller(const struct runtime_version *version, const void *code)
{
    struct caller *caller = version->callers;
    while (caller && (uintptr_t)code - caller->code.start >= caller->code.size)
        caller = caller->older;
    return caller;
}

static __attribute__((noinline)) void *learn_function(struct runtime_version *version, int index,
                                                      const void *code)
{
    int saved = errno;
    struct caller *caller = known_caller(version, code);
    if (!caller && (caller = calloc(1, sizeof *caller))) {
        caller->code = loader_segment(code);
        while (!atomic_compare_exchange_weak(&version->callers, &caller->older, caller)) {
        }
    }
    void *function = find_function(symbols[index], version->name, code);
    if (caller)
        caller->functions[index] = function;
    errno = saved;
    return function;
}

static inline void *callers_function(struct runtime_version *version, int index, const void *code)
{
    const struct caller *caller = known_caller(version, code);
    void *function = caller ? caller->functions[index] : NULL;
    return LIKELY(function) ? function : learn_function(version, index, code);
}

/* Returns the call that this one is nested in: a runtime may call itself through our exports. */
static inline const struct runtime_call *begin_call(int index)
{
    const struct runtime_call *outer = hook_thread.runtime_call;
    if (LIKELY(!outer)) {
        hook_thread.runtime_call = &calls[index];
        hook_thread.logged = false;
    }
    return outer;
}

static inline cudaError_t end_call(const struct runtime_call *outer, cudaError_t result)
{
    if (UNLIKELY(result != cudaSuccess) && !outer && !hook_thread.logged)
        log_runtime_failure(hook_thread.runtime_call->name, result);
    hook_thread.runtime_call = outer;
    return result;
}

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are lists
#define FORWARD(symbol, parameters, arguments, finding)                                            \
    {                                                                                              \
        cudaError_t(*function) parameters = finding;                                               \
        if (UNLIKELY(!function))                                                                   \
            return cudaErrorSharedObjectSymbolNotFound;                                            \
        const struct runtime_call *outer = begin_call(INDEX_##symbol);                             \
        return end_call(outer, function arguments);                                                \
    }

#define VERSION_none "KERF_UNVERSIONED"
#define VERSION_11 "libcudart.so.11.0"
#define VERSION_12 "libcudart.so.12"
#define VERSION_13 "libcudart.so.13"

static struct runtime_version version_none, version_11 = {.name = VERSION_11},
                                            version_12 = {.name = VERSION_12},
                                            version_13 = {.name = VERSION_13};

#define AS_EXPORT(v, symbol, name, kind, parameters, arguments)                                    \
    __asm__(".symver runtime_export_" #v "_" #symbol "," #symbol "@" VERSION_##v);                 \
    EXPORT cudaError_t runtime_export_##v##_##symbol parameters FORWARD(                           \
        symbol, parameters, arguments,                                                             \
        callers_function(&version_##v, INDEX_##symbol, __builtin_return_address(0)))
RUNTIME_CALLS(AS_EXPORT, none)
RUNTIME_CALLS(AS_EXPORT, 11)
RUNTIME_CALLS(AS_EXPORT, 12)
RUNTIME_CALLS(AS_EXPORT, 13)

/* What dlsym hands out: each of these wrappers stands for the one function that it was given. */
#define OPENED_MAX 2
static void *_Atomic opened[OPENED_MAX][CALL_COUNT];

#define AS_OPENED(slot, symbol, name, kind, parameters, arguments)                                 \
    static cudaError_t opened_##slot##_##symbol parameters FORWARD(symbol, parameters, arguments,  \
                                                                   opened[slot][INDEX_##symbol])
RUNTIME_CALLS(AS_OPENED, 0)
RUNTIME_CALLS(AS_OPENED, 1)
// NOLINTEND(bugprone-macro-parentheses)

#define AS_ADDRESS(slot, symbol, ...) opened_##slot##_##symbol,
static void *const opened_wrappers[OPENED_MAX][CALL_COUNT] = {
    {RUNTIME_CALLS(AS_ADDRESS, 0)},
    {RUNTIME_CALLS(AS_ADDRESS, 1)},
};

int runtime_index(const char *symbol)
{
    for (int index = 0; index < CALL_COUNT; index++)
        if (!strcmp(symbols[index], symbol))
            return index;
    return -1;
}

void *runtime_wrapper_for(int index, void *function)
{
    for (int slot = 0; slot < OPENED_MAX; slot++) {
        void *held = NULL;
        if (atomic_compare_exchange_strong(&opened[slot][index], &held, function) ||
            held == function)
            return opened_wrappers[slot][index];
    }
    return function;
}
