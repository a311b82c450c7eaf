/* One device's use of another's memory. Every pair can be peers. */
#include "soft/driver/core/context.h"
#include "soft/driver/memory/mapping.h"

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    DRIVER_CALL();
    REQUIRE(canAccessPeer);
    REQUIRE_DEVICE(dev);
    REQUIRE_DEVICE(peerDev);
    *canAccessPeer = dev != peerDev;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attrib, CUdevice srcDevice,
                                 CUdevice dstDevice)
{
    DRIVER_CALL();
    REQUIRE(value && attrib >= CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK &&
            attrib <= CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED);
    REQUIRE_DEVICE(srcDevice);
    REQUIRE_DEVICE(dstDevice);
    REQUIRE_OR(srcDevice != dstDevice, CUDA_ERROR_INVALID_DEVICE);
    *value = attrib != CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK &&
             attrib != CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED;
    return CUDA_SUCCESS;
}

static CUresult set_peer_access(CUcontext handle, bool enabled)
{
    CONTEXT_CALL(context);
    struct context *peer;
    REQUIRE_OR(handle, CUDA_ERROR_INVALID_CONTEXT);
    TRY(context_find(handle, &peer));
    REQUIRE_OR(!enabled || peer != context, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE_OR(!enabled || peer->device != context->device, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    uint32_t bit = 1u << peer->device;
    if (enabled)
        REQUIRE_OR(!(context->peers & bit), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    else
        REQUIRE_OR(context->peers & bit, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    context->peers ^= bit;
    return mapping_update_context(context);
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned int Flags)
{
    REQUIRE_READY();
    REQUIRE(Flags == 0);
    return set_peer_access(peerContext, true);
}

CUresult cuCtxDisablePeerAccess(CUcontext peerContext)
{
    return set_peer_access(peerContext, false);
}
