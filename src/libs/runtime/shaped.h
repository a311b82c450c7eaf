/*
 * Copies of two or three dimensions, and copies that involve an array. Each becomes the driver's
 * three-dimensional copy. Any thread that has a context.
 */
#ifndef KERF_LIBS_RUNTIME_SHAPED_H
#define KERF_LIBS_RUNTIME_SHAPED_H

#include "cuda/copy.h"
#include "libs/runtime/copy.h"

static inline struct place rows_at(const void *pointer, size_t pitch)
{
    return (struct place){.address = (uintptr_t)pointer, .pitch = pitch};
}

static inline struct place array_at(cudaArray_const_t array, size_t x, size_t y)
{
    return (struct place){.array = (CUarray)array, .x = x, .y = y};
}

cudaError_t shaped_copy_2d(struct place to, struct place from, size_t width, size_t height,
                           enum cudaMemcpyKind kind, struct order order);
/* `count` bytes, which in an array go on from the end of one row to the start of the next. */
cudaError_t shaped_copy_wrapping(struct place to, struct place from, size_t count,
                                 enum cudaMemcpyKind kind, struct order order);
cudaError_t shaped_copy_3d(const struct cudaMemcpy3DParms *given, struct order order);
cudaError_t shaped_copy_peer(const struct cudaMemcpy3DPeerParms *given, struct order order);

/* Between the two APIs' descriptions. The runtime counts in elements where there is an array. */
cudaError_t shaped_to_driver(const struct cudaMemcpy3DParms *given, CUDA_MEMCPY3D *copy);
cudaError_t shaped_from_driver(const CUDA_MEMCPY3D *copy, struct cudaMemcpy3DParms *described);

#endif
