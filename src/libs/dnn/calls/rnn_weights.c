/* The weights of a recurrent network. */
#include "base/saturate.h"
#include "libs/dnn/calls/rnn.h"

struct dnn_rnn rnn_read(struct call *call, void *descriptor)
{
    static const int gates[] = {
        [DNN_RNN_RELU] = 1, [DNN_RNN_TANH] = 1, [DNN_LSTM] = 4, [DNN_GRU] = 3};
    struct dnn_rnn rnn;
    CALL_DESCRIPTOR(call, STORE_RNN, descriptor, rnn);
    call_support(call, !rnn.skips_input, "a recurrent network without a matrix for its input");
    uint64_t columns = (uint64_t)rnn.inputs + 4 * (uint64_t)rnn.hidden;
    call_support(call,
                 size_multiply(size_multiply(columns, rnn.hidden), rnn.layers) <
                     TENSOR_ELEMENTS_MAX / 8,
                 "so large a network");
    if (!call->status)
        call->task.rnn.network =
            (struct network){rnn.cell,   rnn.bias,      gates[rnn.cell], rnn.inputs,
                             rnn.hidden, rnn.projected, rnn.layers,      1 + rnn.is_bidirectional};
    return rnn;
}

void rnn_add_weights(struct call *call, int type, size_t size, const void *weights, unsigned use)
{
    int64_t count = network_weights(&call->task.rnn.network);
    CALL_REQUIRE(call, size / tensor_type_size(type) >= (uint64_t)count,
                 "the weight space is too small");
    call_array(call, RNN_WEIGHTS, TENSOR(type, 0, count), weights, use);
}

int cudnnGetRNNWeightSpaceSize(void *handle, void *descriptor, size_t *size)
{
    struct call call = call_start(handle, TASK_rnn_forward);
    int type = rnn_read(&call, descriptor).type;
    return call_give_size(&call, size,
                          network_weights(&call.task.rnn.network) * tensor_type_size(type));
}

/* One gate's share of an array. What the network lacks has no dimensions, and a null address. */
static int give_array(struct tensor shape, int64_t offset, int64_t gate, void *descriptor,
                      void **address)
{
    uint64_t at =
        shape.address + (offset + gate * tensor_count(&shape)) * tensor_type_size(shape.type);
    DNN_GIVE(address, offset < 0 ? NULL : (void *)at);
    shape.address = 0;
    shape.rank = offset < 0 ? 0 : shape.rank;
    return descriptor ? store_write(STORE_TENSOR, descriptor, &shape, sizeof shape) : 0;
}

/* The ids are those of the input's gates, then of the recurrent ones, and last of the projection.
 */
int cudnnGetRNNWeightParams(void *handle, void *descriptor, int part, size_t size,
                            const void *weights, int id, void *matrix, void **matrix_address,
                            void *bias, void **bias_address)
{
    struct call call = call_start(handle, TASK_rnn_forward);
    const struct network *network = &call.task.rnn.network;
    int type = rnn_read(&call, descriptor).type;
    CALL_REQUIRE(&call, size / tensor_type_size(type) >= (uint64_t)network_weights(network),
                 "the weight space is too small");
    CALL_REQUIRE(&call,
                 part >= 0 && part < network->layers * network->directions && id >= 0 &&
                     id < 2 * network->gates + (network->cell == DNN_LSTM),
                 "a recurrent network has no layer %d, or no matrix %d", part, id);
    if (call.status)
        return call.status;
    enum network_array array = id / network->gates;
    bool projects = array == NETWORK_PROJECTION;
    int64_t rows = projects ? network->projected : network->hidden, gate = id % network->gates;
    const int64_t columns[] = {network_inputs(network, part), network->projected, network->hidden};
    CALL_TRY(&call, give_array(TENSOR(type, weights, 1, rows, columns[array]),
                               network_offset(network, part, array), gate, matrix, matrix_address));
    return CALL_TRY(
        &call, give_array(TENSOR(type, weights, 1, rows, 1),
                          projects ? -1 : network_offset(network, part, NETWORK_W_BIAS + array),
                          gate, bias, bias_address));
}

/* Only NVIDIA's persistent kernels need building. */
int cudnnBuildRNNDynamic(void *handle, void *descriptor, int batch)
{
    struct call call = call_start(handle, TASK_rnn_forward);
    rnn_read(&call, descriptor);
    return call.status;
}
