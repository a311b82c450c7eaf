#include "libs/runtime/graph.h"

#include <string.h>

#include "libs/runtime/context.h"
#include "libs/runtime/kernel.h"
#include "libs/runtime/registry.h"
#include "libs/runtime/shaped.h"

static cudaError_t kernel_to_driver(const struct cudaKernelNodeParams *given,
                                    CUDA_KERNEL_NODE_PARAMS *kernel)
{
    if (!given)
        return cudaErrorInvalidValue;
    *kernel = (CUDA_KERNEL_NODE_PARAMS){
        .gridDimX = given->gridDim.x,
        .gridDimY = given->gridDim.y,
        .gridDimZ = given->gridDim.z,
        .blockDimX = given->blockDim.x,
        .blockDimY = given->blockDim.y,
        .blockDimZ = given->blockDim.z,
        .sharedMemBytes = given->sharedMemBytes,
        .kernelParams = given->kernelParams,
        .extra = given->extra,
    };
    return kernel_function(given->func, &kernel->func);
}

cudaError_t graph_put_kernel(struct node_target target, const struct cudaKernelNodeParams *given)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    TRY(kernel_to_driver(given, &kernel));
    if (target.kind == TARGET_NEW)
        return DRIVER(cuGraphAddKernelNode, target.added, target.graph, target.dependencies,
                      target.count, &kernel);
    if (target.kind == TARGET_GRAPH)
        return DRIVER(cuGraphKernelNodeSetParams, target.node, &kernel);
    return DRIVER(cuGraphExecKernelNodeSetParams, target.exec, target.node, &kernel);
}

cudaError_t graph_get_kernel(CUgraphNode node, struct cudaKernelNodeParams *described)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    TRY(DRIVER(cuGraphKernelNodeGetParams, node, &kernel));
    CUfunction handle = kernel.kern ? (CUfunction)kernel.kern : kernel.func;
    const void *stub = registry_find_stub(handle);
    *described = (struct cudaKernelNodeParams){
        .func = stub ? (void *)stub : handle,
        .gridDim = {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
        .blockDim = {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
        .sharedMemBytes = kernel.sharedMemBytes,
        .kernelParams = kernel.kernelParams,
        .extra = kernel.extra,
    };
    return cudaSuccess;
}

cudaError_t graph_put_copy(struct node_target target, const struct cudaMemcpy3DParms *given)
{
    CUDA_MEMCPY3D copy;
    TRY(shaped_to_driver(given, &copy));
    if (target.kind == TARGET_NEW)
        return DRIVER(cuGraphAddMemcpyNode, target.added, target.graph, target.dependencies,
                      target.count, &copy, context_current());
    if (target.kind == TARGET_GRAPH)
        return DRIVER(cuGraphMemcpyNodeSetParams, target.node, &copy);
    return DRIVER(cuGraphExecMemcpyNodeSetParams, target.exec, target.node, &copy,
                  context_current());
}

cudaError_t graph_put_linear(struct node_target target, void *to, const void *from, size_t count,
                             enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms row = {
        .srcPtr.ptr = (void *)from, .dstPtr.ptr = to, .extent = {count, 1, 1}, .kind = kind};
    return graph_put_copy(target, &row);
}

cudaError_t graph_put_to_symbol(struct node_target target, const void *shadow, const void *from,
                                size_t count, size_t offset, enum cudaMemcpyKind kind)
{
    void *to;
    TRY(copy_symbol_range(shadow, count, offset, kind, cudaMemcpyHostToDevice, &to));
    return graph_put_linear(target, to, from, count, kind);
}

cudaError_t graph_put_from_symbol(struct node_target target, void *to, const void *shadow,
                                  size_t count, size_t offset, enum cudaMemcpyKind kind)
{
    void *from;
    TRY(copy_symbol_range(shadow, count, offset, kind, cudaMemcpyDeviceToHost, &from));
    return graph_put_linear(target, to, from, count, kind);
}

cudaError_t graph_get_copy(CUgraphNode node, struct cudaMemcpy3DParms *described)
{
    CUDA_MEMCPY3D copy;
    TRY(DRIVER(cuGraphMemcpyNodeGetParams, node, &copy));
    return shaped_from_driver(&copy, described);
}

/* Each API's two versions of a kernel's parameters differ only in name. */
static cudaError_t kernel_v2_to_driver(const struct cudaKernelNodeParamsV2 *given,
                                       CUDA_KERNEL_NODE_PARAMS_v3 *out)
{
    struct cudaKernelNodeParamsV2 second = *given;
    struct cudaKernelNodeParams first = SAME_BITS(struct cudaKernelNodeParams, second);
    CUDA_KERNEL_NODE_PARAMS kernel;
    TRY(kernel_to_driver(&first, &kernel));
    *out = SAME_BITS(CUDA_KERNEL_NODE_PARAMS_v3, kernel);
    return cudaSuccess;
}

/* The kinds that the switch leaves out have one layout in both APIs. */
static cudaError_t node_to_driver(const struct cudaGraphNodeParams *given, CUgraphNodeParams *out)
{
    if (!given)
        return cudaErrorInvalidValue;
    memcpy(out, SAME_LAYOUT(const CUgraphNodeParams *, given), sizeof *out);
    switch (given->type) {
    case cudaGraphNodeTypeKernel:
        return kernel_v2_to_driver(&given->kernel, &out->kernel);
    case cudaGraphNodeTypeMemcpy:
        out->memcpy.copyCtx = context_current();
        return shaped_to_driver(&given->memcpy.copyParams, &out->memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
        out->memset.ctx = context_current();
        return cudaSuccess;
    case cudaGraphNodeTypeConditional:
        out->conditional.ctx = context_current();
        return cudaSuccess;
    default:
        return cudaSuccess;
    }
}

cudaError_t graph_add(CUgraphNode *added, CUgraph graph, const CUgraphNode *dependencies,
                      const cudaGraphEdgeData *edges, size_t count,
                      struct cudaGraphNodeParams *given)
{
    CUgraphNodeParams node;
    TRY(node_to_driver(given, &node));
    TRY(DRIVER(cuGraphAddNode, added, graph, dependencies,
               SAME_LAYOUT(const CUgraphEdgeData *, edges), count, &node));
    if (given->type == cudaGraphNodeTypeMemAlloc)
        given->alloc.dptr = (void *)node.alloc.dptr;
    if (given->type == cudaGraphNodeTypeConditional)
        given->conditional.phGraph_out = node.conditional.phGraph_out;
    return cudaSuccess;
}

cudaError_t graph_set(struct node_target target, const struct cudaGraphNodeParams *given)
{
    CUgraphNodeParams node;
    TRY(node_to_driver(given, &node));
    if (target.kind == TARGET_GRAPH)
        return DRIVER(cuGraphNodeSetParams, target.node, &node);
    return DRIVER(cuGraphExecNodeSetParams, target.exec, target.node, &node);
}

cudaError_t graph_instantiate(CUgraphExec *exec, CUgraph graph, cudaGraphInstantiateParams *given,
                              bool per_thread)
{
    if (!given)
        return cudaErrorInvalidValue;
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters = {
        .flags = given->flags,
        .hUploadStream = stream_or_default(given->uploadStream, per_thread),
    };
    cudaError_t error = DRIVER(cuGraphInstantiateWithParams, exec, graph, &parameters);
    given->errNode_out = parameters.hErrNode_out;
    given->result_out = (cudaGraphInstantiateResult)parameters.result_out;
    return error;
}
