/*
 * The way to whichever libcuda.so.1 the process has. Its calls are found with dlsym, so a preloaded
 * hook sees each of them. Any thread.
 */
#ifndef KERF_LIBS_RUNTIME_DRIVER_H
#define KERF_LIBS_RUNTIME_DRIVER_H

#include <stdbool.h>

#include "base/macros.h"
#include "cuda/open.h"
#include "libs/runtime/abi.h"
#include "libs/runtime/lists.h"

#define RELEASE_12 12090
#define RELEASE_13 CUDART_VERSION

/* The release that this library stands in for. Some structures of CUDA 12 are shorter. */
extern const int runtime_release;

static inline bool runtime_is_12(void)
{
    return runtime_release == RELEASE_12;
}

struct driver {
    RUNTIME_DRIVER_CALLS(CUDA_MEMBER)
};

/*
 * Filled once driver_load has succeeded, with no NULL member. The second has the blocking copies
 * and fills that use the per-thread stream.
 */
extern struct driver driver, driver_per_thread;

/* Calls the driver. The two APIs give the same number to the same error. */
#define DRIVER(name, ...) ((cudaError_t)driver.name(__VA_ARGS__))

/* Leaves the function with the error, if there is one. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        cudaError_t failure = (call);                                                              \
        if (UNLIKELY(failure))                                                                     \
            return failure;                                                                        \
    } while (0)

/* A pointer to a runtime structure, as a pointer to the driver's structure of the same layout. */
#define SAME_LAYOUT(type, pointer)                                                                 \
    ({                                                                                             \
        _Static_assert(sizeof *(type)0 == sizeof *(pointer), #type);                               \
        (type)(pointer);                                                                           \
    })

/* The same for a structure that is passed by value. */
#define SAME_BITS(type, value)                                                                     \
    ({                                                                                             \
        type converted;                                                                            \
        __builtin_memcpy(SAME_LAYOUT(__typeof__(&(value)), &converted), &(value),                  \
                         sizeof converted);                                                        \
        converted;                                                                                 \
    })

static inline cudaStream_t stream_or_default(cudaStream_t stream, bool per_thread)
{
    return !stream && per_thread ? cudaStreamPerThread : stream;
}

/* Loads the driver the first time, for the calls that need no cuInit. */
cudaError_t driver_load(void);
/* Loads and initialises the driver the first time, and gives that result ever after. */
cudaError_t driver_init(void);

cudaError_t driver_version(int *version);
cudaError_t runtime_version(int *version);
cudaError_t driver_entry_point(const char *name, void **function, unsigned release,
                               unsigned long long flags,
                               enum cudaDriverEntryPointQueryResult *status, bool per_thread);

#endif
