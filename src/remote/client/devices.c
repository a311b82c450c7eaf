#include "remote/client/devices.h"

#include <stdlib.h>
#include <strings.h>

#include "cuda/visible.h"
#include "remote/client/call.h"

static bool is_valid(CUdevice device)
{
    return device >= 0 && device < client.device_count;
}

static bool fetch_uuid(unsigned device, uint8_t uuid[DEVICE_UUID_SIZE])
{
    struct route route = {.server = SERVER_ANY, .while_starting = true};
    return !send_cuDeviceGetUuid_v2(&route, (CUuuid *)uuid, (CUdevice)device);
}

CUresult devices_keep_visible(void)
{
    unsigned indexes[CLIENT_DEVICES_MAX];
    int count = visible_devices(getenv(VISIBLE_VARIABLE), client.device_count, fetch_uuid, indexes);
    if (count <= 0)
        return count ? CUDA_ERROR_INVALID_DEVICE : CUDA_ERROR_NO_DEVICE;
    struct device visible[CLIENT_DEVICES_MAX];
    for (int i = 0; i < count; i++)
        visible[i] = client.devices[indexes[i]];
    memcpy(client.devices, visible, count * sizeof *visible);
    client.device_count = count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    CLIENT_REQUIRE(count);
    *count = client.device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    CLIENT_REQUIRE(device);
    if (!is_valid(ordinal))
        return CUDA_ERROR_INVALID_DEVICE;
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult devices_fetch_attributes(CUdevice device)
{
    /* What the server's device may have, and a client cannot use. */
    static const CUdevice_attribute lost[] = {
        CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
        CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
        CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
        CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
        CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST,
        CU_DEVICE_ATTRIBUTE_ONLY_PARTIAL_HOST_NATIVE_ATOMIC_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_HANDLE_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_KMT_HANDLE_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_HOST_ALLOC_DMA_BUF_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS,
        CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING,
        CU_DEVICE_ATTRIBUTE_CAN_FLUSH_REMOTE_WRITES,
        CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH,
        CU_DEVICE_ATTRIBUTE_UNIFIED_FUNCTION_POINTERS,
        CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_D3D12_CIG_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_VULKAN_CIG_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK,
        CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_MAXIMUM_LENGTH,
        CU_DEVICE_ATTRIBUTE_HOST_NUMA_MULTINODE_IPC_SUPPORTED,
    };
    if (!is_valid(device))
        return CUDA_ERROR_INVALID_DEVICE;
    struct device_attributes *_Atomic *kept = &client.devices[device].attributes;
    if (*kept)
        return CUDA_SUCCESS;
    struct device_attributes *fetched = calloc(1, sizeof *fetched), *none = NULL;
    if (!fetched)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = send_remote_device_attributes(NULL, device, CU_DEVICE_ATTRIBUTE_MAX,
                                                    fetched->values, fetched->results);
    for (size_t i = 0; i < ARRAY_SIZE(lost); i++)
        fetched->values[lost[i]] = 0;
    fetched->values[CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES] &=
        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    if (result || !atomic_compare_exchange_strong(kept, &none, fetched))
        free(fetched);
    return result;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    CLIENT_REQUIRE(pi && (unsigned)attrib < CU_DEVICE_ATTRIBUTE_MAX);
    CUresult result = devices_fetch_attributes(dev);
    if (result)
        return result;
    const struct device_attributes *attributes = client.devices[dev].attributes;
    if (!attributes->results[attrib])
        *pi = attributes->values[attrib];
    return attributes->results[attrib];
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice dev)
{
    CUresult result =
        cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, dev);
    return result ? result
                  : cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, dev);
}

/* [domain:]bus:device[.function], in hexadecimal, as one number. -1 where it is not that. */
static int64_t parse_bus_id(const char *text)
{
    uint64_t id = 0;
    int parts = 0;
    for (char *end; parts < 3; text = end + 1) {
        id = id << 8 | strtoul(text, &end, 16);
        if (end == text)
            return -1;
        parts++;
        if (*end != ':')
            break;
    }
    return parts < 2 ? -1 : (int64_t)(id & INT64_MAX);
}

CUresult cuDeviceGetByPCIBusId(CUdevice *dev, const char *pciBusId)
{
    CLIENT_REQUIRE(dev && pciBusId && parse_bus_id(pciBusId) >= 0);
    for (CUdevice device = 0; device < client.device_count; device++) {
        char id[32];
        if (!cuDeviceGetPCIBusId(id, sizeof id, device) &&
            parse_bus_id(id) == parse_bus_id(pciBusId)) {
            *dev = device;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_DEVICE;
}

static bool are_apart(CUdevice a, CUdevice b)
{
    return !client.state && is_valid(a) && is_valid(b) &&
           client.devices[a].server != client.devices[b].server;
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    if (!canAccessPeer || !are_apart(dev, peerDev))
        return send_cuDeviceCanAccessPeer(NULL, canAccessPeer, dev, peerDev);
    *canAccessPeer = 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attrib, CUdevice srcDevice,
                                 CUdevice dstDevice)
{
    if (!value || !are_apart(srcDevice, dstDevice))
        return send_cuDeviceGetP2PAttribute(NULL, value, attrib, srcDevice, dstDevice);
    *value = 0;
    return CUDA_SUCCESS;
}

/* NVIDIA's profilers cannot attach to this driver, and without one these calls do nothing. */
EXPORT CUresult cuProfilerStart(void)
{
    return cuCtxGetDevice(&(CUdevice){0});
}

EXPORT CUresult cuProfilerStop(void)
{
    return cuProfilerStart();
}
