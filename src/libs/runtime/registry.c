#include "libs/runtime/registry.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "base/map.h"
#include "libs/runtime/context.h"
#include "libs/runtime/error.h"
#include "libs/runtime/unloadable.h"

enum symbol_kind {
    SYMBOL_KERNEL,
    SYMBOL_VARIABLE,
    SYMBOL_MANAGED,
};

struct symbol {
    struct symbol *next;
    struct binary *binary;
    enum symbol_kind kind;
    const char *name;
    /* What the program knows it by. For a managed variable that is its address, once it has one. */
    const void *host;
    /* Kernels: NULL before the first use. */
    _Atomic(CUkernel) handle;
    /* Managed variables: where the program keeps the address. */
    void **pointer;
};

struct binary {
    /* First, because nvcc's handle is by custom the address of this pointer. */
    const void *image;
    struct symbol *symbols;
    /* Held while loading, which can take long. Taken before the registry's lock. */
    pthread_mutex_t lock;
    CUlibrary library;
    bool kept_at_exit;
};

static struct {
    pthread_mutex_t lock;
    /* By host address. Where several binaries hold one inline kernel, the first is used. */
    struct map symbols;
    atomic_bool exiting;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void report_no_memory(void)
{
    DIAG_ONCE("out of host memory while registering device code; some kernels will be missing");
}

static void publish(struct symbol *symbol, const void *host)
{
    pthread_mutex_lock(&registry.lock);
    symbol->host = host;
    if (!map_get(&registry.symbols, (uintptr_t)host) &&
        map_put(&registry.symbols, (uintptr_t)host, symbol))
        report_no_memory();
    pthread_mutex_unlock(&registry.lock);
}

static void withdraw(const struct symbol *symbol)
{
    pthread_mutex_lock(&registry.lock);
    if (symbol->host && map_get(&registry.symbols, (uintptr_t)symbol->host) == symbol)
        map_remove(&registry.symbols, (uintptr_t)symbol->host);
    pthread_mutex_unlock(&registry.lock);
}

static struct symbol *find(const void *host)
{
    pthread_mutex_lock(&registry.lock);
    struct symbol *symbol = host ? map_get(&registry.symbols, (uintptr_t)host) : NULL;
    pthread_mutex_unlock(&registry.lock);
    return symbol;
}

void **registry_add_binary(const void *image)
{
    struct binary *binary = malloc(sizeof *binary);
    if (binary)
        *binary = (struct binary){.image = image, .lock = PTHREAD_MUTEX_INITIALIZER};
    else
        report_no_memory();
    return (void **)binary;
}

/* Loading is lazy, so the end of a binary's symbols calls for nothing. */
void registry_end_binary(void **handle)
{
}

static void add_symbol(void **handle, enum symbol_kind kind, const char *name, const void *host)
{
    struct binary *binary = (struct binary *)handle;
    struct symbol *symbol = binary ? malloc(sizeof *symbol) : NULL;
    if (!symbol) {
        report_no_memory();
        return;
    }
    *symbol =
        (struct symbol){.next = binary->symbols, .binary = binary, .kind = kind, .name = name};
    binary->symbols = symbol;
    if (kind == SYMBOL_MANAGED)
        symbol->pointer = (void **)host;
    else
        publish(symbol, host);
}

void registry_add_kernel(void **handle, const void *stub, const char *name)
{
    add_symbol(handle, SYMBOL_KERNEL, name, stub);
}

void registry_add_variable(void **handle, const void *shadow, const char *name)
{
    add_symbol(handle, SYMBOL_VARIABLE, name, shadow);
}

void registry_add_managed(void **handle, void **pointer, const char *name)
{
    add_symbol(handle, SYMBOL_MANAGED, name, pointer);
}

/*
 * Only a dlclose unloads. At exit everything stays, since destructors and other threads may still
 * launch kernels, a kernel may still run, and a forked child must not touch its parent's driver.
 */
void registry_remove_binary(void **handle)
{
    struct binary *binary = (struct binary *)handle;
    if (!binary || registry.exiting)
        return;
    for (struct symbol *symbol = binary->symbols, *next; symbol; symbol = next) {
        next = symbol->next;
        withdraw(symbol);
        free(symbol);
    }
    if (binary->library)
        driver.cuLibraryUnload(binary->library);
    free(binary);
}

static void note_exit(void)
{
    registry.exiting = true;
}

static cudaError_t place_managed_variables(struct binary *binary, CUlibrary library)
{
    for (struct symbol *symbol = binary->symbols; symbol; symbol = symbol->next) {
        if (symbol->kind != SYMBOL_MANAGED)
            continue;
        CUdeviceptr address;
        size_t size;
        cudaError_t error = DRIVER(cuLibraryGetManaged, &address, &size, library, symbol->name);
        /* The device linker drops variables that no kernel uses. */
        if (error == cudaErrorSymbolNotFound)
            continue;
        TRY(error);
        withdraw(symbol);
        *symbol->pointer = (void *)address;
        publish(symbol, *symbol->pointer);
    }
    return cudaSuccess;
}

static cudaError_t load(struct binary *binary)
{
    CUlibraryOption option = CU_LIBRARY_BINARY_IS_PRESERVED;
    void *value = (void *)1;
    CUlibrary library;
    TRY(DRIVER(cuLibraryLoadData, &library, binary->image, NULL, NULL, 0, &option, &value, 1));
    cudaError_t error = place_managed_variables(binary, library);
    if (error) {
        driver.cuLibraryUnload(library);
        return error;
    }
    binary->library = library;
    return cudaSuccess;
}

static cudaError_t library_of(struct binary *binary, CUlibrary *library)
{
    pthread_mutex_lock(&binary->lock);
    /* Exit handlers run newest first, so this one precedes the binary's own, which removes it. */
    if (!binary->kept_at_exit)
        binary->kept_at_exit = atexit(note_exit) == 0;
    cudaError_t error = binary->library ? cudaSuccess : load(binary);
    *library = binary->library;
    pthread_mutex_unlock(&binary->lock);
    return unloadable_explain(binary->image, error);
}

char registry_load_managed(void **handle)
{
    CUlibrary library;
    cudaError_t error = handle ? context_bind() : cudaErrorMemoryAllocation;
    if (!error)
        error = library_of((struct binary *)handle, &library);
    if (!error)
        return true;
    /* The program has no way to see this error before it follows a null pointer. */
    DIAG_ONCE("the program's __managed__ variables have no memory: %s", runtime_error_text(error));
    error_record(error);
    return false;
}

struct symbol *registry_find_kernel(const void *stub)
{
    struct symbol *symbol = find(stub);
    return symbol && symbol->kind == SYMBOL_KERNEL ? symbol : NULL;
}

cudaError_t registry_kernel_handle(struct symbol *kernel, CUkernel *handle)
{
    *handle = atomic_load_explicit(&kernel->handle, memory_order_acquire);
    if (LIKELY(*handle))
        return cudaSuccess;
    CUlibrary library;
    TRY(library_of(kernel->binary, &library));
    TRY(unloadable_explain(kernel->binary->image,
                           DRIVER(cuLibraryGetKernel, handle, library, kernel->name)));
    atomic_store_explicit(&kernel->handle, *handle, memory_order_release);
    return cudaSuccess;
}

/* Comparing names first keeps the driver from loading every kernel into this context. */
static bool is_function(const struct symbol *symbol, CUfunction function, const char *name)
{
    CUkernel handle = symbol->handle;
    CUfunction own;
    return handle && (!name || strcmp(name, symbol->name) == 0) &&
           !driver.cuKernelGetFunction(&own, handle) && own == function;
}

const void *registry_find_stub(CUfunction function)
{
    const char *name;
    if (driver.cuFuncGetName(&name, function))
        name = NULL;

    const void *stub = NULL;
    pthread_mutex_lock(&registry.lock);
    map_for_each (slot, &registry.symbols) {
        const struct symbol *symbol = slot->value;
        if (symbol->handle == (CUkernel)function || is_function(symbol, function, name)) {
            stub = symbol->host;
            break;
        }
    }
    pthread_mutex_unlock(&registry.lock);
    return stub;
}

cudaError_t registry_variable(const void *shadow, CUdeviceptr *address, size_t *size)
{
    const struct symbol *symbol = find(shadow);
    if (!symbol || symbol->kind == SYMBOL_KERNEL)
        return cudaErrorInvalidSymbol;
    CUlibrary library;
    TRY(library_of(symbol->binary, &library));
    cudaError_t error = symbol->kind == SYMBOL_MANAGED
                            ? DRIVER(cuLibraryGetManaged, address, size, library, symbol->name)
                            : DRIVER(cuLibraryGetGlobal, address, size, library, symbol->name);
    return error == cudaErrorSymbolNotFound ? cudaErrorInvalidSymbol
                                            : unloadable_explain(symbol->binary->image, error);
}
