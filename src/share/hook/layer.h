/*
 * A layer between the hook and the driver: how the memory checker is fed.
 *
 *     program -> hook (log, limits) -> layer -> driver
 *
 * The layer is a library named in LD_PRELOAD after the hook, and it exports `kerf_hook_layer`.
 * Without it the hook pays nothing. The hook never sees what a layer adds, such as red zones, so
 * it does not charge for it.
 *
 * - Where the hook wraps an entry point too, it calls the layer's wrapper in the driver's place.
 * - Any other wrapper is handed to the program by dlsym and cuGetProcAddress. To reach programs
 *   that link the driver, the layer also exports it under the driver's name. Link the layer with
 *   -Bsymbolic, so that its table holds its own functions and not the hook's.
 */
#ifndef KERF_SHARE_HOOK_LAYER_H
#define KERF_SHARE_HOOK_LAYER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

#define HOOK_LAYER_VERSION 1
#define HOOK_LAYER_SYMBOL "kerf_hook_layer"

struct hook_layer_entry {
    const char *symbol; /* exactly as the driver exports it: "cuMemcpyHtoD_v2_ptds" */
    void *wrapper;
    /* Receives the driver's function. An entry that the driver lacks is left NULL and unused. */
    void **real;
};

/* What the hook offers. It lives for ever, and any thread may call it. */
struct hook_services {
    /* The driver's own function or variable, past every wrapper, or NULL. */
    void *(*driver_symbol)(const char *symbol);
    /* The runtime's allocating, freeing or launching call that this thread is in, or NULL. */
    const char *(*runtime_call)(void);
    /* Counts memory that the hook has not seen, even past the quota. Negative bytes end that. */
    void (*charge)(int device, int64_t bytes);
    /* Not for a layer. As driver_symbol, but the call waits while the tenant's memory is away. */
    void *(*uncounted_call)(const char *symbol);
    /* Swapped memory goes to the host only where `admits` says so, which any thread may call. */
    void (*bound_host_memory)(bool (*admits)(uint64_t bytes));
    /* For the IPC handles of a tenant that swaps: see swap_copy_ipc_file. */
    int (*copy_ipc_file)(const void *handle);
    bool (*point_at_ipc_file)(void *handle, int file);
};

/* For the server's worker, which is no layer, but has work of its own for the device. */
#define HOOK_SERVICES_SYMBOL "kerf_hook_services"
extern EXPORT const struct hook_services kerf_hook_services;

struct hook_layer {
    uint32_t version;
    const struct hook_layer_entry *entries;
    size_t entry_count;
    /*
     * Called once, when the program first reaches for the driver and at the latest in cuInit, with
     * every `real` filled. The driver is not initialised yet. An exported wrapper that is called
     * earlier finds its `real` NULL, and should return CUDA_ERROR_NOT_INITIALIZED.
     */
    void (*attach)(const struct hook_services *services);
};

extern EXPORT const struct hook_layer kerf_hook_layer;

#endif
