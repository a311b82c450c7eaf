#include "libs/runtime/properties.h"

#include <string.h>

#include "libs/runtime/context.h"

#define ATTRIBUTE(name) CU_DEVICE_ATTRIBUTE_##name
#define OFFSET(member) offsetof(struct cudaDeviceProp, member)
#define SIZE(member) sizeof(((struct cudaDeviceProp *)0)->member)
// clang-format off
#define BOTH(member, name) {ATTRIBUTE(name), OFFSET(member), SIZE(member), true}
#define ONLY_13(member, name) {ATTRIBUTE(name), OFFSET(member), SIZE(member), false}
#define ONLY_12(name) {ATTRIBUTE(name), 0, sizeof(int), true}
// clang-format on

/* Members up to totalGlobalMem are at the same place in both releases. */
#define HEAD_BYTES OFFSET(sharedMemPerBlock)
/* The structure has this size in CUDA 12, and this much of it is older. */
#define BYTES_12 1032
#define BYTES_11 728

/* In the order of the structure, from which the offsets of CUDA 12 follow. */
static const struct property {
    CUdevice_attribute attribute;
    /* 0 for a member that CUDA 13 removed. */
    uint16_t offset_13;
    uint8_t size;
    bool in_12;
} members[] = {
    BOTH(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
    BOTH(regsPerBlock, MAX_REGISTERS_PER_BLOCK),
    BOTH(warpSize, WARP_SIZE),
    BOTH(memPitch, MAX_PITCH),
    BOTH(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    BOTH(maxThreadsDim[0], MAX_BLOCK_DIM_X),
    BOTH(maxThreadsDim[1], MAX_BLOCK_DIM_Y),
    BOTH(maxThreadsDim[2], MAX_BLOCK_DIM_Z),
    BOTH(maxGridSize[0], MAX_GRID_DIM_X),
    BOTH(maxGridSize[1], MAX_GRID_DIM_Y),
    BOTH(maxGridSize[2], MAX_GRID_DIM_Z),
    ONLY_12(CLOCK_RATE),
    BOTH(totalConstMem, TOTAL_CONSTANT_MEMORY),
    BOTH(major, COMPUTE_CAPABILITY_MAJOR),
    BOTH(minor, COMPUTE_CAPABILITY_MINOR),
    BOTH(textureAlignment, TEXTURE_ALIGNMENT),
    BOTH(texturePitchAlignment, TEXTURE_PITCH_ALIGNMENT),
    ONLY_12(GPU_OVERLAP),
    BOTH(multiProcessorCount, MULTIPROCESSOR_COUNT),
    ONLY_12(KERNEL_EXEC_TIMEOUT),
    BOTH(integrated, INTEGRATED),
    BOTH(canMapHostMemory, CAN_MAP_HOST_MEMORY),
    ONLY_12(COMPUTE_MODE),
    BOTH(maxTexture1D, MAXIMUM_TEXTURE1D_WIDTH),
    BOTH(maxTexture1DMipmap, MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH),
    ONLY_12(MAXIMUM_TEXTURE1D_LINEAR_WIDTH),
    BOTH(maxTexture2D[0], MAXIMUM_TEXTURE2D_WIDTH),
    BOTH(maxTexture2D[1], MAXIMUM_TEXTURE2D_HEIGHT),
    BOTH(maxTexture2DMipmap[0], MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH),
    BOTH(maxTexture2DMipmap[1], MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT),
    BOTH(maxTexture2DLinear[0], MAXIMUM_TEXTURE2D_LINEAR_WIDTH),
    BOTH(maxTexture2DLinear[1], MAXIMUM_TEXTURE2D_LINEAR_HEIGHT),
    BOTH(maxTexture2DLinear[2], MAXIMUM_TEXTURE2D_LINEAR_PITCH),
    BOTH(maxTexture2DGather[0], MAXIMUM_TEXTURE2D_GATHER_WIDTH),
    BOTH(maxTexture2DGather[1], MAXIMUM_TEXTURE2D_GATHER_HEIGHT),
    BOTH(maxTexture3D[0], MAXIMUM_TEXTURE3D_WIDTH),
    BOTH(maxTexture3D[1], MAXIMUM_TEXTURE3D_HEIGHT),
    BOTH(maxTexture3D[2], MAXIMUM_TEXTURE3D_DEPTH),
    BOTH(maxTexture3DAlt[0], MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE),
    BOTH(maxTexture3DAlt[1], MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE),
    BOTH(maxTexture3DAlt[2], MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE),
    BOTH(maxTextureCubemap, MAXIMUM_TEXTURECUBEMAP_WIDTH),
    BOTH(maxTexture1DLayered[0], MAXIMUM_TEXTURE1D_LAYERED_WIDTH),
    BOTH(maxTexture1DLayered[1], MAXIMUM_TEXTURE1D_LAYERED_LAYERS),
    BOTH(maxTexture2DLayered[0], MAXIMUM_TEXTURE2D_LAYERED_WIDTH),
    BOTH(maxTexture2DLayered[1], MAXIMUM_TEXTURE2D_LAYERED_HEIGHT),
    BOTH(maxTexture2DLayered[2], MAXIMUM_TEXTURE2D_LAYERED_LAYERS),
    BOTH(maxTextureCubemapLayered[0], MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH),
    BOTH(maxTextureCubemapLayered[1], MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS),
    BOTH(maxSurface1D, MAXIMUM_SURFACE1D_WIDTH),
    BOTH(maxSurface2D[0], MAXIMUM_SURFACE2D_WIDTH),
    BOTH(maxSurface2D[1], MAXIMUM_SURFACE2D_HEIGHT),
    BOTH(maxSurface3D[0], MAXIMUM_SURFACE3D_WIDTH),
    BOTH(maxSurface3D[1], MAXIMUM_SURFACE3D_HEIGHT),
    BOTH(maxSurface3D[2], MAXIMUM_SURFACE3D_DEPTH),
    BOTH(maxSurface1DLayered[0], MAXIMUM_SURFACE1D_LAYERED_WIDTH),
    BOTH(maxSurface1DLayered[1], MAXIMUM_SURFACE1D_LAYERED_LAYERS),
    BOTH(maxSurface2DLayered[0], MAXIMUM_SURFACE2D_LAYERED_WIDTH),
    BOTH(maxSurface2DLayered[1], MAXIMUM_SURFACE2D_LAYERED_HEIGHT),
    BOTH(maxSurface2DLayered[2], MAXIMUM_SURFACE2D_LAYERED_LAYERS),
    BOTH(maxSurfaceCubemap, MAXIMUM_SURFACECUBEMAP_WIDTH),
    BOTH(maxSurfaceCubemapLayered[0], MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH),
    BOTH(maxSurfaceCubemapLayered[1], MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS),
    BOTH(surfaceAlignment, SURFACE_ALIGNMENT),
    BOTH(concurrentKernels, CONCURRENT_KERNELS),
    BOTH(ECCEnabled, ECC_ENABLED),
    BOTH(pciBusID, PCI_BUS_ID),
    BOTH(pciDeviceID, PCI_DEVICE_ID),
    BOTH(pciDomainID, PCI_DOMAIN_ID),
    BOTH(tccDriver, TCC_DRIVER),
    BOTH(asyncEngineCount, ASYNC_ENGINE_COUNT),
    BOTH(unifiedAddressing, UNIFIED_ADDRESSING),
    ONLY_12(MEMORY_CLOCK_RATE),
    BOTH(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
    BOTH(l2CacheSize, L2_CACHE_SIZE),
    BOTH(persistingL2CacheMaxSize, MAX_PERSISTING_L2_CACHE_SIZE),
    BOTH(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR),
    BOTH(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED),
    BOTH(globalL1CacheSupported, GLOBAL_L1_CACHE_SUPPORTED),
    BOTH(localL1CacheSupported, LOCAL_L1_CACHE_SUPPORTED),
    BOTH(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    BOTH(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR),
    BOTH(managedMemory, MANAGED_MEMORY),
    BOTH(isMultiGpuBoard, MULTI_GPU_BOARD),
    BOTH(multiGpuBoardGroupID, MULTI_GPU_BOARD_GROUP_ID),
    BOTH(hostNativeAtomicSupported, HOST_NATIVE_ATOMIC_SUPPORTED),
    ONLY_12(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
    BOTH(pageableMemoryAccess, PAGEABLE_MEMORY_ACCESS),
    BOTH(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS),
    BOTH(computePreemptionSupported, COMPUTE_PREEMPTION_SUPPORTED),
    BOTH(canUseHostPointerForRegisteredMem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM),
    BOTH(cooperativeLaunch, COOPERATIVE_LAUNCH),
    ONLY_12(COOPERATIVE_MULTI_DEVICE_LAUNCH),
    BOTH(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    BOTH(pageableMemoryAccessUsesHostPageTables, PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES),
    BOTH(directManagedMemAccessFromHost, DIRECT_MANAGED_MEM_ACCESS_FROM_HOST),
    BOTH(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR),
    BOTH(accessPolicyMaxWindowSize, MAX_ACCESS_POLICY_WINDOW_SIZE),
    BOTH(reservedSharedMemPerBlock, RESERVED_SHARED_MEMORY_PER_BLOCK),
    BOTH(hostRegisterSupported, HOST_REGISTER_SUPPORTED),
    BOTH(sparseCudaArraySupported, SPARSE_CUDA_ARRAY_SUPPORTED),
    BOTH(hostRegisterReadOnlySupported, READ_ONLY_HOST_REGISTER_SUPPORTED),
    BOTH(timelineSemaphoreInteropSupported, TIMELINE_SEMAPHORE_INTEROP_SUPPORTED),
    BOTH(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED),
    BOTH(gpuDirectRDMASupported, GPU_DIRECT_RDMA_SUPPORTED),
    BOTH(gpuDirectRDMAFlushWritesOptions, GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS),
    BOTH(gpuDirectRDMAWritesOrdering, GPU_DIRECT_RDMA_WRITES_ORDERING),
    BOTH(memoryPoolSupportedHandleTypes, MEMPOOL_SUPPORTED_HANDLE_TYPES),
    BOTH(deferredMappingCudaArraySupported, DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED),
    BOTH(ipcEventSupported, IPC_EVENT_SUPPORTED),
    BOTH(clusterLaunch, CLUSTER_LAUNCH),
    BOTH(unifiedFunctionPointers, UNIFIED_FUNCTION_POINTERS),
    ONLY_13(deviceNumaConfig, NUMA_CONFIG),
    ONLY_13(deviceNumaId, NUMA_ID),
    ONLY_13(mpsEnabled, MPS_ENABLED),
    ONLY_13(hostNumaId, HOST_NUMA_ID),
    ONLY_13(gpuPciDeviceID, GPU_PCI_DEVICE_ID),
    ONLY_13(gpuPciSubsystemID, GPU_PCI_SUBSYSTEM_ID),
    ONLY_13(hostNumaMultinodeIpcSupported, HOST_NUMA_MULTINODE_IPC_SUPPORTED),
};

/* Visits the members that this release has. Starts as all zero. */
struct cursor {
    const struct property *member;
    size_t offset;
};

static bool next_member(struct cursor *at)
{
    size_t end = at->member ? at->offset + at->member->size : HEAD_BYTES;
    for (at->member = at->member ? at->member + 1 : members;
         at->member < members + ARRAY_SIZE(members); at->member++) {
        if (runtime_is_12() ? at->member->in_12 : at->member->offset_13) {
            at->offset = runtime_is_12() ? align_up(end, at->member->size) : at->member->offset_13;
            return true;
        }
    }
    return false;
}

static int64_t read_member(const void *properties, struct cursor at)
{
    const void *place = (const char *)properties + at.offset;
    return at.member->size == sizeof(int) ? *(const int *)place : (int64_t) * (const size_t *)place;
}

static void write_member(void *properties, struct cursor at, int value)
{
    void *place = (char *)properties + at.offset;
    if (at.member->size == sizeof(int))
        *(int *)place = value;
    else
        *(size_t *)place = (unsigned)value;
}

/* A driver does not know the attributes that are newer than itself. They read as 0. */
static cudaError_t get_attribute(int *value, CUdevice_attribute attribute, int device)
{
    *value = 0;
    cudaError_t error = DRIVER(cuDeviceGetAttribute, value, attribute, device);
    return error == cudaErrorInvalidValue ? cudaSuccess : error;
}

static cudaError_t fill(struct cudaDeviceProp *properties, size_t bytes, int device)
{
    if (!properties)
        return cudaErrorInvalidValue;
    memset(properties, 0, bytes);
    TRY(DRIVER(cuDeviceGetName, properties->name, sizeof properties->name, device));
    TRY(DRIVER(cuDeviceGetUuid, &properties->uuid, device));
    TRY(DRIVER(cuDeviceTotalMem, &properties->totalGlobalMem, device));
    for (struct cursor at = {0}; next_member(&at) && at.offset < bytes;) {
        int value;
        TRY(get_attribute(&value, at.member->attribute, device));
        write_member(properties, at, value);
    }
    return cudaSuccess;
}

cudaError_t properties_get(struct cudaDeviceProp *properties, int device)
{
    return fill(properties, runtime_is_12() ? BYTES_12 : sizeof *properties, device);
}

cudaError_t properties_get_short(struct cudaDeviceProp *properties, int device)
{
    return fill(properties, BYTES_11, device);
}

static cudaError_t count_matches(const struct cudaDeviceProp *wanted, int device, int *matches)
{
    size_t memory;
    TRY(DRIVER(cuDeviceTotalMem, &memory, device));
    *matches = memory >= wanted->totalGlobalMem;
    for (struct cursor at = {0}; next_member(&at);) {
        int value;
        if (read_member(wanted, at) <= 0)
            continue;
        TRY(get_attribute(&value, at.member->attribute, device));
        *matches += value >= read_member(wanted, at);
    }
    return cudaSuccess;
}

cudaError_t properties_choose(int *device, const struct cudaDeviceProp *wanted)
{
    if (!wanted)
        return cudaErrorInvalidValue;
    int count, best = -1;
    TRY(context_count_devices(&count));
    for (int candidate = 0; candidate < count; candidate++) {
        int matches;
        TRY(count_matches(wanted, candidate, &matches));
        if (matches > best) {
            best = matches;
            *device = candidate;
        }
    }
    return cudaSuccess;
}
