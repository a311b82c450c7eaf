#include "remote/client/launch.h"

#include "base/hash.h"
#include "remote/client/devices.h"
#include "remote/client/functions.h"

static bool is_within_limits(const struct geometry *geometry, const struct kernel *kernel,
                             const struct device_attributes *device)
{
    const int *limits = device->values;
    bool within = geometry->shared <= kernel->max_dynamic_shared;
    uint64_t threads = 1;
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; axis++) {
        /* Less one, so that zero is too large. */
        within &=
            geometry->grid[axis] - 1 < (uint32_t)limits[CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis];
        within &= geometry->block[axis] - 1 <
                  (uint32_t)limits[CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis];
        threads *= geometry->block[axis];
    }
    return within && threads <= kernel->max_threads;
}

/* Of all that decides whether the driver accepts a launch. With the client locked. */
static uint64_t hash_of(const struct launch_plan *launch)
{
    uint64_t hash =
        hash_bytes((uint64_t)launch->form << 32, &client.generation, sizeof client.generation);
    hash = hash_bytes(hash, &this_thread.current, sizeof this_thread.current);
    hash = hash_bytes(hash, &launch->geometry, sizeof launch->geometry);
    for (uint32_t i = 0; launch->attributes && i < launch->attribute_count; i++) {
        const CUlaunchAttribute *attribute = &launch->attributes[i];
        hash = hash_bytes(hash, &attribute->id, sizeof attribute->id);
        hash = hash_bytes(hash, &attribute->value, sizeof attribute->value.clusterDim);
    }
    return hash;
}

bool launch_is_sure(const struct call *call, struct launch_plan *plan)
{
    const struct object *context = call->current_context;
    if (!context)
        return false;
    const struct function *function = call->named_function->data;
    const struct device_attributes *device = client.devices[context->device].attributes;
    bool is_simple = plan->form != LAUNCH_COOPERATIVE && !plan->attribute_count &&
                     (!plan->geometry.shared || !client.shared_limits_changed);
    if (is_simple && is_within_limits(&plan->geometry, function->kernel, device))
        return true;
    uint64_t hash = hash_of(plan);
    plan->unproven = hash == function->proven ? 0 : hash;
    return !plan->unproven;
}

/* A launch that the client cannot judge is asked about once, and queued when it comes again. */
static CUresult run(struct launch_plan *plan, CUstream stream, struct arguments arguments)
{
    CUresult result =
        send_remote_launch(NULL, plan, plan->function, stream, &plan->geometry, plan->form,
                           plan->attribute_count, plan->attributes, arguments);
    if (result || !plan->unproven)
        return result;
    client_lock();
    struct function *function = functions_known(plan->function);
    if (function)
        function->proven = plan->unproven;
    client_unlock();
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra)
{
    struct launch_plan plan = {
        f,
        {{gridDimX, gridDimY, gridDimZ}, {blockDimX, blockDimY, blockDimZ}, sharedMemBytes},
        .form = LAUNCH_PLAIN};
    return run(&plan, hStream, (struct arguments){kernelParams, extra});
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                                   unsigned int gridDimZ, unsigned int blockDimX,
                                   unsigned int blockDimY, unsigned int blockDimZ,
                                   unsigned int sharedMemBytes, CUstream hStream,
                                   void **kernelParams)
{
    struct launch_plan plan = {
        f,
        {{gridDimX, gridDimY, gridDimZ}, {blockDimX, blockDimY, blockDimZ}, sharedMemBytes},
        .form = LAUNCH_COOPERATIVE};
    return run(&plan, hStream, (struct arguments){kernelParams, NULL});
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    CLIENT_REQUIRE(config);
    struct geometry geometry = launch_geometry(config);
    struct launch_plan plan = {f, geometry, LAUNCH_EXTENDED, config->numAttrs, config->attrs, 0};
    return run(&plan, config->hStream, (struct arguments){kernelParams, extra});
}
