/* Messages, groups, the order of streams, and graphs. */
#include "libs/nccl/ranks.h"

/* More than sockets buffer, so a send ends only if its receive runs at the same time. */
#define LARGE (2 * MIB)

static void pass_round_the_ring(const struct rank *self)
{
    int *out = ints_new(LARGE, self->rank), *in = ints_new(LARGE + 2, -1);
    OK(ncclGroupStart());
    OK(ncclSend(out, LARGE, ncclInt32, self->next, self->comm, self->stream));
    OK(ncclGroupStart());
    OK(ncclSend(out, 1, ncclInt32, self->next, self->comm, self->stream));
    OK(ncclSend(out, 1, ncclInt32, self->rank, self->comm, self->stream));
    OK(ncclGroupEnd());
    OK(ncclRecv(in + LARGE + 1, 1, ncclInt32, self->rank, self->comm, self->stream));
    OK(ncclRecv(in, LARGE, ncclInt32, self->previous, self->comm, self->stream));
    OK(ncclRecv(in + LARGE, 4, ncclInt8, self->previous, self->comm, self->stream));
    OK(ncclGroupEnd());
    ints_expect(in, LARGE + 1, self->previous, self->stream);
    ints_expect(in + LARGE + 1, 1, self->rank, self->stream);
    ints_free(out);
    ints_free(in);
}

void messages(struct rank *self)
{
    pass_round_the_ring(self);
    /* A small send may be received after a later collective. */
    int *ints = ints_new(2, self->rank + 1);
    if (self->rank == 0)
        OK(ncclSend(ints, 1, ncclInt32, 1, self->comm, NULL));
    OK(ncclAllReduce(ints + 1, ints + 1, 1, ncclInt32, ncclSum, self->comm, NULL));
    if (self->rank == 1)
        OK(ncclRecv(ints, 1, ncclInt32, 0, self->comm, NULL));
    ints_expect(ints, 1, self->rank == 2 ? 3 : 1, NULL);
    ints_expect(ints + 1, 1, 6, NULL);
    ints_free(ints);
}

static void dawdle(void *unused)
{
    usleep(20000);
}

static void set_late(int *ints, int value, CUstream stream)
{
    OK(cuLaunchHostFunc(stream, dawdle, NULL));
    OK(cuMemsetD32Async((CUdeviceptr)ints, value, 1, stream));
}

void order(struct rank *self)
{
    CUstream other;
    OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    int *ints = ints_new(2, 0);
    /* Calls meet in their order, though on one rank the second's stream is ready first. */
    set_late(ints, 1, self->rank ? other : self->stream);
    OK(cuStreamSynchronize(other));
    OK(cuMemsetD32Async((CUdeviceptr)(ints + 1), 10, 1, other));
    OK(ncclAllReduce(ints, ints, 1, ncclInt32, ncclSum, self->comm, self->stream));
    OK(ncclAllReduce(ints + 1, ints + 1, 1, ncclInt32, ncclSum, self->comm, other));
    ints_expect(ints + 1, 1, 30, other);
    ints_expect(ints, 1, 3, self->stream);

    /* A group waits for all its streams, and each of them for it. */
    set_late(ints + 1, 2, other);
    OK(ncclGroupStart());
    OK(ncclAllReduce(ints, ints, 1, ncclInt32, ncclSum, self->comm, self->stream));
    OK(ncclAllReduce(ints + 1, ints + 1, 1, ncclInt32, ncclSum, self->comm, other));
    OK(ncclGroupEnd());
    ints_expect(ints + 1, 1, 6, other);
    ints_expect(ints, 1, 9, other);

    ncclCollConfig_t config = {.size = sizeof config, .magic = NCCL_CONFIG_MAGIC};
    OK(cuEventCreate(&config.launchCompletionEvent, CU_EVENT_DISABLE_TIMING));
    set_late(ints + 1, 5, self->stream);
    OK(ncclAllReduceConfig(ints, ints, 1, ncclInt32, ncclAvg, self->comm, self->stream, &config));
    OK(cuStreamWaitEvent(other, config.launchCompletionEvent, 0));
    ints_expect(ints + 1, 1, 5, other);
    OK(cuEventDestroy(config.launchCompletionEvent));

    ncclSimInfo_t info = {sizeof info, NCCL_SIM_INFO_MAGIC, 0, -1};
    OK(ncclGroupStart());
    OK(ncclAllReduce(ints, ints, 1, ncclInt32, ncclSum, self->comm, self->stream));
    OK(ncclGroupSimulateEnd(&info));
    EXPECT(info.estimatedTime > 0, true);
    ints_expect(ints, 1, 9, self->stream);
    OK(cuStreamDestroy(other));
    ints_free(ints);
}

/* Two branches: ints[0] becomes its sum, and ints[2] the previous rank's ints[1]. */
static CUgraphExec capture(const struct rank *self, int *ints, CUstream other)
{
    CUevent event;
    CUgraph graph;
    CUgraphExec executable;
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(cuStreamBeginCapture(self->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cuEventRecord(event, self->stream));
    OK(cuStreamWaitEvent(other, event, 0));
    if (self->rank == 0)
        OK(cuLaunchHostFunc(self->stream, dawdle, NULL));
    OK(ncclAllReduce(ints, ints, 1, ncclInt32, ncclSum, self->comm, self->stream));
    OK(ncclGroupStart());
    OK(ncclSend(ints + 1, 1, ncclInt32, self->next, self->comm, other));
    OK(ncclRecv(ints + 2, 1, ncclInt32, self->previous, self->comm, other));
    OK(ncclGroupEnd());
    OK(cuEventRecord(event, other));
    OK(cuStreamWaitEvent(self->stream, event, 0));
    OK(cuStreamEndCapture(self->stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    OK(cuEventDestroy(event));
    return executable;
}

void graphs(struct rank *self)
{
    CUstream other;
    OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    int *ints = ints_new(3, 1), *more = ints_new(100000, 1);
    CUgraphExec executable = capture(self, ints, other);
    ints_expect(ints, 3, 1, self->stream);
    /* Calls in another stream come between the launches, and the last outgrows the staging. */
    for (int i = 0; i < 4; i++) {
        OK(cuMemsetD32Async((CUdeviceptr)(ints + 1), 10 * i + self->rank, 1, self->stream));
        OK(cuGraphLaunch(executable, self->stream));
        OK(ncclAllReduce(more, more, i == 2 ? 100000 : 7, ncclInt32, ncclSum, self->comm, other));
    }
    ints_expect(more, 7, 81, other);
    ints_expect(more + 7, 100000 - 7, 3, other);
    ints_expect(ints, 1, 81, self->stream);
    ints_expect(ints + 2, 1, 30 + self->previous, self->stream);
    OK(cuGraphExecDestroy(executable));
    OK(cuStreamDestroy(other));
    ints_free(ints);
    ints_free(more);
}

/* The graph's own memory is there only once it runs. The count outgrows the staging. */
void graph_memory(struct rank *self)
{
    const size_t count = 200000;
    int *sums = ints_new(count, 0);
    CUdeviceptr own;
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture(self->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cuMemAllocAsync(&own, count * sizeof *sums, self->stream));
    OK(cuMemsetD32Async(own, self->rank + 1, count, self->stream));
    OK(ncclAllReduce((void *)own, sums, count, ncclInt32, ncclSum, self->comm, self->stream));
    OK(cuMemFreeAsync(own, self->stream));
    OK(cuStreamEndCapture(self->stream, &graph));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, self->stream));
    ints_expect(sums, count, 6, self->stream);
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
    ints_free(sums);
}

void stale_graph(struct rank *self)
{
    CUstream other;
    OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    CUgraphExec executable = capture(self, ints_new(3, 1), other);
    OK(ncclCommDestroy(self->comm));
    self->comm = NULL;
    OK(cuGraphLaunch(executable, self->stream));
    EXPECT(cuStreamSynchronize(self->stream), CUDA_ERROR_LAUNCH_FAILED);
}

/* The others never launch, so rank 0's first three launches are under way when it gives up. */
static void launch_around(struct rank *self, bool is_abort)
{
    CUstream other;
    OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    CUgraphExec executable = capture(self, ints_new(3, 1), other);
    for (int i = 0; self->rank == 0 && i < 3; i++)
        OK(cuGraphLaunch(executable, self->stream));
    barrier();
    OK(is_abort ? ncclCommAbort(self->comm) : ncclCommRevoke(self->comm, 0));
    if (is_abort)
        self->comm = NULL;
    OK(cuStreamSynchronize(self->stream));
    OK(cuGraphLaunch(executable, other));
    EXPECT(cuStreamSynchronize(other), CUDA_ERROR_LAUNCH_FAILED);
}

void aborted_graph(struct rank *self)
{
    launch_around(self, true);
}

void revoked_graph(struct rank *self)
{
    launch_around(self, false);
}

/* Pinned and managed buffers serve as well as the device's own. */
void host_buffers(struct rank *self)
{
    int *pinned, *managed;
    OK(cuMemAllocHost((void **)&pinned, sizeof *pinned));
    OK(cuMemAllocManaged((CUdeviceptr *)&managed, sizeof *managed, CU_MEM_ATTACH_GLOBAL));
    set_late(pinned, self->rank, self->stream);
    OK(ncclAllReduce(pinned, managed, 1, ncclInt32, ncclSum, self->comm, self->stream));
    OK(ncclAllReduce(managed, pinned, 1, ncclInt32, ncclSum, self->comm, self->stream));
    OK(cuStreamSynchronize(self->stream));
    EXPECT(*managed, 3);
    EXPECT(*pinned, 9);
    OK(cuMemFreeHost(pinned));
    ints_free(managed);
}

/* As many as TEST_STEPS says, with one wait for each. */
void steps(struct rank *self)
{
    const char *count = getenv("TEST_STEPS");
    int *ints = ints_new(1000, self->rank);
    for (long left = count ? strtol(count, NULL, 10) : 1; left; left--) {
        for (int i = 0; i < 3; i++)
            OK(ncclAllReduce(ints, ints, 1000, ncclInt32, ncclMax, self->comm, self->stream));
        OK(cuStreamSynchronize(self->stream));
    }
    ints_expect(ints, 1000, RANKS - 1, self->stream);
    ints_free(ints);
}

/* Its calls are more than a stream of the strict device holds. */
static void reduce_on_all(const ncclComm_t *all, const CUcontext *contexts)
{
    int *ints[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        OK(cuCtxSetCurrent(contexts[rank]));
        ints[rank] = ints_new(1100, rank + 1);
    }
    OK(ncclGroupStart());
    for (int i = 0; i < 1100 * RANKS; i++) {
        int *one = ints[i % RANKS] + i / RANKS;
        OK(ncclAllReduce(one, one, 1, ncclInt32, ncclSum, all[i % RANKS], NULL));
    }
    OK(ncclGroupEnd());
    for (int rank = 0; rank < RANKS; rank++) {
        OK(cuCtxSetCurrent(contexts[rank]));
        ints_expect(ints[rank], 1100, 6, NULL);
        ints_free(ints[rank]);
    }
}

void one_thread(void)
{
    ncclComm_t all[RANKS], again[RANKS], alone[RANKS];
    CUcontext contexts[RANKS];
    ncclUniqueId id;
    EXPECT(ncclCommInitAll(all, 2, (int[]){1, 1}), ncclInvalidUsage);
    EXPECT(ncclCommInitAll(all, 2, (int[]){0, 99}), ncclInvalidArgument);
    EXPECT(all[0] == NULL, true);
    /* The first would wait for ever, were it not for the others' failure. */
    ncclUniqueId other;
    OK(ncclGetUniqueId(&id));
    OK(ncclGetUniqueId(&other));
    OK(ncclGroupStart());
    for (int i = 0; i < RANKS; i++)
        OK(ncclCommInitRank(&all[i], 2, i ? other : id, 0));
    EXPECT(ncclGroupEnd(), ncclInvalidUsage);
    OK(ncclCommInitAll(all, RANKS, (int[]){2, 1, 0}));
    OK(ncclGetUniqueId(&id));
    OK(ncclGroupStart());
    for (int rank = 0, device; rank < RANKS; rank++) {
        OK(ncclCommCuDevice(all[rank], &device));
        EXPECT(device, 2 - rank);
        OK(cuDevicePrimaryCtxRetain(&contexts[rank], device));
        OK(cuCtxSetCurrent(contexts[rank]));
        OK(ncclCommInitRank(&again[rank], RANKS, id, rank));
        OK(ncclCommSplit(all[rank], rank, 0, &alone[rank], NULL));
    }
    OK(ncclGroupEnd());
    reduce_on_all(again, contexts);
    for (int rank = 0; rank < RANKS; rank++) {
        OK(ncclCommDestroy(all[rank]));
        OK(ncclCommDestroy(again[rank]));
        OK(cuCtxSetCurrent(contexts[rank]));
        expect_working(alone[rank], 0, 1, NULL);
        OK(ncclCommDestroy(alone[rank]));
    }
    puts("ok one_thread");
}
