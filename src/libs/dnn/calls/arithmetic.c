/* The older calls that copy, fill, combine and reduce tensors. */
#include "libs/dnn/calls/simple.h"
#include "libs/dnn/compute/job.h"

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

int cudnnSetTensor(void *handle, void *descriptor, void *y, const void *value)
{
    struct call call = call_start(handle, TASK_pointwise);
    struct tensor given =
        TENSOR(call_tensor(&call, TASK_Y, descriptor, y, CALL_WRITE)->type, value, 1);
    struct tensor constant = TENSOR(DNN_DATA_DOUBLE, &call.task.pointwise.coefficient, 1);
    call.task.pointwise.mode = POINTWISE_CONSTANT;
    if (!CALL_REQUIRE(&call, value, "a tensor's new value is a null pointer"))
        map_copy(&constant, &given, BLEND_NONE);
    return call_queue(&call);
}

int cudnnScaleTensor(void *handle, void *descriptor, void *y, const void *alpha)
{
    return cudnnAddTensor(handle, alpha, descriptor, y, &(double){0}, descriptor, y);
}

int cudnnOpTensor(void *handle, void *descriptor, const void *alpha, void *a_descriptor,
                  const void *a, const void *b_factor, void *b_descriptor, const void *b, OUTPUT)
{
    static const int modes[DNN_OP_TENSOR_NOT + 1] = {DNN_POINTWISE_ADD, DNN_POINTWISE_MUL,
                                                     DNN_POINTWISE_MIN, DNN_POINTWISE_MAX,
                                                     DNN_POINTWISE_SQRT};
    struct call call = START(TASK_pointwise, a_descriptor, a);
    const struct tensor *y = &call.task.tensors[TASK_Y];
    struct dnn_operator chosen;
    CALL_DESCRIPTOR(&call, STORE_OPERATOR, descriptor, chosen);
    call_support(&call, chosen.mode != DNN_OP_TENSOR_NOT, "CUDNN_OP_TENSOR_NOT");
    call.task.pointwise = (struct pointwise){
        .mode = modes[chosen.mode], .drops_nan = !chosen.nan, .x_factor = call.task.blend.alpha};
    call.task.blend.alpha = 1;
    if (chosen.mode != DNN_OP_TENSOR_SQRT) {
        call.task.pointwise.b_factor = call_factor(&call, y, b_factor);
        CALL_REQUIRE(&call,
                     tensor_broadcasts(call_tensor(&call, TASK_B, b_descriptor, b, CALL_READ), y),
                     "a tensor's sizes are neither the other's nor 1");
    }
    return queue_broadcast(&call, TASK_X, TASK_Y);
}

static void choose_reduction(struct call *call, void *descriptor)
{
    struct dnn_operator chosen;
    CALL_DESCRIPTOR(call, STORE_REDUCTION, descriptor, chosen);
    call_support(call, !chosen.has_indices && chosen.mode != DNN_REDUCE_TENSOR_MUL_NO_ZEROS,
                 "a reduction that gives indices or leaves out zeros");
    call->task.mode = chosen.mode;
    call->task.pointwise.drops_nan = !chosen.nan;
}

int cudnnGetReductionWorkspaceSize(void *handle, void *descriptor, void *x, void *y, size_t *size)
{
    struct call call = call_start(handle, TASK_reduce);
    choose_reduction(&call, descriptor);
    return call_give_size(&call, size, 0);
}

int cudnnGetReductionIndicesSize(void *handle, void *descriptor, void *x, void *y, size_t *size)
{
    return cudnnGetReductionWorkspaceSize(handle, descriptor, x, y, size);
}

int cudnnReduceTensor(void *handle, void *descriptor, void *indices, size_t index_size,
                      void *workspace, size_t size, const void *alpha, void *x_descriptor,
                      const void *x, OUTPUT)
{
    struct call call = START(TASK_reduce, x_descriptor, x);
    choose_reduction(&call, descriptor);
    return queue_broadcast(&call, TASK_Y, TASK_X);
}
