/*
 * A CUDA program that does what its arguments say, and prints one line for each. It links the
 * driver, so LD_LIBRARY_PATH chooses which. A step is a word, with a number after a colon.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cuda.h>

#include "base/macros.h"

CUresult cuLaunchKernel_ptsz(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                             unsigned, CUstream, void **, void **);

static CUdeviceptr addresses[64];
static size_t address_count;

static long init(uint64_t unused)
{
    return cuInit(0);
}

static long device(uint64_t ordinal)
{
    CUcontext context;
    CUresult result = cuInit(0);
    if (!result)
        result = cuDevicePrimaryCtxRetain(&context, (CUdevice)ordinal);
    return result ? result : cuCtxSetCurrent(context);
}

static long allocate(uint64_t bytes)
{
    return cuMemAlloc(&addresses[address_count++ % ARRAY_SIZE(addresses)], bytes);
}

static long free_nth(uint64_t index)
{
    return cuMemFree(addresses[index]);
}

static long free_address(uint64_t address)
{
    return cuMemFree(address);
}

static long total(uint64_t ordinal)
{
    size_t bytes;
    return cuDeviceTotalMem(&bytes, (CUdevice)ordinal) ? -1 : (long)bytes;
}

static long room(uint64_t unused)
{
    size_t free_bytes, bytes;
    return cuMemGetInfo(&free_bytes, &bytes) ? -1 : (long)free_bytes;
}

static long launch(uint64_t threads)
{
    return cuLaunchKernel(NULL, 2, 1, 1, (unsigned)threads, 1, 1, 0, NULL, NULL, NULL);
}

static long launch_form(uint64_t form)
{
    const CUlaunchConfig config = {.gridDimX = 4, 1, 1, .blockDimX = 32, 1, 1};
    switch (form) {
    case 0:
        return cuLaunchKernel_ptsz(NULL, 4, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL);
    case 1:
        return cuLaunchKernelEx(&config, NULL, NULL, NULL);
    case 2:
        return cuLaunchCooperativeKernel(NULL, 4, 1, 1, 32, 1, 1, 0, NULL, NULL);
    case 3:
        return cuGraphLaunch(NULL, NULL);
    case 4:
        return cuLaunch(NULL);
    case 5:
        return cuLaunchGrid(NULL, 4, 1);
    default:
        return cuLaunchGridAsync(NULL, 4, 1, NULL);
    }
}

static long set_heap(uint64_t bytes)
{
    return cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, bytes);
}

static long set_stack(uint64_t bytes)
{
    return cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes);
}

static long reset(uint64_t ordinal)
{
    return cuDevicePrimaryCtxReset((CUdevice)ordinal);
}

static CUfunction kernel;
static CUgraphExec graph;

/* A kernel that runs for `milliseconds`. */
static long load(uint64_t milliseconds)
{
    char text[512];
    CUmodule module;
    snprintf(text, sizeof text,
             ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry spin() {\n"
             ".reg .u64 now, end; .reg .pred more;\nmov.u64 end, %%globaltimer;\n"
             "add.u64 end, end, %u;\nagain: mov.u64 now, %%globaltimer;\n"
             "setp.lt.u64 more, now, end;\n@more bra again;\nret;\n}\n",
             (unsigned)milliseconds * 1000000);
    CUresult result = cuModuleLoadData(&module, text);
    return result ? result : cuModuleGetFunction(&kernel, module, "spin");
}

static CUresult launch_loaded(CUstream stream)
{
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}

static long capture(uint64_t launches)
{
    CUstream stream;
    CUgraph captured;
    int failed =
        cuStreamCreate(&stream, 0) || cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    while (!failed && launches--)
        failed = launch_loaded(stream);
    return failed || cuStreamEndCapture(stream, &captured) ||
           cuGraphInstantiate(&graph, captured, 0);
}

static long replay(uint64_t unused)
{
    CUresult result = cuGraphLaunch(graph, NULL);
    return result ? result : cuCtxSynchronize();
}

/* Keeps the device busy until stdin has something or ends. */
static long work(uint64_t unused)
{
    CUresult result = CUDA_SUCCESS;
    while (!result && !poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0))
        if (!(result = launch_loaded(NULL)))
            result = cuCtxSynchronize();
    return result;
}

/* An IPC handle goes from one actor to another in the file `handle` of the current folder. */
static long share(uint64_t index)
{
    CUipcMemHandle handle;
    FILE *file = fopen("handle", "wb");
    bool done = file && !cuIpcGetMemHandle(&handle, addresses[index]) &&
                fwrite(&handle, sizeof handle, 1, file);
    return (file && fclose(file)) || !done;
}

static long open_shared(uint64_t unused)
{
    CUipcMemHandle handle;
    FILE *file = fopen("handle", "rb");
    bool done = file && fread(&handle, sizeof handle, 1, file) &&
                !cuIpcOpenMemHandle(&addresses[0], handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    return (file && fclose(file)) || !done;
}

static long close_shared(uint64_t unused)
{
    return cuIpcCloseMemHandle(addresses[0]);
}

/* Waits for a line on stdin. */
static long hold(uint64_t unused)
{
    return getchar() == EOF;
}

/* The result of an allocation in a child, which first frees what its parent has. */
static long fork_and_allocate(uint64_t bytes)
{
    int status = 0;
    pid_t child = fork();
    if (!child) {
        cuMemFree(addresses[0]);
        _exit((int)allocate(bytes));
    }
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static long errno_after_calls(uint64_t bytes)
{
    errno = EDOM;
    device(0);
    allocate(bytes);
    launch(1);
    free_nth(0);
    return errno == EDOM ? 0 : errno;
}

/* Allocates and frees where the kernel ends the process at its first system call. */
static long without_system_calls(uint64_t rounds)
{
    struct sock_filter only_exit[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {ARRAY_SIZE(only_exit), only_exit};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        return -1;
    CUdeviceptr address;
    int failed = 0;
    while (rounds--)
        failed |= cuMemAlloc(&address, KIB) || cuMemFree(address);
    _exit(failed);
}

static const struct {
    const char *word;
    long (*take)(uint64_t number);
} steps[] = {
    {"init", init},
    {"device", device},
    {"alloc", allocate},
    {"free", free_nth},
    {"free-address", free_address},
    {"total", total},
    {"room", room},
    {"launch", launch},
    {"form", launch_form},
    {"hold", hold},
    {"heap", set_heap},
    {"stack", set_stack},
    {"reset", reset},
    {"load", load},
    {"capture", capture},
    {"replay", replay},
    {"work", work},
    {"share", share},
    {"open", open_shared},
    {"close", close_shared},
    {"fork", fork_and_allocate},
    {"errno", errno_after_calls},
    {"sealed", without_system_calls},
};

int main(int count, char **words)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int at = 1; at < count; at++) {
        char *number = words[at];
        const char *word = strsep(&number, ":");
        size_t step = 0;
        while (step < ARRAY_SIZE(steps) && strcmp(steps[step].word, word) != 0)
            step++;
        if (step == ARRAY_SIZE(steps))
            return 2;
        printf("%ld\n", steps[step].take(number ? strtoull(number, NULL, 0) : 0));
    }
    return 0;
}
