/* What can be asked of a context, and set on it. */
#include <string.h>

#include "soft/driver/core/context.h"
#include "soft/driver/queue/stream.h"

/* What CUDA answers for every context that was made through the API of 3.2 or later. */
#define CONTEXT_API_VERSION 3020

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx)
{
    DRIVER_CALL();
    struct context *context;
    REQUIRE(device);
    CUresult result = context_find(ctx, &context);
    /* A primary context that was reset still belongs to its device. */
    if (result != CUDA_SUCCESS && !object_find(context, OBJECT_CONTEXT))
        return result;
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    DRIVER_CALL();
    struct scope *scope;
    REQUIRE(ctxId);
    TRY(scope_find(ctx, &scope));
    *ctxId = scope->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetApiVersion(CUcontext ctx, unsigned int *version)
{
    DRIVER_CALL();
    struct context *context;
    REQUIRE(version);
    TRY(context_find(ctx, &context));
    *version = CONTEXT_API_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned int *flags)
{
    DRIVER_CALL();
    struct context *context;
    REQUIRE(flags);
    TRY(context_find(NULL, &context));
    *flags = context->flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCacheConfig(CUfunc_cache *pconfig)
{
    CONTEXT_CALL(context);
    REQUIRE(pconfig);
    *pconfig = context->cache_config;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCacheConfig(CUfunc_cache config)
{
    CONTEXT_CALL(context);
    REQUIRE(config <= CU_FUNC_CACHE_PREFER_EQUAL);
    context->cache_config = config;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetSharedMemConfig(CUsharedconfig *pConfig)
{
    CONTEXT_CALL(context);
    REQUIRE(pConfig);
    *pConfig = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
    return CUDA_SUCCESS;
}

/* The bank size is fixed, as on every chip since Maxwell, where CUDA lets this do nothing. */
CUresult cuCtxSetSharedMemConfig(CUsharedconfig config)
{
    CONTEXT_CALL(context);
    REQUIRE(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    CONTEXT_CALL(context);
    if (leastPriority)
        *leastPriority = 0;
    if (greatestPriority)
        *greatestPriority = STREAM_PRIORITY_GREATEST;
    return CUDA_SUCCESS;
}

/* No line ever persists in a cache here, so all are in the state that this asks for. */
CUresult cuCtxResetPersistingL2Cache(void)
{
    CONTEXT_CALL(context);
    return CUDA_SUCCESS;
}
