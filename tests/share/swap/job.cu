/*
 * A job that holds device memory. It takes a command from each line of stdin, and answers each with
 * a line, which starts with CUDA's error code. A wrong value in memory ends it with status 1.
 */
#include <cuda.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <iostream>
#include <map>
#include <random>
#include <sstream>
#include <thread>
#include <vector>

#include "support/cuda_check.cuh"

#define TRY(call)                                                                                  \
    if (int error = (call))                                                                        \
    return error

constexpr size_t MIB = 1 << 20;
constexpr size_t WORDS_PER_MIB = MIB / sizeof(unsigned);

struct Block {
    unsigned *words;
    size_t mibs;
    unsigned seed; /* 0 for a block of zeros */
    unsigned bumps;
};

struct Link {
    Link *next;
    unsigned value;
};

static std::vector<Block> blocks;
static Link *chain;
static unsigned chain_sum;
static cudaGraphExec_t graph;
static cudaTextureObject_t texture;
static cudaStream_t side;
static volatile int *flag;
static std::istringstream operands;
static std::ostringstream details;
__device__ unsigned found;

__global__ void bump(unsigned *words, size_t mibs)
{
    for (size_t mib = threadIdx.x; mib < mibs; mib += blockDim.x)
        words[mib * WORDS_PER_MIB]++;
}

__global__ void walk(const Link *link)
{
    for (found = 0; link; link = link->next)
        found += link->value;
}

__global__ void fetch(cudaTextureObject_t from)
{
    found = tex1Dfetch<unsigned>(from, 1);
}

__global__ void spin(volatile int *until)
{
    while (!*until)
        __nanosleep(1000000);
}

static size_t operand()
{
    size_t value = 0;
    operands >> value;
    return value;
}

static double seconds()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

static bool has_next_command()
{
    pollfd input = {STDIN_FILENO, POLLIN, 0};
    return poll(&input, 1, 0);
}

static std::vector<unsigned> expected(const Block &block, size_t mib)
{
    std::vector<unsigned> words(WORDS_PER_MIB);
    for (size_t i = 0; block.seed && i < WORDS_PER_MIB; i += 61)
        words[i] = (block.seed + mib) * 2654435761u + i;
    words[1] = block.seed;
    words[0] += block.bumps;
    return words;
}

static int fill(void *memory, size_t mibs, bool with_zeros = false)
{
    Block block = {static_cast<unsigned *>(memory), mibs,
                   with_zeros ? 0 : unsigned(getpid() * 1000 + blocks.size()), 0};
    for (size_t mib = 0; mib < mibs; mib++)
        TRY(cudaMemcpy(block.words + mib * WORDS_PER_MIB, expected(block, mib).data(), MIB,
                       cudaMemcpyDefault));
    blocks.push_back(block);
    return 0;
}

static int add_plain(bool with_zeros)
{
    void *memory;
    size_t mibs = operand();
    TRY(cudaMalloc(&memory, mibs * MIB));
    return fill(memory, mibs, with_zeros);
}

static int add_pitched()
{
    void *memory;
    size_t mibs = operand(), pitch;
    TRY(cudaMallocPitch(&memory, &pitch, 1000, mibs * 1024));
    EXPECT_EQ(pitch, 1024);
    return fill(memory, mibs);
}

static int add_ordered(bool in_own_pool)
{
    void *memory;
    size_t mibs = operand();
    cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned};
    properties.location = {cudaMemLocationTypeDevice, 0};
    cudaMemPool_t pool;
    TRY(in_own_pool ? cudaMemPoolCreate(&pool, &properties)
                    : cudaDeviceGetDefaultMemPool(&pool, 0));
    TRY(cudaMallocFromPoolAsync(&memory, mibs * MIB, pool, 0));
    return fill(memory, mibs);
}

/* It is written through one mapping, and then read through a second, with its handle released. */
static int add_virtual(bool is_exported)
{
    size_t mibs = operand(), size = mibs * MIB;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                      {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    int descriptor;
    TRY(cudaFree(nullptr));
    TRY(TRY_DRIVER(cuMemCreate, &handle, size, &properties, 0));
    CHECK_DRIVER(cuMemAddressReserve, &address, 2 * size, 0, 0, 0);
    CHECK_DRIVER(cuMemMap, address, size, 0, handle, 0);
    CHECK_DRIVER(cuMemMap, address + size, size, 0, handle, 0);
    CHECK_DRIVER(cuMemSetAccess, address, 2 * size, &access, 1);
    if (is_exported)
        CHECK_DRIVER(cuMemExportToShareableHandle, &descriptor, handle,
                     CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    CHECK_DRIVER(cuMemRelease, handle);
    TRY(fill(reinterpret_cast<void *>(address), mibs));
    blocks.back().words += mibs * WORDS_PER_MIB;
    return 0;
}

static int add_links()
{
    for (size_t count = operand(); count; count--) {
        Link link = {chain, unsigned(count)};
        TRY(cudaMalloc(&chain, sizeof link));
        TRY(cudaMemcpy(chain, &link, sizeof link, cudaMemcpyHostToDevice));
        chain_sum += link.value;
    }
    return 0;
}

static int add_array()
{
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned>();
    return cudaMallocArray(&array, &format, 512, 512 * operand());
}

static cudaStream_t side_stream()
{
    if (!side)
        CHECK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
    return side;
}

/* A graph that reads the first block through a texture. */
static int begin_graph()
{
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {blocks[0].words, cudaCreateChannelDesc<unsigned>(), 1024};
    cudaTextureDesc sampling = {};
    TRY(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    TRY(cudaStreamBeginCapture(side_stream(), cudaStreamCaptureModeGlobal));
    fetch<<<1, 1, 0, side>>>(texture);
    return 0;
}

static int end_graph()
{
    cudaGraph_t captured;
    TRY(cudaStreamEndCapture(side, &captured));
    TRY(cudaGraphInstantiate(&graph, captured));
    return cudaGraphDestroy(captured);
}

static unsigned what_was_found()
{
    unsigned value;
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpyFromSymbol(&value, found, sizeof value));
    return value;
}

static int check()
{
    std::vector<unsigned> words(WORDS_PER_MIB);
    for (const Block &block : blocks) {
        for (size_t mib = 0; mib < block.mibs; mib++) {
            TRY(cudaMemcpy(words.data(), block.words + mib * WORDS_PER_MIB, MIB,
                           cudaMemcpyDefault));
            EXPECT(!memcmp(words.data(), expected(block, mib).data(), MIB));
        }
    }
    if (chain) {
        walk<<<1, 1>>>(chain);
        EXPECT_EQ(what_was_found(), chain_sum);
    }
    if (graph) {
        TRY(cudaGraphLaunch(graph, side));
        EXPECT_EQ(what_was_found(), blocks[0].seed);
    }
    return 0;
}

static int step()
{
    for (Block &block : blocks) {
        bump<<<1, 32>>>(block.words, block.mibs);
        block.bumps++;
    }
    TRY(cudaGetLastError());
    return cudaDeviceSynchronize();
}

/* Steps of some milliseconds each, until the next command. It tells when each has ended. */
static int work()
{
    size_t count = operand(), pause_ms = operand();
    for (; count && !has_next_command(); count--) {
        TRY(step());
        usleep(pause_ms * 1000);
        details << ' ' << seconds();
    }
    return check();
}

static int start_spinning()
{
    if (!flag)
        TRY(cudaMallocHost((void **)&flag, sizeof *flag));
    *flag = 0;
    spin<<<1, 1, 0, side_stream()>>>(flag);
    return cudaGetLastError();
}

/* A collective in each step: it ends only once the other rank has queued its own. */
static int be_rank()
{
    size_t rank = operand();
    std::string path;
    operands >> path;
    int file = open(path.c_str(), O_RDWR);
    auto *marks = static_cast<std::atomic<unsigned> *>(
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    TRY(cudaHostRegister(marks, 4096, cudaHostRegisterMapped));
    std::atomic<unsigned> &last = marks[2];
    for (unsigned round = 1; !last || round <= last; round++) {
        CHECK_DRIVER(cuStreamWriteValue32, side_stream(), CUdeviceptr(marks + rank), round, 0);
        CHECK_DRIVER(cuStreamWaitValue32, side, CUdeviceptr(marks + !rank), round,
                     CU_STREAM_WAIT_VALUE_GEQ);
        /* One rank is always far ahead of the other. */
        if (rank)
            usleep(200);
        if (round % 500 == 0)
            TRY(cudaStreamSynchronize(side));
        if (!rank && !last && has_next_command())
            last = round + 1000;
    }
    return cudaStreamSynchronize(side);
}

/* One round of all that a suspension may fall into. */
static void churn_once(std::minstd_rand &random, cudaStream_t stream, cudaStream_t other)
{
    size_t count = 1 + random() % (random() % 8 ? 1000 : 1000000), size = count * sizeof(unsigned);
    std::vector<unsigned> sent(count, random()), back(count);
    unsigned *plain, *ordered;
    cudaGraph_t captured;
    cudaGraphExec_t executable;
    CHECK(cudaMalloc(&plain, size));
    CHECK(cudaMallocAsync(&ordered, size, stream));
    CHECK(cudaMemcpyAsync(ordered, sent.data(), size, cudaMemcpyDefault, stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    bump<<<1, 1, 0, stream>>>(ordered, 1);
    CHECK(cudaMemcpyAsync(plain, ordered, size, cudaMemcpyDefault, stream));
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiate(&executable, captured));
    for (int i = 0; i < 3; i++)
        CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaFreeAsync(ordered, stream));
    CHECK(cudaMemcpyAsync(back.data(), plain, size, cudaMemcpyDefault, stream));
    CHECK(cudaStreamSynchronize(stream));
    sent[0] += 3;
    EXPECT(sent == back);
    if (random() % 16 == 0) {
        /* Queued work that waits for a later call. */
        CHECK_DRIVER(cuStreamWaitValue32, stream, CUdeviceptr(plain), ~sent[0],
                     CU_STREAM_WAIT_VALUE_EQ);
        CHECK_DRIVER(cuStreamWriteValue32, other, CUdeviceptr(plain), ~sent[0], 0);
        CHECK(cudaStreamSynchronize(stream));
        CHECK(cudaStreamSynchronize(other));
    }
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(captured));
    CHECK(cudaFree(plain));
}

static int churn()
{
    std::vector<std::thread> threads(operand());
    std::atomic<size_t> rounds{0};
    for (size_t i = 0; i < threads.size(); i++)
        threads[i] = std::thread([&rounds, i] {
            std::minstd_rand random(i + 1);
            cudaStream_t streams[2];
            for (cudaStream_t &stream : streams)
                CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
            for (; !has_next_command(); rounds++)
                churn_once(random, streams[0], streams[1]);
        });
    for (std::thread &thread : threads)
        thread.join();
    details << ' ' << rounds;
    return check();
}

static int export_last()
{
    cudaIpcMemHandle_t handle;
    TRY(cudaIpcGetMemHandle(&handle, blocks.back().words));
    details << ' ' << blocks.back().mibs << ' ' << blocks.back().seed;
    for (char byte : handle.reserved)
        details << ' ' << unsigned(uint8_t(byte));
    return 0;
}

static int open_exported()
{
    Block block = {nullptr, operand(), unsigned(operand()), 0};
    cudaIpcMemHandle_t handle;
    for (char &byte : handle.reserved)
        byte = char(operand());
    TRY(cudaIpcOpenMemHandle((void **)&block.words, handle, cudaIpcMemLazyEnablePeerAccess));
    blocks.push_back(block);
    return 0;
}

static int drop_last(cudaError_t (*release)(void *))
{
    void *memory = blocks.back().words;
    blocks.pop_back();
    return release(memory);
}

/* What the driver says of the middle of the last block, relative to its start. */
static int describe()
{
    CUdeviceptr start = CUdeviceptr(blocks.back().words), range = 0, base = 0;
    size_t range_size = 0, size = 0;
    CUcontext context = nullptr;
    CUmemoryPool pool = nullptr;
    unsigned capable = 0, types = 0, access = 0;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                                   CU_POINTER_ATTRIBUTE_CONTEXT,
                                   CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                                   CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                                   CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES,
                                   CU_POINTER_ATTRIBUTE_ACCESS_FLAGS};
    void *answers[] = {&range, &range_size, &context, &pool, &capable, &types, &access};
    CUdeviceptr end = start + blocks.back().mibs * MIB;
    CUmemGenericAllocationHandle handle;
    TRY(TRY_DRIVER(cuPointerGetAttributes, std::size(asked), asked, answers, end - 1));
    TRY(TRY_DRIVER(cuMemGetAddressRange, &base, &size, end - 1));
    for (size_t figure :
         {size_t(start - range), range_size, size_t(start - base), size, size_t(!context),
          size_t(!pool), size_t(capable), size_t(types), size_t(access)})
        details << ' ' << figure;
    details << ' ' << TRY_DRIVER(cuMemRetainAllocationHandle, &handle, blocks.back().words);
    details << ' ' << TRY_DRIVER(cuMemGetAddressRange, &base, &size, end);
    details << ' ' << TRY_DRIVER(cuMemsetD8, end - 1, 0, 2) << ' '
            << TRY_DRIVER(cuMemcpyDtoH, &size, end - 1, 2);
    return 0;
}

/* Device 1 copies the last block, and then also runs a kernel on it. */
static int use_from_peer()
{
    Block block = blocks.back();
    bool enables = operand();
    TRY(cudaSetDevice(1));
    if (enables) {
        TRY(cudaDeviceEnablePeerAccess(0, 0));
    } else {
        TRY(cudaMalloc(&block.words, block.mibs * MIB));
        TRY(cudaMemcpy(block.words, blocks.back().words, block.mibs * MIB, cudaMemcpyDefault));
        blocks.push_back(block);
    }
    return 0;
}

/* The least time that `count` calls take, of five tries. */
template <typename Call> static double quickest(size_t count, Call call)
{
    double least = 1e9;
    for (int tries = 0; tries < 5; tries++) {
        double start = seconds();
        for (size_t i = 0; i < count; i++)
            call();
        CHECK(cudaDeviceSynchronize());
        least = std::min(least, seconds() - start);
    }
    return least;
}

/* The seconds that the last block takes to pinned memory, and back. */
static int time_pinned_copies()
{
    void *host, *words = blocks.back().words;
    size_t size = blocks.back().mibs * MIB;
    TRY(cudaMallocHost(&host, size));
    details << ' ' << quickest(1, [=] { CHECK(cudaMemcpy(host, words, size, cudaMemcpyDefault)); });
    details << ' ' << quickest(1, [=] { CHECK(cudaMemcpy(words, host, size, cudaMemcpyDefault)); });
    return cudaFreeHost(host);
}

/* The seconds for a launch, and for a small allocation with its free. */
static int time_calls()
{
    void *memory;
    details << ' ' << quickest(1000, [] { bump<<<1, 1>>>(nullptr, 0); }) / 1000;
    details << ' ' << quickest(1000, [&] {
                          CHECK(cudaMalloc(&memory, 64));
                          CHECK(cudaFree(memory));
                      }) / 1000;
    return 0;
}

/* Allocates and frees while a capture is open, and tells how many times that went well. */
static int recycle()
{
    size_t most = operand(), mibs = operand(), count = 0;
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaGraph_t captured;
    TRY(cudaStreamBeginCapture(side_stream(), mode));
    for (void *memory; count < most && !cudaMalloc(&memory, mibs * MIB); count++)
        TRY(cudaFree(memory));
    details << ' ' << count;
    cudaGetLastError();
    TRY(cudaStreamEndCapture(side, &captured));
    return cudaGraphDestroy(captured);
}

static int make_contexts_at_once()
{
    auto make = [] {
        CUcontext context;
        CHECK_DRIVER(cuCtxCreate, &context, nullptr, 0, 0);
    };
    std::thread other(make);
    std::thread(make).join();
    other.join();
    return 0;
}

/* On device 1, while device 0 is current. */
static int add_ordered_elsewhere(bool names_pool)
{
    void *memory;
    size_t mibs = operand();
    cudaStream_t stream;
    cudaMemPool_t pool;
    TRY(cudaSetDevice(1));
    TRY(cudaStreamCreate(&stream));
    TRY(cudaDeviceGetDefaultMemPool(&pool, 1));
    TRY(cudaSetDevice(0));
    return names_pool ? cudaMallocFromPoolAsync(&memory, mibs * MIB, pool, 0)
                      : cudaMallocAsync(&memory, mibs * MIB, stream);
}

static int fork_and_wait()
{
    int status;
    pid_t child = fork();
    if (!child) {
        void *memory;
        _exit(cudaMalloc(&memory, 1) == cudaSuccess);
    }
    waitpid(child, &status, 0);
    return status;
}

static const std::map<std::string, std::function<int()>> commands = {
    {"plain", [] { return add_plain(false); }},
    {"zeros", [] { return add_plain(true); }},
    {"pitched", add_pitched},
    {"ordered", [] { return add_ordered(false); }},
    {"pooled", [] { return add_ordered(true); }},
    {"virtual", [] { return add_virtual(false); }},
    {"shareable", [] { return add_virtual(true); }},
    {"hold",
     [] {
         void *memory;
         return cudaMalloc(&memory, operand() * MIB);
     }},
    {"far-stream", [] { return add_ordered_elsewhere(false); }},
    {"far-pool", [] { return add_ordered_elsewhere(true); }},
    {"recycle", recycle},
    {"contexts", make_contexts_at_once},
    {"links", add_links},
    {"array", add_array},
    {"free", [] { return drop_last(cudaFree); }},
    {"capture", begin_graph},
    {"instantiate", end_graph},
    {"check", check},
    {"step", step},
    {"work", work},
    {"churn", churn},
    {"rank", be_rank},
    {"spin", start_spinning},
    {"unspin", [] { return *flag = 1, 0; }},
    {"export", export_last},
    {"open", open_exported},
    {"close", [] { return drop_last(cudaIpcCloseMemHandle); }},
    {"bumped", [] { return blocks.back().bumps++, 0; }},
    {"describe", describe},
    {"peer", use_from_peer},
    {"pinned", time_pinned_copies},
    {"calls", time_calls},
    {"fork", fork_and_wait},
    {"reset", [] { return blocks.clear(), cudaDeviceReset(); }},
    {"register",
     [] {
         int on = 1;
         return TRY_DRIVER(cuPointerSetAttribute, &on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                           CUdeviceptr(blocks.back().words));
     }},
    {"room",
     [] {
         size_t room = 0, total;
         int error = cudaMemGetInfo(&room, &total);
         details << ' ' << room / MIB;
         return error;
     }},
    {"nothing", [] { return 0; }},
};

int main()
{
    /* Unbuffered, so that has_next_command sees what has not been read. */
    setvbuf(stdin, nullptr, _IONBF, 0);
    details << std::fixed;
    details.precision(9);
    for (std::string line, name; std::getline(std::cin, line);) {
        operands = std::istringstream(line);
        details.str("");
        operands >> name;
        int error = commands.at(name)();
        if (error)
            cudaGetLastError();
        std::cout << error << details.str() << std::endl;
    }
}
