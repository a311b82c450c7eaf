/*
 * Times one kind of call over the driver that does nothing, and prints the figure. It is run with
 * and without the hook. Usage: bench_hook_calls WHAT [NUMBER | PROGRAM VARIABLE...]
 */
#include <cuda.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

#define BATCHES 40
#define BLOCK_BYTES 4096

static CUdeviceptr *live;
static size_t live_count;
static char **words;

static void must(int result)
{
    if (result) {
        fprintf(stderr, "a call failed with %d\n", result);
        exit(1);
    }
}

static void read_clock(void)
{
    must(!clock_now_ns());
}

static void launch(void)
{
    must(cuLaunchKernel((CUfunction)&live, 4, 1, 1, 256, 1, 1, 0, NULL, NULL, NULL));
}

static void copy(void)
{
    must(cuMemcpyDtoD(1, 2, 3));
}

static void unwrapped(void)
{
    int version;
    must(cuDriverGetVersion(&version));
}

static void newest_pair(void)
{
    CUdeviceptr address;
    must(cuMemAlloc(&address, BLOCK_BYTES));
    must(cuMemFree(address));
}

/* Frees the oldest block and gets an address that was never used, so that no record is cached. */
static void oldest_pair(void)
{
    static size_t oldest;
    must(cuMemFree(live[oldest]));
    must(cuMemAlloc(&live[oldest], BLOCK_BYTES));
    oldest = oldest + 1 == live_count ? 0 : oldest + 1;
}

static void start_program(void)
{
    pid_t child;
    int status;
    must(posix_spawn(&child, words[0], NULL, NULL, (char *[]){words[0], NULL}, words + 1));
    must(waitpid(child, &status, 0) != child || status);
}

/* The quickest batch, which is the one that other programs disturbed least. */
static double nanoseconds(void (*call)(void), unsigned batch_size)
{
    uint64_t best = UINT64_MAX;
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t start = clock_now_ns();
        for (unsigned count = 0; count < batch_size; count++)
            call();
        best = min_u64(best, clock_now_ns() - start);
    }
    return (double)best / batch_size;
}

static double resident_bytes(void)
{
    unsigned long size, resident = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    must(!file || fscanf(file, "%lu %lu", &size, &resident) != 2);
    fclose(file);
    return (double)resident * getpagesize();
}

/* Returns the growth of resident memory for each block. */
static double fill(size_t count)
{
    live = malloc(count * sizeof *live);
    must(!live);
    memset(live, 1, count * sizeof *live);
    double before = resident_bytes();
    for (live_count = 0; live_count < count; live_count++)
        must(cuMemAlloc(&live[live_count], BLOCK_BYTES));
    return (resident_bytes() - before) / (double)count;
}

static const struct {
    const char *name;
    void (*call)(void);
    unsigned batch_size;
} timings[] = {
    {"clock", read_clock, 10000},    {"launch", launch, 20000},      {"copy", copy, 20000},
    {"newest", newest_pair, 10000},  {"oldest", oldest_pair, 10000}, {"start", start_program, 3},
    {"unwrapped", unwrapped, 20000},
};

int main(int count, char **arguments)
{
    CUcontext context;
    must(count < 3);
    words = arguments + 2;
    must(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    double figure = fill(max_u64(strtoul(words[0], NULL, 10), 1));
    for (size_t index = 0; index < ARRAY_SIZE(timings); index++)
        if (!strcmp(arguments[1], timings[index].name))
            figure = nanoseconds(timings[index].call, timings[index].batch_size);
    printf("%f\n", figure);
    return 0;
}
