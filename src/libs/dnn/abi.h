/* The numbers of cuDNN 9's interface that we use: ours is DNN_X where NVIDIA's is CUDNN_X. */
#ifndef KERF_LIBS_DNN_ABI_H
#define KERF_LIBS_DNN_ABI_H

#include <stddef.h>

// clang-format off
#define DNN_STATUSES(X)                                                                            \
    X(SUCCESS, 0)                                                                                  \
    X(NOT_INITIALIZED, 1001)                                                                       \
    X(SUBLIBRARY_VERSION_MISMATCH, 1002)                                                           \
    X(SERIALIZATION_VERSION_MISMATCH, 1003)                                                        \
    X(DEPRECATED, 1004)                                                                            \
    X(LICENSE_ERROR, 1005)                                                                         \
    X(RUNTIME_IN_PROGRESS, 1006)                                                                   \
    X(RUNTIME_FP_OVERFLOW, 1007)                                                                   \
    X(SUBLIBRARY_LOADING_FAILED, 1008)                                                             \
    X(BAD_PARAM, 2000)                                                                             \
    X(INVALID_VALUE, 2001)                                                                         \
    X(BAD_PARAM_NULL_POINTER, 2002)                                                                \
    X(BAD_PARAM_MISALIGNED_POINTER, 2003)                                                          \
    X(BAD_PARAM_NOT_FINALIZED, 2004)                                                               \
    X(BAD_PARAM_OUT_OF_BOUND, 2005)                                                                \
    X(BAD_PARAM_SIZE_INSUFFICIENT, 2006)                                                           \
    X(BAD_PARAM_STREAM_MISMATCH, 2007)                                                             \
    X(BAD_PARAM_SHAPE_MISMATCH, 2008)                                                              \
    X(BAD_PARAM_DUPLICATED_ENTRIES, 2009)                                                          \
    X(BAD_PARAM_ATTRIBUTE_TYPE, 2010)                                                              \
    X(BAD_PARAM_DESCRIPTOR_TYPE, 2012)                                                             \
    X(NOT_SUPPORTED, 3000)                                                                         \
    X(NOT_SUPPORTED_GRAPH_PATTERN, 3001)                                                           \
    X(NOT_SUPPORTED_SHAPE, 3002)                                                                   \
    X(NOT_SUPPORTED_DATA_TYPE, 3003)                                                               \
    X(NOT_SUPPORTED_LAYOUT, 3004)                                                                  \
    X(NOT_SUPPORTED_ARCH_MISMATCH, 3007)                                                           \
    X(INTERNAL_ERROR, 4000)                                                                        \
    X(INTERNAL_ERROR_HOST_ALLOCATION_FAILED, 4003)                                                 \
    X(INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, 4004)                                               \
    X(EXECUTION_FAILED, 5000)                                                                      \
    X(EXECUTION_FAILED_CUDA_DRIVER, 5001)
// clang-format on

enum {
#define DNN_STATUS_MEMBER(name, number) DNN_STATUS_##name = (number),
    DNN_STATUSES(DNN_STATUS_MEMBER)
#undef DNN_STATUS_MEMBER
};

enum {
    DNN_DIM_MAX = 8,
    DNN_DATA_FLOAT = 0,
    DNN_DATA_DOUBLE = 1,
    DNN_DATA_HALF = 2,
    DNN_DATA_INT8 = 3,
    DNN_DATA_INT32 = 4,
    DNN_DATA_INT8x4 = 5,
    DNN_DATA_UINT8 = 6,
    DNN_DATA_UINT8x4 = 7,
    DNN_DATA_INT8x32 = 8,
    DNN_DATA_BFLOAT16 = 9,
    DNN_DATA_INT64 = 10,
    DNN_DATA_BOOLEAN = 11,
    DNN_TENSOR_NCHW = 0,
    DNN_TENSOR_NHWC = 1,
    DNN_TENSOR_NCHW_VECT_C = 2,
    DNN_FMA_MATH = 3,
    DNN_PROPAGATE_NAN = 1,
    DNN_DETERMINISTIC = 1,
    DNN_CONVOLUTION = 0,
    DNN_CROSS_CORRELATION = 1,
    DNN_ACTIVATION_SIGMOID = 0,
    DNN_ACTIVATION_RELU = 1,
    DNN_ACTIVATION_TANH = 2,
    DNN_ACTIVATION_CLIPPED_RELU = 3,
    DNN_ACTIVATION_ELU = 4,
    DNN_ACTIVATION_IDENTITY = 5,
    DNN_ACTIVATION_SWISH = 6,
    DNN_POOLING_MAX = 0,
    DNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING = 1,
    DNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING = 2,
    DNN_POOLING_MAX_DETERMINISTIC = 3,
    DNN_SOFTMAX_LOG = 2,
    DNN_SOFTMAX_MODE_CHANNEL = 1,
    DNN_BATCHNORM_PER_ACTIVATION = 0,
    DNN_BATCHNORM_SPATIAL_PERSISTENT = 2,
    DNN_RNN_RELU = 0,
    DNN_RNN_TANH = 1,
    DNN_LSTM = 2,
    DNN_GRU = 3,
    DNN_RNN_SINGLE_INP_BIAS = 1,
    DNN_RNN_DOUBLE_BIAS = 2,
    DNN_RNN_SINGLE_REC_BIAS = 3,
    DNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED = 1,
    DNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED = 2,
    DNN_RNN_ALGO_COUNT = 4,
    DNN_FWD_MODE_TRAINING = 1,
    DNN_WGRAD_MODE_SET = 1,
    DNN_LOSS_NORMALIZATION_SOFTMAX = 1,
    DNN_CTC_SKIP_OOB_GRADIENTS = 1,
    DNN_REDUCE_TENSOR_ADD = 0,
    DNN_REDUCE_TENSOR_MUL = 1,
    DNN_REDUCE_TENSOR_MIN = 2,
    DNN_REDUCE_TENSOR_MAX = 3,
    DNN_REDUCE_TENSOR_AMAX = 4,
    DNN_REDUCE_TENSOR_AVG = 5,
    DNN_REDUCE_TENSOR_NORM1 = 6,
    DNN_REDUCE_TENSOR_NORM2 = 7,
    DNN_REDUCE_TENSOR_MUL_NO_ZEROS = 8,
    DNN_OP_TENSOR_SQRT = 4,
    DNN_OP_TENSOR_NOT = 5,
    DNN_LRN_MAX_N = 16,
    DNN_RNG_DISTRIBUTION_BERNOULLI = 0,
    DNN_KNOB_TYPE_COUNTS = 44,
    DNN_HEUR_MODES_COUNT = 4,
};

/* What the older calls say of one algorithm of a convolution. */
struct dnn_performance {
    int algorithm, status;
    float time;
    size_t memory;
    int determinism, math, reserved[3];
};

#endif
