/* The memory that things take beyond what was asked for, and how sizes are rounded. In bytes. */
#include "gpu/probe/calls/objects.h"

static const char with_variable[] =
    PTX_HEAD ".visible .global .b8 variable[3000000];\n.visible .entry k() { ret; }\n";

/* The index is not known in advance, so the array must lie on the stack. */
static const char with_4k_frame[] = PTX_HEAD ".visible .entry k(.param .u64 index) {\n"
                                             "  .local .align 4 .b8 frame[4096];\n"
                                             "  .reg .u64 %index, %at;\n"
                                             "  .reg .u32 %word;\n"
                                             "  .reg .pred %never;\n"
                                             "  ld.param.u64 %index, [index];\n"
                                             "  mov.u64 %at, frame;\n"
                                             "  add.u64 %at, %at, %index;\n"
                                             "  st.local.u32 [%at], 1;\n"
                                             "  ld.local.u32 %word, [frame];\n"
                                             "  setp.ne.u32 %never, %word, 1;\n"
                                             "  @%never trap;\n"
                                             "  ret;\n"
                                             "}\n";

static const char with_malloc[] =
    PTX_HEAD ".extern .func (.param .u64 block) malloc(.param .u64 size);\n"
             ".visible .entry k() {\n"
             "  .param .u64 size;\n"
             "  .param .u64 block;\n"
             "  st.param.u64 [size], 16;\n"
             "  call (block), malloc, (size);\n"
             "  ret;\n"
             "}\n";

static CUcontext context;
static size_t free_at_first;

static size_t free_bytes(void)
{
    size_t free, total;
    MUST(cuCtxSynchronize());
    MUST(cuMemGetInfo(&free, &total));
    return free;
}

static void make_context(void)
{
    MUST(cuCtxCreate(&context, NULL, 0, 0));
    free_at_first = free_bytes();
}

static void end_context(void)
{
    MUST(cuCtxDestroy(context));
}

/* Other programs on the device disturb this figure. */
static long long taken_by(CUresult result)
{
    ask_must("it", result);
    return (long long)(free_at_first - free_bytes());
}

static long long taken_by_a_second_context(void)
{
    long long taken = taken_by(cuCtxCreate(&out.context, NULL, 0, 0));
    MUST(cuCtxDestroy(out.context));
    return taken;
}

static size_t used_with_one_context(void)
{
    MUST(cuDeviceTotalMem(&out.size, 0));
    return out.size - free_at_first;
}

static CUresult run(const char *ptx)
{
    MUST(cuModuleLoadData(&out.module, ptx));
    MUST(cuModuleGetFunction(&out.function, out.module, "k"));
    return launch(out.function, NULL, 0);
}

static CUresult run_with_heap(size_t size)
{
    MUST(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, size));
    return run(with_malloc);
}

static size_t limit(CUlimit which)
{
    MUST(cuCtxGetLimit(&out.size, which));
    return out.size;
}

static size_t limit_after(CUlimit which, CUresult result)
{
    ask_must("it", result);
    return limit(which);
}

static CUresult allocate(size_t size, int count)
{
    while (count--)
        MUST(cuMemAlloc(&out.address, size));
    return CUDA_SUCCESS;
}

/* The largest power of two that divides the addresses of several allocations. */
static size_t alignment(size_t size)
{
    CUdeviceptr all = 0;
    for (int i = 0; i < 8; i++) {
        MUST(cuMemAlloc(&out.address, size));
        all |= out.address;
    }
    return all & -all;
}

static size_t pitch(size_t width)
{
    MUST(cuMemAllocPitch(&out.address, &out.size, width, 2, 4));
    return out.size;
}

static size_t range(size_t size)
{
    MUST(cuMemAlloc(&out.address, size));
    MUST(cuMemGetAddressRange(NULL, &out.size, out.address));
    return out.size;
}

static size_t granularity(CUmemAllocationGranularity_flags which)
{
    MUST(cuMemGetAllocationGranularity(&out.size, &on_device, which));
    return out.size;
}

static size_t pool_after(size_t size, CUmemPool_attribute figure)
{
    CUmemPoolProps properties = {.allocType = on_device.type, .location = on_device.location};
    MUST(cuMemPoolCreate(&out.pool, &properties));
    MUST(cuMemAllocFromPoolAsync(&out.address, size, out.pool, NULL));
    MUST(cuMemPoolGetAttribute(out.pool, figure, &out.size));
    MUST(cuMemFreeAsync(out.address, NULL));
    MUST(cuCtxSynchronize());
    MUST(cuMemPoolDestroy(out.pool));
    return out.size;
}

static size_t graph_pool_after(size_t size)
{
    MUST(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemAllocAsync(&out.address, size, CU_STREAM_PER_THREAD));
    MUST(cuMemFreeAsync(out.address, CU_STREAM_PER_THREAD));
    MUST(cuStreamEndCapture(CU_STREAM_PER_THREAD, &out.graph));
    MUST(cuGraphInstantiate(&out.executable, out.graph, 0));
    MUST(cuGraphLaunch(out.executable, NULL));
    MUST(cuCtxSynchronize());
    MUST(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &out.size));
    return out.size;
}

/* Figures of one chip and one driver. */
void ask_sizes(void)
{
    ask_frame = (struct ask_frame){.before = make_context, .after = end_context};
    ASK_NUMBER(used_with_one_context());
    ASK_NUMBER(taken_by_a_second_context());
    ASK_NUMBER(taken_by(cuModuleLoadData(&out.module, objects_ptx)));
    ASK_NUMBER(taken_by(run(with_variable)));
    ASK_NUMBER(taken_by(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096)));
    ASK_NUMBER(taken_by(run(with_4k_frame)));
    ASK_NUMBER(limit_after(CU_LIMIT_STACK_SIZE, run(with_4k_frame)));
    ASK_NUMBER(taken_by(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 64 * MIB)));
    ASK_NUMBER(taken_by(run(with_malloc)));
    ASK_NUMBER(taken_by(run_with_heap(64 * MIB)));
    ASK_NUMBER(limit(CU_LIMIT_PRINTF_FIFO_SIZE));
    ASK_NUMBER(taken_by(allocate(1, 1)));
    ASK_NUMBER(taken_by(allocate(1, 5000)));
    ASK_NUMBER(taken_by(allocate(MIB, 8)));
    ASK_NUMBER(taken_by(allocate(MIB + 1, 8)));
    ASK_NUMBER(taken_by(allocate(2 * MIB + 1, 8)));
    ASK_NUMBER(alignment(3 * MIB));
    ASK_NUMBER(granularity(CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
    ASK_NUMBER(pool_after(1, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    ASK_NUMBER(pool_after(3 * MIB, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    ASK_NUMBER(pool_after(33 * MIB, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
    ASK_NUMBER(graph_pool_after(1));
}

/* Sizes that programs count on, whatever the chip. */
void ask_rules(void)
{
    ask_frame = (struct ask_frame){.before = make_context, .after = end_context};
    ASK_NUMBER(limit(CU_LIMIT_STACK_SIZE));
    ASK_NUMBER(limit(CU_LIMIT_MALLOC_HEAP_SIZE));
    ASK_NUMBER(limit_after(CU_LIMIT_STACK_SIZE, cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2001)));
    ASK_NUMBER(limit_after(CU_LIMIT_STACK_SIZE, run(with_4k_frame)) >= 4096);
    ASK_NUMBER(alignment(1));
    ASK_NUMBER(pitch(1));
    ASK_NUMBER(pitch(513));
    ASK_NUMBER(range(1000));
    ASK_NUMBER(granularity(CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    ASK_NUMBER(pool_after(1000, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
}
