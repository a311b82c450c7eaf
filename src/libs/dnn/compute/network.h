/*
 * Where a recurrent network keeps its weights and its reserve space. A part is one direction of one
 * layer. As in NVIDIA's library, the matrices of all parts come before the biases.
 */
#ifndef KERF_LIBS_DNN_COMPUTE_NETWORK_H
#define KERF_LIBS_DNN_COMPUTE_NETWORK_H

#include "libs/dnn/common/tensor.h"

struct network {
    int cell, bias;
    int64_t gates, inputs, hidden, projected, layers, directions;
};

/* A network with a batch of sequences, which have `rows` steps in all. */
struct network_run {
    struct network network;
    int layout;
    int64_t steps, batch, rows;
    double dropout, padding;
};

enum network_array {
    NETWORK_W,
    NETWORK_R,
    NETWORK_PROJECTION,
    NETWORK_W_BIAS,
    NETWORK_R_BIAS,
};

/* The width of a part's input. */
int64_t network_inputs(const struct network *network, int64_t part);
/* In elements. -1 for an array that the network lacks. */
int64_t network_offset(const struct network *network, int64_t part, enum network_array array);
int64_t network_weights(const struct network *network);

/* The doubles that training keeps for one row of one part. One more before all holds dropout's key.
 */
int64_t network_kept(const struct network *network);

#endif
