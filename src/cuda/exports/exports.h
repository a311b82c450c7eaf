/* What the generated exports stand on. Private to this folder. */
#ifndef KERF_CUDA_EXPORTS_EXPORTS_H
#define KERF_CUDA_EXPORTS_EXPORTS_H

#include "base/macros.h"
#include "cuda/exports/driver.h"

#define FALLBACK EXPORT __attribute__((weak))

#define PER_THREAD(call)                                                                           \
    bool outer = api_per_thread_stream;                                                            \
    api_per_thread_stream = true;                                                                  \
    CUresult result = call;                                                                        \
    api_per_thread_stream = outer;                                                                 \
    return result

struct api_export {
    const char *name;
    void *function;
    int since;
    bool per_thread;
};

/* Sorted by name, then by version. */
extern const struct api_export api_exports[];
extern const size_t api_export_count;

#endif
