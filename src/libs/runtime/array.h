/* CUDA arrays, and the two APIs' ways of naming an element format. Any thread that has a context.
 */
#ifndef KERF_LIBS_RUNTIME_ARRAY_H
#define KERF_LIBS_RUNTIME_ARRAY_H

#include "libs/runtime/driver.h"

struct array_element {
    size_t bytes;
    /* The texels that it covers in each of two directions: 4 if block-compressed, else 1. */
    size_t span;
};

struct array_shape {
    struct array_element element;
    /* Of one slice. */
    size_t row_bytes, rows;
};

struct cudaChannelFormatDesc channel_make(int x, int y, int z, int w,
                                          enum cudaChannelFormatKind kind);
cudaError_t channel_to_driver(const struct cudaChannelFormatDesc *channel, CUarray_format *format,
                              unsigned *channels);
cudaError_t channel_from_driver(CUarray_format format, unsigned channels,
                                struct cudaChannelFormatDesc *channel);

cudaError_t array_create(cudaArray_t *array, const struct cudaChannelFormatDesc *channel,
                         struct cudaExtent extent, unsigned flags);
cudaError_t array_create_2d(cudaArray_t *array, const struct cudaChannelFormatDesc *channel,
                            size_t width, size_t height, unsigned flags);
cudaError_t array_create_mipmapped(cudaMipmappedArray_t *array,
                                   const struct cudaChannelFormatDesc *channel,
                                   struct cudaExtent extent, unsigned levels, unsigned flags);
/* Each output may be NULL. */
cudaError_t array_describe(struct cudaChannelFormatDesc *channel, struct cudaExtent *extent,
                           unsigned *flags, cudaArray_const_t array);
cudaError_t array_shape(CUarray array, struct array_shape *shape);

#endif
