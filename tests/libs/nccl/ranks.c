/*
 * nccl_ranks threads|processes SCENARIO...: runs each scenario on three ranks, which take the
 * devices in turn. nccl_ranks one_thread needs three devices.
 */
#include "libs/nccl/ranks.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static struct shared {
    pthread_barrier_t barrier;
    ncclUniqueId id;
} * shared;
static char **names;

void barrier(void)
{
    pthread_barrier_wait(&shared->barrier);
}

ncclUniqueId shared_id(const struct rank *self, int maker)
{
    if (self->rank == maker)
        OK(ncclGetUniqueId(&shared->id));
    barrier();
    ncclUniqueId id = shared->id;
    barrier();
    return id;
}

ncclResult_t state_after(ncclComm_t comm, ncclResult_t state)
{
    for (ncclResult_t now;; usleep(1000)) {
        OK(ncclCommGetAsyncError(comm, &now));
        if (now != state)
            return now;
    }
}

int *ints_new(size_t count, int value)
{
    CUdeviceptr ints;
    OK(cuMemAlloc(&ints, count * sizeof(int)));
    OK(cuMemsetD32(ints, value, count));
    OK(cuStreamSynchronize(NULL));
    return (int *)ints;
}

void ints_expect(const int *ints, size_t count, int value, CUstream stream)
{
    int *copy = malloc(count * sizeof *copy);
    OK(cuStreamSynchronize(stream));
    OK(cuMemcpyDtoH(copy, (CUdeviceptr)ints, count * sizeof *copy));
    for (size_t i = 0; i < count; i++)
        EXPECT(copy[i], value);
    free(copy);
}

void ints_free(int *ints)
{
    OK(cuMemFree((CUdeviceptr)ints));
}

void expect_working(ncclComm_t comm, int rank, int size, CUstream stream)
{
    int answer, *ints = ints_new(5, 1 << rank);
    OK(ncclCommUserRank(comm, &answer));
    EXPECT(answer, rank);
    OK(ncclCommCount(comm, &answer));
    EXPECT(answer, size);
    OK(ncclAllReduce(ints, ints, 5, ncclInt32, ncclSum, comm, stream));
    ints_expect(ints, 5, (1 << size) - 1, stream);
    ints_free(ints);
}

static void play(struct rank *self, const char *name)
{
#define ROW(name) {#name, name},
    static const struct {
        const char *name;
        void (*run)(struct rank *self);
    } scenarios[] = {SCENARIOS(ROW)};
    size_t i = 0;
    while (strcmp(scenarios[i].name, name) != 0)
        EXPECT(++i < ARRAY_SIZE(scenarios), true);
    OK(ncclCommInitRank(&self->comm, RANKS, shared_id(self, 0), self->rank));
    scenarios[i].run(self);
    OK(ncclCommDestroy(self->comm));
    dprintf(STDOUT_FILENO, "ok %s\n", name);
}

static void *be_rank(void *number)
{
    int rank = (int)(intptr_t)number, devices;
    struct rank self = {rank, (rank + 1) % RANKS, .previous = (rank + RANKS - 1) % RANKS};
    CUcontext context;
    OK(cuInit(0));
    OK(cuDeviceGetCount(&devices));
    OK(cuDevicePrimaryCtxRetain(&context, rank % devices));
    OK(cuCtxSetCurrent(context));
    OK(cuStreamCreate(&self.stream, CU_STREAM_NON_BLOCKING));
    for (char **name = names; *name; name++)
        play(&self, *name);
    return NULL;
}

static void run_threads(void)
{
    pthread_t threads[RANKS];
    for (intptr_t rank = 0; rank < RANKS; rank++)
        OK(pthread_create(&threads[rank], NULL, be_rank, (void *)rank));
    for (int rank = 0; rank < RANKS; rank++)
        OK(pthread_join(threads[rank], NULL));
}

/* Some scenarios have a rank kill itself. */
static void run_processes(void)
{
    for (intptr_t rank = 0; rank < RANKS; rank++) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            be_rank((void *)rank);
            exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        EXPECT(status == SIGKILL ? 0 : status, 0);
}

int main(int argc, char **argv)
{
    EXPECT(argc > 1, true);
    setenv("NCCL_SOCKET_IFNAME", "=lo", 1);
    names = argv + 2;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    OK(pthread_barrier_init(&shared->barrier, &attributes, RANKS));
    if (strcmp(argv[1], "one_thread") == 0)
        one_thread();
    else if (strcmp(argv[1], "threads") == 0)
        run_threads();
    else
        run_processes();
    return 0;
}
