/*
 * A driver API program, for `kerf run`:
 *
 *     wire_cuda time            calls, launches and copies, as stdin asks
 *     wire_cuda pinned          the same, with copies of pinned memory
 *     wire_cuda loop COUNT      copy in, 100 launches, copy out; for --stats
 *     wire_cuda hold MIB        one copy each way; then says "done" and idles until stdin ends
 */
#include <cuda.h>
#include <stdbool.h>

#include "remote/wire/timing.h"

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".visible .entry nothing(.param .u64 data, .param .u32 count) { ret; }\n";

static CUfunction kernel;
static CUdeviceptr device_memory;
static void *host_memory;

static void check(CUresult result)
{
    if (result) {
        fprintf(stderr, "CUDA error %d\n", result);
        exit(EXIT_FAILURE);
    }
}

static void prepare(size_t size)
{
    CUcontext context;
    CUmodule module;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoadData(&module, ptx));
    check(cuModuleGetFunction(&kernel, module, "nothing"));
    check(cuMemAlloc(&device_memory, size));
    host_memory = touched(size);
}

static void launch(size_t count)
{
    int value = 1;
    void *arguments[] = {&device_memory, &value};
    while (count--)
        check(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, arguments, NULL));
}

/* The wait makes the time include the worker's share. */
static void launch_and_wait(size_t count)
{
    launch(count);
    check(cuCtxSynchronize());
}

static void copy_in(size_t size)
{
    check(cuMemcpyHtoD(device_memory, host_memory, size));
}

static void copy_out(size_t size)
{
    check(cuMemcpyDtoH(host_memory, device_memory, size));
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return EXIT_FAILURE;
    size_t last = strtoul(argv[argc - 1], NULL, 10);
    bool loops = strcmp(argv[1], "loop") == 0;
    prepare(loops ? MIB : last ? last * MIB : LARGEST_COPY);
    if (strcmp(argv[1], "pinned") == 0) {
        check(cuMemAllocHost(&host_memory, LARGEST_COPY));
        memset(host_memory, 1, LARGEST_COPY);
    }
    if (loops) {
        while (last--) {
            copy_in(4 * KIB);
            launch(100);
            copy_out(4 * KIB);
        }
    } else if (strcmp(argv[1], "hold") == 0) {
        copy_in(last * MIB);
        copy_out(last * MIB);
        puts("done");
        fflush(stdout);
        getchar();
    } else {
        static const struct step steps[] = {
            {"call", launch_and_wait}, {"in", copy_in}, {"out", copy_out}};
        time_on_request(steps, ARRAY_SIZE(steps));
    }
    return EXIT_SUCCESS;
}
