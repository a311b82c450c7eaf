/*
 * Keeps a device busy with kernels of a known length, on any driver. Arguments are NAME=NUMBER, as
 * in `options`. It prints the device time of each 50 ms as a share from 0 to 1: the simulated
 * device's own account, or elsewhere what the kernels that ended have read from the device's clock.
 * A collective's spin is not in it. Outside the simulated device, ranks meet in $MEETING_FILE.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cuda.h>

#include "share/compute/sliced/device.h"

#define BINS_MAX 1000
#define GRAPH_KERNELS 5
#define MEETING_BYTES 4096

enum option {
    KERNEL_US,
    BATCH,
    STREAMS,
    BLOCKS,
    GRAPH,
    COOPERATIVE,
    DEVICE,
    PAUSE_US,
    PAUSE_EVERY,
    GAP_US,
    OTHER_US,
    OTHER_EVERY,
    OTHER_FIRST,
    FILL,
    LEGACY,
    RANK,
    RANKS,
    GROUP,
    MEET_EVERY,
    LATE_MS,
    CALLS,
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
    [PAUSE_EVERY] = {"pause_every", 1},
    [GAP_US] = {"gap_us", 0}, /* of work on the host after each launch */
    /* The length of every so many launches, and of the first so many. */
    [OTHER_US] = {"other_us", 0},
    [OTHER_EVERY] = {"other_every", UINT64_MAX},
    [OTHER_FIRST] = {"other_first", 0},
    [FILL] = {"fill", 0}, /* memsets in place of kernels, on the simulated device */
    [LEGACY] = {"legacy", 0},
    /* With ranks, a collective follows every so many kernels. */
    [RANK] = {"rank", 0},
    [RANKS] = {"ranks", 0},
    [GROUP] = {"group", 0},
    [MEET_EVERY] = {"meet_every", 1},
    [LATE_MS] = {"late_ms", 0},
    [CALLS] = {"calls", 0}, /* prints only the simulated driver's other calls for each launch */
    [START_NS] = {"start_ns", 0}, /* on the monotonic clock */
    [MS] = {"ms", 1000},
};

#define OPTION(name) (options[name].value)

static const char spin_ptx[] =
    ".version 7.0\n.target sm_80\n.address_size 64\n"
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
    "}\n"
    ".visible .entry meet(.param .u64 steps, .param .u32 step, .param .u32 rank,\n"
    "                     .param .u32 ranks, .param .u32 group) {\n"
    "  .reg .u64 %steps, %at;\n"
    "  .reg .u32 %step, %rank, %ranks, %seen;\n"
    "  .reg .pred %p;\n"
    "  ld.param.u64 %steps, [steps];\n"
    "  ld.param.u32 %step, [step];\n"
    "  ld.param.u32 %rank, [rank];\n"
    "  ld.param.u32 %ranks, [ranks];\n"
    "  mad.wide.u32 %at, %rank, 128, %steps;\n"
    "  st.volatile.u32 [%at], %step;\n"
    "  membar.sys;\n"
    "next:\n"
    "  setp.eq.u32 %p, %ranks, 0;\n"
    "  @%p ret;\n"
    "  sub.u32 %ranks, %ranks, 1;\n"
    "  mad.wide.u32 %at, %ranks, 128, %steps;\n"
    "again:\n"
    "  ld.volatile.u32 %seen, [%at];\n"
    "  setp.ge.u32 %p, %seen, %step;\n"
    "  @%p bra next;\n"
    "  nanosleep.u32 20000;\n"
    "  bra again;\n"
    "}\n";

/* Where kernels add up their own time. The simulated device has no memory, and leaves it 0. */
static CUdeviceptr time_sum;
static CUdeviceptr meeting_place;
static CUfunction meet;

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
    if (OPTION(FILL))
        CHECK(cuMemsetD8Async(0, 0, ns, stream));
    else if (OPTION(COOPERATIVE))
        CHECK(cuLaunchCooperativeKernel(spin, blocks, 1, 1, 1, 1, 1, 0, stream, values));
    else
        CHECK(cuLaunchKernel(spin, blocks, 1, 1, 1, 1, 1, 0, stream, values, NULL));
}

static void open_meeting_place(void)
{
    const char *path = getenv("MEETING_FILE");
    int file = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    void *steps = file < 0 || ftruncate(file, MEETING_BYTES)
                      ? MAP_FAILED
                      : mmap(NULL, MEETING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    check("MEETING_FILE", steps == MAP_FAILED ? CUDA_ERROR_FILE_NOT_FOUND : CUDA_SUCCESS);
    CHECK(cuMemHostRegister(steps, MEETING_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&meeting_place, steps, 0));
}

/* With no `ranks` it waits for nobody. */
static void launch_collective(CUstream stream, uint32_t step, uint32_t ranks)
{
    uint32_t rank = (uint32_t)OPTION(RANK), group = (uint32_t)OPTION(GROUP);
    void *values[] = {&meeting_place, &step, &rank, &ranks, &group};
    CHECK(cuLaunchKernel(meet, 1, 1, 1, 1, 1, 1, 0, stream, values, NULL));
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

/* `count` launches have been made before it. */
static void make_step(CUfunction spin, CUgraphExec graph, CUstream stream, uint64_t count)
{
    bool is_other = count < OPTION(OTHER_FIRST) || (count + 1) % OPTION(OTHER_EVERY) == 0;
    if (graph)
        CHECK(cuGraphLaunch(graph, stream));
    else
        launch(spin, stream, (is_other ? OPTION(OTHER_US) : OPTION(KERNEL_US)) * NS_PER_US);
    if (OPTION(RANKS) && (count + 1) % OPTION(MEET_EVERY) == 0)
        launch_collective(stream, (uint32_t)count + 1, (uint32_t)OPTION(RANKS));
    for (uint64_t until = OPTION(GAP_US) ? clock_now_ns() + OPTION(GAP_US) * NS_PER_US : 0;
         until && clock_now_ns() < until;) {
    }
}

/* Returns the number of launches. */
static uint64_t work(CUfunction spin, const CUstream *streams, uint64_t start, uint64_t *ended_ns)
{
    uint64_t end = start + OPTION(MS) * NS_PER_MS, count = 0;
    CUgraph graph = OPTION(GRAPH) ? capture(spin, streams, OPTION(KERNEL_US) * NS_PER_US) : NULL;
    CUgraphExec executable = NULL;
    if (graph)
        CHECK(cuGraphInstantiate(&executable, graph, 0));
    clock_sleep_until(start + OPTION(LATE_MS) * NS_PER_MS);
    for (uint64_t batch = 1; clock_now_ns() < end; batch++) {
        for (uint64_t made = 0; made < OPTION(BATCH) && clock_now_ns() < end; made++, count++)
            make_step(spin, executable, OPTION(LEGACY) ? NULL : streams[count % OPTION(STREAMS)],
                      count);
        CHECK(cuCtxSynchronize());
        if (time_sum)
            ended_ns[min_u64((clock_now_ns() - start) / SLICED_BIN_NS, BINS_MAX)] += time_added();
        if (OPTION(PAUSE_US) && batch % OPTION(PAUSE_EVERY) == 0)
            clock_sleep_until(clock_now_ns() + OPTION(PAUSE_US) * NS_PER_US);
    }
    if (OPTION(RANKS)) {
        launch_collective(streams[0], UINT32_MAX, 0);
        CHECK(cuCtxSynchronize());
    }
    if (graph)
        CHECK(cuGraphDestroy(graph));
    return count;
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
    CHECK(cuModuleGetFunction(&meet, module, "meet"));
    for (size_t i = 0; i < ARRAY_SIZE(streams); i++)
        CHECK(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
    __typeof__(sliced_busy_ns) *exact = dlsym(RTLD_DEFAULT, "sliced_busy_ns");
    if (!exact) {
        CHECK(cuMemAlloc(&time_sum, sizeof(uint64_t)));
        CHECK(cuMemcpyHtoD(time_sum, &(uint64_t){0}, sizeof(uint64_t)));
    }
    if (!exact && OPTION(RANKS))
        open_meeting_place();
    /* The simulated device's waits are sleeps, which would otherwise end 50 us late. */
    prctl(PR_SET_TIMERSLACK, 1000);

    uint64_t start = OPTION(START_NS) ? OPTION(START_NS) : clock_now_ns();
    start += (SLICED_BIN_NS - start % SLICED_BIN_NS) % SLICED_BIN_NS;
    uint64_t launches = work(spin, streams, start, ended_ns);

    __typeof__(sliced_calls) *calls = dlsym(RTLD_DEFAULT, "sliced_calls");
    if (OPTION(CALLS) && calls) {
        printf("%.5f\n", (double)calls() / (double)launches);
        return 0;
    }
    for (uint64_t bin = 0; bin < min_u64(OPTION(MS) * NS_PER_MS / SLICED_BIN_NS, BINS_MAX); bin++)
        printf("%.5f\n", (double)(exact ? exact(start + bin * SLICED_BIN_NS) : ended_ns[bin]) /
                             (double)SLICED_BIN_NS);
    return 0;
}
