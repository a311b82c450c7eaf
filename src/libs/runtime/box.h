/*
 * Copies of two or three dimensions, and copies that involve an array. Each becomes the driver's
 * three-dimensional copy. Any thread that has a context.
 */
#ifndef KERF_LIBS_RUNTIME_BOX_H
#define KERF_LIBS_RUNTIME_BOX_H

#include "libs/runtime/copy.h"

/* One end of a copy: a place in an array, or in rows of linear memory. */
struct box_end {
    CUarray array;
    const void *pointer;
    /* Linear memory only: bytes to a row, and rows to a slice. */
    size_t pitch, rows;
    /* x is in bytes. */
    size_t x, y, z;
};

static inline struct box_end rows_at(const void *pointer, size_t pitch)
{
    return (struct box_end){.pointer = pointer, .pitch = pitch};
}

static inline struct box_end array_at(cudaArray_const_t array, size_t x, size_t y)
{
    return (struct box_end){.array = (CUarray)array, .x = x, .y = y};
}

cudaError_t box_copy_2d(struct box_end to, struct box_end from, size_t width, size_t height,
                        enum cudaMemcpyKind kind, struct order order);
/* `count` bytes, which in an array go on from the end of one row to the start of the next. */
cudaError_t box_copy_wrapping(struct box_end to, struct box_end from, size_t count,
                              enum cudaMemcpyKind kind, struct order order);
cudaError_t box_copy_3d(const struct cudaMemcpy3DParms *given, struct order order);
cudaError_t box_copy_peer(const struct cudaMemcpy3DPeerParms *given, struct order order);

/* Between the two APIs' descriptions. The runtime counts in elements where there is an array. */
cudaError_t box_to_driver(const struct cudaMemcpy3DParms *given, CUDA_MEMCPY3D *copy);
cudaError_t box_from_driver(const CUDA_MEMCPY3D *copy, struct cudaMemcpy3DParms *described);

#endif
