/*
 * Devices and their primary contexts. A call runs in the driver's current context, whoever set it.
 * A thread that has none gets the primary context of its device. Any thread. All but context_bind,
 * context_count_devices and context_recover need driver_init first.
 */
#ifndef KERF_LIBS_RUNTIME_CONTEXT_H
#define KERF_LIBS_RUNTIME_CONTEXT_H

#include "libs/runtime/driver.h"

/* Sees to it that the thread has a context. */
cudaError_t context_bind(void);
/*
 * Whether a call that failed with `error` is worth another try, because the program reset our
 * primary context through the driver, and the next context_bind will make it anew.
 */
bool context_recover(cudaError_t error);

/* NULL where the thread has none. */
CUcontext context_current(void);
/* The device's primary context, made if need be. The current context stays as it is. */
cudaError_t context_primary(int ordinal, CUcontext *context);

cudaError_t context_count_devices(int *count);
/* Makes no context. */
cudaError_t context_get_device(int *ordinal);
cudaError_t context_set_device(int ordinal);
cudaError_t context_init_device(int ordinal, unsigned device_flags, unsigned flags);
cudaError_t context_prefer_devices(const int *ordinals, int count);
cudaError_t context_get_flags(unsigned *flags);
cudaError_t context_set_flags(unsigned flags);
cudaError_t context_reset(void);
cudaError_t context_enable_peer(int ordinal, unsigned flags);
cudaError_t context_disable_peer(int ordinal);

#endif
