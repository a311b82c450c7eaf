/*
 * One piece of cuDNN's work for the software device, as plain data. Whoever queues it has checked
 * that its shapes fit each other. The device checks that its tensors are in device memory.
 */
#ifndef KERF_LIBS_DNN_COMPUTE_TASK_H
#define KERF_LIBS_DNN_COMPUTE_TASK_H

#include <cuda.h>

#include "libs/dnn/backend_abi.h"
#include "libs/dnn/compute/network.h"

// clang-format off
#define TASK_KINDS(X)                                                                              \
    X(put)                                                                                         \
    X(pointwise)                                                                                   \
    X(reduce)                                                                                      \
    X(matmul)                                                                                      \
    X(attend)                                                                                      \
    X(lrn)                                                                                         \
    X(bernoulli)                                                                                   \
    X(softmax)                                                                                     \
    X(convolve)                                                                                    \
    X(pool)                                                                                        \
    X(norm_forward)                                                                                \
    X(norm_backward)                                                                               \
    X(rnn_forward)                                                                                 \
    X(rnn_backward_data)                                                                           \
    X(rnn_backward_weights)                                                                        \
    X(ctc)                                                                                         \
    X(grid)                                                                                        \
    X(sample)
// clang-format on

enum task_kind {
#define TASK_KIND(name) TASK_##name,
    TASK_KINDS(TASK_KIND)
#undef TASK_KIND
};

/* The places of each kind's tensors. Simple kinds write Y from X, and then B and T. */
enum {
    TASK_Y,
    TASK_X,
    TASK_B,
    TASK_T
};
/* A convolution writes the one of the first three that its mode names. */
enum {
    CONV_Y,
    CONV_X,
    CONV_W,
    CONV_Z,
    CONV_BIAS
};
enum {
    POOL_Y,
    POOL_X,
    POOL_DY,
    POOL_DX
};
enum {
    NORM_Y,
    NORM_X,
    NORM_DY,
    NORM_SCALE,
    NORM_BIAS,
    NORM_MEAN,
    NORM_VARIANCE,
    NORM_SAVED_MEAN,
    NORM_SAVED_INVERSE,
    NORM_DSCALE,
    NORM_DBIAS
};
/* Going backward, X and Y are gradients, and the ends of the states have changed places. */
enum {
    RNN_X,
    RNN_Y,
    RNN_H_IN,
    RNN_C_IN,
    RNN_H_OUT,
    RNN_C_OUT,
    RNN_HX,
    RNN_CX,
    RNN_WEIGHTS,
    RNN_LENGTHS,
    RNN_RESERVE,
    RNN_RANDOM
};
enum {
    ATTEND_O,
    ATTEND_Q,
    ATTEND_K,
    ATTEND_V,
    ATTEND_SCALE,
    ATTEND_SUMS
};
enum {
    CTC_COSTS,
    CTC_X,
    CTC_DX,
    CTC_LABELS,
    CTC_LABEL_LENGTHS,
    CTC_LENGTHS
};
enum {
    SAMPLE_Y,
    SAMPLE_X,
    SAMPLE_GRID,
    SAMPLE_DX,
    SAMPLE_DGRID
};

enum {
    TASK_TENSORS = 12,
    TASK_BYTES = 512,
};

/* An output becomes alpha times the result, plus beta times itself. With beta 0 it is not read. */
struct blend {
    double alpha, beta;
};
#define BLEND_NONE ((struct blend){1, 0})

/* Y = f(x_factor X, b_factor B, T). Going backward, X is the function's input and B the gradient.
 */
struct pointwise {
    int mode, axis;
    bool drops_nan;
    double x_factor, b_factor, lower, upper, slope, coefficient;
};

/* Modes of our own. The older calls take two derivatives from the function's output. */
enum {
    /* The subtraction and the division of attention's softmax. */
    POINTWISE_SOFTMAX_SHIFT = -5,
    POINTWISE_SOFTMAX_SHARE = -4,
    POINTWISE_CONSTANT = -3,
    POINTWISE_SIGMOID_FROM_OUTPUT = -1,
    POINTWISE_TANH_FROM_OUTPUT = -2,
};

struct task {
    enum task_kind kind;
    int mode;
    bool is_backward;
    unsigned outputs; /* a bit for each tensor that is written */
    struct tensor tensors[TASK_TENSORS];
    struct blend blend, second_blend;
    union {
        struct pointwise pointwise;
        struct {
            struct window window;
            bool flips, drops_nan, has_relu;
            double z_factor;
        } sliding;
        struct {
            double epsilon, momentum;
        } norm;
        struct {
            bool normalizes, skips;
        } ctc;
        struct dnn_lrn lrn;
        struct network_run rnn;
        double probability;
        char bytes[TASK_BYTES];
    };
};

CUresult task_queue(const struct task *task, CUstream stream);
/* Queues a copy of the caller's bytes to device memory. */
CUresult task_put(uint64_t address, const void *bytes, size_t size, CUstream stream);

/* Whether tasks read and write tensors of this type. */
bool task_has_type(int type);
/* The number of its inputs, or 0 for a mode that is none. */
int pointwise_inputs(int mode);

#endif
