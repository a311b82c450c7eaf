#include "libs/dnn/compute/network.h"

int64_t network_inputs(const struct network *network, int64_t part)
{
    return part < network->directions ? network->inputs : network->directions * network->projected;
}

static int64_t projection_size(const struct network *network)
{
    return network->projected < network->hidden ? network->projected * network->hidden : 0;
}

static int64_t matrices_before(const struct network *network, int64_t part)
{
    int64_t first = part < network->directions ? part : network->directions;
    int64_t columns = first * network->inputs + (part - first) * network_inputs(network, part) +
                      part * network->projected;
    return columns * network->gates * network->hidden + part * projection_size(network);
}

static int64_t biases_before(const struct network *network, int64_t part)
{
    int64_t each = network->bias == DNN_RNN_DOUBLE_BIAS ? 2 : network->bias != 0;
    return matrices_before(network, network->layers * network->directions) +
           part * each * network->gates * network->hidden;
}

int64_t network_weights(const struct network *network)
{
    return biases_before(network, network->layers * network->directions);
}

int64_t network_offset(const struct network *network, int64_t part, enum network_array array)
{
    int64_t rows = network->gates * network->hidden, w = matrices_before(network, part);
    int64_t r = w + rows * network_inputs(network, part), biases = biases_before(network, part);
    bool has_both = network->bias == DNN_RNN_DOUBLE_BIAS;
    const int64_t offsets[] = {
        [NETWORK_W] = w,
        [NETWORK_R] = r,
        [NETWORK_PROJECTION] = projection_size(network) ? r + rows * network->projected : -1,
        [NETWORK_W_BIAS] = has_both || network->bias == DNN_RNN_SINGLE_INP_BIAS ? biases : -1,
        [NETWORK_R_BIAS] = has_both                                   ? biases + rows
                           : network->bias == DNN_RNN_SINGLE_REC_BIAS ? biases
                                                                      : -1,
    };
    return offsets[array];
}

/* The gates, the cell, the output, and for a projection its input and its output's gradient. */
int64_t network_kept(const struct network *network)
{
    return (network->gates + (network->gates > 1)) * network->hidden + network->projected +
           (projection_size(network) ? network->hidden + network->projected : 0);
}
