/* A library's operations behave as launches do. With an argument, one goes astray. */
#include <stdio.h>
#include <stdlib.h>

#include "cuda/open.h"
#include "libs/operation/operation.h"

#define CALLS(X)                                                                                   \
    X(cuCtxSynchronize)                                                                            \
    X(cuGraphInstantiateWithFlags)                                                                 \
    X(cuGraphLaunch)                                                                               \
    X(cuMemAlloc_v2)                                                                               \
    X(cuMemcpyDtoH_v2)                                                                             \
    X(cuMemsetD32_v2)                                                                              \
    X(cuStreamBeginCapture_v2)                                                                     \
    X(cuStreamCreate)                                                                              \
    X(cuStreamEndCapture)

#define EXPECT(condition) expect(condition, #condition)

static struct {
    CALLS(CUDA_MEMBER)
} cu;

struct addition {
    uint64_t address, count;
    int amount;
};

static void expect(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

static CUresult add(const void *arguments, const struct native_device *device)
{
    const struct addition *addition = arguments;
    CUresult result = operation_check(
        device, (struct operand){"the sum", addition->address, addition->count, sizeof(int), true});
    for (uint64_t i = 0; !result && i < addition->count; i++)
        ((int *)addition->address)[i] += addition->amount;
    return result;
}

int main(int argc, char **argv)
{
    static struct operation adding = {.name = "add", .size = sizeof(struct addition), .run = add};
    static const char *const names[] = {CALLS(CUDA_NAME) NULL};
    CUdeviceptr memory;
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    int value;
    EXPECT(cuda_open(CUDA_DRIVER, names, &cu, NULL) && !operation_start());
    EXPECT(!cu.cuMemAlloc_v2(&memory, sizeof value) && !cu.cuMemsetD32_v2(memory, 1, 1));
    EXPECT(!cu.cuStreamCreate(&stream, 0));

    EXPECT(!cu.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT(!operation_queue(&adding, &(struct addition){memory, 1, 10}, stream));
    EXPECT(!cu.cuStreamEndCapture(stream, &graph));
    EXPECT(!cu.cuGraphInstantiateWithFlags(&executable, graph, 0));
    EXPECT(!cu.cuGraphLaunch(executable, stream) && !cu.cuGraphLaunch(executable, stream));
    EXPECT(!operation_finish(&adding, &(struct addition){memory, 1, 100}, stream));
    EXPECT(!cu.cuMemcpyDtoH_v2(&value, memory, sizeof value) && value == 121);
    puts("passed");
    if (argc == 1)
        return 0;

    EXPECT(!operation_queue(&adding, &(struct addition){(uintptr_t)&value, 1, 1}, stream));
    EXPECT(cu.cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS && value == 121);
    return 0;
}
