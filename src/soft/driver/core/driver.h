/*
 * The state of the software driver, and the way into it.
 *
 * One lock guards all state. Every entry point takes it with DRIVER_CALL, and every function that
 * the headers under soft/ declare expects it, unless it says otherwise. Kernels, large copies and
 * callbacks run without it. A function that "waits" lets go of it meanwhile, so its caller must
 * look up again whatever another thread could have destroyed.
 */
#ifndef KERF_SOFT_DRIVER_CORE_DRIVER_H
#define KERF_SOFT_DRIVER_CORE_DRIVER_H

#include <pthread.h>

#include "base/list.h"
#include "base/map.h"
#include "cuda/exports/driver.h"
#include "soft/driver/machine/board.h"

struct driver {
    pthread_mutex_t lock;
    struct hardware hardware;
    /* The visible devices. A CUdevice is a position in `device_index`. */
    int device_count;
    unsigned device_index[HARDWARE_DEVICES_MAX];
    struct board *board;
    struct exec_pool *cores;
    struct list contexts; /* the active ones */
    struct map objects;
    uint64_t last_id;
};

extern struct driver driver;

/* Returns from the caller unless `call` succeeds. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried = (call);                                                                   \
        if (UNLIKELY(tried != CUDA_SUCCESS))                                                       \
            return tried;                                                                          \
    } while (0)

/* Returns `error` from the caller unless `condition` holds. */
#define REQUIRE_OR(condition, error)                                                               \
    do {                                                                                           \
        if (UNLIKELY(!(condition)))                                                                \
            return error;                                                                          \
    } while (0)

#define REQUIRE(condition) REQUIRE_OR(condition, CUDA_ERROR_INVALID_VALUE)
#define REQUIRE_MEMORY(condition) REQUIRE_OR(condition, CUDA_ERROR_OUT_OF_MEMORY)
/* For an entry point that looks at its arguments before it takes the lock. */
#define REQUIRE_READY() REQUIRE_OR(driver_is_ready(), CUDA_ERROR_NOT_INITIALIZED)
#define REQUIRE_DEVICE(device) REQUIRE_OR(device_exists(device), CUDA_ERROR_INVALID_DEVICE)

/* Holds the lock until the caller returns, or returns at once where cuInit has not succeeded. */
#define DRIVER_CALL()                                                                              \
    __attribute__((cleanup(driver_leave))) CUresult entered = driver_enter();                      \
    TRY(entered)

CUresult driver_enter(void);
/* Whether cuInit has succeeded in this very process. Needs no lock. */
bool driver_is_ready(void);

static inline void driver_lock(void)
{
    pthread_mutex_lock(&driver.lock);
}

static inline void driver_unlock(void)
{
    pthread_mutex_unlock(&driver.lock);
}

static inline void driver_leave(const CUresult *entered)
{
    if (*entered == CUDA_SUCCESS)
        driver_unlock();
}

/* api_unsupported, in a form from which compilers and analysers can see that it fails. */
static inline CUresult unsupported(const char *what)
{
    api_unsupported(what);
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* A number that nothing else in this process has had. Never 0. */
static inline uint64_t driver_new_id(void)
{
    return ++driver.last_id;
}

static inline bool device_exists(CUdevice device)
{
    return device >= 0 && device < driver.device_count;
}

/* The device with this hardware index, or -1 where it is not visible. */
CUdevice device_with_index(unsigned index);

#endif
