#include "libs/runtime/kernel.h"

#include "libs/runtime/launch.h"
#include "libs/runtime/registry.h"

cudaError_t kernel_launchable(const void *entry, CUfunction *handle)
{
    struct symbol *kernel = registry_find_kernel(entry);
    CUkernel found = (CUkernel)entry;
    if (kernel)
        TRY(registry_kernel_handle(kernel, &found));
    *handle = (CUfunction)found;
    return found ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

cudaError_t kernel_function(const void *entry, CUfunction *function)
{
    CUfunction handle;
    TRY(kernel_launchable(entry, &handle));
    cudaError_t error = DRIVER(cuKernelGetFunction, function, (CUkernel)handle);
    if (handle != entry ||
        (error != cudaErrorInvalidResourceHandle && error != cudaErrorInvalidValue))
        return error;

    /* It may be a function already: graphs give those out for kernels that a module loaded. */
    CUmodule module;
    *function = handle;
    return driver.cuFuncGetModule(&module, handle) ? cudaErrorInvalidDeviceFunction : cudaSuccess;
}

cudaError_t kernel_get(cudaKernel_t *handle, const void *stub)
{
    struct symbol *kernel = registry_find_kernel(stub);
    return kernel ? registry_kernel_handle(kernel, handle) : cudaErrorInvalidDeviceFunction;
}

cudaError_t kernel_get_function(cudaFunction_t *function, const void *stub)
{
    CUkernel handle;
    TRY(kernel_get(&handle, stub));
    return DRIVER(cuKernelGetFunction, function, handle);
}

static cudaError_t get_size(size_t *size, CUfunction_attribute attribute, CUfunction function)
{
    int value;
    TRY(DRIVER(cuFuncGetAttribute, &value, attribute, function));
    *size = (size_t)value;
    return cudaSuccess;
}

cudaError_t kernel_get_attributes(struct cudaFuncAttributes *attributes, const void *entry)
{
    if (!attributes)
        return cudaErrorInvalidValue;
    CUfunction function;
    TRY(kernel_function(entry, &function));

    struct cudaFuncAttributes found = {0};
    TRY(get_size(&found.sharedSizeBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
    TRY(get_size(&found.constSizeBytes, CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, function));
    TRY(get_size(&found.localSizeBytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function));
    const struct {
        int *value;
        CUfunction_attribute attribute;
    } numbers[] = {
        {&found.maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
        {&found.numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS},
        {&found.ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION},
        {&found.binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION},
        {&found.cacheModeCA, CU_FUNC_ATTRIBUTE_CACHE_MODE_CA},
        {&found.maxDynamicSharedSizeBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
        {&found.preferredShmemCarveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT},
        {&found.clusterDimMustBeSet, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET},
        {&found.requiredClusterWidth, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH},
        {&found.requiredClusterHeight, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT},
        {&found.requiredClusterDepth, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH},
        {&found.clusterSchedulingPolicyPreference,
         CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE},
        {&found.nonPortableClusterSizeAllowed, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED},
    };
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        TRY(DRIVER(cuFuncGetAttribute, numbers[i].value, numbers[i].attribute, function));

    /* The reserved tail is left alone: early releases of CUDA 12 have less of it. */
    __builtin_memcpy(attributes, &found, offsetof(struct cudaFuncAttributes, reserved));
    return cudaSuccess;
}

cudaError_t kernel_set_attribute(const void *entry, enum cudaFuncAttribute attribute, int value)
{
    CUfunction function;
    TRY(kernel_function(entry, &function));
    return DRIVER(cuFuncSetAttribute, function, (CUfunction_attribute)attribute, value);
}

cudaError_t kernel_set_cache_config(const void *entry, enum cudaFuncCache config)
{
    CUfunction function;
    TRY(kernel_function(entry, &function));
    return DRIVER(cuFuncSetCacheConfig, function, (CUfunc_cache)config);
}

cudaError_t kernel_set_shared_config(const void *entry, enum cudaSharedMemConfig config)
{
    CUfunction function;
    TRY(kernel_function(entry, &function));
    return DRIVER(cuFuncSetSharedMemConfig, function, (CUsharedconfig)config);
}

cudaError_t kernel_get_name(const char **name, const void *entry)
{
    CUfunction function;
    TRY(kernel_function(entry, &function));
    return DRIVER(cuFuncGetName, name, function);
}

cudaError_t kernel_get_parameter(const void *entry, size_t index, size_t *offset, size_t *size)
{
    CUfunction function;
    TRY(kernel_function(entry, &function));
    return DRIVER(cuFuncGetParamInfo, function, index, offset, size);
}

cudaError_t occupancy_blocks(int *blocks, const void *entry, int block_size, size_t shared,
                             unsigned flags)
{
    CUfunction function;
    TRY(kernel_function(entry, &function));
    return DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, blocks, function,
                  block_size, shared, flags);
}

cudaError_t occupancy_shared_memory(size_t *shared, const void *entry, int blocks, int block_size)
{
    CUfunction function;
    TRY(kernel_function(entry, &function));
    return DRIVER(cuOccupancyAvailableDynamicSMemPerBlock, shared, function, blocks, block_size);
}

cudaError_t occupancy_cluster_size(int *size, const void *entry, const cudaLaunchConfig_t *config)
{
    CUfunction function;
    CUlaunchConfig converted;
    TRY(launch_convert(config, &converted));
    TRY(kernel_function(entry, &function));
    return DRIVER(cuOccupancyMaxPotentialClusterSize, size, function, &converted);
}

cudaError_t occupancy_clusters(int *clusters, const void *entry, const cudaLaunchConfig_t *config)
{
    CUfunction function;
    CUlaunchConfig converted;
    TRY(launch_convert(config, &converted));
    TRY(kernel_function(entry, &function));
    return DRIVER(cuOccupancyMaxActiveClusters, clusters, function, &converted);
}
