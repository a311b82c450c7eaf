/* How communicators begin and end, and what bad calls and lost ranks do to them. */
#include <signal.h>

#include "libs/nccl/ranks.h"

static ncclComm_t fresh(const struct rank *self)
{
    ncclComm_t comm;
    OK(ncclCommSplit(self->comm, 0, 0, &comm, NULL));
    return comm;
}

void children(struct rank *self)
{
    ncclComm_t reversed, pair, shrunk;
    OK(ncclGroupStart());
    OK(ncclCommSplit(self->comm, 7, -self->rank, &reversed, NULL));
    OK(ncclCommSplit(self->comm, self->rank == 1 ? NCCL_SPLIT_NOCOLOR : 0, 0, &pair, NULL));
    OK(ncclGroupEnd());
    expect_working(reversed, RANKS - 1 - self->rank, RANKS, self->stream);
    EXPECT(pair == NULL, self->rank == 1);
    if (pair)
        expect_working(pair, self->rank / 2, 2, self->stream);
    if (self->rank) {
        OK(ncclCommShrink(self->comm, (int[]){0}, 1, &shrunk, NULL, 0));
        expect_working(shrunk, self->rank - 1, 2, self->stream);
        OK(ncclCommDestroy(shrunk));
    }
    expect_working(self->comm, self->rank, RANKS, self->stream);
    OK(ncclCommDestroy(reversed));
    OK(ncclCommDestroy(pair));
}

/* One rank ends a communicator just as the others begin to wait for it in another. */
void comings_and_goings(struct rank *self)
{
    for (int i = 0; i < 10; i++) {
        ncclComm_t comm = fresh(self);
        expect_working(comm, self->rank, RANKS, self->stream);
        OK(ncclCommDestroy(comm));
        expect_working(self->comm, self->rank, RANKS, self->stream);
    }
}

static void form_without_blocking(const struct rank *self)
{
    ncclComm_t comm, child;
    ncclUniqueId id = shared_id(self, 1);
    if (self->rank == 0)
        barrier();
    EXPECT(ncclCommInitRankConfig(&comm, RANKS, id, self->rank, CONFIG(false)), ncclInProgress);
    if (self->rank) {
        EXPECT(state_after(comm, ncclSuccess), ncclInProgress);
        EXPECT(ncclCommCount(comm, &(int){0}), ncclInvalidArgument);
        barrier();
    }
    OK(state_after(comm, ncclInProgress));
    EXPECT(ncclCommSplit(comm, 0, 0, &child, NULL), ncclInProgress);
    OK(state_after(comm, ncclInProgress));
    expect_working(child, self->rank, RANKS, self->stream);
    ncclResult_t result = ncclCommFinalize(child);
    OK(result == ncclInProgress ? state_after(child, ncclInProgress) : result);
    EXPECT(ncclCommFinalize(child), ncclInvalidUsage);
    OK(ncclCommDestroy(child));
    OK(ncclCommDestroy(comm));
}

void forming(struct rank *self)
{
    form_without_blocking(self);
    ncclComm_t comm;
    ncclUniqueId ids[] = {shared_id(self, 2), shared_id(self, 0)};
    OK(ncclCommInitRankScalable(&comm, RANKS, self->next, 2, ids, CONFIG(true)));
    expect_working(comm, self->next, RANKS, self->stream);
    OK(ncclCommDestroy(comm));

    /* Two ranks disagree on the size, and then on who is which. */
    for (int i = 0; i < 2; i++) {
        ncclUniqueId id = shared_id(self, 0);
        if (self->rank < 2)
            EXPECT(ncclCommInitRank(&comm, i ? 2 : 2 + self->rank, id, i ? 1 : self->rank),
                   ncclInvalidUsage);
    }
    /* One that waits for a rank that never comes can be aborted. */
    ncclUniqueId id = shared_id(self, 0);
    if (self->rank == 0) {
        EXPECT(ncclCommInitRankConfig(&comm, 2, id, 0, CONFIG(false)), ncclInProgress);
        OK(ncclCommAbort(comm));
    }
}

void bad_arguments(struct rank *self)
{
    ncclComm_t comm = self->comm, stale = fresh(self), none;
    CUstream stream = self->stream;
    int *ints = ints_new(4, 1), on_host[4] = {0};
    ncclRedOp_t reduction;
    OK(ncclCommDestroy(stale));
    OK(ncclRedOpCreatePreMulSum(&reduction, on_host, ncclInt32, ncclScalarHostImmediate, comm));
    const ncclResult_t results[] = {
        ncclAllReduce(ints, ints, 1, ncclInt32, ncclSum, stale, stream),
        ncclAllReduce(ints, ints, 1, ncclInt32, ncclSum, (ncclComm_t)on_host, stream),
        ncclAllReduce(ints, ints, 1, ncclInt32, ncclSum, NULL, stream),
        ncclAllReduce(ints, ints, 1, ncclNumTypes, ncclSum, comm, stream),
        ncclAllReduce(ints, ints, 1, -1, ncclSum, comm, stream),
        ncclAllReduce(ints, ints, 1, ncclInt32, -1, comm, stream),
        ncclAllReduce(ints, ints, 1, ncclFloat32, reduction, comm, stream),
        ncclAllReduce(ints, NULL, 1, ncclInt32, ncclSum, comm, stream),
        ncclAllReduce(on_host, ints, 1, ncclInt32, ncclSum, comm, stream),
        ncclAllReduce(ints, ints, MIB, ncclInt32, ncclSum, comm, stream),
        ncclAllReduce(ints, on_host, 1, ncclInt32, ncclSum, comm, stream),
        ncclAllGather(ints, ints, SIZE_MAX / 4 + 2, ncclInt32, comm, stream),
        ncclBcast(ints, 1, ncclInt32, RANKS, comm, stream),
        ncclSend(ints, 1, ncclInt32, -1, comm, stream),
        ncclRedOpDestroy(ncclSum, comm),
        ncclCommDestroy(stale),
        ncclCommInitRank(&none, 1, (ncclUniqueId){{1}}, 0),
        ncclCommInitRank(&none, 2, (ncclUniqueId){{0}}, 2),
        ncclCommSplit(comm, 0, 0, &none, CONFIG(2)),
        ncclCommSplit(comm, 0, 0, &none, &(ncclConfig_t){0}),
        ncclCommShrink(comm, (int[]){RANKS}, 1, &none, NULL, 0),
    };
    for (size_t i = 0; i < ARRAY_SIZE(results); i++)
        EXPECT(100 * i + results[i], 100 * i + ncclInvalidArgument);
    EXPECT(ncclGroupEnd(), ncclInvalidUsage);
    EXPECT(ncclSend(ints, 1, ncclInt32, self->rank, comm, stream), ncclInvalidUsage);
    EXPECT(strlen(ncclGetLastError(NULL)) > 0, true);

    /* One bad call undoes its whole group. */
    OK(ncclGroupStart());
    OK(ncclAllReduce(ints, ints, 4, ncclInt32, ncclSum, comm, stream));
    EXPECT(ncclRecv(ints, 1, ncclInt32, RANKS, comm, stream), ncclInvalidArgument);
    EXPECT(ncclGroupEnd(), ncclInvalidArgument);
    OK(ncclAllReduce(NULL, NULL, 0, ncclInt32, ncclSum, comm, stream));
    ints_expect(ints, 4, 1, stream);
    EXPECT(on_host[0], 0);
    expect_working(comm, self->rank, RANKS, stream);
    ints_free(ints);
}

static size_t writable_bytes(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    size_t sum = 0;
    for (char line[4096], *rest; fgets(line, sizeof line, maps);) {
        size_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        sum += rest[2] == 'w' ? end - start : 0;
    }
    fclose(maps);
    return sum;
}

/* Staging for these counts would take 64 MiB and more. */
void oversized(struct rank *self)
{
    int *small = ints_new(4, 1), *large = ints_new(8 * MIB, 1);
    ncclComm_t comm = self->comm;
    size_t before = writable_bytes();
    EXPECT(ncclAllReduce(small, large, 8 * MIB, ncclInt32, ncclSum, comm, NULL),
           ncclInvalidArgument);
    EXPECT(ncclAllReduce(large, small, 8 * MIB, ncclInt32, ncclSum, comm, NULL),
           ncclInvalidArgument);
    EXPECT(writable_bytes() < before + 32 * MIB, true);
    EXPECT(ncclAllReduce(large, large, MIB * MIB, ncclInt32, ncclSum, comm, NULL),
           ncclInvalidArgument);
    expect_working(comm, self->rank, RANKS, self->stream);
    ints_free(small);
    ints_free(large);
}

/* The operation that failed holds its stream until the abort, and the context lives on. */
static void expect_failure(const struct rank *self, ncclComm_t comm, ncclResult_t error)
{
    EXPECT(state_after(comm, ncclSuccess), error);
    EXPECT(cuStreamQuery(self->stream), CUDA_ERROR_NOT_READY);
    EXPECT(ncclAllReduce(NULL, NULL, 0, ncclInt32, ncclSum, comm, self->stream), error);
    OK(ncclCommAbort(comm));
    OK(cuStreamSynchronize(self->stream));
}

/* Ranks 0 and 1 differ in the count, type, reduction, root or call, or in a message's size. */
void mismatches(struct rank *self)
{
    int *ints = ints_new(8, 1);
    for (int i = 0; i < 6; i++) {
        ncclComm_t pair;
        OK(ncclCommSplit(self->comm, self->rank < 2 ? 0 : NCCL_SPLIT_NOCOLOR, 0, &pair, NULL));
        int odd = self->rank == 1 ? i : -1;
        if (!pair)
            continue;
        OK(ncclGroupStart());
        if (i == 5) {
            OK(ncclSend(ints, 2, ncclInt32, !self->rank, pair, self->stream));
            OK(ncclRecv(ints + 4, 3, ncclInt32, !self->rank, pair, self->stream));
        } else if (odd == 4) {
            OK(ncclAllGather(ints, ints, 2, ncclInt32, pair, self->stream));
        } else {
            OK(ncclReduce(ints, ints, 2 + (odd == 0), ncclInt32 + (odd == 1), odd == 2, odd == 3,
                          pair, self->stream));
        }
        OK(ncclGroupEnd());
        expect_failure(self, pair, ncclInvalidUsage);
    }
    ints_free(ints);
}

/* Rank 0 aborts while it waits, and rank 1 waits for rank 0, and rank 2 for rank 1. */
void aborts(struct rank *self)
{
    ncclComm_t comm = fresh(self), second = fresh(self);
    int *ints = ints_new(1, 1);
    OK(ncclRecv(ints, 1, ncclInt32, self->previous, comm, self->stream));
    barrier();
    if (self->rank == 0) {
        OK(ncclRecv(ints, 1, ncclInt32, 1, second, NULL));
        OK(ncclCommAbort(comm));
        OK(ncclCommRevoke(second, 0));
        EXPECT(ncclRecv(ints, 1, ncclInt32, 1, second, NULL), ncclInvalidUsage);
    } else {
        expect_failure(self, comm, ncclRemoteError);
    }
    barrier();
    OK(ncclCommDestroy(second));
    expect_working(self->comm, self->rank, RANKS, self->stream);
    ints_free(ints);
}

/* Rank 0 is killed, and leaves a child behind, as a data loader's worker would be. */
static int *lose_a_rank(const struct rank *self)
{
    int *ints = ints_new(1000, 1);
    barrier();
    if (self->rank == 0) {
        pid_t starter = getppid();
        if (fork() == 0) {
            close(STDOUT_FILENO);
            close(STDERR_FILENO);
            while (kill(starter, 0) == 0)
                usleep(10000);
        }
        raise(SIGKILL);
    }
    OK(ncclAllReduce(ints, ints, 1000, ncclInt32, ncclSum, self->comm, self->stream));
    return ints;
}

void death(struct rank *self)
{
    int *ints = lose_a_rank(self);
    ncclComm_t rest;
    EXPECT(state_after(self->comm, ncclSuccess), ncclRemoteError);
    OK(ncclCommShrink(self->comm, (int[]){0}, 1, &rest, NULL, NCCL_SHRINK_ABORT));
    expect_working(rest, self->rank - 1, 2, self->stream);
    EXPECT(ncclCommSplit(self->comm, 0, 0, &(ncclComm_t){0}, NULL), ncclRemoteError);
    OK(ncclCommDestroy(rest));
    ints_free(ints);
}

void death_unnoticed(struct rank *self)
{
    lose_a_rank(self);
    EXPECT(cuStreamSynchronize(self->stream), CUDA_ERROR_LAUNCH_FAILED);
    EXPECT(ncclCommDestroy(self->comm), ncclRemoteError);
    self->comm = NULL;
}
