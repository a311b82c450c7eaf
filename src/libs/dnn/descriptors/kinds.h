/* What the store holds for each kind of the older descriptors. A tensor's is a struct tensor. */
#ifndef KERF_LIBS_DNN_DESCRIPTORS_KINDS_H
#define KERF_LIBS_DNN_DESCRIPTORS_KINDS_H

#include <libs/dnn/calls.h>

#include "libs/dnn/common/store.h"
#include "libs/dnn/common/tensor.h"

struct dnn_filter {
    struct tensor tensor;
    int format, unused;
};

struct dnn_convolution {
    struct window window; /* its sizes are 1, since they come with the filter */
    int mode, type, math;
    int more_groups; /* than one */
};

struct dnn_activation {
    int mode, nan;
    double limit, swish_beta;
};

/* An operator of cudnnOpTensor, or a reduction. */
struct dnn_operator {
    int mode, nan, has_indices;
};

struct dnn_pooling {
    struct window window;
    int mode, nan;
};

struct dnn_ctc {
    int type, normalization, gradient_mode, longest_label;
};

/* Dropout's states are a seed, and the number of runs so far. */
#define DROPOUT_STATES_SIZE (2 * sizeof(uint64_t))

struct dnn_dropout {
    uint64_t states, size, seed;
    double probability;
};

struct dnn_rnn {
    int algorithm, cell, bias, is_bidirectional, skips_input, type, precision, math;
    int inputs, hidden, projected, layers;
    uint64_t flags;
    const void *dropout; /* a descriptor, which is read when the network is used */
};

struct dnn_sequences {
    int type, layout, steps, batch, width, has_padding;
    uint64_t padding; /* an element's bytes */
    int lengths[];
};

/* Completes a convolution's window with its filter, and gives the shape of its output. */
int convolution_output(struct window *window, const struct tensor *x, const struct tensor *w,
                       int64_t groups, struct tensor *y);
/* The same for a pool. */
int pooling_output(const struct window *window, const struct tensor *x, struct tensor *y);
/* The shape and type of the parameters of a batch norm of x. */
int norm_parameters(int mode, const struct tensor *x, struct tensor *parameters);

/* Gives out up to `room` of the numbers, if `to` is not NULL. */
void descriptor_give(int *to, int room, const int64_t *from, int count);

#endif
