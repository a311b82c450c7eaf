/* Green contexts. Most calls on one are those on the context that it converts to. */
#include "remote/calls/layouts.h"
#include "remote/client/call.h"

/* In place of the driver's hidden bytes, the program's copy holds a handle. */
void codec_CUdevResource(struct codec *codec, CUdevResource *resource)
{
    if (!codec->writing)
        *resource = (CUdevResource){0};
    layout_resource(codec, resource, resource->_internal_padding);
}

/* The count means nothing where there is no room for results, and may never have been set. */
CUresult cuDevSmResourceSplitByCount(CUdevResource *result, unsigned int *nbGroups,
                                     const CUdevResource *input, CUdevResource *remaining,
                                     unsigned int useFlags, unsigned int minCount)
{
    CLIENT_REQUIRE(nbGroups);
    unsigned count = result ? *nbGroups : 0;
    CUresult outcome = send_cuDevSmResourceSplitByCount(
        NULL, result, &count, input, result ? remaining : NULL, useFlags, minCount);
    if (!outcome)
        *nbGroups = count;
    return outcome;
}

/* It retains the primary context in the open, so that both ends know when that is emptied. */
CUresult cuGreenCtxCreate(CUgreenCtx *phCtx, CUdevResourceDesc desc, CUdevice dev,
                          unsigned int flags)
{
    CLIENT_REQUIRE(phCtx);
    CUcontext primary;
    CUresult result = cuDevicePrimaryCtxRetain(&primary, dev);
    if (result)
        return result;
    struct route route = {.server = SERVER_ANY, .context = (uint64_t)primary};
    result = send_cuGreenCtxCreate(&route, phCtx, desc, dev, flags);
    if (result)
        cuDevicePrimaryCtxRelease_v2(dev);
    return result;
}

CUresult cuGreenCtxDestroy(CUgreenCtx hCtx)
{
    CLIENT_REQUIRE(true);
    client_lock();
    const struct object *green = objects_get_kind(&client.objects, KIND_GREEN, (uint64_t)hCtx);
    CUdevice device = green ? green->device : 0;
    client_unlock();
    CUresult result = send_cuGreenCtxDestroy(NULL, hCtx);
    return result ? result : cuDevicePrimaryCtxRelease_v2(device);
}

CUresult cuGreenCtxStreamCreate(CUstream *phStream, CUgreenCtx greenCtx, unsigned int flags,
                                int priority)
{
    CLIENT_REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    CUcontext context;
    CUresult result = cuCtxFromGreenCtx(&context, greenCtx);
    if (result)
        return result;
    struct route route = {.server = SERVER_ANY, .context = (uint64_t)context};
    return send_cuStreamCreateWithPriority(&route, phStream, flags, priority);
}

CUresult cuGreenCtxGetDevResource(CUgreenCtx hCtx, CUdevResource *resource, CUdevResourceType type)
{
    CUcontext context;
    CUresult result = cuCtxFromGreenCtx(&context, hCtx);
    return result ? result : cuCtxGetDevResource(context, resource, type);
}

CUresult cuGreenCtxRecordEvent(CUgreenCtx hCtx, CUevent hEvent)
{
    CUcontext context;
    CUresult result = cuCtxFromGreenCtx(&context, hCtx);
    return result ? result : cuCtxRecordEvent(context, hEvent);
}

CUresult cuGreenCtxWaitEvent(CUgreenCtx hCtx, CUevent hEvent)
{
    CUcontext context;
    CUresult result = cuCtxFromGreenCtx(&context, hCtx);
    return result ? result : cuCtxWaitEvent(context, hEvent);
}
