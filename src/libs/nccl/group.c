#include "libs/nccl/group.h"

#include <stdlib.h>

#include "base/array.h"
#include "libs/nccl/batch.h"
#include "libs/nccl/report.h"

/* For ncclGroupSimulateEnd: round figures for TCP. */
#define TASK_US 50.0
#define BYTES_PER_US 1000.0

static _Thread_local struct group {
    unsigned depth;
    ncclResult_t error;
    struct batch *batches;
    size_t batch_count, batch_capacity;
    struct forming **formings;
    size_t forming_count, forming_capacity;
} group;

ncclResult_t group_add_task(struct comm *comm, const struct task *task, CUstream stream)
{
    for (size_t i = 0; i < group.batch_count; i++)
        if (group.batches[i].comm == comm)
            return batch_add(&group.batches[i], task, stream);
    if (ARRAY_RESERVE(group.batches, group.batch_capacity, group.batch_count + 1))
        return OUT_OF_MEMORY;
    struct batch *batch = &group.batches[group.batch_count++];
    *batch = (struct batch){.comm = comm};
    comm_retain(comm);
    return batch_add(batch, task, stream);
}

ncclResult_t group_add_forming(struct forming *forming)
{
    if (ARRAY_RESERVE(group.formings, group.forming_capacity, group.forming_count + 1)) {
        forming_abandon(forming);
        return OUT_OF_MEMORY;
    }
    group.formings[group.forming_count++] = forming;
    return ncclSuccess;
}

static ncclResult_t finish(bool is_wanted)
{
    ncclResult_t result = group.error;
    if (is_wanted && !result)
        result = batches_queue(group.batches, group.batch_count);
    for (size_t i = 0; i < group.batch_count; i++)
        batch_free(&group.batches[i]);
    if (is_wanted && !result)
        result = formings_run(group.formings, group.forming_count);
    else
        for (size_t i = 0; i < group.forming_count; i++)
            forming_abandon(group.formings[i]);
    free(group.batches);
    free(group.formings);
    group = (struct group){0};
    return result;
}

void group_open(void)
{
    group.depth++;
}

ncclResult_t group_close(ncclResult_t result)
{
    if (!group.depth)
        return REPORT(ncclInvalidUsage, "ncclGroupEnd: no group is open");
    if (!group.error)
        group.error = result;
    return --group.depth ? result : finish(true);
}

static double microseconds_of(const struct batch *batch)
{
    double time = 0;
    for (const struct task *task = batch->tasks; task < batch->tasks + batch->count; task++)
        time += TASK_US + (double)task->buffers[STAGED_INPUT].size / BYTES_PER_US +
                (double)task->buffers[STAGED_OUTPUT].size / BYTES_PER_US;
    return time;
}

ncclResult_t group_simulate(ncclSimInfo_t *info)
{
    if (group.depth && (!info || info->magic != NCCL_SIM_INFO_MAGIC || info->size < sizeof *info))
        return group_close(
            REPORT(ncclInvalidArgument, "an ncclSimInfo_t needs NCCL_SIM_INFO_INITIALIZER"));
    if (group.depth != 1)
        return group_close(ncclSuccess);
    info->estimatedTime = 0;
    for (size_t i = 0; i < group.batch_count; i++)
        info->estimatedTime += microseconds_of(&group.batches[i]);
    return finish(false);
}
