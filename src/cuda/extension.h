/* What only our own drivers can do. Any driver may lack the table, or any member of it. */
#ifndef KERF_CUDA_EXTENSION_H
#define KERF_CUDA_EXTENSION_H

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"
#include "cuda/chip.h"
#include "cuda/native.h"

#define EXTENSION_VERSION 7
/* The name to give dlsym. */
#define EXTENSION_SYMBOL "kerf_driver_extension"

/* For processes that cannot open each other's files, and pass a descriptor with each IPC handle. */
struct ipc_extension {
    /* A new descriptor of the file behind this process's handles, or -1. */
    int (*copy_file)(void);
    /* Changes another process's handle, so that it opens through `file` while that is open. */
    void (*point_at_file)(void *handle, int file);
};

struct table_row;

/* New members go at the end, with a new version. */
struct driver_extension {
    uint32_t version;
    /* Exact memory checking, on the software device. */
    const struct check_extension *check;
    /* Since version 2. The devices are a server's. */
    bool is_remote;
    /* Since version 3. The device writes host and managed memory through this process's page
     * tables. */
    bool writes_like_host;
    /* Since version 4. */
    const struct ipc_extension *ipc;
    /* Since version 5. */
    native_binder *bind_native;
    /* Since version 6. Has a server make a call of one of NVIDIA's libraries: libs/table/sending.h.
     */
    uint64_t (*call_library)(const struct table_row *row, unsigned major, void *const *arguments);
    /* Since version 7. Before cuInit: the chip to be, unless this process's setting names one. */
    void (*choose_chip)(struct chip_choice choice);
};

extern EXPORT const struct driver_extension kerf_driver_extension;

#endif
