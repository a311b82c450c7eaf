/* What else a program may do while an operation waits, and to a graph that holds one. */
#include "libs/nccl/ranks.h"

#define MANY 6

/* Each communicator has a stream, and odd ranks go through them backwards. */
static void cross(const struct rank *self, const ncclComm_t *all, const CUstream *streams,
                  int *ints)
{
    CUevent event;
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    OK(cuEventRecord(event, self->stream));
    for (int turn = 0; turn < MANY; turn++) {
        int i = self->rank % 2 ? MANY - 1 - turn : turn;
        OK(cuStreamWaitEvent(streams[i], event, 0));
        OK(ncclAllReduce(ints + i, ints + i, 1, ncclInt32, ncclSum, all[i], streams[i]));
    }
    for (int i = 0; i < MANY; i++) {
        OK(cuEventRecord(event, streams[i]));
        OK(cuStreamWaitEvent(self->stream, event, 0));
    }
    OK(cuEventDestroy(event));
}

static void cross_many(const struct rank *self, bool is_captured)
{
    ncclComm_t all[MANY];
    CUstream streams[MANY];
    int *ints = ints_new(MANY, 1);
    for (int i = 0; i < MANY; i++) {
        OK(ncclCommSplit(self->comm, 0, 0, &all[i], NULL));
        OK(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
    }
    CUgraph graph;
    CUgraphExec executable;
    if (is_captured)
        OK(cuStreamBeginCapture(self->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    cross(self, all, streams, ints);
    if (is_captured) {
        OK(cuStreamEndCapture(self->stream, &graph));
        OK(cuGraphInstantiate(&executable, graph, 0));
        OK(cuGraphLaunch(executable, self->stream));
        OK(cuGraphExecDestroy(executable));
        OK(cuGraphDestroy(graph));
    }
    ints_expect(ints, MANY, RANKS, self->stream);
    for (int i = 0; i < MANY; i++) {
        OK(ncclCommDestroy(all[i]));
        OK(cuStreamDestroy(streams[i]));
    }
    ints_free(ints);
}

void crossed(struct rank *self)
{
    cross_many(self, false);
    cross_many(self, true);
}

static CUgraph captured_sum(const struct rank *self, int *ints)
{
    CUgraph graph;
    OK(cuStreamBeginCapture(self->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(ncclAllReduce(ints, ints, 1, ncclInt32, ncclSum, self->comm, self->stream));
    OK(cuStreamEndCapture(self->stream, &graph));
    return graph;
}

void graph_update(struct rank *self)
{
    int *first = ints_new(1, 1), *second = ints_new(1, 10);
    CUgraphExec executable;
    CUgraph graph = captured_sum(self, first);
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(executable, self->stream));
    graph = captured_sum(self, second);
    OK(cuGraphExecUpdate(executable, graph, &(CUgraphExecUpdateResultInfo){0}));
    OK(cuGraphDestroy(graph));
    ints_expect(first, 1, 3, self->stream);
    usleep(50000);
    OK(cuGraphLaunch(executable, self->stream));
    ints_expect(second, 1, 30, self->stream);
    OK(cuGraphExecDestroy(executable));
    ints_free(first);
    ints_free(second);
}

void graph_copies(struct rank *self)
{
    int *ints = ints_new(1, 1);
    CUgraph graph = captured_sum(self, ints), clone;
    CUgraphExec executable;
    OK(cuGraphClone(&clone, graph));
    OK(cuGraphDestroy(graph));
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddChildGraphNode(&(CUgraphNode){0}, graph, NULL, 0, clone));
    OK(cuGraphDestroy(clone));
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));
    if (self->rank == 0)
        usleep(50000);
    for (int i = 0; i < 3; i++)
        OK(cuGraphLaunch(executable, self->stream));
    OK(cuGraphExecDestroy(executable));
    ints_expect(ints, 1, 27, self->stream);
    ints_free(ints);
}

/* Rank 0 goes on with other work while its operation waits for ranks that wait for that work. */
void meanwhile(struct rank *self)
{
    CUstream other;
    CUdeviceptr pooled;
    OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    OK(cuMemAllocAsync(&pooled, sizeof(int), self->stream));
    OK(cuMemsetD32Async(pooled, 1, 1, self->stream));
    if (self->rank)
        barrier();
    OK(ncclAllReduce((void *)pooled, (void *)pooled, 1, ncclInt32, ncclSum, self->comm,
                     self->stream));
    if (!self->rank) {
        void *pinned;
        CUmodule module;
        CUfunction kernel;
        int *ints = ints_new(MIB, 4);
        OK(cuMemAllocHost(&pinned, 4 * MIB));
        OK(cuMemcpyDtoHAsync(pinned, (CUdeviceptr)ints, 4 * MIB, other));
        OK(cuMemcpyHtoDAsync((CUdeviceptr)ints, pinned, 4 * MIB, other));
        OK(cuModuleLoadData(&module, ".version 7.0\n.target sm_50\n.address_size 64\n"
                                     ".visible .entry idle()\n{\nret;\n}\n"));
        OK(cuModuleGetFunction(&kernel, module, "idle"));
        OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, other, NULL, NULL));
        ints_expect(ints, MIB, 4, other);
        barrier();
    }
    ints_expect((int *)pooled, 1, RANKS, self->stream);
    OK(cuMemFreeAsync(pooled, self->stream));
    OK(cuStreamDestroy(other));
}

/* Each rank exits while its receive still waits. */
void walk_out(struct rank *self)
{
    OK(ncclRecv(ints_new(1, 1), 1, ncclInt32, self->previous, self->comm, self->stream));
    barrier();
    self->comm = NULL;
}
