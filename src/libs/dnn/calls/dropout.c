/* Dropout. Its reserve space holds the mask, with a byte for each element. */
#include "libs/dnn/calls/simple.h"

int cudnnDropoutGetStatesSize(void *handle, size_t *size)
{
    struct call call = call_start(handle, TASK_put);
    return call_give_size(&call, size, DROPOUT_STATES_SIZE);
}

int cudnnSetDropoutDescriptor(void *descriptor, void *handle, float probability, void *states,
                              size_t size, unsigned long long seed)
{
    struct call call = call_start(handle, TASK_put);
    CALL_REQUIRE(&call, !states || size >= DROPOUT_STATES_SIZE,
                 "the states of dropout are too small");
    CALL_TRY(&call,
             cudnnRestoreDropoutDescriptor(descriptor, handle, probability, states, size, seed));
    if (states)
        CALL_TRY(&call, call_status(task_put((uintptr_t)states, (uint64_t[]){seed, 0},
                                             DROPOUT_STATES_SIZE, call.stream)));
    return call.status;
}

int cudnnDropoutGetReserveSpaceSize(void *descriptor, size_t *size)
{
    struct call call = {0};
    return call_give_size(
        &call, size, tensor_count(call_tensor(&call, TASK_X, descriptor, CALL_NO_DATA, CALL_READ)));
}

static int draw_mask(const struct call *masking, const struct dnn_dropout *dropout)
{
    struct call call = {.stream = masking->stream,
                        .task = {.kind = TASK_bernoulli, .probability = 1 - dropout->probability}};
    const struct tensor *mask = &masking->task.tensors[TASK_T];
    const uint64_t *states = (uint64_t *)dropout->states;
    if (!states || dropout->size < DROPOUT_STATES_SIZE)
        return DNN_BAD("the states of dropout are missing or too small");
    call_array(&call, TASK_Y, *mask, (void *)mask->address, CALL_WRITE);
    call_array(&call, TASK_X, TENSOR(DNN_DATA_INT64, 0, 1), states, CALL_READ);
    call_array(&call, TASK_B, TENSOR(DNN_DATA_INT64, 0, 1), states + 1, CALL_WRITE);
    return call_queue(&call);
}

static int drop(void *handle, void *descriptor, void *x_descriptor, const void *x,
                void *y_descriptor, void *y, void *reserve, size_t size, bool draws)
{
    struct call call = call_start(handle, TASK_pointwise);
    struct dnn_dropout dropout;
    CALL_DESCRIPTOR(&call, STORE_DROPOUT, descriptor, dropout);
    const struct tensor *input = call_tensor(&call, TASK_X, x_descriptor, x, CALL_READ);
    call_alike(&call, call_tensor(&call, TASK_Y, y_descriptor, y, CALL_WRITE), input);
    CALL_REQUIRE(&call, size >= tensor_count(input), "the reserve space is too small");
    call_array(&call, TASK_T, tensor_array(DNN_DATA_BOOLEAN, 0, input->dims, input->rank), reserve,
               CALL_READ);
    if (draws)
        CALL_TRY(&call, draw_mask(&call, &dropout));
    call.task.pointwise = (struct pointwise){.mode = DNN_POINTWISE_BINARY_SELECT,
                                             .x_factor = 1 / (1 - dropout.probability)};
    return call_queue(&call);
}

int cudnnDropoutForward(void *handle, void *descriptor, void *x_descriptor, const void *x,
                        void *y_descriptor, void *y, void *reserve, size_t size)
{
    return drop(handle, descriptor, x_descriptor, x, y_descriptor, y, reserve, size, true);
}

int cudnnDropoutBackward(void *handle, void *descriptor, void *dy_descriptor, const void *dy,
                         void *dx_descriptor, void *dx, void *reserve, size_t size)
{
    return drop(handle, descriptor, dy_descriptor, dy, dx_descriptor, dx, reserve, size, false);
}
