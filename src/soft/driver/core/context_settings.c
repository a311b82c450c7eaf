/* What can be asked of a context, and set on it. */
#include <string.h>

#include "soft/driver/core/attributes.h"
#include "soft/driver/core/context.h"
#include "soft/driver/queue/stream.h"
#include "soft/engine/exec.h"

/* What CUDA answers for every context that was made through the API of 3.2 or later. */
#define CONTEXT_API_VERSION 3020

void context_reset_settings(struct context *context)
{
    static const size_t defaults[ARRAY_SIZE(context->limits)] = {
        [CU_LIMIT_STACK_SIZE] = KIB,
        [CU_LIMIT_PRINTF_FIFO_SIZE] = MIB,
        [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * MIB,
        [CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2,
        [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
        [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
    };
    memcpy(context->limits, defaults, sizeof defaults);
    context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
}

CUresult cuCtxGetLimit(size_t *pvalue, CUlimit limit)
{
    CONTEXT_CALL(context);
    REQUIRE(pvalue && limit < CU_LIMIT_MAX);
    REQUIRE_OR(limit < ARRAY_SIZE(context->limits), CUDA_ERROR_UNSUPPORTED_LIMIT);
    *pvalue = context->limits[limit];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    CONTEXT_CALL(context);
    REQUIRE(limit < CU_LIMIT_MAX);
    REQUIRE_OR(limit < ARRAY_SIZE(context->limits), CUDA_ERROR_UNSUPPORTED_LIMIT);
    switch (limit) {
    case CU_LIMIT_STACK_SIZE:
        REQUIRE(value <= EXEC_MAX_LOCAL_BYTES);
        value = align_up(value, 16);
        break;
    case CU_LIMIT_MALLOC_HEAP_SIZE:
        REQUIRE_MEMORY(value <= driver.hardware.memory);
        REQUIRE(value == context->limits[limit] ||
                exec_space_set_heap_size(context->space, value) == 0);
        break;
    case CU_LIMIT_PRINTF_FIFO_SIZE:
        REQUIRE_MEMORY(value <= driver.hardware.memory);
        break;
    case CU_LIMIT_MAX_L2_FETCH_GRANULARITY:
        REQUIRE(value <= 128);
        break;
    case CU_LIMIT_PERSISTING_L2_CACHE_SIZE:
        value = min_u64(value, DEVICE_LIMIT(MAX_PERSISTING_L2_CACHE_SIZE));
        break;
    default:
        break;
    }
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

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
    struct context *context;
    REQUIRE(ctxId);
    TRY(context_find(ctx, &context));
    *ctxId = context->id;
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
