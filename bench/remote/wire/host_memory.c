/*
 * A driver API program, for `kerf run` over the software device, timed as stdin asks:
 *
 *     wire_host_memory none|managed|pinned     what kind of 1 GiB lies beside the work
 */
#include <cuda.h>

#include "remote/wire/timing.h"

#define ALLOCATIONS_MOST 10000

static const char ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry nothing() { ret; }\n"
    /* Copies the first word to the second, until it is -1. */
    ".visible .entry echo(.param .u64 flags) { .reg .b32 %r; .reg .b64 %rd; .reg .pred %p;\n"
    " ld.param.u64 %rd, [flags];\n"
    "again: nanosleep.u32 10000; ld.volatile.u32 %r, [%rd]; st.volatile.u32 [%rd+4], %r;\n"
    " setp.ne.u32 %p, %r, -1; @%p bra again; ret; }\n";

static CUfunction nothing, echo;

static void check(CUresult result)
{
    if (result) {
        fprintf(stderr, "CUDA error %d\n", result);
        exit(EXIT_FAILURE);
    }
}

static void launch_and_wait(size_t unused)
{
    check(cuLaunchKernel(nothing, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    check(cuCtxSynchronize());
}

static void allocate_and_free(size_t count)
{
    static CUdeviceptr addresses[ALLOCATIONS_MOST];
    count = min_u64(count, ALLOCATIONS_MOST);
    for (size_t i = 0; i < count; i++)
        check(cuMemAllocManaged(&addresses[i], 256, CU_MEM_ATTACH_GLOBAL));
    for (size_t i = 0; i < count; i++)
        check(cuMemFree(addresses[i]));
}

static void send_flags_and_wait_for_each(size_t count)
{
    static volatile uint32_t *flags;
    if (!flags)
        check(cuMemAllocHost((void **)&flags, 2 * sizeof *flags));
    flags[0] = flags[1] = 0;
    check(cuLaunchKernel(echo, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){(void *)&flags}, NULL));
    for (uint32_t value = 1; value <= count; value++) {
        for (flags[0] = value; flags[1] != value;)
            clock_sleep_until(clock_now_ns() + 10 * NS_PER_US);
    }
    flags[0] = UINT32_MAX;
    check(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    CUcontext context;
    CUmodule module;
    void *beside = NULL;
    check(argc == 2 ? cuInit(0) : CUDA_ERROR_INVALID_VALUE);
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoadData(&module, ptx));
    check(cuModuleGetFunction(&nothing, module, "nothing"));
    check(cuModuleGetFunction(&echo, module, "echo"));
    if (strcmp(argv[1], "managed") == 0)
        check(cuMemAllocManaged((CUdeviceptr *)&beside, GIB, CU_MEM_ATTACH_GLOBAL));
    if (strcmp(argv[1], "pinned") == 0)
        check(cuMemAllocHost(&beside, GIB));
    if (beside) {
        memset(beside, 1, GIB);
        check(cuMemHostGetDevicePointer(&(CUdeviceptr){0}, beside, 0));
    }
    static const struct step steps[] = {{"call", launch_and_wait},
                                        {"allocate", allocate_and_free},
                                        {"flags", send_flags_and_wait_for_each}};
    time_on_request(steps, ARRAY_SIZE(steps));
    return EXIT_SUCCESS;
}
