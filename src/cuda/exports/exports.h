/* What the generated exports stand on. Private to this folder. */
#ifndef KERF_CUDA_EXPORTS_EXPORTS_H
#define KERF_CUDA_EXPORTS_EXPORTS_H

#include <cuda/older.h>

#include "base/macros.h"
#include "cuda/exports/driver.h"

#define FALLBACK EXPORT __attribute__((weak))

#define PER_THREAD(call)                                                                           \
    bool outer = api_per_thread_stream;                                                            \
    api_per_thread_stream = true;                                                                  \
    CUresult result = call;                                                                        \
    api_per_thread_stream = outer;                                                                 \
    return result

#define OLDER_DECLARATION(symbol) __typeof__(symbol) older_##symbol;
CUDA_OLDER_BY_HAND(OLDER_DECLARATION)

/* What a call answers that the driver lacks, or that has 32-bit addresses. `symbol` is a literal.
 */
CUresult api_unserved(const char *symbol);
CUresult api_narrow(const char *symbol);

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
