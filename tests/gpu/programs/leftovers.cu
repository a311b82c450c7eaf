/*
 * What one tenant leaves in memory for the next. `leftovers dirty KIND` fills fresh memory of that
 * kind, and `leftovers inspect KIND` fails unless fresh memory is all zero.
 */
#include <cuda.h>

#include <algorithm>
#include <vector>

#include "support/cuda_check.cuh"

constexpr size_t total = 64 << 20, row = 8192;
constexpr unsigned char dirt = 0xd7;

static bool dirtying;
/* Of the last piece, and counts over all. */
static std::vector<unsigned char> bytes(total);
static size_t seen, dirty, not_zero;

static void count(size_t size)
{
    seen += size;
    dirty += std::count(&bytes[0], &bytes[0] + size, dirt);
    not_zero += size - std::count(&bytes[0], &bytes[0] + size, 0);
}

static void visit(void *memory, size_t size = total)
{
    if (dirtying)
        CHECK(cudaMemset(memory, dirt, size));
    CHECK(cudaMemcpy(&bytes[0], memory, size, cudaMemcpyDefault));
    count(size);
}

static void plain(size_t size)
{
    void *memory;
    CHECK(cudaMalloc(&memory, size));
    visit(memory, size);
}

/* What lies between the rows counts too. */
static void pitched()
{
    void *memory;
    size_t pitch;
    CHECK(cudaMallocPitch(&memory, &pitch, row - 100, total / row));
    visit(memory, std::min(total, pitch * (total / row)));
}

static void managed()
{
    void *memory;
    CHECK(cudaMallocManaged(&memory, total));
    visit(memory);
}

/* In two steps, so that the pool grows while it is in use. */
static void pool()
{
    for (size_t size : {size_t(1000), total}) {
        void *memory;
        CHECK(cudaMallocAsync(&memory, size, 0));
        visit(memory, size);
    }
}

static void graph()
{
    void *memory;
    cudaGraph_t captured;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&memory, total, cudaStreamPerThread));
    CHECK(cudaStreamEndCapture(cudaStreamPerThread, &captured));
    CHECK(cudaGraphInstantiate(&executable, captured));
    CHECK(cudaGraphLaunch(executable, cudaStreamPerThread));
    CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    visit(memory);
}

static void virtual_memory()
{
    constexpr size_t none = 0;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    CHECK(cudaFree(nullptr));
    EXPECT_EQ(driver_call("cuMemCreate", 12000, &handle, total, &properties, none), 0);
    EXPECT_EQ(driver_call("cuMemAddressReserve", 12000, &address, total, none, none, none), 0);
    EXPECT_EQ(driver_call("cuMemMap", 12000, address, total, none, handle, none), 0);
    EXPECT_EQ(driver_call("cuMemSetAccess", 12000, address, total, &access, size_t(1)), 0);
    visit(reinterpret_cast<void *>(address));
}

static void array()
{
    constexpr size_t rows = total / row;
    cudaArray_t made;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned char>();
    CHECK(cudaMallocArray(&made, &format, row, rows));
    std::fill(bytes.begin(), bytes.end(), dirt);
    if (dirtying)
        CHECK(cudaMemcpy2DToArray(made, 0, 0, &bytes[0], row, row, rows, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy2DFromArray(&bytes[0], row, made, 0, 0, row, rows, cudaMemcpyDeviceToHost));
    count(total);
}

static const struct {
    const char *name;
    void (*visit)();
} kinds[] = {
    {"plain", [] { plain(total); }},
    {"small",
     [] {
         for (size_t size = 1; size < 100000; size += 997)
             plain(size);
     }},
    {"pitched", pitched},
    {"managed", managed},
    {"pool", pool},
    {"graph", graph},
    {"virtual", virtual_memory},
    {"array", array},
};

int main(int argc, char **argv)
{
    EXPECT_EQ(argc, 3);
    dirtying = !strcmp(argv[1], "dirty");
    for (auto &kind : kinds)
        if (!strcmp(kind.name, argv[2]))
            kind.visit();
    EXPECT(seen);
    if (dirtying)
        EXPECT_EQ(dirty, seen);
    else if (not_zero)
        FAIL("%zu of %zu bytes are not zero, and %zu are the last tenant's", not_zero, seen, dirty);
    else
        printf("%zu bytes, all zero\n", seen);
}
