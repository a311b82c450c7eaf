/* Every way to start a kernel takes a token, and is measured for the compute limit. */
#include "base/saturate.h"
#include "share/hook/graphs.h"
#include "share/hook/log.h"
#include "share/hook/modules.h"
#include "share/hook/stacks.h"
#include "share/hook/work.h"

struct attempt {
    struct launch_shape shape;
    CUstream stream;
    bool is_graph, is_new;
    double tokens;
    struct governor_ticket ticket;
};

/* All that a launch pays for, unless it is new, logged, measured, denied or made to wait. */
static ALWAYS_INLINE bool passes_quickly(CUfunction kernel)
{
    const struct governor *governor = hook.governor;
    if (!governor || hook.log_level == LOG_LEVEL_CALLS || hook.libraries.watch_launches)
        return false;
    enum gate gate = gate_of(governor);
    return gate != GATE_CLOSED && stacks_know((uintptr_t)kernel) &&
           (gate == GATE_OPEN || (!hook.has_captured && gate_take_token(governor)));
}

static uint64_t volume(const unsigned extent[3])
{
    return size_multiply((uint64_t)extent[0] * extent[1], extent[2]);
}

/* A kernel may have to load its library, and may need a larger stack. */
static CUresult charge_memory(const struct wrapped *entry, struct attempt *launch)
{
    CUfunction kernel = (CUfunction)launch->shape.work;
    CUresult result = CUDA_SUCCESS;
    if (UNLIKELY(hook.libraries.watch_launches)) {
        CUcontext context;
        bool entered = stream_enter(launch->stream, &context);
        result = modules_charge_launch(entry, kernel);
        stream_leave(entered);
    }
    if (LIKELY(stacks_know((uintptr_t)kernel)) || result)
        return result;
    return stacks_admit(entry, kernel, launch->stream, &launch->is_new);
}

/* Returns what to give the program, where the launch must not go ahead. */
static ALWAYS_INLINE CUresult launch_begin(const struct wrapped *entry, struct attempt *launch)
{
    CUresult result = hook_start();
    launch->stream = entry_stream(entry, launch->stream);
    if (result || (!launch->is_graph && (result = charge_memory(entry, launch))))
        return result;
    uint64_t blocks = volume(launch->shape.grid), threads = volume(launch->shape.block);

    /* A captured launch runs nothing. Its graph takes a token each time that it is launched. */
    launch->tokens = -1;
    tenant_refresh(hook.tenant);
    if (hook.tenant->has_rate && !graph_is_capturing(launch->stream) &&
        !tenant_take_token(hook.tenant, blocks, threads, &launch->tokens)) {
        log_denied_launch(entry, &launch->shape, launch->tokens);
        return (CUresult)tenant_deny_code(hook.tenant);
    }
    if (!governor_active(hook.governor))
        return CUDA_SUCCESS;
    return work_begin(
        &(struct governor_launch){.stream = launch->stream,
                                  .key = forecast_key(launch->shape.work, blocks * threads),
                                  .function = launch->shape.work,
                                  .is_graph = launch->is_graph},
        &launch->ticket);
}

static ALWAYS_INLINE CUresult launch_end(const struct wrapped *entry, const struct attempt *launch,
                                         CUresult result)
{
    governor_after(&launch->ticket, result == CUDA_SUCCESS);
    if (UNLIKELY(launch->is_new))
        stacks_check(entry, launch->stream);
    if (UNLIKELY(hook.log_level == LOG_LEVEL_CALLS))
        log_launch(entry, &launch->shape, result, launch->tokens);
    return result;
}

/* The body of a wrapper. The last arguments are those of a struct launch_shape. */
#define LAUNCH_AS(of_graph, call, on_stream, ...)                                                  \
    struct attempt launch = {                                                                      \
        .shape = {__VA_ARGS__}, .stream = (on_stream), .is_graph = (of_graph)};                    \
    if (passes_quickly((of_graph) ? NULL : (CUfunction)launch.shape.work))                         \
        return call;                                                                               \
    CUresult refusal = launch_begin(entry, &launch);                                               \
    return refusal ? refusal : launch_end(entry, &launch, call)
#define LAUNCH(...) LAUNCH_AS(false, __VA_ARGS__)

#define WRAP_KERNEL(name, ...) WRAP_BOTH_UNLESS(passes_quickly(kernel), name, _ptsz, __VA_ARGS__)

#define KERNEL_PARAMETERS                                                                          \
    CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,        \
        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **values
#define KERNEL_ARGUMENTS                                                                           \
    kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, values
#define KERNEL_SHAPE                                                                               \
    kernel, {grid_x, grid_y, grid_z},                                                              \
    {                                                                                              \
        block_x, block_y, block_z                                                                  \
    }
#define SHAPE_IN(config)                                                                           \
    {(config)->gridDimX, (config)->gridDimY, (config)->gridDimZ},                                  \
    {                                                                                              \
        (config)->blockDimX, (config)->blockDimY, (config)->blockDimZ                              \
    }

WRAP_KERNEL(cuLaunchKernel, (KERNEL_PARAMETERS, void **extra), (KERNEL_ARGUMENTS, extra))
{
    LAUNCH(next(KERNEL_ARGUMENTS, extra), stream, KERNEL_SHAPE);
}

WRAP_KERNEL(cuLaunchCooperativeKernel, (KERNEL_PARAMETERS), (KERNEL_ARGUMENTS))
{
    LAUNCH(next(KERNEL_ARGUMENTS), stream, KERNEL_SHAPE);
}

WRAP_KERNEL(cuLaunchKernelEx,
            (const CUlaunchConfig *config, CUfunction kernel, void **values, void **extra),
            (config, kernel, values, extra))
{
    if (!config)
        return next(config, kernel, values, extra);
    LAUNCH(next(config, kernel, values, extra), config->hStream, kernel, SHAPE_IN(config));
}

WRAP_BOTH(cuGraphLaunch, _ptsz, (CUgraphExec graph, CUstream stream), (graph, stream))
{
    LAUNCH_AS(true, graph_launch(entry, graph, stream), stream, .work = graph);
}

/* Only the part on the first stream is measured. */
WRAP(cuLaunchCooperativeKernelMultiDevice,
     (CUDA_LAUNCH_PARAMS * parts, unsigned count, unsigned flags), (parts, count, flags))
{
    if (!parts || !count)
        return next(parts, count, flags);
    LAUNCH(next(parts, count, flags), parts->hStream, parts->function, SHAPE_IN(parts));
}

WRAP(cuLaunch, (CUfunction kernel), (kernel))
{
    LAUNCH(next(kernel), NULL, .work = kernel, .grid = {1, 1, 1});
}

WRAP(cuLaunchGrid, (CUfunction kernel, int width, int height), (kernel, width, height))
{
    LAUNCH(next(kernel, width, height), NULL, .work = kernel, .grid = {width, height, 1});
}

WRAP(cuLaunchGridAsync, (CUfunction kernel, int width, int height, CUstream stream),
     (kernel, width, height, stream))
{
    LAUNCH(next(kernel, width, height, stream), stream, .work = kernel, .grid = {width, height, 1});
}
