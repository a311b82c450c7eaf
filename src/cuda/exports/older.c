/* The older versions of calls that take more than a row of api/driver.txt to become the newest. */
#include <limits.h>
#include <string.h>

#include "cuda/exports/exports.h"

/* Sizes had 32 bits. */

static CUresult narrowed(CUresult result, size_t value, unsigned *narrow)
{
    if (!result && narrow)
        *narrow = min_u64(value, UINT_MAX);
    return result;
}

CUresult older_cuDeviceTotalMem(unsigned *bytes, CUdevice device)
{
    size_t wide = 0;
    CUresult result = cuDeviceTotalMem_v2(bytes ? &wide : NULL, device);
    return narrowed(result, wide, bytes);
}

CUresult older_cuMemGetInfo(unsigned *free, unsigned *total)
{
    size_t wide_free = 0, wide_total = 0;
    CUresult result = cuMemGetInfo_v2(&wide_free, &wide_total);
    return narrowed(narrowed(result, wide_free, free), wide_total, total);
}

CUresult older_cuArrayCreate(CUarray *array, const CUDA_ARRAY_DESCRIPTOR_v1 *shape)
{
    return cuArrayCreate_v2(array,
                            !shape ? NULL
                                   : &(CUDA_ARRAY_DESCRIPTOR){shape->Width, shape->Height,
                                                              shape->Format, shape->NumChannels});
}

CUresult older_cuArray3DCreate(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR_v1 *shape)
{
    return cuArray3DCreate_v2(array, !shape ? NULL
                                            : &(CUDA_ARRAY3D_DESCRIPTOR){
                                                  shape->Width, shape->Height, shape->Depth,
                                                  shape->Format, shape->NumChannels, shape->Flags});
}

CUresult older_cuArrayGetDescriptor(CUDA_ARRAY_DESCRIPTOR_v1 *shape, CUarray array)
{
    CUDA_ARRAY_DESCRIPTOR wide = {0};
    CUresult result = cuArrayGetDescriptor_v2(shape ? &wide : NULL, array);
    if (!result && shape)
        *shape = (CUDA_ARRAY_DESCRIPTOR_v1){wide.Width, wide.Height, wide.Format, wide.NumChannels};
    return result;
}

CUresult older_cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR_v1 *shape, CUarray array)
{
    CUDA_ARRAY3D_DESCRIPTOR wide = {0};
    CUresult result = cuArray3DGetDescriptor_v2(shape ? &wide : NULL, array);
    if (!result && shape)
        *shape = (CUDA_ARRAY3D_DESCRIPTOR_v1){wide.Width,  wide.Height,      wide.Depth,
                                              wide.Format, wide.NumChannels, wide.Flags};
    return result;
}

/* A kernel's node could not name a library's kernel. The newer structure begins as the older. */

static const CUDA_KERNEL_NODE_PARAMS *widened(const CUDA_KERNEL_NODE_PARAMS_v1 *params,
                                              CUDA_KERNEL_NODE_PARAMS *wide)
{
    return params ? memcpy(wide, params, sizeof *params) : NULL;
}

CUresult older_cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                    size_t count, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    return cuGraphAddKernelNode_v2(node, graph, after, count,
                                   widened(params, &(CUDA_KERNEL_NODE_PARAMS){0}));
}

CUresult older_cuGraphKernelNodeSetParams(CUgraphNode node,
                                          const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    return cuGraphKernelNodeSetParams_v2(node, widened(params, &(CUDA_KERNEL_NODE_PARAMS){0}));
}

CUresult older_cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                              const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    return cuGraphExecKernelNodeSetParams_v2(executable, node,
                                             widened(params, &(CUDA_KERNEL_NODE_PARAMS){0}));
}

CUresult older_cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    CUDA_KERNEL_NODE_PARAMS wide = {0};
    CUresult result = cuGraphKernelNodeGetParams_v2(node, params ? &wide : NULL);
    if (!result && params)
        memcpy(params, &wide, sizeof *params);
    return result;
}

/* Results came one by one, and not in a structure. */

CUresult older_cuGraphInstantiate_v2(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit,
                                     char *log, size_t log_size)
{
    CUDA_GRAPH_INSTANTIATE_PARAMS params = {0};
    CUresult result = cuGraphInstantiateWithParams(executable, graph, &params);
    if (culprit)
        *culprit = params.hErrNode_out;
    if (log && log_size)
        *log = '\0';
    return result;
}

CUresult older_cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode *culprit,
                                 CUgraphExecUpdateResult *outcome)
{
    CUgraphExecUpdateResultInfo info = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    CUresult result = cuGraphExecUpdate_v2(executable, graph, &info);
    if (culprit)
        *culprit = info.errorNode;
    if (outcome)
        *outcome = info.result;
    return result;
}

/* SIZE_MAX says that no one copy is known to be at fault. */
CUresult older_cuMemcpyBatchAsync(CUdeviceptr *targets, CUdeviceptr *sources, size_t *sizes,
                                  size_t count, CUmemcpyAttributes *attributes, size_t *starts,
                                  size_t attribute_count, size_t *failed, CUstream stream)
{
    if (failed)
        *failed = SIZE_MAX;
    return cuMemcpyBatchAsync_v2(targets, sources, sizes, count, attributes, starts,
                                 attribute_count, stream);
}

/* Memory could be only on a device or on the host. */

static CUmemLocation location_of(CUdevice device)
{
    if (device == CU_DEVICE_CPU)
        return (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0};
    return (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device};
}

CUresult older_cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice device)
{
    return cuMemAdvise_v2(address, size, advice, location_of(device));
}

CUresult older_cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice device,
                                  CUstream stream)
{
    return cuMemPrefetchAsync_v2(address, size, location_of(device), 0, stream);
}

/* These lacked an argument. */

CUresult older_cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinity, int count,
                              unsigned flags, CUdevice device)
{
    CUctxCreateParams params = {affinity, affinity ? count : 0, NULL};
    return cuCtxCreate_v4(context, &params, flags, device);
}

CUresult older_cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status,
                                         cuuint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
                                         size_t *count)
{
    return cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, NULL, count);
}
