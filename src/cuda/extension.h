/* What only our own drivers can do. Any driver may lack the table, or any member of it. */
#ifndef KERF_CUDA_EXTENSION_H
#define KERF_CUDA_EXTENSION_H

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

#define EXTENSION_VERSION 2
/* The name to give dlsym. */
#define EXTENSION_SYMBOL "kerf_driver_extension"

/* New members go at the end, with a new version. */
struct driver_extension {
    uint32_t version;
    /* Exact memory checking, on the software device. */
    const struct check_extension *check;
    /* Since version 2. The devices are a server's. */
    bool is_remote;
};

extern EXPORT const struct driver_extension kerf_driver_extension;

#endif
