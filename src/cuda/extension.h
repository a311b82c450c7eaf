/* What only our own drivers can do. Any driver may lack the table, or any member of it. */
#ifndef KERF_CUDA_EXTENSION_H
#define KERF_CUDA_EXTENSION_H

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

#define EXTENSION_VERSION 3
/* The name to give dlsym. */
#define EXTENSION_SYMBOL "kerf_driver_extension"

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
};

extern EXPORT const struct driver_extension kerf_driver_extension;

#endif
