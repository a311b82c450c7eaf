/*
 * A driver that does nothing, so that a benchmark measures only what stands above it.
 *
 * It has two devices of 80 GiB. Addresses and handles are numbers with nothing behind them, copies
 * move no bytes, and all work is complete at once. Every kernel has the parameters (void *, int).
 * All memory shows as free, less what NULL_CONTEXT_BYTES says. Any thread may call.
 */
#ifndef KERF_TESTS_SUPPORT_NULL_NULL_H
#define KERF_TESTS_SUPPORT_NULL_NULL_H

#include "base/macros.h"
#include "cuda/exports/driver.h"

#define NULL_DEVICE_COUNT 2
#define NULL_DEVICE_BYTES (80 * GIB)

/* A handle that was never returned before. */
void *null_handle(void);

/* Defines a call that succeeds. */
#define NOTHING(name, ...)                                                                         \
    CUresult name(__VA_ARGS__)                                                                     \
    {                                                                                              \
        return CUDA_SUCCESS;                                                                       \
    }

/* Defines a call that stores `value` through its parameter `out`, and succeeds. */
#define ANSWER(name, value, ...)                                                                   \
    CUresult name(__VA_ARGS__)                                                                     \
    {                                                                                              \
        *out = (value);                                                                            \
        return CUDA_SUCCESS;                                                                       \
    }

#endif
