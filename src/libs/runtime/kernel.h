/*
 * What can be asked about a kernel. `entry` is what programs pass as a kernel: its host function,
 * or a cudaKernel_t. Any thread that has a context.
 */
#ifndef KERF_LIBS_RUNTIME_KERNEL_H
#define KERF_LIBS_RUNTIME_KERNEL_H

#include "libs/runtime/driver.h"

/* A handle that the driver launches in any context. */
cudaError_t kernel_launchable(const void *entry, CUfunction *handle);
/* The function in the current context. */
cudaError_t kernel_function(const void *entry, CUfunction *function);

/* These two take host functions only. */
cudaError_t kernel_get(cudaKernel_t *handle, const void *stub);
cudaError_t kernel_get_function(cudaFunction_t *function, const void *stub);

cudaError_t kernel_get_attributes(struct cudaFuncAttributes *attributes, const void *entry);
cudaError_t kernel_set_attribute(const void *entry, enum cudaFuncAttribute attribute, int value);
cudaError_t kernel_set_cache_config(const void *entry, enum cudaFuncCache config);
cudaError_t kernel_set_shared_config(const void *entry, enum cudaSharedMemConfig config);
cudaError_t kernel_get_name(const char **name, const void *entry);
cudaError_t kernel_get_parameter(const void *entry, size_t index, size_t *offset, size_t *size);

cudaError_t occupancy_blocks(int *blocks, const void *entry, int block_size, size_t shared,
                             unsigned flags);
cudaError_t occupancy_shared_memory(size_t *shared, const void *entry, int blocks, int block_size);
cudaError_t occupancy_cluster_size(int *size, const void *entry, const cudaLaunchConfig_t *config);
cudaError_t occupancy_clusters(int *clusters, const void *entry, const cudaLaunchConfig_t *config);

#endif
