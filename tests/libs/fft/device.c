#include "libs/fft/device.h"

#include "base/macros.h"

struct device_calls cu;
char device_case[256];

static CUdeviceptr allocations[256];
static size_t allocation_count;

void device_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: failed: %s\n%s\n", file, line, condition, device_case);
    exit(1);
}

void device_start(void)
{
    static const char *const names[] = {DEVICE_CALLS(CUDA_NAME) NULL};
    CUcontext context;
    EXPECT(cuda_open(CUDA_DRIVER, names, &cu, NULL) && !cu.cuInit(0));
    EXPECT(!cu.cuDevicePrimaryCtxRetain(&context, 0) && !cu.cuCtxSetCurrent(context));
}

void *device_new(const void *bytes, size_t size)
{
    CUdeviceptr memory;
    EXPECT(allocation_count < ARRAY_SIZE(allocations) && !cu.cuMemAlloc_v2(&memory, size ?: 1));
    EXPECT(!bytes || !cu.cuMemcpyHtoD_v2(memory, bytes, size));
    allocations[allocation_count++] = memory;
    return (void *)memory;
}

void device_read(void *bytes, const void *memory, size_t size)
{
    EXPECT(!cu.cuMemcpyDtoH_v2(bytes, (uintptr_t)memory, size));
}

void device_free_all(void)
{
    while (allocation_count)
        EXPECT(!cu.cuMemFree_v2(allocations[--allocation_count]));
}

CUstream device_capture(void)
{
    CUstream stream;
    EXPECT(!cu.cuStreamCreate(&stream, 0));
    EXPECT(!cu.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return stream;
}

void device_replay(CUstream stream, int times)
{
    CUgraph graph;
    CUgraphExec executable;
    EXPECT(!cu.cuStreamEndCapture(stream, &graph));
    EXPECT(!cu.cuGraphInstantiateWithFlags(&executable, graph, 0));
    while (times--)
        EXPECT(!cu.cuGraphLaunch(executable, stream));
    EXPECT(!cu.cuCtxSynchronize());
}

double random_number(void)
{
    static unsigned short state[3] = {1, 2, 3};
    return 2 * erand48(state) - 1;
}

int random_below(int end)
{
    return (int)((random_number() + 1) / 2 * end);
}
