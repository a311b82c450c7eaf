#include "libs/runtime/launch.h"

#include <limits.h>

#include "libs/runtime/context.h"
#include "libs/runtime/kernel.h"
#include "libs/runtime/registry.h"

/*
 * Launches nest where a kernel's argument is computed by another launch. The stack is a ring,
 * because an argument that throws leaves its configuration behind for good.
 */
#define PENDING_MAX 32

static _Thread_local struct pending {
    size_t depth;
    struct configuration {
        dim3 grid, block;
        size_t shared;
        cudaStream_t stream;
    } ring[PENDING_MAX];
} pending;

cudaError_t launch_push(dim3 grid, dim3 block, size_t shared, cudaStream_t stream)
{
    pending.ring[pending.depth++ % PENDING_MAX] =
        (struct configuration){grid, block, shared, stream};
    return cudaSuccess;
}

cudaError_t launch_pop(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream)
{
    if (!pending.depth)
        return cudaErrorMissingConfiguration;
    const struct configuration *top = &pending.ring[--pending.depth % PENDING_MAX];
    *grid = top->grid;
    *block = top->block;
    *shared = top->shared;
    *stream = top->stream;
    return cudaSuccess;
}

cudaError_t launch_find(cudaKernel_t *token, const void *stub)
{
    *token = (cudaKernel_t)registry_find_kernel(stub);
    return *token ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

static bool within(uint64_t size, CUdevice_attribute limit, int device)
{
    int most = INT_MAX;
    driver.cuDeviceGetAttribute(&most, limit, device);
    return size > 0 && size <= (uint64_t)most;
}

/* The driver has one error for all bad arguments, and the runtime a special one for a bad shape. */
static __attribute__((cold)) cudaError_t explain(cudaError_t error, dim3 grid, dim3 block)
{
    int device;
    if (error != cudaErrorInvalidValue || context_get_device(&device))
        return error;
    bool possible = within(grid.x, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, device) &&
                    within(grid.y, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, device) &&
                    within(grid.z, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, device) &&
                    within(block.x, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, device) &&
                    within(block.y, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, device) &&
                    within(block.z, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, device) &&
                    within((uint64_t)block.x * block.y * block.z,
                           CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device);
    return possible ? error : cudaErrorInvalidConfiguration;
}

/* The driver takes 32 bits. A larger request must stay too large, not wrap. */
static unsigned shared_bytes(size_t shared)
{
    return (unsigned)min_u64(shared, UINT_MAX);
}

static inline cudaError_t launch(CUfunction handle, dim3 grid, dim3 block, void **arguments,
                                 size_t shared, cudaStream_t stream)
{
    cudaError_t error = DRIVER(cuLaunchKernel, handle, grid.x, grid.y, grid.z, block.x, block.y,
                               block.z, shared_bytes(shared), stream, arguments, NULL);
    return UNLIKELY(error) ? explain(error, grid, block) : cudaSuccess;
}

cudaError_t launch_found(cudaKernel_t token, dim3 grid, dim3 block, void **arguments, size_t shared,
                         cudaStream_t stream)
{
    if (!token)
        return cudaErrorInvalidDeviceFunction;
    CUkernel handle;
    TRY(registry_kernel_handle((struct symbol *)token, &handle));
    return launch((CUfunction)handle, grid, block, arguments, shared, stream);
}

cudaError_t launch_kernel(const void *entry, dim3 grid, dim3 block, void **arguments, size_t shared,
                          cudaStream_t stream)
{
    CUfunction handle;
    TRY(kernel_launchable(entry, &handle));
    return launch(handle, grid, block, arguments, shared, stream);
}

cudaError_t launch_cooperative(const void *entry, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream)
{
    CUfunction handle;
    TRY(kernel_launchable(entry, &handle));
    cudaError_t error = DRIVER(cuLaunchCooperativeKernel, handle, grid.x, grid.y, grid.z, block.x,
                               block.y, block.z, shared_bytes(shared), stream, arguments);
    return error ? explain(error, grid, block) : cudaSuccess;
}

cudaError_t launch_convert(const cudaLaunchConfig_t *config, CUlaunchConfig *converted)
{
    if (!config)
        return cudaErrorInvalidValue;
    *converted = (CUlaunchConfig){
        .gridDimX = config->gridDim.x,
        .gridDimY = config->gridDim.y,
        .gridDimZ = config->gridDim.z,
        .blockDimX = config->blockDim.x,
        .blockDimY = config->blockDim.y,
        .blockDimZ = config->blockDim.z,
        .sharedMemBytes = shared_bytes(config->dynamicSmemBytes),
        .hStream = config->stream,
        .attrs = SAME_LAYOUT(CUlaunchAttribute *, config->attrs),
        .numAttrs = config->numAttrs,
    };
    return cudaSuccess;
}

cudaError_t launch_configured(const cudaLaunchConfig_t *config, const void *entry, void **arguments,
                              bool per_thread)
{
    CUlaunchConfig converted;
    CUfunction handle;
    TRY(launch_convert(config, &converted));
    TRY(kernel_launchable(entry, &handle));
    converted.hStream = stream_or_default(config->stream, per_thread);
    cudaError_t error = DRIVER(cuLaunchKernelEx, &converted, handle, arguments, NULL);
    return error ? explain(error, config->gridDim, config->blockDim) : cudaSuccess;
}
