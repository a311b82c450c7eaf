/* Misuse of each allocator, and of copies and memsets. */
#include "gpu/probe/calls/objects.h"

#define TOO_MUCH (1ULL << 50)

/* Too much managed memory is not asked for, since that can hang a GPU. */
static void allocations(void)
{
    ASK(cuMemAlloc(&out.address, 0));
    ASK(cuMemAlloc(NULL, 1));
    ASK(cuMemAlloc(&out.address, TOO_MUCH));
    ASK(cuMemAlloc(&out.address, SIZE_MAX));
    ASK(cuMemAllocPitch(&out.address, &out.size, 16, 16, 3));
    ASK(cuMemAllocPitch(&out.address, &out.size, 0, 16, 4));
    ASK(cuMemAllocManaged(&out.address, 0, CU_MEM_ATTACH_GLOBAL));
    ASK(cuMemAllocManaged(&out.address, 16, 0));
    ASK(cuMemFree(0));
    ASK(cuMemFree(my.memory + 16));
    ASK(cuMemFree((CUdeviceptr)my.host));
    ASK(cuMemFree((CUdeviceptr)my.pinned));
    ASK(cuMemFree(my.memory), cuMemFree(my.memory));
    ASK(cuMemGetAddressRange(&out.address, &out.size, (CUdeviceptr)my.host));
    ASK(cuPointerGetAttribute(&out.number, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0));
    ASK(cuPointerGetAttribute(&out.number, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)my.host));
    ASK(cuPointerGetAttribute(&out.size, 999, my.memory));
}

static void host_memory(void)
{
    ASK(cuMemAllocHost(&out.host, 0));
    ASK(cuMemHostAlloc(&out.host, 16, BAD_FLAGS));
    ASK(cuMemFreeHost(NULL));
    ASK(cuMemFreeHost(my.host));
    ASK(cuMemFreeHost((void *)my.memory));
    ASK(cuMemFreeHost(my.pinned), cuMemFreeHost(my.pinned));
    ASK(cuMemHostRegister(NULL, SIZE, 0));
    ASK(cuMemHostRegister(my.host, 0, 0));
    ASK(cuMemHostRegister(my.host, SIZE, BAD_FLAGS));
    ASK(cuMemHostRegister(my.pinned, SIZE, 0));
    ASK(cuMemHostRegister(my.host, SIZE, 0), cuMemHostRegister(my.host, 16, 0));
    ASK(cuMemHostRegister(my.host, SIZE, 0), cuMemFreeHost(my.host));
    ASK(cuMemHostUnregister(my.host));
    ASK(cuMemHostUnregister(my.pinned));
    ASK(cuMemHostGetDevicePointer(&out.address, my.host, 0));
    ASK(cuMemHostGetDevicePointer(&out.address, my.pinned, 1));
    ASK(cuMemHostGetFlags(&out.flags, my.host));
}

static CUresult reserve(void)
{
    return cuMemAddressReserve(&out.address, GRANULE, 0, 0, 0);
}

static CUresult create(void)
{
    return cuMemCreate(&out.handle, GRANULE, &on_device, 0);
}

static CUresult map(size_t size, size_t offset)
{
    return cuMemMap(out.address, size, offset, out.handle, 0);
}

static CUresult array_of(size_t width, CUarray_format format, unsigned channels)
{
    return cuArrayCreate(&out.array, &(CUDA_ARRAY_DESCRIPTOR){width, 4, format, channels});
}

static void other_allocators(void)
{
    ASK(cuMemAllocAsync(&out.address, 0, my.stream));
    ASK(cuMemAllocAsync(&out.address, TOO_MUCH, my.stream));
    ASK(cuMemAllocFromPoolAsync(&out.address, 1, NULL, my.stream));
    ASK(cuMemFreeAsync(0, my.stream));
    ASK(cuMemFreeAsync(my.memory, my.stream));
    ASK(cuMemFreeAsync((CUdeviceptr)my.host, my.stream));
    ASK(cuMemPoolDestroy(my.pool));
    ASK(cuMemPoolCreate(&out.pool, &(CUmemPoolProps){0}));
    ASK(cuMemPoolGetAttribute(my.pool, 99, &out.size));
    ASK(cuMemPoolSetAttribute(my.pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &out.size));
    ASK(cuMemPoolSetAttribute(my.pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &(uint64_t){1}));
    ASK(cuMemAddressReserve(&out.address, 0, 0, 0, 0));
    ASK(cuMemAddressReserve(&out.address, 1000, 0, 0, 0));
    ASK(cuMemAddressReserve(&out.address, GRANULE, 3, 0, 0));
    ASK(cuMemAddressReserve(&out.address, GRANULE, 0, 0, 1));
    ASK(cuMemCreate(&out.handle, SIZE, &on_device, 0));
    ASK(cuMemCreate(&out.handle, GRANULE, &on_device, 1));
    ASK(cuMemCreate(&out.handle, TOO_MUCH, &on_device, 0));
    ASK(cuMemRelease(0));
    ASK(cuMemUnmap(my.memory, GRANULE));
    ASK(reserve(), cuMemAddressFree(out.address, 2 * GRANULE));
    ASK(reserve(), cuMemUnmap(out.address, GRANULE));
    ASK(reserve(), cuMemFree(out.address));
    ASK(reserve(), create(), map(2 * GRANULE, 0));
    ASK(reserve(), create(), map(GRANULE, SIZE));
    ASK(reserve(), create(), map(GRANULE, 0), map(GRANULE, 0));
    ASK(reserve(), create(), map(GRANULE, 0), cuMemAddressFree(out.address, GRANULE));
    ASK(array_of(0, CU_AD_FORMAT_FLOAT, 1));
    ASK(array_of(1 << 20, CU_AD_FORMAT_FLOAT, 1));
    ASK(array_of(4, 0, 1));
    ASK(array_of(4, CU_AD_FORMAT_FLOAT, 3));
    ASK(array_of(4, CU_AD_FORMAT_FLOAT, 1), cuMemcpyHtoA(out.array, 0, my.host, SIZE));
    ASK(cuArrayDestroy(NULL));
}

static CUresult copy_rows(size_t pitch, size_t width, size_t height)
{
    return cuMemcpy2D(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                       .srcHost = my.host,
                                       .srcPitch = width,
                                       .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                       .dstDevice = my.memory,
                                       .dstPitch = pitch,
                                       .WidthInBytes = width,
                                       .Height = height});
}

static void copies(void)
{
    ASK(cuMemcpyHtoD(0, my.host, 4));
    ASK(cuMemcpyHtoD(0, NULL, 0));
    ASK(cuMemcpyHtoD(my.memory, NULL, 4));
    ASK(cuMemcpyHtoD(my.memory + 1, my.host, SIZE));
    ASK(cuMemcpyDtoH(my.host, my.memory + 1, SIZE));
    ASK(cuMemcpyDtoH(NULL, my.memory, 4));
    ASK(cuMemcpyDtoD(my.memory, my.memory + SIZE - 2, 4));
    ASK(cuMemcpyDtoHAsync(my.pinned, my.memory + 1, SIZE, my.stream));
    ASK(cuMemcpy((CUdeviceptr)my.host, (CUdeviceptr)my.pinned, 4));
    ASK(cuMemFree(my.memory), cuMemcpyHtoD(my.memory, my.host, 4));
    ASK(cuMemcpy2D(&(CUDA_MEMCPY2D){.WidthInBytes = 4, .Height = 1}));
    ASK(copy_rows(8, 16, 2));
    ASK(copy_rows(1024, 16, 5));
    ASK(copy_rows(16, 16, 0));
    ASK(cuMemsetD8(0, 0, 0));
    ASK(cuMemsetD8(0, 0, 1));
    ASK(cuMemsetD8(my.memory, 0, SIZE + 1));
    ASK(cuMemsetD8((CUdeviceptr)my.pinned, 0, 1));
    ASK(cuMemsetD16(my.memory + 1, 0, 1));
    ASK(cuMemsetD32(my.memory + 2, 0, 1));
    ASK(cuMemsetD2D8(my.memory, 8, 0, 16, 2));
    ASK(cuMemsetD2D32(my.memory, 18, 0, 4, 2));
}

void ask_misuse_of_memory(void)
{
    allocations();
    host_memory();
    other_allocators();
    copies();
}
