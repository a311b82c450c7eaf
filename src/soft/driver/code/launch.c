#include "soft/driver/code/launch.h"

#include <string.h>

#include "base/diag.h"
#include "cuda/arguments.h"
#include "soft/driver/code/native.h"
#include "soft/driver/code/output.h"
#include "soft/driver/core/attributes.h"
#include "soft/driver/core/extension.h"
#include "soft/driver/nested/family.h"
#include "soft/driver/queue/scheduler.h"

struct launch_work {
    struct work work;
    struct function *function;
    CUDA_KERNEL_NODE_PARAMS_v3 params; /* kernelParams leads to pointers into `arguments` */
    struct launch_options options;
    unsigned multiprocessors;
    /* What params.extra leads to instead, where the arguments were given in that way. */
    void *extra[5];
    size_t extra_size;
    _Alignas(16) char arguments[];
};

static const CUresult fault_results[] = {
    [EXEC_OK] = CUDA_SUCCESS,
    [EXEC_ILLEGAL_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
    [EXEC_MISALIGNED_ADDRESS] = CUDA_ERROR_MISALIGNED_ADDRESS,
    [EXEC_INVALID_ADDRESS_SPACE] = CUDA_ERROR_INVALID_ADDRESS_SPACE,
    [EXEC_INVALID_PC] = CUDA_ERROR_INVALID_PC,
    [EXEC_ILLEGAL_INSTRUCTION] = CUDA_ERROR_ILLEGAL_INSTRUCTION,
    [EXEC_STACK_OVERFLOW] = CUDA_ERROR_HARDWARE_STACK_ERROR,
    [EXEC_DEADLOCK] = CUDA_ERROR_LAUNCH_FAILED,
    [EXEC_TRAP] = CUDA_ERROR_LAUNCH_FAILED,
    [EXEC_ASSERT] = CUDA_ERROR_ASSERT,
    [EXEC_ABORTED] = CUDA_ERROR_LAUNCH_FAILED,
    [EXEC_OUT_OF_MEMORY] = CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
    [EXEC_INVALID_LAUNCH] = CUDA_ERROR_LAUNCH_FAILED,
};

/* What the chip reserves of a block's shared memory lies after the block's own, until 9.0. */
static uint32_t spare_shared_bytes(void)
{
    return driver.hardware.chip->architecture < 90 ? DEVICE_LIMIT(RESERVED_SHARED_MEMORY_PER_BLOCK)
                                                   : 0;
}

static CUresult execute(const struct launch_work *launch, struct context *context, void *ticket)
{
    const CUDA_KERNEL_NODE_PARAMS_v3 *params = &launch->params;
    struct exec_fault fault;
    struct exec_launch description = {
        .kernel = launch->function->code,
        .space = context->space,
        .grid = {params->gridDimX, params->gridDimY, params->gridDimZ},
        .block = {params->blockDimX, params->blockDimY, params->blockDimZ},
        .dynamic_shared_bytes = params->sharedMemBytes,
        .spare_shared_bytes = spare_shared_bytes(),
        .params = launch->arguments,
        .stack_bytes = context->limits[CU_LIMIT_STACK_SIZE],
        .multiprocessors = launch->multiprocessors,
        .cooperative = launch->options.cooperative,
        .abort = &context->aborted,
        .print = output_add,
        .observer = kernel_observer,
        .ticket = ticket,
    };
    struct family family;
    bool has_family = launch->function->resources.calls_supplied;
    if (has_family)
        family_init(&family, launch->function->module);
    driver_unlock();
    enum exec_status status = has_family ? family_run(&family, &description, &fault)
                                         : exec_run(driver.cores, &description, &fault);
    if (status != EXEC_OK)
        output_flush();
    /* An assertion has spoken for itself, and an abort follows another kernel's fault. */
    if (status != EXEC_OK && status != EXEC_ASSERT && status != EXEC_ABORTED)
        diag("%s", fault.message);
    driver_lock();
    return fault_results[status];
}

/* A graph's node runs in its function's context, which need not be the stream's. */
static CUresult run(struct work *work, struct context *stream_context, void *ticket)
{
    const struct launch_work *launch = (struct launch_work *)work;
    struct context *context = launch->function->module->context;
    REQUIRE_OR(context, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    TRY(context->sticky);
    unsigned device = driver.device_index[context->device];
    context->running_kernels++;
    board_busy_begin(driver.board, device);
    native_function *native = launch->function->module->library->native;
    CUresult result = native ? native_run(native, launch->arguments, context, ticket)
                             : execute(launch, context, ticket);
    board_busy_end(driver.board, device);
    context->running_kernels--;
    if (result != CUDA_SUCCESS)
        context_fail(context, result);
    if (!context->active)
        scheduler_wake_sleepers();
    return result;
}

CUresult launch_admit(struct work *work)
{
    const struct launch_work *launch = (struct launch_work *)work;
    const struct exec_resources *resources = &launch->function->resources;
    struct context *context = launch->function->module->context;
    REQUIRE_OR(context, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    TRY(context_status(context));
    REQUIRE(launch->params.gridDimX && launch->params.gridDimY && launch->params.gridDimZ);
    TRY(context_grow_stack(context, resources->stack_bytes));
    context->services_used |= resources->services;
    return CUDA_SUCCESS;
}

const struct function *launch_function_of(const struct work *work)
{
    return ((const struct launch_work *)work)->function;
}

const struct context *launch_context_of(const struct work *work)
{
    return launch_function_of(work)->module->context;
}

static CUgraphExecUpdateResult compare(const struct work *old, const struct work *new,
                                       unsigned rules)
{
    const struct launch_options *before = launch_options_of(old), *after = launch_options_of(new);
    unsigned gained =
        launch_function_of(new)->resources.services & ~launch_function_of(old)->resources.services;
    if (launch_context_of(old) != launch_context_of(new) || (gained & EXEC_SERVICE_LAUNCH))
        return CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE;
    if (before->cooperative != after->cooperative ||
        ((rules & UPDATE_KEEPS_PRIORITY) && before->hints.priority != after->hints.priority))
        return CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static void describe(struct work *work, CUgraphNodeParams *params)
{
    params->kernel = ((struct launch_work *)work)->params;
}

static void destroy(struct work *work)
{
    module_release(((struct launch_work *)work)->function->module);
}

static const struct work_type launch_type = {.node_type = CU_GRAPH_NODE_TYPE_KERNEL,
                                             .describe = describe,
                                             .compare = compare,
                                             .check = launch_admit,
                                             .run = run,
                                             .destroy = destroy,
                                             .observed = true};

CUresult launch_check_shape(const struct function *function, const uint32_t grid[3],
                            const uint32_t block[3], uint32_t shared_bytes)
{
    const struct exec_signature *signature = exec_kernel_signature(function->code);
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        REQUIRE(grid[axis] - 1 <
                (unsigned)attribute_value(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis));
        REQUIRE(block[axis] - 1 <
                (unsigned)attribute_value(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis));
        REQUIRE(!signature->required_threads[axis] ||
                signature->required_threads[axis] == block[axis]);
        threads *= block[axis];
    }
    REQUIRE(threads <= signature->max_threads);
    REQUIRE(shared_bytes <= function_dynamic_shared_max(function));
    return CUDA_SUCCESS;
}

static CUresult check_params(const struct function *function,
                             const CUDA_KERNEL_NODE_PARAMS_v3 *params, bool cooperative,
                             unsigned multiprocessors)
{
    const uint32_t grid[] = {max_u64(params->gridDimX, 1), max_u64(params->gridDimY, 1),
                             max_u64(params->gridDimZ, 1)};
    const uint32_t block[] = {params->blockDimX, params->blockDimY, params->blockDimZ};
    TRY(launch_check_shape(function, grid, block, params->sharedMemBytes));
    if (!cooperative)
        return CUDA_SUCCESS;
    REQUIRE_OR(!(function->resources.services & EXEC_SERVICE_LAUNCH), CUDA_ERROR_NOT_PERMITTED);
    unsigned resident =
        function_occupancy(function, block[0] * block[1] * block[2], params->sharedMemBytes);
    REQUIRE_OR((uint64_t)grid[0] * grid[1] * grid[2] <= resident * multiprocessors,
               CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    return CUDA_SUCCESS;
}

static CUresult copy_arguments(struct launch_work *launch, const CUDA_KERNEL_NODE_PARAMS_v3 *params)
{
    const struct exec_signature *signature = exec_kernel_signature(launch->function->code);
    void **pointers =
        (void **)(launch->arguments + align_up(signature->param_bytes, sizeof(void *)));
    launch->params.kernelParams = pointers;
    launch->params.extra = NULL;
    REQUIRE(!params->kernelParams || !params->extra);
    size_t size = 0;
    for (uint32_t i = 0; i < signature->param_count; i++) {
        pointers[i] = launch->arguments + signature->params[i].offset;
        size = signature->params[i].offset + signature->params[i].size;
        if (params->extra)
            continue;
        REQUIRE(params->kernelParams && params->kernelParams[i]);
        memcpy(pointers[i], params->kernelParams[i], signature->params[i].size);
    }
    if (!params->extra)
        return CUDA_SUCCESS;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, launch->arguments, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &launch->extra_size, CU_LAUNCH_PARAM_END};
    launch->extra_size = size;
    launch->params.extra = memcpy(launch->extra, extra, sizeof extra);
    launch->params.kernelParams = NULL;
    return arguments_copy_extra(params->extra, launch->arguments, size);
}

CUresult launch_work(const CUDA_KERNEL_NODE_PARAMS_v3 *params, const struct launch_options *options,
                     struct work **work)
{
    struct scope *scope = NULL;
    struct function *function;
    CUresult found = scope_find(params->ctx, &scope);
    if (!object_find(params->func, OBJECT_FUNCTION))
        TRY(found);
    TRY(function_find(params->func ? (void *)params->func : params->kern,
                      scope ? scope->context : NULL, &function));
    if (found != CUDA_SUCCESS || scope->context != function->module->context)
        scope = &function->module->context->whole;
    TRY(check_params(function, params, options->cooperative, scope->multiprocessors));

    const struct exec_signature *signature = exec_kernel_signature(function->code);
    struct launch_work *launch =
        work_new(&launch_type, sizeof *launch + signature->param_bytes +
                                   (signature->param_count + 1) * sizeof(void *));
    REQUIRE_MEMORY(launch);
    launch->function = function;
    function->module->references++;
    launch->options = *options;
    launch->multiprocessors = scope->multiprocessors;
    launch->params = *params;
    launch->params.func = (CUfunction)function;
    launch->params.kern = (CUkernel)function->kernel;
    launch->params.ctx = (CUcontext)scope;
    CUresult result = copy_arguments(launch, params);
    if (result == CUDA_SUCCESS)
        *work = &launch->work;
    else
        work_release(&launch->work);
    return result;
}

CUresult kernel_work(const CUgraphNodeParams *params, struct work **work)
{
    return launch_work(&params->kernel, &(struct launch_options){0}, work);
}

const struct launch_options *launch_options_of(const struct work *work)
{
    return &((const struct launch_work *)work)->options;
}

CUresult launch_option_get(const struct launch_options *options, CUlaunchAttributeID id,
                           CUlaunchAttributeValue *value)
{
    REQUIRE(value);
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        value->cooperative = options->cooperative;
    else if (id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
        memset(&value->deviceUpdatableKernelNode, 0, sizeof value->deviceUpdatableKernelNode);
    else if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION ||
             id == CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION)
        memset(&value->clusterDim, 0, sizeof value->clusterDim);
    else
        return hints_get(&options->hints, HINTS_OF_NODE, id, value);
    return CUDA_SUCCESS;
}

CUresult launch_option_set(struct launch_options *options, enum hints_owner owner,
                           CUlaunchAttributeID id, const CUlaunchAttributeValue *value)
{
    REQUIRE(value);
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        options->cooperative = value->cooperative;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        return value->clusterDim.x > 1 || value->clusterDim.y > 1 || value->clusterDim.z > 1
                   ? unsupported("a thread block cluster")
                   : CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        return value->deviceUpdatableKernelNode.deviceUpdatable
                   ? unsupported("updating a graph from a kernel")
                   : CUDA_SUCCESS;
    default:
        return hints_set(&options->hints, owner, id, value);
    }
}
