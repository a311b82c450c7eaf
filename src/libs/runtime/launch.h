/* Starting kernels. `entry` is as in kernel.h. Any thread; launches need a context. */
#ifndef KERF_LIBS_RUNTIME_LAUNCH_H
#define KERF_LIBS_RUNTIME_LAUNCH_H

#include "libs/runtime/driver.h"

/*
 * The steps of <<<...>>>: push, evaluate the arguments, find (once), pop, launch. The token is the
 * registry's symbol, not a driver handle, so that a launch takes no lock and finding cannot fail
 * for a reason that passes.
 */
cudaError_t launch_push(dim3 grid, dim3 block, size_t shared, cudaStream_t stream);
cudaError_t launch_pop(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream);
cudaError_t launch_find(cudaKernel_t *token, const void *stub);
cudaError_t launch_found(cudaKernel_t token, dim3 grid, dim3 block, void **arguments, size_t shared,
                         cudaStream_t stream);

cudaError_t launch_kernel(const void *entry, dim3 grid, dim3 block, void **arguments, size_t shared,
                          cudaStream_t stream);
cudaError_t launch_cooperative(const void *entry, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream);
cudaError_t launch_configured(const cudaLaunchConfig_t *config, const void *entry, void **arguments,
                              bool per_thread);

/* The result shares the attributes of `config`. */
cudaError_t launch_convert(const cudaLaunchConfig_t *config, CUlaunchConfig *converted);

#endif
