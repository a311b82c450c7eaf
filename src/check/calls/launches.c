/* The calls that launch kernels and graphs. */
#include "base/clock.h"
#include "check/calls/arguments.h"
#include "check/context.h"
#include "check/rewrite/modules.h"
#include "check/trace.h"

/*
 * Where kernels cannot be watched, a launch waits this long for its kernel, so that what it did is
 * put down to it and is on record before the program goes on.
 */
#define LAUNCH_PATIENCE_NS (250 * NS_PER_MS)

struct checked_launch {
    const char *call;
    /* NULL for a graph. */
    CUfunction function;
    uint32_t grid[3], block[3];
    void **arguments, **extra;
    CUstream stream;

    uint64_t start_ns;
    struct ticket *ticket;
    /* Entered, where the launch is to be followed. */
    struct context *context;
};

static void begin(struct checked_launch *launch)
{
    launch->start_ns = trace_now();
    const struct kernel *kernel = kernels_find(launch->function);
    ticket_current = launch->ticket =
        arguments_ticket(launch->call, kernel, launch->arguments, launch->extra);
    if (!launch->ticket)
        return;
    kernels_note_launch(launch->ticket->tick);
    if (checker_is_exact() || (launch->function && !kernel) || driver_is_capturing(launch->stream))
        return;
    launch->context = context_enter(driver_current_context());
    if (launch->context && checker.mode == CHECK_MODE_PTX)
        modules_prepare(launch->context, launch->function, launch->ticket);
}

static CUresult end(struct checked_launch *launch, CUresult result)
{
    ticket_current = NULL;
    struct context *context = launch->context;
    if (context && !result) {
        /* Behind a kernel that has outlasted its wait, there is no point in another. */
        bool was_idle = context_settle(context, 0);
        context_follow(context, launch->ticket, launch->stream);
        context_settle(context, was_idle ? LAUNCH_PATIENCE_NS : 0);
    }
    if (context)
        context_leave(context);
    if (launch->ticket && !result) {
        const char *kernel = launch->ticket->kernel;
        checker_watch_exit();
        trace_slice(&(struct trace_slice){"launch", kernel ? kernel : launch->call,
                                          launch->start_ns, .grid = kernel ? launch->grid : NULL,
                                          .block = launch->block});
    }
    ticket_release(launch->ticket);
    return result;
}

#define SHAPE_PARAMETERS                                                                           \
    CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,      \
        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,                \
        void **arguments
#define SHAPE_ARGUMENTS                                                                            \
    function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, arguments
#define SHAPE_MEMBERS                                                                              \
    .function = function, .grid = {grid_x, grid_y, grid_z}, .block = {block_x, block_y, block_z},  \
    .arguments = arguments, .stream = driver_stream(stream, per_thread)

WRAP_STREAMED(cuLaunchKernel, _ptsz, (SHAPE_PARAMETERS, void **extra), (SHAPE_ARGUMENTS, extra))
{
    struct checked_launch launch = {.call = "cuLaunchKernel", SHAPE_MEMBERS, .extra = extra};
    begin(&launch);
    return end(&launch, real(SHAPE_ARGUMENTS, extra));
}

WRAP_STREAMED(cuLaunchCooperativeKernel, _ptsz, (SHAPE_PARAMETERS), (SHAPE_ARGUMENTS))
{
    struct checked_launch launch = {.call = "cuLaunchCooperativeKernel", SHAPE_MEMBERS};
    begin(&launch);
    return end(&launch, real(SHAPE_ARGUMENTS));
}

WRAP_STREAMED(cuLaunchKernelEx, _ptsz,
              (const CUlaunchConfig *shape, CUfunction function, void **arguments, void **extra),
              (shape, function, arguments, extra))
{
    if (!shape)
        return real(shape, function, arguments, extra);
    struct checked_launch launch = {.call = "cuLaunchKernelEx",
                                    .function = function,
                                    .grid = {shape->gridDimX, shape->gridDimY, shape->gridDimZ},
                                    .block = {shape->blockDimX, shape->blockDimY, shape->blockDimZ},
                                    .arguments = arguments,
                                    .extra = extra,
                                    .stream = driver_stream(shape->hStream, per_thread)};
    begin(&launch);
    return end(&launch, real(shape, function, arguments, extra));
}

WRAP_STREAMED(cuGraphLaunch, _ptsz, (CUgraphExec graph, CUstream stream), (graph, stream))
{
    struct checked_launch launch = {.call = "cuGraphLaunch",
                                    .stream = driver_stream(stream, per_thread)};
    begin(&launch);
    return end(&launch, real(graph, stream));
}

/* The launches of CUDA 2 have their block and their arguments set beforehand, out of our sight. */
#define PRESET_LAUNCH(symbol, parameters, arguments, width, height, on_stream)                     \
    EXPORT CUresult symbol parameters                                                              \
    {                                                                                              \
        if (!driver.symbol)                                                                        \
            return CUDA_ERROR_NOT_INITIALIZED;                                                     \
        struct checked_launch launch = {                                                           \
            .call = #symbol, function, .grid = {width, height, 1}, .stream = (on_stream)};         \
        begin(&launch);                                                                            \
        return end(&launch, driver.symbol arguments);                                              \
    }

PRESET_LAUNCH(cuLaunch, (CUfunction function), (function), 1, 1, NULL)
PRESET_LAUNCH(cuLaunchGrid, (CUfunction function, int x, int y), (function, x, y), x, y, NULL)
PRESET_LAUNCH(cuLaunchGridAsync, (CUfunction function, int x, int y, CUstream stream),
              (function, x, y, stream), x, y, stream)
