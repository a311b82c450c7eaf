/*
 * Finds the real functions behind the wrappers, when the program first reaches for one.
 *
 * Threads that race here each ask the loader for themselves, with no lock held, and the first to
 * finish publishes its answers.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/diag.h"
#include "share/hook/account.h"
#include "share/hook/layer.h"
#include "share/hook/loader.h"
#include "share/hook/state.h"
#include "share/hook/wrap.h"
#include "share/swap/swap.h"

#define ENTRIES_MAX 512
#define NVML_NOT_LOADED 12 /* NVML_ERROR_LIBRARY_NOT_FOUND */
#define NVML_LACKING 13    /* NVML_ERROR_FUNCTION_NOT_FOUND */

/* The linker gathers what WRAP lists. */
extern struct wrapped *const __start_hook_entries[], *const __stop_hook_entries[];
#define ENTRY_COUNT ((size_t)(__stop_hook_entries - __start_hook_entries))
#define ENTRY(index) (__start_hook_entries[index])

struct library driver_library = {
    .soname = "libcuda.so.1",
    .landmark = "cuDeviceGetCount",
    .absent = CUDA_ERROR_NO_DEVICE,
    .lacking = CUDA_ERROR_NOT_SUPPORTED,
};
struct library nvml_library = {
    .soname = "libnvidia-ml.so.1",
    .landmark = "nvmlShutdown",
    .absent = NVML_NOT_LOADED,
    .lacking = NVML_LACKING,
};
struct driver_calls driver;

static pthread_mutex_t publishing = PTHREAD_MUTEX_INITIALIZER;

struct binding {
    void *handle;
    bool symbolic;
    void *own[ENTRIES_MAX], *next[ENTRIES_MAX];
    struct driver_calls calls;
};

const struct wrapped *entry_named(const char *symbol)
{
    for (size_t index = 0; index < ENTRY_COUNT; index++)
        if (!strcmp(ENTRY(index)->symbol, symbol))
            return ENTRY(index);
    return NULL;
}

/* Weak, so that the loader finds a preloaded layer for us, and leaves NULL where there is none. */
#pragma weak kerf_hook_layer

static const struct hook_layer *the_layer(void)
{
    if (!&kerf_hook_layer)
        return NULL;
    if (kerf_hook_layer.version == HOOK_LAYER_VERSION)
        return &kerf_hook_layer;
    DIAG_ONCE("the checker's library is from another version of kerf than the hook, and is not "
              "used; install both from one build");
    return NULL;
}

static const struct hook_layer_entry *layer_entry(const char *symbol)
{
    const struct hook_layer *layer = the_layer();
    for (size_t index = 0; layer && index < layer->entry_count; index++)
        if (!strcmp(layer->entries[index].symbol, symbol))
            return &layer->entries[index];
    return NULL;
}

const void *layer_address(void)
{
    return the_layer();
}

bool layer_wraps(const char *symbol)
{
    return layer_entry(symbol) != NULL;
}

void *driver_wrapper_for(void *function)
{
    if (!driver_library.bound)
        return function;
    for (size_t index = 0; index < ENTRY_COUNT; index++)
        if (ENTRY(index)->library == &driver_library && ENTRY(index)->own == function)
            return ENTRY(index)->wrapper;

    const struct hook_layer *layer = the_layer();
    for (size_t index = 0; layer && index < layer->entry_count; index++)
        if (*layer->entries[index].real == function)
            return layer->entries[index].wrapper;
    return function;
}

void *driver_symbol(const char *symbol)
{
    return loader_find(driver_library.handle, symbol, NULL);
}

static const char *runtime_call_name(void)
{
    return hook_thread.runtime_call ? hook_thread.runtime_call->name : NULL;
}

static void *uncounted_call(const char *symbol)
{
    const struct wrapped *entry = entry_named(symbol);
    int saved = thread_enter();
    bool has_started = driver_library.bound && !hook_start();
    thread_leave(saved);
    return has_started && entry ? entry->next : driver_symbol(symbol);
}

const struct hook_services kerf_hook_services = {
    driver_symbol,          runtime_call_name,  account_charge_unseen, uncounted_call,
    swap_bound_host_memory, swap_copy_ipc_file, swap_point_at_ipc_file};

static void attach_layer(void)
{
    const struct hook_layer *layer = the_layer();
    for (size_t index = 0; index < layer->entry_count; index++)
        *layer->entries[index].real = driver_symbol(layer->entries[index].symbol);
    if (layer->attach)
        layer->attach(&kerf_hook_services);
}

static void *open_library(const struct library *library, const void *hint)
{
    void *handle = loader_open_name(library->soname);
    if (handle)
        return handle;
    if (!hint || !loader_defines(hint, library->landmark))
        hint = loader_find(RTLD_NEXT, library->landmark, NULL);
    return hint ? loader_open_address(hint) : NULL;
}

static void *find_next(const char *symbol, void *own)
{
    if (!own)
        return NULL;
    const struct hook_layer_entry *layered = layer_entry(symbol);
    if (layered)
        return layered->wrapper;
    /* A second copy of the hook would charge everything twice. */
    void *next = loader_find(RTLD_NEXT, symbol, NULL);
    return next && next != own && !loader_is_hook(next) ? next : own;
}

static CUresult not_supported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* What a layer has allocated it must also free, so the hook's own calls go through it too. */
static void *find_call(void *handle, const char *symbol)
{
    void *own = loader_find(handle, symbol, NULL);
    if (!own)
        return not_supported;
    return entry_named(symbol) ? find_next(symbol, own) : own;
}

static void find_functions(const struct library *library, struct binding *binding)
{
    for (size_t index = 0; index < ENTRY_COUNT; index++) {
        if (ENTRY(index)->library != library)
            continue;
        binding->own[index] = loader_find(binding->handle, ENTRY(index)->symbol, NULL);
        binding->next[index] = find_next(ENTRY(index)->symbol, binding->own[index]);
    }
    if (library != &driver_library)
        return;
#define X(symbol) binding->calls.symbol = find_call(binding->handle, #symbol);
    DRIVER_CALLS(X)
#undef X
}

static void publish(struct library *library, const struct binding *binding)
{
    if (library == &driver_library)
        driver = binding->calls;
    for (size_t index = 0; index < ENTRY_COUNT; index++) {
        if (ENTRY(index)->library == library) {
            ENTRY(index)->own = binding->own[index];
            ENTRY(index)->bound = binding->next[index];
            ENTRY(index)->per_thread = strstr(ENTRY(index)->symbol, "_pt") != NULL;
        }
    }
    /* Last, since a wrapper that sees its `next` uses all of the above. */
    for (size_t index = 0; index < ENTRY_COUNT; index++) {
        if (ENTRY(index)->library == library) {
            ENTRY(index)->next = binding->next[index];
            if (binding->symbolic && binding->next[index] == binding->own[index])
                ENTRY(index)->direct = binding->own[index];
        }
    }
    library->is_symbolic = binding->symbolic;
    library->bound = true;
}

/* The hook's own questions about pools and pointers must get the layer's answers. */
static void route_own_call(const char *symbol, void *call)
{
    const struct wrapped *entry = entry_named(symbol);
    void *next = entry ? entry->next : NULL;
    if (next && memcmp(call, &next, sizeof next) != 0)
        memcpy(call, &next, sizeof next);
}

void driver_route(void)
{
    for (size_t index = 0; index < ENTRY_COUNT; index++) {
        struct wrapped *entry = ENTRY(index);
        if (entry->library != &driver_library || !entry->bound)
            continue;
        struct swap_route route = swap_route(entry->symbol, entry->bound);
        bool is_direct =
            driver_library.is_symbolic && entry->bound == entry->own && route.keeps_errno;
        entry->is_held = route.is_held;
        entry->next = route.function;
        entry->direct = is_direct ? route.function : NULL;
    }
#define X(symbol) route_own_call(#symbol, &driver.symbol);
    DRIVER_CALLS(X)
#undef X
}

static void unlock_in_child(void)
{
    publishing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, unlock_in_child);
}

bool library_bind(struct library *library, const void *hint)
{
    static pthread_once_t attached = PTHREAD_ONCE_INIT, watching = PTHREAD_ONCE_INIT;
    if (library->bound)
        return true;
    struct binding binding = {.handle = open_library(library, hint)};
    if (!binding.handle || ENTRY_COUNT > ENTRIES_MAX)
        return false;
    binding.symbolic = loader_is_symbolic(binding.handle);
    find_functions(library, &binding);

    void *none = NULL;
    atomic_compare_exchange_strong(&library->handle, &none, binding.handle);
    if (library == &driver_library && the_layer())
        pthread_once(&attached, attach_layer);

    pthread_once(&watching, watch_forks);
    pthread_mutex_lock(&publishing);
    if (!library->bound)
        publish(library, &binding);
    pthread_mutex_unlock(&publishing);
    return true;
}

int entry_resolve(struct wrapped *entry)
{
    int saved = errno;
    bool bound = library_bind(entry->library, NULL);
    errno = saved;
    if (!bound)
        return entry->library->absent;
    return entry->next ? 0 : entry->library->lacking;
}
