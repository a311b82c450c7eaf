/*
 * Calls that are only other calls in a row, for a driver that serves those: batches, atomics, and
 * the launches of CUDA 2, which set a function's block and arguments ahead of time.
 */
#ifndef KERF_CUDA_EXPORTS_COMPOSED_H
#define KERF_CUDA_EXPORTS_COMPOSED_H

#include "cuda/exports/driver.h"

struct preset {
    unsigned block[3], shared_bytes;
    size_t size;
    /* As many as a kernel could have when these calls were new. */
    char arguments[4096];
};

/*
 * The driver defines this. It finds where it keeps the function's preset, which is NULL at first
 * and which it frees with the function, and calls `use` for that with its lock held.
 */
CUresult api_with_preset(CUfunction function, CUresult (*use)(struct preset **kept, void *context),
                         void *context);

#endif
