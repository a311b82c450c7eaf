/* Stream memory operations: writing a value, and waiting for one. */
#include <string.h>

#include "base/clock.h"
#include "soft/driver/core/extension.h"
#include "soft/driver/queue/side.h"
#include "soft/driver/queue/stream.h"

#define BATCH_MAX 255
#define POLL_NS (20 * NS_PER_US)

struct batch {
    struct work work;
    CUDA_BATCH_MEM_OP_NODE_PARAMS_v2 params;
    CUstreamBatchMemOpParams operations[];
};

/* The bytes that an operation reads or writes. Waits and writes have one layout. */
static unsigned width_of(const CUstreamBatchMemOpParams *operation)
{
    switch (operation->operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        return 4;
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        return 8;
    default:
        return 0;
    }
}

static bool is_wait(const CUstreamBatchMemOpParams *operation)
{
    return operation->operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ||
           operation->operation == CU_STREAM_MEM_OP_WAIT_VALUE_64;
}

static CUresult check(const CUstreamBatchMemOpParams *operation)
{
    unsigned width = width_of(operation), flags = operation->waitValue.flags;
    if (operation->operation == CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES ||
        (is_wait(operation) && (flags & CU_STREAM_WAIT_VALUE_FLUSH)))
        return unsupported("flushing remote writes");
    if (operation->operation == CU_STREAM_MEM_OP_BARRIER) {
        REQUIRE(operation->memoryBarrier.flags <= CU_STREAM_MEMORY_BARRIER_TYPE_GPU);
        return CUDA_SUCCESS;
    }
    struct side side;
    struct place place = {.type = CU_MEMORYTYPE_DEVICE, .address = operation->waitValue.address};
    REQUIRE(width && place.address % width == 0);
    REQUIRE(flags <= (is_wait(operation) ? (unsigned)CU_STREAM_WAIT_VALUE_NOR
                                         : (unsigned)CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER));
    TRY(side_resolve(&place, (struct extent){width, 1, 1}, &side));
    return side.is_managed ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

static bool condition_holds(const CUstreamBatchMemOpParams *operation)
{
    /* A 32-bit value goes into the top half, where the same comparisons are right for it. */
    bool wide = width_of(operation) == 8;
    uint64_t address = operation->waitValue.address;
    uint64_t found = wide ? atomic_load((_Atomic uint64_t *)address)
                          : (uint64_t)atomic_load((_Atomic uint32_t *)address) << 32;
    uint64_t value =
        wide ? operation->waitValue.value64 : (uint64_t)operation->waitValue.value << 32;
    switch (operation->waitValue.flags) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return (int64_t)(found - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
        return found == value;
    case CU_STREAM_WAIT_VALUE_AND:
        return found & value;
    default:
        return ~(found | value) >> (wide ? 0 : 32);
    }
}

static void perform(const CUstreamBatchMemOpParams *operation, const struct context *context,
                    void *ticket)
{
    unsigned width = width_of(operation);
    uint64_t address = operation->writeValue.address;
    if (is_wait(operation)) {
        while (!condition_holds(operation) && !context->aborted)
            clock_sleep_until(clock_now_ns() + POLL_NS);
    } else if (width) {
        observer_transfer(ticket, address, 0, width);
        if (width == 8)
            atomic_store((_Atomic uint64_t *)address, operation->writeValue.value64);
        else
            atomic_store((_Atomic uint32_t *)address, operation->writeValue.value);
    }
}

static CUresult run(struct work *work, struct context *context, void *ticket)
{
    const struct batch *batch = (struct batch *)work;
    driver_unlock();
    for (unsigned i = 0; i < batch->params.count; i++)
        perform(&batch->operations[i], context, ticket);
    driver_lock();
    return CUDA_SUCCESS;
}

static CUresult check_all(const CUDA_BATCH_MEM_OP_NODE_PARAMS_v2 *params)
{
    REQUIRE(params->paramArray && params->count <= BATCH_MAX && params->flags == 0);
    for (unsigned i = 0; i < params->count; i++)
        TRY(check(&params->paramArray[i]));
    return CUDA_SUCCESS;
}

static CUresult check_again(struct work *work)
{
    return check_all(&((struct batch *)work)->params);
}

static void describe(struct work *work, CUgraphNodeParams *params)
{
    params->memOp = ((struct batch *)work)->params;
}

static CUgraphExecUpdateResult compare(const struct work *old, const struct work *new,
                                       unsigned rules)
{
    const struct batch *before = (const struct batch *)old, *after = (const struct batch *)new;
    bool fits = before->params.count == after->params.count;
    for (unsigned i = 0; fits && i < after->params.count; i++)
        fits = before->operations[i].operation == after->operations[i].operation;
    return fits || !(rules & UPDATE_OF_ONE_NODE) ? CU_GRAPH_EXEC_UPDATE_SUCCESS
                                                 : CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
}

CUresult values_work(const CUgraphNodeParams *params, struct work **work)
{
    static const struct work_type type = {.node_type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
                                          .describe = describe,
                                          .compare = compare,
                                          .check = check_again,
                                          .run = run,
                                          .observed = true};
    TRY(check_all(&params->memOp));
    size_t size = params->memOp.count * sizeof(CUstreamBatchMemOpParams);
    struct batch *batch = work_new(&type, sizeof *batch + size);
    REQUIRE_MEMORY(batch);
    batch->params = params->memOp;
    batch->params.paramArray = memcpy(batch->operations, params->memOp.paramArray, size);
    *work = &batch->work;
    return CUDA_SUCCESS;
}

CUresult cuStreamBatchMemOp(CUstream stream, unsigned int count,
                            CUstreamBatchMemOpParams *paramArray, unsigned int flags)
{
    STREAM_CALL(found, stream);
    struct work *work;
    CUgraphNodeParams params = {.memOp = {(CUcontext)found->context, count, paramArray, flags}};
    TRY(values_work(&params, &work));
    return stream_submit(found, work);
}

static CUresult submit_one(CUstream stream, CUstreamBatchMemOpType type, CUdeviceptr address,
                           uint64_t value, unsigned flags)
{
    CUstreamBatchMemOpParams operation = {
        .waitValue = {.operation = type, .address = address, .value64 = value, .flags = flags}};
    return cuStreamBatchMemOp(stream, 1, &operation, 0);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value,
                             unsigned int flags)
{
    return submit_one(stream, CU_STREAM_MEM_OP_WAIT_VALUE_32, addr, value, flags);
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr addr, cuuint64_t value,
                             unsigned int flags)
{
    return submit_one(stream, CU_STREAM_MEM_OP_WAIT_VALUE_64, addr, value, flags);
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value,
                              unsigned int flags)
{
    return submit_one(stream, CU_STREAM_MEM_OP_WRITE_VALUE_32, addr, value, flags);
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr addr, cuuint64_t value,
                              unsigned int flags)
{
    return submit_one(stream, CU_STREAM_MEM_OP_WRITE_VALUE_64, addr, value, flags);
}
