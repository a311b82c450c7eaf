/* What a program can grow without allocating it: blocks, stacks, the heap, contexts and exports. */
#include <dlfcn.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "quota.h"
#include "share/hook/layer.h"

#define BLOCK (2 * MIB)
#define DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

/* What the device itself has given out. */
static uint64_t really_used(void)
{
    const struct hook_services *services = dlsym(RTLD_DEFAULT, HOOK_SERVICES_SYMBOL);
    __typeof__(cuMemGetInfo) *own = services->driver_symbol("cuMemGetInfo_v2");
    size_t free_bytes, total;
    assert_ok(own(&free_bytes, &total));
    return total - free_bytes;
}

static void whole_blocks_count_but_for_one(void **state)
{
    CUdeviceptr addresses[QUOTA / MIB];
    size_t count = 0;
    while (!cuMemAlloc(&addresses[count], MIB + 1))
        count++;
    assert_int_equal(count, QUOTA / BLOCK + 1);
    while (count)
        assert_ok(cuMemFree(addresses[--count]));
}

static void a_small_allocation_that_keeps_a_block_alive_pays_for_it(void **state)
{
    CUdeviceptr small[8], filling[8][2];
    for (int i = 0; i < 8; i++) {
        assert_ok(cuMemAlloc(&small[i], KIB));
        assert_ok(cuMemAlloc(&filling[i][0], MIB));
        assert_ok(cuMemAlloc(&filling[i][1], MIB - KIB));
    }
    for (int i = 0; i < 16; i++)
        assert_ok(cuMemFree(filling[i / 2][i % 2]));
    assert_int_equal(charged(), 7 * BLOCK);

    /* With the quota full, what fits into those blocks is paid for already. */
    CUdeviceptr rest, more;
    assert_ok(cuMemAlloc(&rest, QUOTA - 7 * BLOCK));
    assert_ok(cuMemAlloc(&more, MIB));
    assert_ok(cuMemFree(more));
    assert_ok(cuMemFree(rest));
    for (int i = 0; i < 8; i++)
        assert_ok(cuMemFree(small[i]));
}

static void the_heap_and_the_printf_buffer_count_beyond_their_defaults(void **state)
{
    size_t heap, fifo;
    assert_ok(cuCtxGetLimit(&heap, CU_LIMIT_MALLOC_HEAP_SIZE));
    assert_ok(cuCtxGetLimit(&fifo, CU_LIMIT_PRINTF_FIFO_SIZE));
    assert_refused(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 2 * QUOTA));
    assert_ok(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, heap + 100 * MIB));
    assert_refused(cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, fifo + 30 * MIB));
    assert_ok(cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, fifo + 20 * MIB));
    assert_int_equal(charged(), 120 * MIB);
    assert_ok(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, heap));
    assert_ok(cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, fifo));
}

static uint64_t resident_threads(void)
{
    int processors, threads;
    assert_ok(cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    assert_ok(
        cuDeviceGetAttribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 0));
    return (uint64_t)processors * (uint64_t)threads;
}

/* A kernel whose stacks take `bytes` more than a new context's. */
static CUfunction kernel_with_stacks(uint64_t bytes, CUmodule *module)
{
    char text[512];
    CUfunction function;
    snprintf(text, sizeof text,
             ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry deep() {\n"
             ".local .align 4 .b8 frame[%u]; .reg .u32 at; .reg .u64 where;\n"
             "mov.u32 at, %%tid.x; mov.u64 where, frame; mad.wide.u32 where, at, 4, where;\n"
             "st.volatile.local.u32 [where], at;\nret;\n}\n",
             (unsigned)(KIB + bytes / resident_threads() / 16 * 16));
    assert_ok(cuModuleLoadData(module, text));
    assert_ok(cuModuleGetFunction(&function, *module, "deep"));
    return function;
}

static CUresult launch(CUfunction function, CUstream stream)
{
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}

static void start_afresh(void)
{
    assert_ok(cuDevicePrimaryCtxReset(0));
    assert_ok(cuDevicePrimaryCtxRelease(0));
    use_device(0);
}

static void a_launch_pays_for_the_stack_that_it_grows(void **state)
{
    CUmodule module;
    CUfunction fits = kernel_with_stacks(64 * MIB, &module);
    assert_refused(launch(kernel_with_stacks(2 * QUOTA, &module), NULL));
    assert_int_equal(charged(), 0);
    for (int round = 0; round < 2; round++) {
        assert_ok(launch(fits, NULL));
        assert_ok(cuCtxSynchronize());
        assert_in_range(charged(), 62 * MIB, 66 * MIB);
        assert_ok(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, KIB));
        assert_int_equal(charged(), 0);
    }
    start_afresh();
}

static void a_graph_pays_for_the_stack_that_it_may_grow(void **state)
{
    CUmodule module;
    CUgraph graph, captured;
    CUgraphNode node;
    CUstream stream;
    CUDA_KERNEL_NODE_PARAMS params = {.func = kernel_with_stacks(2 * QUOTA, &module),
                                      .gridDimX = 1,
                                      .gridDimY = 1,
                                      .gridDimZ = 1,
                                      .blockDimX = 1,
                                      .blockDimY = 1,
                                      .blockDimZ = 1};
    assert_ok(cuGraphCreate(&graph, 0));
    assert_refused(cuGraphAddKernelNode(&node, graph, NULL, 0, &params));
    CUfunction fits = kernel_with_stacks(64 * MIB, &module);
    assert_ok(cuStreamCreate(&stream, 0));
    assert_ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_ok(launch(fits, stream));
    assert_ok(cuStreamEndCapture(stream, &captured));
    assert_ok(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, KIB));
    assert_in_range(charged(), 62 * MIB, 66 * MIB);
    assert_ok(cuGraphDestroy(graph));
    assert_ok(cuGraphDestroy(captured));
    start_afresh();
}

static void further_contexts_pay_for_what_they_take(void **state)
{
    CUcontext contexts[8], home;
    uint64_t before = really_used();
    size_t count = 0;
    assert_ok(cuCtxGetCurrent(&home));
    for (; count < ARRAY_SIZE(contexts) && !cuCtxCreate(&contexts[count], NULL, 0, 0); count++)
        assert_int_equal(charged(), really_used() - before);
    assert_int_equal(count < ARRAY_SIZE(contexts), getenv("KERF_SOFT_STRICT") != NULL);
    while (count)
        assert_ok(cuCtxDestroy(contexts[--count]));
    assert_ok(cuCtxSetCurrent(home));
}

static int export_new(uint64_t bytes, CUmemGenericAllocationHandle *handle)
{
    CUmemAllocationProp properties = memory_on(CU_MEM_LOCATION_TYPE_DEVICE);
    int descriptor = -1;
    properties.requestedHandleTypes = DESCRIPTOR;
    if (!cuMemCreate(handle, bytes, &properties, 0))
        cuMemExportToShareableHandle(&descriptor, *handle, DESCRIPTOR, 0);
    return descriptor;
}

static CUresult import(CUmemGenericAllocationHandle *handle, int descriptor)
{
    return cuMemImportFromShareableHandle(handle, (void *)(intptr_t)descriptor, DESCRIPTOR);
}

static void exported_memory_counts_while_a_descriptor_or_an_import_keeps_it(void **state)
{
    CUmemGenericAllocationHandle handle;
    int descriptor = export_new(100 * MIB, &handle);
    assert_ok(cuMemRelease(handle));
    assert_int_equal(charged(), 100 * MIB);
    assert_ok(import(&handle, descriptor));
    close(descriptor);
    assert_int_equal(charged(), 100 * MIB);
    assert_ok(cuMemRelease(handle));
}

struct parcel {
    char byte;
    struct iovec part;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

/* A message with room for one descriptor. */
static struct cmsghdr *wrap(struct parcel *parcel)
{
    *parcel = (struct parcel){.part = {&parcel->byte, 1},
                              .message = {.msg_iov = &parcel->part,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = sizeof parcel->control}};
    struct cmsghdr *header = (struct cmsghdr *)parcel->control;
    *header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    return header;
}

/* Runs in a process of its own, and ends when the socket does. */
static int lend_on(int socket)
{
    CUmemGenericAllocationHandle handle;
    struct parcel parcel;
    use_device(0);
    int descriptor = export_new(100 * MIB, &handle);
    memcpy(CMSG_DATA(wrap(&parcel)), &descriptor, sizeof descriptor);
    return cuMemRelease(handle) || sendmsg(socket, &parcel.message, 0) != 1 || close(descriptor) ||
           read(socket, &parcel.byte, 1);
}

/* Returns the descriptor that a new lender has exported. */
static int borrow(pid_t *lender, int *socket)
{
    int ends[2], descriptor;
    struct parcel parcel;
    assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    if (!(*lender = fork()))
        _exit(dup2(ends[1], STDIN_FILENO) || execl("/proc/self/exe", "lender", "lend", NULL));
    close(ends[1]);
    *socket = ends[0];
    const struct cmsghdr *header = wrap(&parcel);
    assert_int_equal(recvmsg(*socket, &parcel.message, MSG_CMSG_CLOEXEC), 1);
    memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    return descriptor;
}

static void dismiss(pid_t lender, int socket)
{
    int status;
    close(socket);
    assert_int_equal(waitpid(lender, &status, 0), lender);
    assert_int_equal(status, 0);
}

static void an_importer_pays_once_the_exporter_has_gone(void **state)
{
    CUmemGenericAllocationHandle handle;
    CUdeviceptr more;
    pid_t lender;
    int socket, descriptor = borrow(&lender, &socket);
    assert_ok(import(&handle, descriptor));
    assert_int_equal(charged(), 100 * MIB);
    dismiss(lender, socket);
    assert_int_equal(charged(), 100 * MIB);
    assert_ok(cuMemRelease(handle));
    close(descriptor);
    assert_int_equal(charged(), 0);

    descriptor = borrow(&lender, &socket);
    dismiss(lender, socket);
    assert_ok(cuMemAlloc(&more, 100 * MIB));
    assert_refused(import(&handle, descriptor));
    assert_ok(cuMemFree(more));
    close(descriptor);
}

#define THINGS 200

struct thing {
    enum {
        NOTHING,
        LINEAR,
        ARRAY,
        PHYSICAL,
        MODULE
    } kind;
    CUdeviceptr address;
    CUarray array;
    CUmemGenericAllocationHandle handle;
    CUmodule module;
};

static CUresult load_variable(CUmodule *module, uint64_t bytes)
{
    char text[128];
    snprintf(text, sizeof text,
             ".version 8.0\n.target sm_80\n.address_size 64\n.global .align 4 .b8 v[%u];\n",
             (unsigned)bytes);
    return cuModuleLoadData(module, text);
}

static CUresult make_thing(struct thing *thing, uint64_t *seed)
{
    uint64_t bytes = 1 + random_below(seed, UINT64_C(256) << random_below(seed, 17));
    CUmemAllocationProp properties = memory_on(CU_MEM_LOCATION_TYPE_DEVICE);
    size_t pitch;
    thing->kind = LINEAR;
    switch (random_below(seed, 10)) {
    case 0:
        return cuMemAllocManaged(&thing->address, bytes, CU_MEM_ATTACH_GLOBAL);
    case 1:
        return cuMemAllocPitch(&thing->address, &pitch, 1 + bytes % 999, 1 + bytes / 999, 4);
    case 2:
        return cuMemAllocAsync(&thing->address, bytes, NULL);
    case 3:
        thing->kind = ARRAY;
        return cuArrayCreate(
            &thing->array,
            &(CUDA_ARRAY_DESCRIPTOR){1 + bytes % 999, 1 + bytes / 4000, CU_AD_FORMAT_FLOAT, 1});
    case 4:
        thing->kind = PHYSICAL;
        return cuMemCreate(&thing->handle, align_up(bytes, BLOCK), &properties, 0);
    case 5:
        thing->kind = MODULE;
        /* This leaves room for the gaps that the device puts around a variable. */
        return load_variable(&thing->module, align_up(bytes, 512) - 384);
    default:
        return cuMemAlloc(&thing->address, bytes);
    }
}

static void end_thing(struct thing *thing)
{
    assert_ok(thing->kind == LINEAR     ? cuMemFree(thing->address)
              : thing->kind == ARRAY    ? cuArrayDestroy(thing->array)
              : thing->kind == PHYSICAL ? cuMemRelease(thing->handle)
              : thing->kind == MODULE   ? cuModuleUnload(thing->module)
                                        : CUDA_SUCCESS);
    thing->kind = NOTHING;
}

static void random_calls_never_hold_more_than_the_charge_and_one_block(void **state)
{
    static struct thing things[THINGS];
    CUmodule code;
    /* Code is part of the fixed cost, and this leaves room for the rest in its block. */
    CUfunction deep = kernel_with_stacks(8 * MIB, &code);
    uint64_t seed = 1, fixed = really_used(), refusals = 0;
    for (int step = 0; step < 6000; step++) {
        struct thing *thing = &things[random_below(&seed, THINGS)];
        CUresult result = CUDA_SUCCESS;
        if (step % 97 == 0)
            result = cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, random_below(&seed, 16 * MIB));
        else if (step % 101 == 0)
            result = step % 2 ? launch(deep, NULL) : cuCtxSetLimit(CU_LIMIT_STACK_SIZE, KIB);
        else if (thing->kind)
            end_thing(thing);
        else if ((result = make_thing(thing, &seed)))
            thing->kind = NOTHING;
        assert_true(!result || result == CUDA_ERROR_OUT_OF_MEMORY);
        refusals += result != CUDA_SUCCESS;
        uint64_t charge = charged(), held = really_used();
        assert_true(held <= fixed + charge + BLOCK);
        assert_true(fixed + charge <= held + 2 * BLOCK);
    }
    assert_in_range(refusals, 1, 1500);
    for (int i = 0; i < THINGS; i++)
        end_thing(&things[i]);
    start_afresh();
}

int main(int count, char **words)
{
    if (count > 1)
        return lend_on(STDIN_FILENO);
    const struct CMUnitTest tests[] = {
        QUOTA_TEST(whole_blocks_count_but_for_one),
        QUOTA_TEST(a_small_allocation_that_keeps_a_block_alive_pays_for_it),
        QUOTA_TEST(the_heap_and_the_printf_buffer_count_beyond_their_defaults),
        QUOTA_TEST(a_launch_pays_for_the_stack_that_it_grows),
        QUOTA_TEST(a_graph_pays_for_the_stack_that_it_may_grow),
        QUOTA_TEST(further_contexts_pay_for_what_they_take),
        QUOTA_TEST(exported_memory_counts_while_a_descriptor_or_an_import_keeps_it),
        QUOTA_TEST(an_importer_pays_once_the_exporter_has_gone),
        QUOTA_TEST(random_calls_never_hold_more_than_the_charge_and_one_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
