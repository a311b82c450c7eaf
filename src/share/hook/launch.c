/* Every way to start work on the device takes a token, and is measured for the compute limit. */
#include "base/saturate.h"
#include "share/compute/launch_gate.h"
#include "share/hook/graphs.h"
#include "share/hook/log.h"
#include "share/hook/modules.h"
#include "share/hook/state.h"
#include "share/hook/wrap.h"

struct attempt {
    struct launch_shape shape;
    CUstream stream;
    double tokens;
    struct meter_span *span;
};

/* All that a launch pays for, unless it is logged, measured, denied or made to wait. */
static inline __attribute__((always_inline)) bool passes_quickly(void)
{
    const struct governor *governor = hook.governor;
    if (!governor || hook.log_level == LOG_LEVEL_CALLS || hook.libraries.watch_launches)
        return false;
    enum gate gate = gate_of(governor);
    return gate == GATE_OPEN ||
           (gate == GATE_BUCKET && !hook.has_captured && gate_take_token(governor));
}

static uint64_t volume(const unsigned extent[3])
{
    return size_multiply((uint64_t)extent[0] * extent[1], extent[2]);
}

static CUresult admit(const struct wrapped *entry, struct attempt *launch, CUstream stream)
{
    CUresult result = hook.libraries.watch_launches
                          ? modules_charge_launch(entry, launch->shape.work)
                          : CUDA_SUCCESS;
    if (result)
        return result;
    uint64_t blocks = volume(launch->shape.grid), threads = volume(launch->shape.block);

    /* A captured launch runs nothing. Its graph takes a token each time that it is launched. */
    launch->tokens = -1;
    if (tenant_has_rate(hook.tenant) && !graph_is_capturing(stream) &&
        !tenant_take_token(hook.tenant, blocks, threads, &launch->tokens)) {
        log_denied_launch(entry, &launch->shape, launch->tokens);
        return (CUresult)tenant_deny_code(hook.tenant);
    }
    struct device *device;
    if (governor_active(hook.governor) && !device_current(&device))
        launch->span = governor_before(hook.governor, device->budget, stream, launch->shape.work,
                                       blocks * threads);
    return CUDA_SUCCESS;
}

/* Returns what to give the program, where the launch must not go ahead. */
static CUresult launch_begin(const struct wrapped *entry, struct attempt *launch)
{
    CUresult result = hook_start();
    if (result)
        return result;
    /* A library's kernel runs in the context of its stream, whichever one is current. */
    CUstream stream = entry_stream(entry, launch->stream);
    bool entered =
        (hook.libraries.watch_launches || governor_active(hook.governor)) && stream_enter(stream);
    result = admit(entry, launch, stream);
    stream_leave(entered);
    return result;
}

static CUresult launch_end(const struct wrapped *entry, const struct attempt *launch,
                           CUresult result)
{
    if (launch->span)
        governor_after(hook.governor, launch->span, result == CUDA_SUCCESS);
    log_launch(entry, &launch->shape, result, launch->tokens);
    return result;
}

/* The body of a wrapper. The last arguments are those of a struct launch_shape. */
#define LAUNCH(call, on_stream, ...)                                                               \
    if (LIKELY(passes_quickly()))                                                                  \
        return call;                                                                               \
    struct attempt launch = {.shape = {__VA_ARGS__}, .stream = (on_stream)};                       \
    CUresult refusal = launch_begin(entry, &launch);                                               \
    return refusal ? refusal : launch_end(entry, &launch, call)

#define WRAP_KERNEL(name, ...) WRAP_BOTH_UNLESS(passes_quickly(), name, _ptsz, __VA_ARGS__)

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
    LAUNCH(graph_launch(entry, graph, stream), stream, .work = graph);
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
