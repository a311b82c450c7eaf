/*
 * Behaviour of the runtime that needs a process to itself, or that is ours alone. The first
 * argument names the scenario.
 */
#include <assert.h>
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/cuda_check.cuh"

static const char *argument;

__device__ int total = 100;

__global__ void add(int amount)
{
    atomicAdd(&total, amount);
}

__global__ void store(int *place, int value)
{
    assert(value >= 0);
    *place = value;
}

static int add_and_read(int amount)
{
    int result;
    add<<<1, 1>>>(amount);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpyFromSymbol(&result, total, sizeof result));
    return result;
}

static void *driver_function(const char *name)
{
    void *function;
    CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12050, cudaEnableDefault));
    EXPECT(function);
    return function;
}

#define DRIVER(name, ...) EXPECT_EQ(((decltype(&name))driver_function(#name))(__VA_ARGS__), 0)

static CUcontext current_context()
{
    CUcontext context;
    DRIVER(cuCtxGetCurrent, &context);
    return context;
}

static void in_another_thread(void (*work)())
{
    pthread_t thread;
    auto start = [](void *function) -> void * { return ((void (*)())function)(), nullptr; };
    EXPECT_EQ(pthread_create(&thread, nullptr, start, (void *)work), 0);
    pthread_join(thread, nullptr);
}

static void expect_sticky_until_reset(cudaError_t error)
{
    void *memory;
    CHECK_FAILS(cudaDeviceSynchronize(), error);
    CHECK_FAILS(cudaMalloc(&memory, 1), error);
    in_another_thread([] { EXPECT(cudaDeviceSynchronize() != cudaSuccess); });
    CHECK(cudaDeviceReset());
    EXPECT_EQ(add_and_read(1), 101);
}

static void wild_pointer()
{
    store<<<1, 1>>>((int *)0x1000, 1);
    expect_sticky_until_reset(cudaErrorIllegalAddress);
}

static void failed_assert()
{
    store<<<1, 1>>>(nullptr, -1);
    expect_sticky_until_reset(cudaErrorAssert);
}

static void lazy_context()
{
    int count, device;
    unsigned flags;
    cudaDeviceProp properties;
    CHECK(cudaGetDeviceCount(&count));
    CHECK(cudaGetDevice(&device));
    CHECK(cudaGetDeviceProperties(&properties, device));
    CHECK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    EXPECT(!current_context());

    CUcontext primary;
    CHECK(cudaFree(nullptr));
    DRIVER(cuDevicePrimaryCtxRetain, &primary, device);
    EXPECT(current_context() == primary);
    CHECK(cudaGetDeviceFlags(&flags));
    EXPECT_EQ(flags, cudaDeviceScheduleBlockingSync | cudaDeviceMapHost);
}

static void own_context()
{
    EXPECT_EQ(add_and_read(1), 101);
    CUcontext own;
    DRIVER(cuCtxCreate, &own, nullptr, 0, 0);
    EXPECT_EQ(add_and_read(20), 120);
    EXPECT(current_context() == own);
    DRIVER(cuCtxDestroy, own);
    EXPECT_EQ(add_and_read(1), 102);
}

static void reset_elsewhere()
{
    EXPECT_EQ(add_and_read(1), 101);
    in_another_thread([] { CHECK(cudaDeviceReset()); });
    EXPECT_EQ(add_and_read(2), 102);
    DRIVER(cuDevicePrimaryCtxReset, 0);
    EXPECT_EQ(add_and_read(3), 103);
}

static void expect_device(int expected)
{
    int device;
    CHECK(cudaGetDevice(&device));
    EXPECT_EQ(device, expected);
}

static void two_devices()
{
    unsigned flags;
    int active;
    CHECK(cudaInitDevice(1, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid));
    DRIVER(cuDevicePrimaryCtxGetState, 1, &flags, &active);
    EXPECT(active && (flags & CU_CTX_SCHED_YIELD) && !current_context());

    Buffer<int, 1> first;
    EXPECT_EQ(add_and_read(1), 101);
    CHECK(cudaSetDevice(1));
    EXPECT_EQ(add_and_read(2), 102);
    in_another_thread([] { expect_device(0); });
    expect_device(1);

    Buffer<int, 1> second;
    CHECK(cudaDeviceEnablePeerAccess(0, 0));
    CHECK_FAILS(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
    store<<<1, 1>>>(first.device, 7);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpyPeer(second.device, 1, first.device, 0, sizeof(int)));
    EXPECT_EQ(*second.download(), 7);

    cudaMemcpy3DPeerParms copy = {.srcPtr = {second.device, 4, 4, 1}, .srcDevice = 1};
    copy.dstPtr = {first.device, 4, 4, 1};
    copy.extent = {4, 1, 1};
    store<<<1, 1>>>(second.device, 8);
    CHECK(cudaMemcpy3DPeer(&copy));
    EXPECT_EQ(*first.download(), 8);
    CHECK(cudaDeviceDisablePeerAccess(0));

    int order[] = {1, 0};
    CHECK(cudaSetValidDevices(order, 2));
    in_another_thread([] { EXPECT_EQ(add_and_read(1), 103); });
}

/* A copy on the legacy stream would wait for the held stream, and so for ever. */
static void per_thread_stream()
{
    static sem_t gate;
    cudaStream_t held;
    sem_init(&gate, 0, 0);
    EXPECT_EQ(add_and_read(1), 101);
    CHECK(cudaStreamCreate(&held));
    CHECK(cudaLaunchHostFunc(
        held, [](void *) { sem_wait(&gate); }, nullptr));
    EXPECT_EQ(add_and_read(1), 102);
    CHECK(cudaStreamSynchronize(0));
    EXPECT_EQ(cudaStreamQuery(held), cudaErrorNotReady);
    sem_post(&gate);
    CHECK(cudaStreamSynchronize(held));
}

static void racing_start()
{
    pthread_t threads[8];
    auto start = [](void *) -> void * {
        /* Each has a stream of its own, so reading the total here would race with the others. */
        add<<<1, 1>>>(1);
        CHECK(cudaGetLastError());
        CHECK(cudaStreamSynchronize(0));
        return nullptr;
    };
    for (pthread_t &thread : threads)
        EXPECT_EQ(pthread_create(&thread, nullptr, start, nullptr), 0);
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
    EXPECT_EQ(add_and_read(0), 108);
}

static void plugin()
{
    for (int round = 0; round < 3; round++) {
        void *library = dlopen(argument, RTLD_NOW);
        EXPECT(library);
        auto plugin_add = (int (*)(int))dlsym(library, "plugin_add");
        EXPECT_EQ(plugin_add(1), 11);
        EXPECT_EQ(plugin_add(1), 12);
        EXPECT_EQ(add_and_read(1), 101 + round);
        dlclose(library);
    }
}

static struct AtExit {
    bool armed;
    ~AtExit()
    {
        if (armed)
            printf("at exit: %d\n", add_and_read(1));
    }
} at_exit;

static void late_destructor()
{
    at_exit.armed = true;
    EXPECT_EQ(add_and_read(1), 101);
}

static void forked_child()
{
    EXPECT_EQ(add_and_read(1), 101);
    pid_t child = fork();
    if (child == 0)
        exit(0);
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    EXPECT_EQ(add_and_read(1), 102);
}

static void entry_points()
{
    void *legacy, *per_thread, *missing;
    cudaDriverEntryPointQueryResult status;
    CHECK(cudaGetDriverEntryPointByVersion("cuMemcpy", &legacy, 13000, cudaEnableLegacyStream));
    CHECK(cudaGetDriverEntryPointByVersion("cuMemcpy", &per_thread, 13000, cudaEnableDefault));
    EXPECT(legacy && per_thread && legacy != per_thread);
    CHECK(cudaGetDriverEntryPointByVersion("cuNothing", &missing, 13000, 0, &status));
    EXPECT(!missing && status == cudaDriverEntryPointSymbolNotFound);
}

static void not_a_kernel()
{
    cudaFuncAttributes attributes;
    CHECK_FAILS(cudaFuncGetAttributes(&attributes, (void *)not_a_kernel),
                cudaErrorInvalidDeviceFunction);
    EXPECT(cudaLaunchKernel((void *)not_a_kernel, 1, 1, nullptr) != cudaSuccess);
    cudaGetLastError();
    add<<<1, 1, (1ull << 32) + 4>>>(1);
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
    add<<<1, 2048>>>(1);
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
    EXPECT_EQ(add_and_read(1), 101);
}

static void unsupported()
{
    CHECK_FAILS(cudaGraphicsUnregisterResource(nullptr), cudaErrorNotSupported);
    CHECK_FAILS(cudaGraphicsUnregisterResource(nullptr), cudaErrorNotSupported);
}

static void no_driver()
{
    int version = -1, count = -1;
    CHECK(cudaDriverGetVersion(&version));
    CHECK_FAILS(cudaGetDeviceCount(&count), cudaErrorInsufficientDriver);
    EXPECT(version == 0 && count == 0);
    add<<<1, 1>>>(1);
    EXPECT_EQ(cudaGetLastError(), cudaErrorInsufficientDriver);
}

// clang-format off
#define SCENARIO(name) {#name, name}
// clang-format on

static const struct {
    const char *name;
    void (*run)();
} scenarios[] = {
    SCENARIO(wild_pointer),      SCENARIO(failed_assert),   SCENARIO(lazy_context),
    SCENARIO(own_context),       SCENARIO(reset_elsewhere), SCENARIO(two_devices),
    SCENARIO(per_thread_stream), SCENARIO(racing_start),    SCENARIO(plugin),
    SCENARIO(late_destructor),   SCENARIO(forked_child),    SCENARIO(entry_points),
    SCENARIO(not_a_kernel),      SCENARIO(unsupported),     SCENARIO(no_driver),
};

int main(int argc, char **argv)
{
    EXPECT(argc > 1);
    argument = argv[2];
    for (const auto &scenario : scenarios) {
        if (strcmp(scenario.name, argv[1]) == 0) {
            scenario.run();
            return 0;
        }
    }
    FAIL("no scenario is called %s", argv[1]);
}
