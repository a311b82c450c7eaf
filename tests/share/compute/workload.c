/*
 * Keeps a device busy with kernels of a known length, on any driver. Arguments are NAME=NUMBER, as
 * in `options`. It prints the device time of each 50 ms as a share from 0 to 1: the simulated
 * device's own account, or elsewhere what the kernels that ended have read from the device's clock.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include <cuda.h>

#include "share/compute/sliced/device.h"

#define BINS_MAX 1000
#define GRAPH_KERNELS 5

enum option {
    KERNEL_US,
    BATCH,
    STREAMS,
    BLOCKS,
    GRAPH,
    COOPERATIVE,
    DEVICE,
    PAUSE_US,
    START_NS,
    MS
};

static struct {
    const char *name;
    uint64_t value;
} options[] = {
    [KERNEL_US] = {"kernel_us", 1000},
    [BATCH] = {"batch", 1}, /* launches between synchronisations */
    [STREAMS] = {"streams", 1},
    [BLOCKS] = {"blocks", 1},
    [GRAPH] = {"graph", 0},
    [COOPERATIVE] = {"cooperative", 0},
    [DEVICE] = {"device", 0},
    [PAUSE_US] = {"pause_us", 0}, /* after each synchronisation */
    [START_NS] = {"start_ns", 0}, /* on the monotonic clock */
    [MS] = {"ms", 1000},
};

#define OPTION(name) (options[name].value)

static const char spin_ptx[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
                               ".visible .entry spin(.param .u64 ns, .param .u64 sum) {\n"
                               "  .reg .u64 %length, %start, %spent, %sum;\n"
                               "  .reg .pred %early;\n"
                               "  ld.param.u64 %length, [ns];\n"
                               "  ld.param.u64 %sum, [sum];\n"
                               "  mov.u64 %start, %globaltimer;\n"
                               "again:\n"
                               "  mov.u64 %spent, %globaltimer;\n"
                               "  sub.u64 %spent, %spent, %start;\n"
                               "  setp.lt.u64 %early, %spent, %length;\n"
                               "  @%early bra again;\n"
                               "  red.global.add.u64 [%sum], %spent;\n"
                               "  ret;\n"
                               "}\n";

/* Where kernels add up their own time. The simulated device has no memory, and leaves it 0. */
static CUdeviceptr time_sum;

#define CHECK(call) check(#call, call)

static void check(const char *call, CUresult result)
{
    if (result) {
        fprintf(stderr, "%s: error %d\n", call, result);
        exit(1);
    }
}

static void read_option(const char *argument)
{
    size_t length = strcspn(argument, "="), i = 0;
    while (i < ARRAY_SIZE(options) &&
           (strncmp(options[i].name, argument, length) != 0 || options[i].name[length]))
        i++;
    if (i == ARRAY_SIZE(options) || !argument[length])
        check(argument, CUDA_ERROR_INVALID_VALUE);
    options[i].value = strtoull(argument + length + 1, NULL, 10);
}

static void launch(CUfunction spin, CUstream stream, uint64_t ns)
{
    void *values[] = {&ns, &time_sum};
    unsigned blocks = (unsigned)OPTION(BLOCKS);
    if (OPTION(COOPERATIVE))
        CHECK(cuLaunchCooperativeKernel(spin, blocks, 1, 1, 1, 1, 1, 0, stream, values));
    else
        CHECK(cuLaunchKernel(spin, blocks, 1, 1, 1, 1, 1, 0, stream, values, NULL));
}

/* The capture stays open for a while, with measured work in flight on another stream. */
static CUgraph capture(CUfunction spin, const CUstream *streams, uint64_t ns)
{
    CUgraph graph;
    launch(spin, streams[1], NS_PER_MS);
    CHECK(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < GRAPH_KERNELS; i++)
        launch(spin, streams[0], ns / GRAPH_KERNELS);
    clock_sleep_until(clock_now_ns() + 20 * NS_PER_MS);
    CHECK(cuStreamEndCapture(streams[0], &graph));
    return graph;
}

static uint64_t time_added(void)
{
    static uint64_t sum;
    uint64_t before = sum;
    CHECK(cuMemcpyDtoH(&sum, time_sum, sizeof sum));
    return sum - before;
}

static void work(CUfunction spin, const CUstream *streams, uint64_t start, uint64_t *ended_ns)
{
    uint64_t ns = OPTION(KERNEL_US) * NS_PER_US, end = start + OPTION(MS) * NS_PER_MS;
    CUgraph graph = OPTION(GRAPH) ? capture(spin, streams, ns) : NULL;
    CUgraphExec executable = NULL;
    if (graph)
        CHECK(cuGraphInstantiate(&executable, graph, 0));
    clock_sleep_until(start);
    for (uint64_t count = 0; clock_now_ns() < end;) {
        for (uint64_t made = 0; made < OPTION(BATCH) && clock_now_ns() < end; made++) {
            CUstream stream = streams[count++ % OPTION(STREAMS)];
            if (graph)
                CHECK(cuGraphLaunch(executable, stream));
            else
                launch(spin, stream, ns);
        }
        CHECK(cuCtxSynchronize());
        if (time_sum)
            ended_ns[min_u64((clock_now_ns() - start) / SLICED_BIN_NS, BINS_MAX)] += time_added();
        if (OPTION(PAUSE_US))
            clock_sleep_until(clock_now_ns() + OPTION(PAUSE_US) * NS_PER_US);
    }
    if (graph)
        CHECK(cuGraphDestroy(graph));
}

int main(int argc, char **argv)
{
    static uint64_t ended_ns[BINS_MAX + 1];
    CUcontext context;
    CUmodule module;
    CUfunction spin;
    CUstream streams[SLICED_STREAMS - 1];
    for (int i = 1; i < argc; i++)
        read_option(argv[i]);
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, (CUdevice)OPTION(DEVICE)));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, spin_ptx));
    CHECK(cuModuleGetFunction(&spin, module, "spin"));
    for (size_t i = 0; i < ARRAY_SIZE(streams); i++)
        CHECK(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
    __typeof__(sliced_busy_ns) *exact = dlsym(RTLD_DEFAULT, "sliced_busy_ns");
    if (!exact) {
        CHECK(cuMemAlloc(&time_sum, sizeof(uint64_t)));
        CHECK(cuMemcpyHtoD(time_sum, &(uint64_t){0}, sizeof(uint64_t)));
    }
    /* The simulated device's waits are sleeps, which would otherwise end 50 us late. */
    prctl(PR_SET_TIMERSLACK, 1000);

    uint64_t start = OPTION(START_NS) ? OPTION(START_NS) : clock_now_ns();
    start += (SLICED_BIN_NS - start % SLICED_BIN_NS) % SLICED_BIN_NS;
    work(spin, streams, start, ended_ns);

    for (uint64_t bin = 0; bin < min_u64(OPTION(MS) * NS_PER_MS / SLICED_BIN_NS, BINS_MAX); bin++)
        printf("%.5f\n", (double)(exact ? exact(start + bin * SLICED_BIN_NS) : ended_ns[bin]) /
                             (double)SLICED_BIN_NS);
    return 0;
}
