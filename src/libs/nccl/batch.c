#include "libs/nccl/batch.h"

#include <stdlib.h>

#include "base/array.h"
#include "libs/nccl/driver.h"
#include "libs/nccl/report.h"

#define TRY_CUDA(call) TRY(report_cuda(driver.call, "cannot use the stream"))

ncclResult_t batch_add(struct batch *batch, const struct task *task, CUstream stream)
{
    if (ARRAY_RESERVE(batch->tasks, batch->capacity, batch->count + 1) ||
        ARRAY_RESERVE(batch->streams, batch->stream_capacity, batch->stream_count + 1))
        return OUT_OF_MEMORY;
    batch->tasks[batch->count++] = *task;
    for (size_t i = 0; i < batch->stream_count; i++)
        if (batch->streams[i] == stream)
            return ncclSuccess;
    batch->streams[batch->stream_count++] = stream;
    return ncclSuccess;
}

void batch_free(struct batch *batch)
{
    if (batch->has_flag)
        atomic_flag_clear(&batch->comm->is_queueing);
    comm_release(&batch->comm);
    free(batch->tasks);
    free(batch->streams);
}

static ncclResult_t check(struct batch *batch)
{
    TRY(comm_check(batch->comm, PHASE_OPEN));
    if (!(batch->has_flag = !atomic_flag_test_and_set(&batch->comm->is_queueing)))
        return REPORT(ncclInvalidUsage, "two threads use one communicator at once");
    long unpaired = 0;
    for (const struct task *task = batch->tasks; task < batch->tasks + batch->count; task++)
        if (task_is_message(task) && task->root == batch->comm->mesh.rank)
            unpaired += task->kind == TASK_SEND ? 1 : -1;
    if (unpaired)
        return REPORT(ncclInvalidUsage, "a rank's send to itself needs its receive in one group");
    return ncclSuccess;
}

static ncclResult_t capture_of(CUstream stream, struct capture *capture, CUgraphNode *end)
{
    CUstreamCaptureStatus status;
    const CUgraphNode *nodes = NULL;
    size_t count = 0;
    TRY_CUDA(cuStreamGetCaptureInfo_v3(stream, &status, &capture->id, &capture->graph,
                                       end ? &nodes : NULL, NULL, &count));
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return REPORT(ncclUnhandledCudaError, "the stream's capture has failed");
    if (status == CU_STREAM_CAPTURE_STATUS_NONE)
        *capture = (struct capture){0};
    if (end)
        *end = count ? nodes[0] : NULL;
    return ncclSuccess;
}

static ncclResult_t join(const struct batch *batch, CUstream waiter, CUstream awaited)
{
    TRY_CUDA(cuEventRecordWithFlags(batch->comm->joint, awaited, 0));
    TRY_CUDA(cuStreamWaitEvent(waiter, batch->comm->joint, 0));
    return ncclSuccess;
}

/* An event orders a graph against what is outside it. Within it, only an edge does. */
static ncclResult_t take_turn(struct batch *batch)
{
    CUstream stream = batch->streams[0];
    TRY(capture_of(stream, &batch->capture, NULL));
    for (size_t i = 1; i < batch->stream_count; i++) {
        struct capture other;
        TRY(capture_of(batch->streams[i], &other, NULL));
        if (other.graph != batch->capture.graph)
            return REPORT(ncclInvalidUsage, "a group's streams must be in one capture, or in none");
        TRY(join(batch, stream, batch->streams[i]));
    }
    bool is_captured = batch->capture.graph;
    CUgraphNode earlier = is_captured ? plans_end_in(batch->comm, batch->capture) : NULL;
    if (is_captured && !earlier)
        TRY_CUDA(cuStreamWaitEvent(stream, batch->comm->cutoff, CU_EVENT_WAIT_EXTERNAL));
    if (earlier)
        TRY_CUDA(cuStreamUpdateCaptureDependencies_v2(stream, &earlier, NULL, 1,
                                                      CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
    else
        TRY_CUDA(
            cuStreamWaitEvent(stream, batch->comm->last, is_captured ? CU_EVENT_WAIT_EXTERNAL : 0));
    return ncclSuccess;
}

static ncclResult_t refuse(const struct task *task, int which)
{
    static const char *const names[STAGED_COUNT] = {"send buffer", "scalar", "receive buffer"};
    const struct staged *buffer = &task->buffers[which];
    return REPORT(ncclInvalidArgument,
                  "%s: the %s, %llu bytes at %#llx, is not all in device memory",
                  task_shapes[task->kind].name, names[which], (unsigned long long)buffer->size,
                  buffer->device);
}

static ncclResult_t copy(const struct batch *batch, const struct task *task, int which)
{
    const struct staged *buffer = &task->buffers[which];
    if (!buffer->size)
        return ncclSuccess;
    CUstream stream = batch->streams[0];
    CUresult status =
        which == STAGED_OUTPUT
            ? driver.cuMemcpyHtoDAsync_v2(buffer->device, buffer->host, buffer->size, stream)
            : driver.cuMemcpyDtoHAsync_v2(buffer->host, buffer->device, buffer->size, stream);
    return status == CUDA_ERROR_INVALID_VALUE ? refuse(task, which)
                                              : report_cuda(status, "cannot use the stream");
}

/* A buffer may span several mappings of virtual memory. Other errors are left to the copy. */
static bool has_hole(const struct staged *buffer)
{
    CUdeviceptr start;
    size_t size;
    for (CUdeviceptr next = buffer->device; next - buffer->device < buffer->size;
         next = start + size) {
        CUresult status = driver.cuMemGetAddressRange_v2(&start, &size, next);
        if (status)
            return status == CUDA_ERROR_NOT_FOUND || status == CUDA_ERROR_INVALID_VALUE;
    }
    return false;
}

/*
 * The copies would refuse a wrong count too, but only once the staging has grown for it, and that
 * cannot be undone. Asking may cost round trips, so a batch that fits is left to the copies.
 */
static ncclResult_t check_growth(const struct batch *batch)
{
    if (staging_fits(&batch->comm->staging, batch->tasks, batch->count))
        return ncclSuccess;
    for (const struct task *task = batch->tasks; task < batch->tasks + batch->count; task++)
        for (int which = 0; which < STAGED_COUNT; which++)
            if (has_hole(&task->buffers[which]))
                return refuse(task, which);
    return ncclSuccess;
}

static ncclResult_t stage_inputs(struct batch *batch)
{
    TRY(check(batch));
    TRY(check_growth(batch));
    TRY(report_cuda(staging_place(&batch->comm->staging, batch->tasks, batch->count),
                    "cannot get pinned memory for an operation's buffers"));
    TRY(take_turn(batch));
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->tasks[i].started)
            TRY_CUDA(cuEventRecordWithFlags(batch->tasks[i].started, batch->streams[0], 0));
        TRY(copy(batch, &batch->tasks[i], STAGED_INPUT));
        TRY(copy(batch, &batch->tasks[i], STAGED_FACTOR));
    }
    return ncclSuccess;
}

static ncclResult_t queue_exchange(struct batch *batch)
{
    return report_cuda(plan_queue(batch->comm, batch->tasks, batch->count, batch->streams[0],
                                  batch->capture, &batch->plan),
                       "cannot use the stream");
}

static ncclResult_t return_results(struct batch *batch)
{
    for (size_t i = 0; batch->plan && i < batch->count; i++)
        TRY(copy(batch, &batch->tasks[i], STAGED_OUTPUT));
    return ncclSuccess;
}

/* Also after a failure, since whatever was queued uses the staging. */
static ncclResult_t pass_turn(struct batch *batch)
{
    if (!batch->tasks[0].buffers[STAGED_INPUT].host)
        return ncclSuccess;
    CUstream stream = batch->streams[0];
    TRY_CUDA(cuEventRecordWithFlags(batch->comm->last, stream,
                                    batch->capture.graph ? CU_EVENT_RECORD_EXTERNAL : 0));
    if (batch->capture.graph) {
        CUgraphNode end;
        TRY(capture_of(stream, &batch->capture, &end));
        plan_set_end(batch->plan, end);
    }
    for (size_t i = 1; batch->plan && i < batch->stream_count; i++)
        TRY(join(batch, batch->streams[i], stream));
    return ncclSuccess;
}

static ncclResult_t for_all(struct batch *batches, size_t count,
                            ncclResult_t (*step)(struct batch *batch))
{
    ncclResult_t first = ncclSuccess;
    for (struct batch *batch = batches; batch < batches + count; batch++) {
        struct visit visit = driver_enter(batch->comm->context);
        ncclResult_t result = report_cuda(visit.status, "cannot use the communicator's context");
        if (!result)
            result = step(batch);
        driver_leave(visit);
        first = first ? first : result;
    }
    return first;
}

/*
 * Step by step for all, since one thread may drive several ranks. None starts unless all can, and a
 * caller that a full stream holds up has by then queued all that the stream waits for.
 */
ncclResult_t batches_queue(struct batch *batches, size_t count)
{
    ncclResult_t result = for_all(batches, count, stage_inputs);
    if (!result)
        result = for_all(batches, count, queue_exchange);
    ncclResult_t returned = for_all(batches, count, return_results);
    ncclResult_t passed = for_all(batches, count, pass_turn);
    return result ? result : returned ? returned : passed;
}
