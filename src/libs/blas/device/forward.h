/* Runs a BLAS task with NVIDIA's cuBLAS, on a server that has a GPU. One thread at a time. */
#ifndef KERF_LIBS_BLAS_DEVICE_FORWARD_H
#define KERF_LIBS_BLAS_DEVICE_FORWARD_H

#include <cuda.h>

/*
 * Queues it in `stream` of the current context. `arguments` are those of a launch of BLAS_KERNEL,
 * and are not trusted; only kernels follow their addresses. *handle is NULL at first, and then this
 * context's cuBLAS handle. A failure has said why.
 */
CUresult blas_forward(const void *arguments, CUstream stream, void **handle);

/* Before the context ends. Takes NULL. */
void blas_forward_end(void *handle);

#endif
