/* A context's limits, and the device memory that they and its code take. */
#include <string.h>

#include "soft/driver/core/attributes.h"
#include "soft/driver/memory/plain.h"
#include "soft/driver/queue/stream.h"
#include "soft/engine/exec.h"

#define STACK_ALIGNMENT 16
#define SYNC_DEPTH_MAX 24

static const size_t defaults[CONTEXT_LIMITS] = {
    [CU_LIMIT_STACK_SIZE] = KIB,
    [CU_LIMIT_PRINTF_FIFO_SIZE] = MIB,
    [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * MIB,
    [CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2,
    [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
    [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
};

/* Every thread that the device can hold has a stack. */
static uint64_t bytes_for(const size_t *limits)
{
    uint64_t threads = (uint64_t)HARDWARE_MULTIPROCESSORS * driver.hardware.chip->threads;
    return align_up(limits[CU_LIMIT_STACK_SIZE] * threads + limits[CU_LIMIT_PRINTF_FIFO_SIZE] +
                        limits[CU_LIMIT_MALLOC_HEAP_SIZE],
                    GRANULE);
}

/* Only on the strict device do the default limits and the code take anything. */
static CUresult charge(struct context *context)
{
    uint64_t wanted = bytes_for(context->limits);
    if (driver.hardware.strict)
        wanted += align_up(context->code_bytes, GRANULE);
    else
        wanted -= min_u64(wanted, bytes_for(defaults));
    if (wanted > context->overhead)
        TRY(memory_charge_or_reclaim(context->device, wanted - context->overhead));
    else
        memory_credit(context->device, context->overhead - wanted);
    context->overhead = wanted;
    return CUDA_SUCCESS;
}

static CUresult change(struct context *context, CUlimit limit, size_t value)
{
    size_t before = context->limits[limit];
    context->limits[limit] = value;
    CUresult result = charge(context);
    if (result != CUDA_SUCCESS)
        context->limits[limit] = before;
    return result;
}

CUresult context_reset_settings(struct context *context)
{
    memcpy(context->limits, defaults, sizeof defaults);
    context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
    context->services_used = 0;
    return charge(context);
}

CUresult context_grow_stack(struct context *context, size_t bytes)
{
    if (bytes <= context->limits[CU_LIMIT_STACK_SIZE])
        return CUDA_SUCCESS;
    return change(context, CU_LIMIT_STACK_SIZE, align_up(bytes, STACK_ALIGNMENT));
}

CUresult context_add_code(struct context *context, int64_t bytes)
{
    context->code_bytes += bytes;
    CUresult result = charge(context);
    if (result != CUDA_SUCCESS)
        context->code_bytes -= bytes;
    return result;
}

static CUresult check_limit(CUlimit limit)
{
    REQUIRE(limit < CU_LIMIT_MAX);
    REQUIRE_OR(limit < CONTEXT_LIMITS, CUDA_ERROR_UNSUPPORTED_LIMIT);
    REQUIRE_OR(limit != CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH || driver.hardware.chip->architecture < 90,
               CUDA_ERROR_UNSUPPORTED_LIMIT);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *pvalue, CUlimit limit)
{
    CONTEXT_CALL(context);
    REQUIRE(pvalue);
    TRY(check_limit(limit));
    *pvalue = context->limits[limit];
    return CUDA_SUCCESS;
}

static CUresult set_heap_size(struct context *context, size_t size)
{
    size_t before = context->limits[CU_LIMIT_MALLOC_HEAP_SIZE];
    TRY(change(context, CU_LIMIT_MALLOC_HEAP_SIZE, size));
    if (size == before || exec_space_set_heap_size(context->space, size) == 0)
        return CUDA_SUCCESS;
    change(context, CU_LIMIT_MALLOC_HEAP_SIZE, before);
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    CONTEXT_CALL(context);
    TRY(check_limit(limit));
    switch (limit) {
    case CU_LIMIT_STACK_SIZE:
        REQUIRE(value <= EXEC_MAX_LOCAL_BYTES);
        value = align_up(value, STACK_ALIGNMENT);
        /* A kernel takes its stack when it starts, and one that is queued may need the old one. */
        if (value < context->limits[limit]) {
            TRY(stream_wait_context(context));
            TRY(context_status(context));
        }
        break;
    case CU_LIMIT_MALLOC_HEAP_SIZE:
        REQUIRE_MEMORY(value <= driver.hardware.memory);
        REQUIRE(value == context->limits[limit] || !(context->services_used & EXEC_SERVICE_HEAP));
        return set_heap_size(context, value);
    case CU_LIMIT_PRINTF_FIFO_SIZE:
        REQUIRE_MEMORY(value <= driver.hardware.memory);
        REQUIRE(value == context->limits[limit] || !(context->services_used & EXEC_SERVICE_PRINTF));
        break;
    case CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH:
        value = min_u64(value, SYNC_DEPTH_MAX);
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
    return change(context, limit, value);
}
