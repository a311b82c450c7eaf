/* Times the software driver's calls beside the nearest thing that the C library does. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cuda/exports/driver.h"

#define LARGE (64 * MIB)
#define REPEATS 5

static const char ptx[] =
    ".version 8.0\n.target sm_80\n.address_size 64\n.entry nothing() { ret; }";
static CUfunction nothing;
static CUdeviceptr device_buffer;
static char *source, *target;
static sem_t ping, pong;

static void must(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "a call failed with %d\n", result);
        exit(1);
    }
}

static void allocate_and_free(void)
{
    CUdeviceptr address;
    must(cuMemAlloc(&address, KIB));
    must(cuMemFree(address));
}

static void allocate_and_free_in_order(void)
{
    CUdeviceptr address;
    must(cuMemAllocAsync(&address, KIB, NULL));
    must(cuMemFreeAsync(address, NULL));
}

static void calloc_and_free(void)
{
    void *volatile block = calloc(1, KIB);
    free(block);
}

static void launch(void)
{
    must(cuLaunchKernel(nothing, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

static void launch_and_wait(void)
{
    launch();
    must(cuStreamSynchronize(NULL));
}

static void *echo(void *unused)
{
    while (sem_wait(&ping) == 0)
        sem_post(&pong);
    return NULL;
}

static void wake_and_wait(void)
{
    sem_post(&ping);
    sem_wait(&pong);
}

static void copy_to_device(void)
{
    must(cuMemcpyHtoD(device_buffer, source, LARGE));
}

static void copy_on_host(void)
{
    memcpy(target, source, LARGE);
}

static void copy_to_fresh_device_memory(void)
{
    CUdeviceptr address;
    must(cuMemAlloc(&address, LARGE));
    must(cuMemcpyHtoD(address, source, LARGE));
    must(cuMemFree(address));
}

static void copy_to_fresh_host_memory(void)
{
    char *block = malloc(LARGE);
    if (!block)
        exit(1);
    memcpy(block, source, LARGE);
    /* Keeps the compiler from dropping a copy that nothing reads. */
    __asm__ volatile("" : : "r"(block) : "memory");
    free(block);
}

/* Nanoseconds a call, the best of several runs. */
static double measure(void (*call)(void), unsigned count)
{
    uint64_t best = UINT64_MAX;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        uint64_t start = clock_now_ns();
        for (unsigned i = 0; i < count; i++)
            call();
        must(cuStreamSynchronize(NULL));
        best = min_u64(best, clock_now_ns() - start);
    }
    return (double)best / count;
}

static void compare(const char *what, void (*call)(void), const char *baseline_name,
                    void (*baseline)(void), unsigned count)
{
    printf("%s\t%f\t%s\t%f\n", what, measure(call, count), baseline_name, measure(baseline, count));
}

static void prepare(void)
{
    CUcontext context;
    CUmodule module;
    pthread_t thread;
    must(cuInit(0));
    must(cuCtxCreate(&context, NULL, 0, 0));
    must(cuModuleLoadData(&module, ptx));
    must(cuModuleGetFunction(&nothing, module, "nothing"));
    must(cuMemAlloc(&device_buffer, LARGE));
    source = malloc(LARGE);
    target = malloc(LARGE);
    if (!source || !target || sem_init(&ping, 0, 0) || sem_init(&pong, 0, 0) ||
        pthread_create(&thread, NULL, echo, NULL))
        exit(1);
    memset(source, 1, LARGE);
}

int main(void)
{
    CUdeviceptr address;
    prepare();
    compare("allocate and free 1 KiB, alone in its chunk", allocate_and_free, "calloc, free",
            calloc_and_free, 20000);
    compare("the same in stream order", allocate_and_free_in_order, "calloc, free", calloc_and_free,
            100000);
    for (int live = 0; live < 100000; live++)
        must(cuMemAlloc(&address, KIB));
    compare("allocate and free 1 KiB, 100,000 live", allocate_and_free, "calloc, free",
            calloc_and_free, 100000);
    compare("an empty kernel, queued", launch, "waking a thread and back", wake_and_wait, 10000);
    compare("an empty kernel, waited for", launch_and_wait, "waking a thread and back",
            wake_and_wait, 5000);
    compare("copy 64 MiB to the device", copy_to_device, "memcpy", copy_on_host, 2);
    compare("allocate, copy and free 64 MiB", copy_to_fresh_device_memory, "malloc, memcpy, free",
            copy_to_fresh_host_memory, 1);
    return 0;
}
