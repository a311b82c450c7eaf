/* The simple layers of the older interface: activations, softmax, local norms and pools. */
#include <math.h>

#include "libs/dnn/calls/simple.h"

static int activate(struct call *call, void *descriptor, bool is_backward)
{
    static const int modes[][2] = {
        [DNN_ACTIVATION_SIGMOID] = {DNN_POINTWISE_SIGMOID_FWD, POINTWISE_SIGMOID_FROM_OUTPUT},
        [DNN_ACTIVATION_RELU] = {DNN_POINTWISE_RELU_FWD, DNN_POINTWISE_RELU_BWD},
        [DNN_ACTIVATION_TANH] = {DNN_POINTWISE_TANH_FWD, POINTWISE_TANH_FROM_OUTPUT},
        [DNN_ACTIVATION_CLIPPED_RELU] = {DNN_POINTWISE_RELU_FWD, DNN_POINTWISE_RELU_BWD},
        [DNN_ACTIVATION_ELU] = {DNN_POINTWISE_ELU_FWD, DNN_POINTWISE_ELU_BWD},
        [DNN_ACTIVATION_SWISH] = {DNN_POINTWISE_SWISH_FWD, DNN_POINTWISE_SWISH_BWD},
    };
    struct dnn_activation activation;
    CALL_DESCRIPTOR(call, STORE_ACTIVATION, descriptor, activation);
    CALL_REQUIRE(call, activation.mode != DNN_ACTIVATION_IDENTITY,
                 "the identity is an activation only after a convolution");
    struct pointwise *pointwise = &call->task.pointwise;
    pointwise->mode = modes[activation.mode][is_backward];
    pointwise->drops_nan = !activation.nan;
    pointwise->upper = activation.mode == DNN_ACTIVATION_CLIPPED_RELU ? activation.limit : INFINITY;
    pointwise->coefficient =
        activation.mode == DNN_ACTIVATION_SWISH ? activation.swish_beta : activation.limit;
    return queue_alike(call);
}

int cudnnActivationForward(void *handle, void *activation, const void *alpha, void *x_descriptor,
                           const void *x, OUTPUT)
{
    struct call call = START(TASK_pointwise, x_descriptor, x);
    return activate(&call, activation, false);
}

/* Callers that work in place have lost the input, so the output is used wherever it will do. */
int cudnnActivationBackward(void *handle, void *activation, const void *alpha, void *y_descriptor,
                            const void *y, void *dy_descriptor, const void *dy, void *x_descriptor,
                            const void *x, OUTPUT)
{
    int mode = 0;
    cudnnGetActivationDescriptor(activation, &mode, NULL, NULL);
    bool needs_input = mode == DNN_ACTIVATION_ELU || mode == DNN_ACTIVATION_SWISH ||
                       mode == DNN_ACTIVATION_CLIPPED_RELU;
    struct call call =
        START(TASK_pointwise, needs_input ? x_descriptor : y_descriptor, needs_input ? x : y);
    call_tensor(&call, TASK_B, dy_descriptor, dy, CALL_READ);
    return activate(&call, activation, true);
}

static int softmax(struct call *call, int algorithm, int mode)
{
    CALL_REQUIRE(
        call, (unsigned)algorithm <= DNN_SOFTMAX_LOG && (unsigned)mode <= DNN_SOFTMAX_MODE_CHANNEL,
        "a softmax's algorithm or mode is out of range");
    call->task.mode = mode | (algorithm & DNN_SOFTMAX_LOG);
    return queue_alike(call);
}

int cudnnSoftmaxForward(void *handle, int algorithm, int mode, const void *alpha,
                        void *x_descriptor, const void *x, OUTPUT)
{
    struct call call = START(TASK_softmax, x_descriptor, x);
    return softmax(&call, algorithm, mode);
}

int cudnnSoftmaxBackward(void *handle, int algorithm, int mode, const void *alpha,
                         void *y_descriptor, const void *y, void *dy_descriptor, const void *dy,
                         OUTPUT)
{
    struct call call = START(TASK_softmax, dy_descriptor, dy);
    call_tensor(&call, TASK_B, y_descriptor, y, CALL_READ);
    call.task.is_backward = true;
    return softmax(&call, algorithm, mode);
}

static int normalize(struct call *call, void *descriptor, int mode)
{
    CALL_DESCRIPTOR(call, STORE_LRN, descriptor, call->task.lrn);
    CALL_REQUIRE(call, !mode && call->task.tensors[TASK_X].rank >= 3,
                 "a local norm goes across the channels of pictures");
    return queue_alike(call);
}

int cudnnLRNCrossChannelForward(void *handle, void *lrn, int mode, const void *alpha,
                                void *x_descriptor, const void *x, OUTPUT)
{
    struct call call = START(TASK_lrn, x_descriptor, x);
    return normalize(&call, lrn, mode);
}

int cudnnLRNCrossChannelBackward(void *handle, void *lrn, int mode, const void *alpha,
                                 void *y_descriptor, const void *y, void *dy_descriptor,
                                 const void *dy, void *x_descriptor, const void *x, OUTPUT)
{
    struct call call = START(TASK_lrn, x_descriptor, x);
    call_tensor(&call, TASK_B, dy_descriptor, dy, CALL_READ);
    call.task.is_backward = true;
    return normalize(&call, lrn, mode);
}

static int pool(struct call *call, void *descriptor, const struct tensor *x, const struct tensor *y)
{
    struct dnn_pooling pooling;
    struct tensor expected = {0};
    CALL_DESCRIPTOR(call, STORE_POOLING, descriptor, pooling);
    CALL_TRY(call, pooling_output(&pooling.window, x, &expected));
    /* Callers that round the output's size up give one more place, which still starts in the input.
     */
    for (int i = 0; !call->status && i < pooling.window.rank; i++)
        if ((y->dims[i + 2] - 1) * pooling.window.stride[i] <
            x->dims[i + 2] + pooling.window.before[i])
            expected.dims[i + 2] = y->dims[i + 2];
    call_alike(call, y, &expected);
    struct tensor taps = tensor_array(0, 0, pooling.window.size, pooling.window.rank);
    call_support(call, tensor_count(&taps) <= INT32_MAX, "so large a pool");
    call->task.mode = pooling.mode;
    call->task.sliding.window = pooling.window;
    call->task.sliding.drops_nan = !pooling.nan;
    return call_queue(call);
}

int cudnnPoolingForward(void *handle, void *pooling, const void *alpha, void *x_descriptor,
                        const void *x, OUTPUT)
{
    struct call call = START(TASK_pool, x_descriptor, x);
    return pool(&call, pooling, &call.task.tensors[POOL_X], &call.task.tensors[POOL_Y]);
}

/* An average needs no input. */
int cudnnPoolingBackward(void *handle, void *pooling, const void *alpha, void *y_descriptor,
                         const void *y, void *dy_descriptor, const void *dy, void *x_descriptor,
                         const void *x, OUTPUT)
{
    struct call call = call_start(handle, TASK_pool);
    struct dnn_pooling pool_of;
    CALL_DESCRIPTOR(&call, STORE_POOLING, pooling, pool_of);
    const struct tensor *dx = call_tensor(&call, POOL_DX, out_descriptor, out, CALL_WRITE);
    if (pool_of.mode == DNN_POOLING_MAX || pool_of.mode == DNN_POOLING_MAX_DETERMINISTIC)
        call_alike(&call, call_tensor(&call, POOL_X, x_descriptor, x, CALL_READ), dx);
    else
        call_tensor(&call, POOL_X, out_descriptor, out, CALL_READ);
    call.task.blend = call_blend(&call, dx, alpha, beta);
    call.task.is_backward = true;
    return pool(&call, pooling, dx, call_tensor(&call, POOL_DY, dy_descriptor, dy, CALL_READ));
}
