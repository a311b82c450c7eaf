/*
 * Usage: client_random_program SEED
 *
 * A random program without races, which prints each result code and a hash of each buffer that it
 * looks at. So any two right drivers print the same. Each thread has buffers and streams of its
 * own.
 */
#include <cuda.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/macros.h"
#include "support/unit.h"

#define STEPS 150
#define STREAMS 2
#define BUFFERS 12
#define IDLE (-1)
#define GRANULE (2 * MIB)

static const char ptx[] =
    ".version 8.0\n.target sm_80\n.address_size 64\n"
    /* With `link`, the target's address is read from there. */
    ".visible .entry mix(.param .u64 target, .param .u64 link, .param .u64 source,\n"
    "                    .param .u32 count) {\n"
    " .reg .b32 %r<8>; .reg .b64 %rd<6>; .reg .pred %p;\n"
    " ld.param.u64 %rd1, [target]; ld.param.u64 %rd2, [link]; ld.param.u64 %rd3, [source];\n"
    " ld.param.u32 %r1, [count]; setp.ne.u64 %p, %rd2, 0; @%p ld.u64 %rd1, [%rd2];\n"
    " mov.u32 %r2, %ctaid.x; mov.u32 %r3, %tid.x; mad.lo.u32 %r4, %r2, 256, %r3;\n"
    " setp.ge.u32 %p, %r4, %r1; @%p ret;\n"
    " mad.wide.u32 %rd4, %r4, 4, %rd1; mad.wide.u32 %rd5, %r4, 4, %rd3;\n"
    " ld.u32 %r5, [%rd4]; ld.u32 %r6, [%rd5]; mad.lo.u32 %r5, %r5, 3, %r6; add.u32 %r5, %r5, 1;\n"
    " st.u32 [%rd4], %r5; ret; }\n"
    ".visible .entry await(.param .u64 flag, .param .u32 value) {\n"
    " .reg .b32 %r<3>; .reg .b64 %rd1; .reg .pred %p;\n"
    " ld.param.u64 %rd1, [flag]; ld.param.u32 %r1, [value];\n"
    "again: nanosleep.u32 20000; ld.volatile.u32 %r2, [%rd1]; setp.ne.u32 %p, %r1, %r2;\n"
    " @%p bra again; membar.sys; ret; }\n";

enum kind {
    DEVICE,
    PINNED,
    REGISTERED,
    MANAGED,
    PAGEABLE,
    KINDS,
};

/* Where DEVICE and MANAGED buffers come from. The pools of the latter are the host's, or managed.
 */
enum origin {
    PLAIN,
    POOLED,
    VIRTUAL,
};

struct buffer {
    enum kind kind;
    enum origin origin;
    uint32_t *numbers;
    CUdeviceptr there;
    size_t count;
    /* The stream whose work may be using it, or IDLE. */
    int user;
};

/* Some numbers of a buffer. */
struct part {
    struct buffer *buffer;
    size_t first, count;
    /* A host function may run after its buffer was freed in stream order, and made anew. */
    uint32_t *numbers;
};

struct actor {
    uint64_t seed;
    FILE *log;
    CUstream streams[STREAMS];
    CUevent event;
    struct buffer buffers[BUFFERS];
    /* Pinned: a gate, and a flag that a stream sets. */
    uint32_t *flags, serial;
    CUdeviceptr links;
    size_t link_count;
    struct part parts[4 * STEPS];
    size_t part_count;
    /* No call may block while the stream is held or captured. */
    bool is_gated, is_capturing;
};

static CUcontext context;
static CUfunction mix, await;
static CUmemoryPool host_pools[2];

#define NOTE(call) fprintf(actor->log, "%d: %d\n", __LINE__, call)

static size_t below(struct actor *actor, size_t bound)
{
    return random_below(&actor->seed, bound);
}

static void scribble(void *argument)
{
    const struct part *part = argument;
    for (uint32_t *number = part->numbers + part->first, i = 0; i < part->count; i++)
        number[i] = number[i] * 5 + i;
}

static const CUmemAccessDesc everybody[] = {
    {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
    {{CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
};

static void make_for_both(struct actor *actor, struct buffer *buffer, size_t size)
{
    CUmemAllocationProp place = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = everybody[1].location};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr *address = (CUdeviceptr *)&buffer->numbers;
    buffer->origin = below(actor, 3);
    if (buffer->origin == PLAIN) {
        NOTE(cuMemAllocManaged(address, size, CU_MEM_ATTACH_GLOBAL));
    } else if (buffer->origin == POOLED) {
        NOTE(
            cuMemAllocFromPoolAsync(address, size, host_pools[below(actor, 2)], actor->streams[0]));
        NOTE(cuStreamSynchronize(actor->streams[0]));
    } else {
        NOTE(cuMemAddressReserve(address, GRANULE, 0, 0, 0));
        NOTE(cuMemCreate(&handle, GRANULE, &place, 0));
        NOTE(cuMemMap(*address, GRANULE, 0, handle, 0));
        NOTE(cuMemRelease(handle));
        NOTE(cuMemSetAccess(*address, GRANULE, everybody, 2));
    }
}

static void make(struct actor *actor, struct buffer *buffer, enum kind kind)
{
    size_t count = 1 + below(actor, (size_t)1 << (4 + 4 * below(actor, 4))), size = 4 * count;
    *buffer = (struct buffer){.kind = kind, .count = count, .user = IDLE};
    if (kind == DEVICE) {
        CUstream stream = actor->streams[buffer->user = (int)below(actor, STREAMS)];
        buffer->origin = below(actor, 4) ? POOLED : PLAIN;
        NOTE(buffer->origin == POOLED ? cuMemAllocAsync(&buffer->there, size, stream)
                                      : cuMemAlloc(&buffer->there, size));
        NOTE(cuMemsetD32Async(buffer->there, count, count, stream));
        return;
    }
    if (kind == MANAGED) {
        make_for_both(actor, buffer, size);
    } else if (kind == PINNED) {
        NOTE(cuMemAllocHost((void **)&buffer->numbers, size));
    } else {
        buffer->numbers =
            mmap(NULL, size + 4, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        buffer->numbers++;
    }
    memset(buffer->numbers, (int)count, size);
    buffer->there = (CUdeviceptr)buffer->numbers;
    if (kind == REGISTERED) {
        NOTE(cuMemHostRegister(buffer->numbers, size, CU_MEMHOSTREGISTER_DEVICEMAP));
        NOTE(cuMemHostGetDevicePointer(&buffer->there, buffer->numbers, 0));
    }
}

static void wait_for(struct actor *actor, int index)
{
    CUstream stream = actor->streams[index];
    size_t way = below(actor, 4);
    if (way == 0) {
        NOTE(cuStreamSynchronize(stream));
    } else if (way == 1) {
        NOTE(cuEventRecord(actor->event, stream));
        NOTE(cuEventSynchronize(actor->event));
    } else if (way == 2) {
        while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY)
            usleep(50);
    } else {
        NOTE(cuStreamWriteValue32(stream, (CUdeviceptr)&actor->flags[1], ++actor->serial, 0));
        while (__atomic_load_n(&actor->flags[1], __ATOMIC_ACQUIRE) != actor->serial)
            usleep(50);
    }
    for (struct buffer *buffer = actor->buffers; buffer < actor->buffers + BUFFERS; buffer++) {
        if (buffer->user == index)
            buffer->user = IDLE;
    }
}

static void claim(struct actor *actor, struct buffer *buffer, int user)
{
    if (buffer->user != IDLE && buffer->user != user)
        wait_for(actor, buffer->user);
    buffer->user = user;
}

/* `kinds` has a bit for each that will do. */
static struct part pick(struct actor *actor, unsigned kinds, const struct buffer *other, int user)
{
    struct buffer *buffer;
    do
        buffer = &actor->buffers[below(actor, BUFFERS)];
    while (!(kinds >> buffer->kind & 1) || buffer == other);
    claim(actor, buffer, user);
    size_t first = below(actor, 2) ? below(actor, buffer->count) : 0;
    return (struct part){buffer, first, buffer->count - first, buffer->numbers};
}

static CUdeviceptr address_of(struct part part, bool for_kernel)
{
    const struct buffer *buffer = part.buffer;
    return (for_kernel || !buffer->numbers ? buffer->there : (CUdeviceptr)buffer->numbers) +
           4 * part.first;
}

#define ON_HOST (1u << PINNED | 1u << REGISTERED | 1u << MANAGED | 1u << PAGEABLE)
#define REACHED (1u << DEVICE | 1u << PINNED | 1u << REGISTERED | 1u << MANAGED)

static void run_kernel(struct actor *actor, int index)
{
    struct part target = pick(actor, REACHED, NULL, index);
    struct part source = pick(actor, REACHED, target.buffer, index);
    CUdeviceptr to = address_of(target, true), from = address_of(source, true), link = 0;
    uint32_t count = min_u64(target.count, source.count);
    if (!actor->is_capturing && below(actor, 3) == 0) {
        link = actor->links + 8 * actor->link_count++;
        NOTE(cuMemcpyHtoDAsync(link, &to, sizeof to, actor->streams[index]));
        to = 0;
    }
    NOTE(cuLaunchKernel(mix, (count + 255) / 256, 1, 1, 256, 1, 1, 0, actor->streams[index],
                        (void *[]){&to, &link, &from, &count}, NULL));
}

static void run_copy(struct actor *actor, int index)
{
    bool may_block = !actor->is_gated;
    struct part device = pick(actor, 1u << DEVICE, NULL, index);
    struct part other = pick(actor, may_block ? ~0u : REACHED, device.buffer, index);
    bool is_upload = below(actor, 2);
    /* Pageable memory is read during the call, unless a graph reads it. */
    if (other.buffer->kind == PAGEABLE && !actor->is_capturing)
        wait_for(actor, index);
    device.buffer->user = other.buffer->user = index;
    NOTE(cuMemcpyAsync(address_of(is_upload ? device : other, false),
                       address_of(is_upload ? other : device, false),
                       4 * min_u64(device.count, other.count), actor->streams[index]));
}

static void queue_work(struct actor *actor, int index)
{
    size_t choice = below(actor, 8);
    if (choice < 3) {
        run_kernel(actor, index);
    } else if (choice < 6) {
        run_copy(actor, index);
    } else if (choice == 6) {
        struct part part = pick(actor, REACHED, NULL, index);
        NOTE(cuMemsetD32Async(address_of(part, true), part.count, part.count,
                              actor->streams[index]));
    } else {
        struct part *part = &actor->parts[actor->part_count++];
        *part = pick(actor, ON_HOST, NULL, index);
        NOTE(cuLaunchHostFunc(actor->streams[index], scribble, part));
    }
}

static void settle(struct actor *actor)
{
    for (int index = 0; index < STREAMS; index++)
        wait_for(actor, index);
}

/* The host goes on writing what the held work will read. */
static void run_behind_gate(struct actor *actor, int index)
{
    CUdeviceptr gate = (CUdeviceptr)actor->flags;
    settle(actor);
    uint32_t value = ++actor->serial;
    if (below(actor, 2))
        NOTE(cuStreamWaitValue32(actor->streams[index], gate, value, CU_STREAM_WAIT_VALUE_EQ));
    else
        NOTE(cuLaunchKernel(await, 1, 1, 1, 1, 1, 1, 0, actor->streams[index],
                            (void *[]){&gate, &value}, NULL));
    actor->is_gated = true;
    for (size_t left = 1 + below(actor, 4); left; left--)
        queue_work(actor, index);
    actor->is_gated = false;
    for (struct buffer *buffer = actor->buffers; buffer < actor->buffers + BUFFERS; buffer++) {
        if (buffer->numbers && below(actor, 2))
            scribble(&(struct part){buffer, 0, buffer->count, buffer->numbers});
    }
    __atomic_store_n(actor->flags, value, __ATOMIC_RELEASE);
    wait_for(actor, index);
}

static void run_as_graph(struct actor *actor, int index)
{
    CUstream stream = actor->streams[index];
    CUgraph graph;
    CUgraphExec exec;
    settle(actor);
    NOTE(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    actor->is_capturing = true;
    for (size_t left = 1 + below(actor, 4); left; left--)
        queue_work(actor, index);
    actor->is_capturing = false;
    NOTE(cuStreamEndCapture(stream, &graph));
    NOTE(cuGraphInstantiate(&exec, graph, 0));
    for (size_t left = 1 + below(actor, 3); left; left--) {
        struct part part = pick(actor, ON_HOST, NULL, index);
        scribble(&part);
        NOTE(cuGraphLaunch(exec, stream));
        wait_for(actor, index);
    }
    NOTE(cuGraphExecDestroy(exec));
    NOTE(cuGraphDestroy(graph));
}

static void look_at(struct actor *actor, struct buffer *buffer)
{
    claim(actor, buffer, IDLE);
    uint32_t *copy = buffer->numbers ? NULL : malloc(4 * buffer->count);
    if (copy)
        NOTE(cuMemcpyDtoH(copy, buffer->there, 4 * buffer->count));
    fprintf(actor->log, "kind %d, %zu numbers: %016" PRIx64 "\n", buffer->kind, buffer->count,
            hash_bytes(0, copy ? copy : buffer->numbers, 4 * buffer->count));
    free(copy);
}

static void unmake(struct actor *actor, struct buffer *buffer)
{
    /* Its stream may still be using it. */
    if (buffer->origin == POOLED && below(actor, 4)) {
        size_t index = buffer->user == IDLE ? below(actor, STREAMS) : (size_t)buffer->user;
        NOTE(cuMemFreeAsync(buffer->there, actor->streams[index]));
        return;
    }
    look_at(actor, buffer);
    if (buffer->origin == VIRTUAL) {
        NOTE(cuMemUnmap(buffer->there, GRANULE));
        NOTE(cuMemAddressFree(buffer->there, GRANULE));
    } else if (buffer->kind == DEVICE || buffer->kind == MANAGED)
        NOTE(cuMemFree(buffer->there));
    else if (buffer->kind == PINNED)
        NOTE(cuMemFreeHost(buffer->numbers));
    else if (buffer->kind == REGISTERED)
        NOTE(cuMemHostUnregister(buffer->numbers));
    if (buffer->kind == REGISTERED || buffer->kind == PAGEABLE)
        munmap(buffer->numbers - 1, 4 * buffer->count + 4);
}

static void make_mistakes(struct actor *actor, int index)
{
    CUstream stream = actor->streams[index];
    struct part device = pick(actor, 1u << DEVICE, NULL, index);
    struct part host = pick(actor, 1u << PINNED | 1u << REGISTERED, NULL, index);
    NOTE(cuMemsetD32Async(address_of(device, true), 0, device.count + MIB, stream));
    NOTE(cuMemsetD32Async(address_of(host, true) + 1, 0, 1, stream));
    NOTE(cuMemcpyDtoDAsync(0, address_of(device, true), 4, stream));
    NOTE(cuMemFree(device.buffer->there + 1));
    NOTE(cuMemFreeHost((char *)host.buffer->numbers + 1));
    NOTE(cuMemHostRegister(host.buffer->numbers, 4, 0));
    NOTE(cuLaunchKernel(await, 1, 1, 1, 2000, 1, 1, 0, stream, (void *[]){&stream, &index}, NULL));
}

static void take_step(struct actor *actor)
{
    int index = (int)below(actor, STREAMS);
    struct buffer *buffer = &actor->buffers[below(actor, BUFFERS)];
    size_t choice = below(actor, 23);
    if (choice < 10) {
        queue_work(actor, index);
    } else if (choice < 13) {
        struct part part = pick(actor, ON_HOST, NULL, IDLE);
        scribble(&part);
    } else if (choice < 16) {
        look_at(actor, buffer);
    } else if (choice == 16) {
        run_behind_gate(actor, index);
    } else if (choice == 17) {
        run_as_graph(actor, index);
    } else if (choice < 22) {
        unmake(actor, buffer);
        make(actor, buffer, buffer->kind);
    } else {
        make_mistakes(actor, index);
    }
}

static void *act(void *argument)
{
    struct actor *actor = argument;
    NOTE(cuCtxSetCurrent(context));
    for (int i = 0; i < STREAMS; i++)
        NOTE(cuStreamCreate(&actor->streams[i], CU_STREAM_NON_BLOCKING));
    NOTE(cuEventCreate(&actor->event, 0));
    NOTE(cuMemAlloc(&actor->links, 8 * ARRAY_SIZE(actor->parts)));
    for (int i = 0; i < BUFFERS; i++)
        make(actor, &actor->buffers[i], i % KINDS);
    NOTE(cuMemAllocHost((void **)&actor->flags, 8));
    memset(actor->flags, 0, 8);
    for (int step = 0; step < STEPS; step++)
        take_step(actor);
    for (int i = 0; i < BUFFERS; i++)
        unmake(actor, &actor->buffers[i]);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct actor actors[3];
    pthread_t threads[ARRAY_SIZE(actors)];
    char *logs[ARRAY_SIZE(actors)];
    size_t sizes[ARRAY_SIZE(actors)];
    CUmodule module;
    if (argc != 2 || cuInit(0) || cuCtxCreate(&context, NULL, 0, 0) ||
        cuModuleLoadData(&module, ptx) || cuModuleGetFunction(&mix, module, "mix") ||
        cuModuleGetFunction(&await, module, "await"))
        return 2;
    uint64_t seed = strtoull(argv[1], NULL, 10), threshold = seed / 3 % 2 ? UINT64_MAX : 0;
    CUmemLocation host = everybody[1].location, device = everybody[0].location;
    CUmemoryPool pool;
    if (cuMemGetDefaultMemPool(&host_pools[0], &host, CU_MEM_ALLOCATION_TYPE_PINNED) ||
        cuMemGetDefaultMemPool(&host_pools[1], &device, CU_MEM_ALLOCATION_TYPE_MANAGED) ||
        cuMemPoolSetAccess(host_pools[0], everybody, 1) || cuDeviceGetDefaultMemPool(&pool, 0) ||
        cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold))
        return 2;
    size_t count = 1 + seed % ARRAY_SIZE(actors);
    for (size_t i = 0; i < count; i++) {
        actors[i].seed = random_next(&seed);
        actors[i].log = open_memstream(&logs[i], &sizes[i]);
        if (!actors[i].log || pthread_create(&threads[i], NULL, act, &actors[i]))
            return 2;
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        fclose(actors[i].log);
        fputs(logs[i], stdout);
        free(logs[i]);
    }
    return cuCtxDestroy(context);
}
