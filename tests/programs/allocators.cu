/* Each kind of memory can be had, used by a kernel, copied in each shape, and given back. */
#include <stdint.h>

#include "support/cuda_check.cuh"

constexpr int count = 256;
constexpr size_t bytes = count * sizeof(int);

__global__ void number(int *items, int first)
{
    items[threadIdx.x] = first + threadIdx.x;
}

static void expect_usable(int *items, cudaMemoryType type)
{
    static int first;
    int seen[count];
    number<<<1, count>>>(items, first += 1000);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(seen, items, bytes, cudaMemcpyDefault));
    for (int i = 0; i < count; i++)
        EXPECT_EQ(seen[i], first + i);
    if (type != cudaMemoryTypeDevice)
        EXPECT_EQ(items[count - 1], seen[count - 1]);

    cudaPointerAttributes attributes;
    CHECK(cudaPointerGetAttributes(&attributes, items + 1));
    EXPECT_EQ(attributes.type, type);
    EXPECT(attributes.device == 0 && attributes.devicePointer == items + 1);
}

static void device_managed_and_pinned_memory_work()
{
    int *items, *mapped;
    CHECK(cudaMalloc(&items, bytes));
    EXPECT_EQ((uintptr_t)items % 256, 0);
    expect_usable(items, cudaMemoryTypeDevice);
    CHECK(cudaFree(items));

    CHECK(cudaMallocManaged(&items, bytes));
    CHECK(cudaMemPrefetchAsync(items, bytes, {cudaMemLocationTypeDevice, 0}, 0));
    expect_usable(items, cudaMemoryTypeManaged);
    CHECK(cudaFree(items));

    CHECK(cudaHostAlloc(&items, bytes, cudaHostAllocMapped));
    CHECK(cudaHostGetDevicePointer(&mapped, items, 0));
    expect_usable(mapped, cudaMemoryTypeHost);
    CHECK(cudaFreeHost(items));
}

static void ordinary_memory_can_be_registered()
{
    int *items = (int *)aligned_alloc(4096, 4096), *mapped;
    cudaPointerAttributes attributes;
    CHECK(cudaPointerGetAttributes(&attributes, items));
    EXPECT_EQ(attributes.type, cudaMemoryTypeUnregistered);

    CHECK(cudaHostRegister(items, 4096, cudaHostRegisterMapped));
    CHECK_FAILS(cudaHostRegister(items, 4096, 0), cudaErrorHostMemoryAlreadyRegistered);
    CHECK(cudaHostGetDevicePointer(&mapped, items, 0));
    number<<<1, count>>>(mapped, 7);
    CHECK(cudaDeviceSynchronize());
    EXPECT_EQ(items[count - 1], 7 + count - 1);
    CHECK(cudaHostUnregister(items));
    void *allocated;
    CHECK(cudaMallocHost(&allocated, 64));
    CHECK_FAILS(cudaHostRegister(allocated, 64, 0), cudaErrorInvalidValue);
    CHECK_FAILS(cudaHostUnregister(allocated), cudaErrorInvalidValue);
    CHECK(cudaFreeHost(allocated));
    free(items);
}

static uint64_t pool_bytes(cudaMemPool_t pool, cudaMemPoolAttr attribute)
{
    uint64_t value;
    CHECK(cudaMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

static void a_pool_keeps_freed_memory_until_it_is_trimmed()
{
    int *items;
    CHECK(cudaMallocAsync(&items, bytes, 0));
    expect_usable(items, cudaMemoryTypeDevice);
    CHECK(cudaFreeAsync(items, 0));

    cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned};
    properties.location = {cudaMemLocationTypeDevice, 0};
    cudaMemPool_t pool;
    uint64_t keep = UINT64_MAX;
    CHECK(cudaMemPoolCreate(&pool, &properties));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
    CHECK(cudaMallocFromPoolAsync(&items, bytes, pool, 0));
    expect_usable(items, cudaMemoryTypeDevice);
    EXPECT(pool_bytes(pool, cudaMemPoolAttrUsedMemCurrent) >= bytes);

    CHECK(cudaFreeAsync(items, 0));
    CHECK(cudaDeviceSynchronize());
    EXPECT_EQ(pool_bytes(pool, cudaMemPoolAttrUsedMemCurrent), 0);
    EXPECT(pool_bytes(pool, cudaMemPoolAttrReservedMemCurrent) >= bytes);
    CHECK(cudaMemPoolTrimTo(pool, 0));
    EXPECT_EQ(pool_bytes(pool, cudaMemPoolAttrReservedMemCurrent), 0);
    CHECK(cudaMemPoolDestroy(pool));
}

static void rows_are_copied_and_filled_by_their_pitch()
{
    char text[] = "abcd-efgh-ijkl-", seen[] = "..................", *rows;
    size_t pitch;
    CHECK(cudaMallocPitch(&rows, &pitch, 5, 3));
    EXPECT(pitch >= 5 && pitch % 32 == 0);
    CHECK(cudaMemset2D(rows, pitch, '#', 5, 3));
    CHECK(cudaMemcpy2D(rows + 1, pitch, text, 5, 3, 3, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy2DAsync(seen, 6, rows, pitch, 5, 3, cudaMemcpyDefault));
    CHECK(cudaStreamSynchronize(0));
    EXPECT(strcmp(seen, "#abc#.#efg#.#ijk#.") == 0);
    CHECK_FAILS(cudaMemcpy2D(seen, 4, rows, pitch, 5, 3, cudaMemcpyDeviceToHost),
                cudaErrorInvalidPitchValue);
    CHECK(cudaFree(rows));
}

static void a_box_lands_inside_a_volume()
{
    char text[] = "abcdefgh", seen[28] = {};
    cudaPitchedPtr volume;
    CHECK(cudaMalloc3D(&volume, {3, 3, 3}));
    CHECK(cudaMemset3D(volume, '.', {3, 3, 3}));
    CHECK(cudaMemset3D(volume, '#', {1, 2, 2}));

    cudaMemcpy3DParms copy = {.srcPtr = {text, 2, 2, 2}, .dstPos = {1, 1, 1}, .dstPtr = volume};
    copy.extent = {2, 2, 2};
    copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy));
    copy = {.srcPtr = volume, .dstPtr = {seen, 3, 3, 3}, .extent = {3, 3, 3}};
    copy.kind = cudaMemcpyDeviceToHost;
    CHECK(cudaMemcpy3D(&copy));
    EXPECT(strcmp(seen, "#..#.....#..#ab.cd....ef.gh") == 0);
    CHECK(cudaFree(volume.ptr));
}

static void nothing_is_allocated_copied_and_freed_without_an_error()
{
    void *nothing = &nothing;
    CHECK(cudaMalloc(&nothing, 0));
    EXPECT(!nothing);
    CHECK(cudaMemcpy(nothing, nothing, 0, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(nothing, 0, 0));
    CHECK(cudaFree(nothing));
    CHECK(cudaFreeHost(nothing));
}

int main()
{
    RUN(device_managed_and_pinned_memory_work);
    RUN(ordinary_memory_can_be_registered);
    RUN(a_pool_keeps_freed_memory_until_it_is_trimmed);
    RUN(rows_are_copied_and_filled_by_their_pitch);
    RUN(a_box_lands_inside_a_volume);
    RUN(nothing_is_allocated_copied_and_freed_without_an_error);
}
