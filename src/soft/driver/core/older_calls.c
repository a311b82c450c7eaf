/* The earlier versions of calls, which programs that were built for CUDA 11 and 12 link to. */
#include "soft/driver/core/driver.h"

#undef cuCtxCreate
#undef cuDeviceGetUuid
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
#undef cuDevicePrimaryCtxSetFlags
#undef cuEventElapsedTime
#undef cuGraphAddDependencies
#undef cuGraphAddNode
#undef cuGraphGetEdges
#undef cuGraphInstantiate
#undef cuGraphNodeGetDependencies
#undef cuGraphNodeGetDependentNodes
#undef cuGraphRemoveDependencies
#undef cuIpcOpenMemHandle
#undef cuMemAdvise
#undef cuMemPrefetchAsync
#undef cuStreamGetCaptureInfo
#undef cuStreamUpdateCaptureDependencies

#define OLDER(signature, call)                                                                     \
    EXPORT CUresult signature                                                                      \
    {                                                                                              \
        return call;                                                                               \
    }

static CUmemLocation location_of(CUdevice device)
{
    if (device == CU_DEVICE_CPU)
        return (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0};
    return (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device};
}

OLDER(cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device),
      cuCtxCreate_v4(context, NULL, flags, device))
OLDER(cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinity, int count, unsigned flags,
                     CUdevice device),
      cuCtxCreate_v4(context, &(CUctxCreateParams){affinity, count, NULL}, flags, device))
OLDER(cuDeviceGetUuid(CUuuid *uuid, CUdevice device), cuDeviceGetUuid_v2(uuid, device))
OLDER(cuDevicePrimaryCtxRelease(CUdevice device), cuDevicePrimaryCtxRelease_v2(device))
OLDER(cuDevicePrimaryCtxReset(CUdevice device), cuDevicePrimaryCtxReset_v2(device))
OLDER(cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags),
      cuDevicePrimaryCtxSetFlags_v2(device, flags))
OLDER(cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end),
      cuEventElapsedTime_v2(milliseconds, start, end))
OLDER(cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags),
      cuIpcOpenMemHandle_v2(address, handle, flags))
OLDER(cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice device),
      cuMemAdvise_v2(address, size, advice, location_of(device)))
OLDER(cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice device, CUstream stream),
      cuMemPrefetchAsync_v2(address, size, location_of(device), 0, stream))
OLDER(cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id),
      cuStreamGetCaptureInfo_v3(stream, status, id, NULL, NULL, NULL, NULL))
OLDER(cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **nodes, size_t *count),
      cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, NULL, count))
OLDER(cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, size_t count,
                                        unsigned flags),
      cuStreamUpdateCaptureDependencies_v2(stream, nodes, NULL, count, flags))
OLDER(cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *nodes, size_t count,
                     CUgraphNodeParams *params),
      cuGraphAddNode_v2(node, graph, nodes, NULL, count, params))
OLDER(cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                             size_t count),
      cuGraphAddDependencies_v2(graph, from, to, NULL, count))
OLDER(cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                size_t count),
      cuGraphRemoveDependencies_v2(graph, from, to, NULL, count))
OLDER(cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count),
      cuGraphGetEdges_v2(graph, from, to, NULL, count))
OLDER(cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *nodes, size_t *count),
      cuGraphNodeGetDependencies_v2(node, nodes, NULL, count))
OLDER(cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode *nodes, size_t *count),
      cuGraphNodeGetDependentNodes_v2(node, nodes, NULL, count))
OLDER(cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit, char *log,
                         size_t log_size),
      cuGraphInstantiateWithFlags(executable, graph, 0))
OLDER(cuGraphInstantiate_v2(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit, char *log,
                            size_t log_size),
      cuGraphInstantiateWithFlags(executable, graph, 0))
