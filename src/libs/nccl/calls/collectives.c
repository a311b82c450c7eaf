/* The collectives, sends and receives, groups, and the reductions that a program makes. */
#include <libs/nccl/calls.h>
#include <stdlib.h>
#include <string.h>

#include "libs/nccl/group.h"
#include "libs/nccl/reduce.h"
#include "libs/nccl/report.h"

#define BUFFER_MAX (UINT64_C(1) << 48)

static bool find_factor(struct comm *comm, struct task *task)
{
    comms_lock();
    const struct factor *factor = map_get(&comm->factors, task->reduction);
    if (factor)
        task->factor = *factor;
    comms_unlock();
    task->reduction = ncclSum;
    return task->factor.is_given && task->factor.type == task->type;
}

static ncclResult_t add(struct task *task, ncclComm_t handle, CUstream stream)
{
    const char *name = task_shapes[task->kind].name;
    ncclRedOp_t reduction = task->reduction;
    COMM_CALL(comm, handle);
    TRY(comm_check(comm, PHASE_OPEN));
    REQUIRE(reduce_unit(task->type), "%s: %d is no type", name, task->type);
    REQUIRE(task->root >= 0 && task->root < comm->mesh.size, "%s: %d is none of the %d ranks", name,
            task->root, comm->mesh.size);
    REQUIRE((unsigned)reduction < ncclNumOps || find_factor(comm, task),
            "%s: %d is no reduction for this communicator and type", name, reduction);
    task_measure(task, comm->mesh.rank, comm->mesh.size);
    for (const struct staged *buffer = task->buffers; buffer < task->buffers + STAGED_COUNT;
         buffer++) {
        REQUIRE(buffer->size < BUFFER_MAX, "%s: the count is too large", name);
        REQUIRE(!buffer->size || buffer->device, "%s: a buffer is NULL", name);
    }
    /* As in NCCL, a call with no elements meets nobody. */
    return task->count ? group_add_task(comm, task, stream) : ncclSuccess;
}

static ncclResult_t configure(struct task *task, const ncclCollConfig_t *config)
{
    REQUIRE(!config || config->magic == NCCL_CONFIG_MAGIC,
            "an ncclCollConfig_t needs NCCL_COLLCONFIG_INITIALIZER");
    if (config && config->size >= sizeof *config)
        task->started = config->launchCompletionEvent;
    return ncclSuccess;
}

static ncclResult_t submit(enum task_kind kind, const void *input, void *output, size_t count,
                           ncclDataType_t type, ncclRedOp_t reduction, int root, ncclComm_t comm,
                           CUstream stream, const ncclCollConfig_t *config)
{
    struct task task = {kind, type, reduction, root, .count = count};
    task.buffers[STAGED_INPUT].device = (uintptr_t)input;
    task.buffers[STAGED_OUTPUT].device = (uintptr_t)output;
    group_open();
    ncclResult_t result = configure(&task, config);
    return group_close(result ? result : add(&task, comm, stream));
}

#define OPERANDS const void *input, void *output, size_t count, ncclDataType_t type
#define COLLECTIVE(name, kind, reduction, root, ...)                                               \
    ncclResult_t name(__VA_ARGS__, ncclComm_t comm, CUstream stream)                               \
    {                                                                                              \
        return submit(kind, input, output, count, type, reduction, root, comm, stream, NULL);      \
    }                                                                                              \
    ncclResult_t name##Config(__VA_ARGS__, ncclComm_t comm, CUstream stream,                       \
                              const ncclCollConfig_t *config)                                      \
    {                                                                                              \
        return submit(kind, input, output, count, type, reduction, root, comm, stream, config);    \
    }

COLLECTIVE(ncclBroadcast, TASK_BROADCAST, 0, root, OPERANDS, int root)
COLLECTIVE(ncclGather, TASK_GATHER, 0, root, OPERANDS, int root)
COLLECTIVE(ncclScatter, TASK_SCATTER, 0, root, OPERANDS, int root)
COLLECTIVE(ncclAllGather, TASK_ALL_GATHER, 0, 0, OPERANDS)
COLLECTIVE(ncclAlltoAll, TASK_ALL_TO_ALL, 0, 0, OPERANDS)
COLLECTIVE(ncclReduce, TASK_REDUCE, reduction, root, OPERANDS, ncclRedOp_t reduction, int root)
COLLECTIVE(ncclAllReduce, TASK_ALL_REDUCE, reduction, 0, OPERANDS, ncclRedOp_t reduction)
COLLECTIVE(ncclReduceScatter, TASK_REDUCE_SCATTER, reduction, 0, OPERANDS, ncclRedOp_t reduction)

ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       CUstream stream)
{
    return submit(TASK_BROADCAST, buffer, buffer, count, type, 0, root, comm, stream, NULL);
}

ncclResult_t ncclSend(const void *input, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, CUstream stream)
{
    return submit(TASK_SEND, input, NULL, count, type, 0, peer, comm, stream, NULL);
}

ncclResult_t ncclRecv(void *output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      CUstream stream)
{
    return submit(TASK_RECEIVE, NULL, output, count, type, 0, peer, comm, stream, NULL);
}

ncclResult_t ncclGroupStart(void)
{
    group_open();
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    return group_close(ncclSuccess);
}

ncclResult_t ncclGroupSimulateEnd(ncclSimInfo_t *info)
{
    return group_simulate(info);
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t *reduction, void *scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t handle)
{
    COMM_CALL(comm, handle);
    REQUIRE(reduction && scalar && reduce_unit(type) &&
                (residence == ncclScalarDevice || residence == ncclScalarHostImmediate),
            "ncclRedOpCreatePreMulSum: a pointer is NULL, or the type or residence is none");
    struct factor *factor = malloc(sizeof *factor);
    if (!factor)
        return OUT_OF_MEMORY;
    *factor = (struct factor){.is_given = true, .type = type};
    if (residence == ncclScalarDevice)
        factor->address = (uintptr_t)scalar;
    else
        memcpy(factor->value, scalar, reduce_unit(type));
    comms_lock();
    do
        *reduction = ncclNumOps + (int)(++comms.last_id % (INT_MAX - ncclNumOps));
    while (map_get(&comm->factors, *reduction));
    int status = map_put(&comm->factors, *reduction, factor);
    comms_unlock();
    if (status)
        free(factor);
    return status ? OUT_OF_MEMORY : ncclSuccess;
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t reduction, ncclComm_t handle)
{
    COMM_CALL(comm, handle);
    comms_lock();
    struct factor *factor = map_remove(&comm->factors, reduction);
    comms_unlock();
    REQUIRE(factor, "ncclRedOpDestroy: %d was not made for this communicator", reduction);
    free(factor);
    return ncclSuccess;
}
