/* A tensor's type, shape and place, as plain data. */
#ifndef KERF_LIBS_DNN_COMMON_TENSOR_H
#define KERF_LIBS_DNN_COMMON_TENSOR_H

#include <stdbool.h>
#include <stdint.h>

#include "libs/dnn/abi.h"

/* No tensor has more elements, or reaches further, so sums and products of a few cannot wrap. */
#define TENSOR_ELEMENTS_MAX (INT64_C(1) << 48)

struct tensor {
    uint64_t address;
    int type;
    int rank;                                        /* 0 for a tensor that is absent */
    int64_t dims[DNN_DIM_MAX], strides[DNN_DIM_MAX]; /* in elements */
};

/* In bytes, rounded up. 0 for a number that is no type. */
unsigned tensor_type_size(int type);
/* Float, double, half or bfloat16. */
bool tensor_type_is_real(int type);
/* The size of the factors alpha and beta, and the type of a batch norm's parameters. */
static inline int tensor_wide_type(int type)
{
    return type == DNN_DATA_DOUBLE ? DNN_DATA_DOUBLE : DNN_DATA_FLOAT;
}

/* Whether the type is one, sizes are positive, no stride is negative, and it is not too large. */
bool tensor_is_valid(const struct tensor *tensor);
/* These two stop at UINT64_MAX. The extent is from the first element to past the last. */
uint64_t tensor_count(const struct tensor *tensor);
uint64_t tensor_extent(const struct tensor *tensor);
/* Whether its elements fill its extent, each in a place of its own. */
bool tensor_is_dense(const struct tensor *tensor);

bool tensor_has_shape(const struct tensor *tensor, const struct tensor *of);
/* Whether each size is the other's, or 1. */
bool tensor_broadcasts(const struct tensor *tensor, const struct tensor *to);

/* Gives it the strides of a C array, or those with the second dimension innermost. */
void tensor_pack(struct tensor *tensor, bool channels_last);

/* A C array with these sizes. */
#define TENSOR(type, address, ...)                                                                 \
    tensor_array(type, (uintptr_t)(address), (const int64_t[DNN_DIM_MAX]){__VA_ARGS__},            \
                 sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
struct tensor tensor_array(int type, uint64_t address, const int64_t *dims, int rank);

/* How a filter or a pool moves over up to three dimensions. */
struct window {
    int rank;
    int64_t size[3], before[3], after[3], stride[3], dilation[3];
};

/* A local response norm: y = x (k + alpha times the mean square of `size` channels) ^ -beta. */
struct dnn_lrn {
    int64_t size;
    double alpha, beta, k;
};

/* Whether a window's numbers are in range. */
bool window_is_valid(const struct window *window);
/* The places that it takes along an input of this size. 0 where it does not fit. */
int64_t window_places(const struct window *window, int axis, int64_t size);

#endif
