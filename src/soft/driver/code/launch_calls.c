/* The calls that launch a kernel. */
#include "cuda/exports/composed.h"
#include "soft/driver/code/launch.h"
#include "soft/driver/queue/event.h"

/* The event of an attribute that asks for one, which may be recorded as late as the kernel's end.
 */
static CUevent event_of(const CUlaunchAttribute *attribute)
{
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
        return attribute->value.programmaticEvent.event;
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
        return attribute->value.launchCompletionEvent.event;
    return NULL;
}

/* Both attributes that name an event have its flags in the same place. */
static CUresult check_event(const CUlaunchAttribute *attribute, const struct stream *stream)
{
    const struct event *event = object_find(event_of(attribute), OBJECT_EVENT);
    REQUIRE_OR(event && event->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE((event->flags & CU_EVENT_DISABLE_TIMING) && !event->shared &&
            !attribute->value.launchCompletionEvent.flags);
    return CUDA_SUCCESS;
}

static CUresult read_attributes(const CUlaunchConfig *config, const struct stream *stream,
                                struct launch_options *options)
{
    REQUIRE(config->attrs || !config->numAttrs);
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        TRY(event_of(attribute)
                ? check_event(attribute, stream)
                : launch_option_set(options, HINTS_OF_LAUNCH, attribute->id, &attribute->value));
    }
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    REQUIRE(config);
    STREAM_CALL(stream, config->hStream);
    struct launch_options options = {.hints = stream->hints};
    REQUIRE(config->gridDimX && config->gridDimY && config->gridDimZ);
    TRY(read_attributes(config, stream, &options));
    const struct function *function = object_find(f, OBJECT_FUNCTION);
    REQUIRE_OR(!function || function->module->context == stream->context,
               CUDA_ERROR_INVALID_HANDLE);

    CUDA_KERNEL_NODE_PARAMS_v3 params = {
        .func = f,
        .gridDimX = config->gridDimX,
        .gridDimY = config->gridDimY,
        .gridDimZ = config->gridDimZ,
        .blockDimX = config->blockDimX,
        .blockDimY = config->blockDimY,
        .blockDimZ = config->blockDimZ,
        .sharedMemBytes = config->sharedMemBytes,
        .kernelParams = kernelParams,
        .extra = extra,
        .ctx = (CUcontext)stream->scope,
    };
    struct work *work;
    TRY(launch_work(&params, &options, &work));
    CUresult result = stream->capture ? CUDA_SUCCESS : launch_admit(work);
    if (result != CUDA_SUCCESS) {
        work_release(work);
        return result;
    }
    TRY(stream_submit(stream, work));
    for (unsigned i = 0; i < config->numAttrs; i++) {
        struct event *event = object_find(event_of(&config->attrs[i]), OBJECT_EVENT);
        if (event)
            TRY(event_record(event, stream));
    }
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra)
{
    CUlaunchConfig config = {gridDimX,  gridDimY,       gridDimZ, blockDimX, blockDimY,
                             blockDimZ, sharedMemBytes, hStream,  NULL,      0};
    return cuLaunchKernelEx(&config, f, kernelParams, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                                   unsigned int gridDimZ, unsigned int blockDimX,
                                   unsigned int blockDimY, unsigned int blockDimZ,
                                   unsigned int sharedMemBytes, CUstream hStream,
                                   void **kernelParams)
{
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {gridDimX,  gridDimY,       gridDimZ, blockDimX,    blockDimY,
                             blockDimZ, sharedMemBytes, hStream,  &cooperative, 1};
    return cuLaunchKernelEx(&config, f, kernelParams, NULL);
}

CUresult api_with_preset(CUfunction handle, CUresult (*use)(struct preset **kept, void *context),
                         void *context)
{
    DRIVER_CALL();
    struct function *function = object_find(handle, OBJECT_FUNCTION);
    return function ? use(&function->preset, context) : CUDA_ERROR_INVALID_HANDLE;
}
