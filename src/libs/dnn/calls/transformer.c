/* The calls of spatial transformers. */
#include "libs/dnn/calls/call.h"

/* The shape of the sampled output, which the descriptor holds. */
static struct tensor read_output(struct call *call, void *transformer)
{
    struct tensor output;
    CALL_DESCRIPTOR(call, STORE_TRANSFORMER, transformer, output);
    call_support(call, tensor_type_is_real(output.type), "a spatial transformer of integers");
    return output;
}

static struct tensor grid_of(const struct tensor *output)
{
    return TENSOR(output->type, 0, output->dims[0], output->dims[2], output->dims[3], 2);
}

static int make_grid(void *handle, void *transformer, const void *matrices, const void *grid,
                     bool is_backward)
{
    struct call call = call_start(handle, TASK_grid);
    struct tensor output = read_output(&call, transformer);
    call_array(&call, TASK_X, TENSOR(output.type, 0, output.dims[0], 2, 3), matrices, is_backward);
    call_array(&call, TASK_Y, grid_of(&output), grid, !is_backward);
    call.task.is_backward = is_backward;
    return call_queue(&call);
}

int cudnnSpatialTfGridGeneratorForward(void *handle, void *transformer, const void *matrices,
                                       void *grid)
{
    return make_grid(handle, transformer, matrices, grid, false);
}

int cudnnSpatialTfGridGeneratorBackward(void *handle, void *transformer, const void *grid,
                                        void *matrices)
{
    return make_grid(handle, transformer, matrices, grid, true);
}

static void add_images(struct call *call, void *transformer, void *x_descriptor, const void *x,
                       void *y_descriptor, const void *y, const void *grid)
{
    struct tensor output = read_output(call, transformer);
    const struct tensor *input = call_tensor(call, SAMPLE_X, x_descriptor, x, CALL_READ);
    call_alike(call, call_tensor(call, SAMPLE_Y, y_descriptor, y, !call->task.is_backward),
               &output);
    struct tensor expected =
        TENSOR(output.type, 0, output.dims[0], output.dims[1], input->dims[2], input->dims[3]);
    call_alike(call, input, &expected);
    call_array(call, SAMPLE_GRID, grid_of(&output), grid, CALL_READ);
}

int cudnnSpatialTfSamplerForward(void *handle, void *transformer, const void *alpha,
                                 void *x_descriptor, const void *x, const void *grid,
                                 const void *beta, void *y_descriptor, void *y)
{
    struct call call = call_start(handle, TASK_sample);
    add_images(&call, transformer, x_descriptor, x, y_descriptor, y, grid);
    call.task.blend = call_blend(&call, &call.task.tensors[SAMPLE_X], alpha, beta);
    return call_queue(&call);
}

int cudnnSpatialTfSamplerBackward(void *handle, void *transformer, const void *alpha,
                                  void *x_descriptor, const void *x, const void *beta,
                                  void *dx_descriptor, void *dx, const void *grid_alpha,
                                  void *dy_descriptor, const void *dy, const void *grid,
                                  const void *grid_beta, void *dgrid)
{
    struct call call = call_start(handle, TASK_sample);
    const struct tensor *input = &call.task.tensors[SAMPLE_X];
    call.task.is_backward = true;
    add_images(&call, transformer, x_descriptor, x, dy_descriptor, dy, grid);
    call_alike(&call, call_tensor(&call, SAMPLE_DX, dx_descriptor, dx, CALL_WRITE), input);
    call_array(&call, SAMPLE_DGRID, call.task.tensors[SAMPLE_GRID], dgrid, CALL_WRITE);
    call.task.blend = call_blend(&call, input, alpha, beta);
    call.task.second_blend = call_blend(&call, input, grid_alpha, grid_beta);
    return call_queue(&call);
}
