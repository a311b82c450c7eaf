/* The device memory that loading an image takes. The bytes are untrusted. Any thread. */
#ifndef KERF_SHARE_HOOK_FOOTPRINT_H
#define KERF_SHARE_HOOK_FOOTPRINT_H

#include "cuda/image/image.h"

/* Sizes stop at UINT64_MAX. */
struct footprint {
    uint64_t variables; /* globals, managed variables and constants */
    uint64_t code;      /* an estimate: the size of the cubin or the PTX */
};

/* All zero for an image that is damaged, which is the driver's to report. */
struct footprint footprint_of(struct image image);

#endif
