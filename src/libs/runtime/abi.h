/*
 * NVIDIA's two public APIs, and the prototypes that the installed C headers lack. The generator
 * reads this file, so it must stay plain C that includes only NVIDIA's headers.
 */
#ifndef KERF_LIBS_RUNTIME_ABI_H
#define KERF_LIBS_RUNTIME_ABI_H

#include <cuda.h>
#include <cuda_runtime_api.h>

/* What nvcc's generated host code calls. The toolkit declares these for C++ only. */
void **__cudaRegisterFatBinary(void *image);
void __cudaRegisterFatBinaryEnd(void **binary);
void __cudaUnregisterFatBinary(void **binary);
void __cudaRegisterFunction(void **binary, const char *stub, char *unused, const char *name);
void __cudaRegisterVar(void **binary, char *shadow, char *unused, const char *name);
void __cudaRegisterManagedVar(void **binary, void **pointer, char *unused, const char *name);
char __cudaInitModule(void **binary);
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                       cudaStream_t *stream);
cudaError_t __cudaGetKernel(cudaKernel_t *token, const void *stub);
cudaError_t __cudaLaunchKernel(cudaKernel_t token, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream);

/* The profiler's headers come in a package of their own. */
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);
cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);

/* Prototypes of CUDA 12, which rows of api/runtime.txt name with like=. Nothing defines these. */
cudaError_t cuda12_advise(const void *pointer, size_t count, enum cudaMemoryAdvise advice,
                          int device);
cudaError_t cuda12_prefetch(const void *pointer, size_t count, int device, cudaStream_t stream);
cudaError_t cuda12_copy_batch(void **to, void **from, size_t *sizes, size_t count,
                              struct cudaMemcpyAttributes *attributes, size_t *starts,
                              size_t attribute_count, size_t *failed, cudaStream_t stream);
cudaError_t cuda12_copy_3d_batch(size_t count, struct cudaMemcpy3DBatchOp *copies, size_t *failed,
                                 unsigned long long flags, cudaStream_t stream);
cudaError_t cuda12_capture_status(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                  unsigned long long *id);
cudaError_t cuda12_capture_info(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                unsigned long long *id, cudaGraph_t *graph,
                                const cudaGraphNode_t **nodes, size_t *count);
cudaError_t cuda12_update_capture(cudaStream_t stream, cudaGraphNode_t *nodes, size_t count,
                                  unsigned flags);
cudaError_t cuda12_add_node(cudaGraphNode_t *node, cudaGraph_t graph,
                            const cudaGraphNode_t *dependencies, size_t count,
                            struct cudaGraphNodeParams *parameters);
cudaError_t cuda12_get_edges(cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to,
                             size_t *count);
cudaError_t cuda12_change_edges(cudaGraph_t graph, const cudaGraphNode_t *from,
                                const cudaGraphNode_t *to, size_t count);
cudaError_t cuda12_get_neighbours(cudaGraphNode_t node, cudaGraphNode_t *nodes, size_t *count);

#endif
