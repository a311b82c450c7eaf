/* The simple layers of the older interface: copies, biases, activations, softmax and pools. */
#include <math.h>

#include "libs/dnn/calls/call.h"

/* The arguments with which all of these end. */
#define OUTPUT const void *beta, void *out_descriptor, void *out
#define START(kind, in_descriptor, in)                                                             \
    start(handle, kind, alpha, in_descriptor, in, beta, out_descriptor, out)

static struct call start(void *handle, enum task_kind kind, const void *alpha, void *in_descriptor,
                         const void *in, OUTPUT)
{
    struct call call = call_start(handle, kind);
    call_tensor(&call, TASK_X, in_descriptor, in, CALL_READ);
    call.task.blend =
        call_blend(&call, call_tensor(&call, TASK_Y, out_descriptor, out, CALL_WRITE), alpha, beta);
    call.task.pointwise =
        (struct pointwise){.mode = DNN_POINTWISE_IDENTITY, .x_factor = 1, .b_factor = 1};
    return call;
}

static int queue_broadcast(struct call *call, int small, int large)
{
    CALL_REQUIRE(call, tensor_broadcasts(&call->task.tensors[small], &call->task.tensors[large]),
                 "a tensor's sizes are neither the other's nor 1");
    return call_queue(call);
}

int cudnnAddTensor(void *handle, const void *alpha, void *x_descriptor, const void *x, OUTPUT)
{
    struct call call = START(TASK_pointwise, x_descriptor, x);
    return queue_broadcast(&call, TASK_X, TASK_Y);
}

int cudnnTransformTensor(void *handle, const void *alpha, void *x_descriptor, const void *x, OUTPUT)
{
    struct call call = START(TASK_pointwise, x_descriptor, x);
    CALL_REQUIRE(&call, tensor_has_shape(&call.task.tensors[TASK_X], &call.task.tensors[TASK_Y]),
                 "a copy has other sizes than its source");
    return call_queue(&call);
}

int cudnnConvolutionBackwardBias(void *handle, const void *alpha, void *dy_descriptor,
                                 const void *dy, OUTPUT)
{
    struct call call = START(TASK_reduce, dy_descriptor, dy);
    call.task.mode = DNN_REDUCE_TENSOR_ADD;
    return queue_broadcast(&call, TASK_Y, TASK_X);
}

/* Checks that X, and B if it is there, are like Y. */
static int queue_alike(struct call *call)
{
    for (int i = TASK_X; i <= TASK_B; i++)
        call_alike(call, &call->task.tensors[i], &call->task.tensors[TASK_Y]);
    return call_queue(call);
}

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
