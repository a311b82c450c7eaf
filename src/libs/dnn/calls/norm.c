/* Batch normalisation, which needs no workspace here. */
#include "libs/dnn/calls/call.h"

/* Gives the shape of the parameters. */
static struct tensor start(struct call *call, int mode, int fusion, void *x_descriptor,
                           const void *x, void *y_descriptor, void *y, void *parameters,
                           double epsilon)
{
    call_support(call, !fusion, "a batch norm that is fused with an activation");
    const struct tensor *input = call_tensor(call, NORM_X, x_descriptor, x, CALL_READ);
    call_alike(call, call_tensor(call, NORM_Y, y_descriptor, y, CALL_WRITE), input);
    struct tensor given = call_shape(call, STORE_TENSOR, parameters), expected = {0};
    CALL_REQUIRE(call, input->rank >= 4, "a batch norm runs on 4 or 5 dimensions");
    CALL_TRY(call, norm_parameters(mode, input, &expected));
    call_alike(call, &given, &expected);
    CALL_REQUIRE(call, epsilon >= 0, "a batch norm's epsilon is negative");
    call->task.norm.epsilon = epsilon;
    return given;
}

/* Two tensors in neighbouring places, which are both there or both absent. */
static void add_pair(struct call *call, int place, struct tensor shape, const void *first,
                     const void *second, unsigned use)
{
    CALL_REQUIRE(call, !first == !second, "a batch norm was given only one of a pair of tensors");
    call_array(call, place, shape, first, use);
    call_array(call, place + 1, shape, second, use);
}

int cudnnBatchNormalizationForwardInference(void *handle, int mode, const void *alpha,
                                            const void *beta, void *x_descriptor, const void *x,
                                            void *y_descriptor, void *y, void *parameters,
                                            const void *scale, const void *bias, const void *mean,
                                            const void *variance, double epsilon)
{
    struct call call = call_start(handle, TASK_norm_forward);
    struct tensor shape =
        start(&call, mode, 0, x_descriptor, x, y_descriptor, y, parameters, epsilon);
    add_pair(&call, NORM_SCALE, shape, scale, bias, CALL_READ);
    add_pair(&call, NORM_MEAN, shape, mean, variance, CALL_READ);
    call.task.blend = call_blend(&call, &shape, alpha, beta);
    return call_queue(&call);
}

int cudnnBatchNormalizationForwardTrainingEx(void *handle, int mode, int fusion, const void *alpha,
                                             const void *beta, void *x_descriptor, const void *x,
                                             void *z_descriptor, const void *z, void *y_descriptor,
                                             void *y, void *parameters, const void *scale,
                                             const void *bias, double momentum, void *mean,
                                             void *variance, double epsilon, void *saved_mean,
                                             void *saved_inverse, void *activation, void *workspace,
                                             size_t size, void *reserve, size_t reserve_size)
{
    struct call call = call_start(handle, TASK_norm_forward);
    struct tensor shape =
        start(&call, mode, fusion, x_descriptor, x, y_descriptor, y, parameters, epsilon);
    add_pair(&call, NORM_SCALE, shape, scale, bias, CALL_READ);
    add_pair(&call, NORM_MEAN, shape, mean, variance, CALL_WRITE | CALL_OPTIONAL);
    add_pair(&call, NORM_SAVED_MEAN, shape, saved_mean, saved_inverse, CALL_WRITE | CALL_OPTIONAL);
    call.task.mode = true;
    call.task.norm.momentum = momentum;
    call.task.blend = call_blend(&call, &shape, alpha, beta);
    return call_queue(&call);
}

int cudnnBatchNormalizationForwardTraining(void *handle, int mode, const void *alpha,
                                           const void *beta, void *x_descriptor, const void *x,
                                           void *y_descriptor, void *y, void *parameters,
                                           const void *scale, const void *bias, double momentum,
                                           void *mean, void *variance, double epsilon,
                                           void *saved_mean, void *saved_inverse)
{
    return cudnnBatchNormalizationForwardTrainingEx(
        handle, mode, 0, alpha, beta, x_descriptor, x, NULL, NULL, y_descriptor, y, parameters,
        scale, bias, momentum, mean, variance, epsilon, saved_mean, saved_inverse, NULL, NULL, 0,
        NULL, 0);
}

int cudnnBatchNormalizationBackwardEx(
    void *handle, int mode, int fusion, const void *alpha, const void *beta,
    const void *parameter_alpha, const void *parameter_beta, void *x_descriptor, const void *x,
    void *y_descriptor, const void *y, void *dy_descriptor, const void *dy, void *dz_descriptor,
    void *dz, void *dx_descriptor, void *dx, void *parameters, const void *scale, const void *bias,
    void *dscale, void *dbias, double epsilon, const void *saved_mean, const void *saved_inverse,
    void *activation, void *workspace, size_t size, void *reserve, size_t reserve_size)
{
    struct call call = call_start(handle, TASK_norm_backward);
    struct tensor shape =
        start(&call, mode, fusion, x_descriptor, x, dx_descriptor, dx, parameters, epsilon);
    call_alike(&call, call_tensor(&call, NORM_DY, dy_descriptor, dy, CALL_READ),
               &call.task.tensors[NORM_X]);
    call_array(&call, NORM_SCALE, shape, scale, CALL_READ);
    add_pair(&call, NORM_DSCALE, shape, dscale, dbias, CALL_WRITE);
    add_pair(&call, NORM_SAVED_MEAN, shape, saved_mean, saved_inverse, CALL_OPTIONAL);
    call.task.blend = call_blend(&call, &shape, alpha, beta);
    call.task.second_blend = call_blend(&call, &shape, parameter_alpha, parameter_beta);
    return call_queue(&call);
}

int cudnnBatchNormalizationBackward(void *handle, int mode, const void *alpha, const void *beta,
                                    const void *parameter_alpha, const void *parameter_beta,
                                    void *x_descriptor, const void *x, void *dy_descriptor,
                                    const void *dy, void *dx_descriptor, void *dx, void *parameters,
                                    const void *scale, void *dscale, void *dbias, double epsilon,
                                    const void *saved_mean, const void *saved_inverse)
{
    return cudnnBatchNormalizationBackwardEx(
        handle, mode, 0, alpha, beta, parameter_alpha, parameter_beta, x_descriptor, x, NULL, NULL,
        dy_descriptor, dy, NULL, NULL, dx_descriptor, dx, parameters, scale, NULL, dscale, dbias,
        epsilon, saved_mean, saved_inverse, NULL, NULL, 0, NULL, 0);
}

int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void *handle, int mode, int fusion,
                                                         void *activation, void *x, size_t *size)
{
    struct call call = call_start(handle, TASK_norm_forward);
    struct tensor parameters;
    call_support(&call, !fusion, "a batch norm that is fused with an activation");
    const struct tensor *input = call_tensor(&call, NORM_X, x, CALL_NO_DATA, CALL_READ);
    CALL_TRY(&call, norm_parameters(mode, input, &parameters));
    return call_give_size(&call, size, 0);
}

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void *handle, int mode, int fusion,
                                                             void *x, void *z, void *y,
                                                             void *parameters, void *activation,
                                                             size_t *size)
{
    return cudnnGetBatchNormalizationTrainingExReserveSpaceSize(handle, mode, fusion, activation, x,
                                                                size);
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void *handle, int mode, int fusion, void *x,
                                                      void *y, void *dy, void *dz, void *dx,
                                                      void *parameters, void *activation,
                                                      size_t *size)
{
    return cudnnGetBatchNormalizationTrainingExReserveSpaceSize(handle, mode, fusion, activation, x,
                                                                size);
}
