/* The older calls for convolutions. Every algorithm is the same one, and needs no workspace. */
#include "libs/dnn/calls/call.h"

struct operands {
    const void *convolution, *x_descriptor, *w_descriptor, *y_descriptor;
    const void *x, *w, *y;
};

static const int algorithm_counts[] = {[CONV_Y] = 8, [CONV_X] = 6, [CONV_W] = 7};

static struct call start(void *handle, int output, int algorithm, struct operands given)
{
    struct call call = call_start(handle, TASK_convolve);
    struct dnn_convolution convolution;
    CALL_DESCRIPTOR(&call, STORE_CONVOLUTION, given.convolution, convolution);
    const struct tensor *x =
        call_tensor(&call, CONV_X, given.x_descriptor, given.x, output == CONV_X);
    const struct tensor *w =
        call_tensor(&call, CONV_W, given.w_descriptor, given.w, CALL_FILTER | (output == CONV_W));
    const struct tensor *y =
        call_tensor(&call, CONV_Y, given.y_descriptor, given.y, output == CONV_Y);
    struct tensor expected = {0};
    CALL_TRY(&call,
             convolution_output(&convolution.window, x, w, convolution.more_groups + 1, &expected));
    call_alike(&call, y, &expected);
    CALL_REQUIRE(&call, w->type == x->type, "a filter's type is not its input's");
    CALL_REQUIRE(&call, algorithm >= 0 && algorithm < algorithm_counts[output],
                 "%d is no algorithm", algorithm);
    call.task.mode = output;
    call.task.sliding.window = convolution.window;
    call.task.sliding.flips = convolution.mode == DNN_CONVOLUTION;
    return call;
}

static int convolve(void *handle, int output, int algorithm, const void *alpha, const void *beta,
                    struct operands given)
{
    struct call call = start(handle, output, algorithm, given);
    call.task.blend = call_blend(&call, &call.task.tensors[CONV_X], alpha, beta);
    return call_queue(&call);
}

int cudnnConvolutionForward(void *handle, const void *alpha, void *x_descriptor, const void *x,
                            void *w_descriptor, const void *w, void *convolution, int algorithm,
                            void *workspace, size_t size, const void *beta, void *y_descriptor,
                            void *y)
{
    return convolve(
        handle, CONV_Y, algorithm, alpha, beta,
        (struct operands){convolution, x_descriptor, w_descriptor, y_descriptor, x, w, y});
}

int cudnnConvolutionBackwardData(void *handle, const void *alpha, void *w_descriptor, const void *w,
                                 void *y_descriptor, const void *y, void *convolution,
                                 int algorithm, void *workspace, size_t size, const void *beta,
                                 void *x_descriptor, void *x)
{
    return convolve(
        handle, CONV_X, algorithm, alpha, beta,
        (struct operands){convolution, x_descriptor, w_descriptor, y_descriptor, x, w, y});
}

int cudnnConvolutionBackwardFilter(void *handle, const void *alpha, void *x_descriptor,
                                   const void *x, void *y_descriptor, const void *y,
                                   void *convolution, int algorithm, void *workspace, size_t size,
                                   const void *beta, void *w_descriptor, void *w)
{
    return convolve(
        handle, CONV_W, algorithm, alpha, beta,
        (struct operands){convolution, x_descriptor, w_descriptor, y_descriptor, x, w, y});
}

int cudnnConvolutionBiasActivationForward(void *handle, const void *alpha, void *x_descriptor,
                                          const void *x, void *w_descriptor, const void *w,
                                          void *convolution, int algorithm, void *workspace,
                                          size_t size, const void *z_factor, void *z_descriptor,
                                          const void *z, void *bias_descriptor, const void *bias,
                                          void *activation_descriptor, void *y_descriptor, void *y)
{
    struct call call =
        start(handle, CONV_Y, algorithm,
              (struct operands){convolution, x_descriptor, w_descriptor, y_descriptor, x, w, y});
    const struct tensor *output = &call.task.tensors[CONV_Y];
    struct dnn_activation activation;
    CALL_DESCRIPTOR(&call, STORE_ACTIVATION, activation_descriptor, activation);
    call.task.blend.alpha = call_factor(&call, output, alpha);
    call.task.sliding.z_factor = call_factor(&call, output, z_factor);
    call.task.sliding.has_relu = activation.mode == DNN_ACTIVATION_RELU;
    call.task.sliding.drops_nan = !activation.nan;
    if (call.task.sliding.z_factor != 0)
        call_alike(&call, call_tensor(&call, CONV_Z, z_descriptor, z, CALL_READ), output);
    const struct tensor *added = call_tensor(&call, CONV_BIAS, bias_descriptor, bias, CALL_READ);
    CALL_REQUIRE(&call, tensor_broadcasts(added, output), "a bias does not fit the output");
    call_support(&call, call.task.sliding.has_relu || activation.mode == DNN_ACTIVATION_IDENTITY,
                 "this activation after a convolution");
    return call_queue(&call);
}

static struct call query(void *handle, int output, int algorithm, void *convolution, void *x,
                         void *w, void *y)
{
    return start(handle, output, algorithm,
                 (struct operands){convolution, x, w, y, CALL_NO_DATA, CALL_NO_DATA, CALL_NO_DATA});
}

static int give_workspace(struct call call, size_t *size)
{
    return call_give_size(&call, size, 0);
}

/* Algorithm 1 is deterministic in NVIDIA's library too, and is what callers fall back on. */
static int give_algorithms(struct call call, void *convolution, int room, int *count,
                           struct dnn_performance *results)
{
    int math = 0;
    CALL_REQUIRE(&call, room > 0 && count && results, "there is no room for an algorithm");
    if (CALL_TRY(&call, cudnnGetConvolutionMathType(convolution, &math)))
        return call.status;
    *results =
        (struct dnn_performance){.algorithm = 1, .determinism = DNN_DETERMINISTIC, .math = math};
    *count = 1;
    return 0;
}

static int give_count(void *handle, int output, int *count)
{
    struct call call = call_start(handle, TASK_convolve);
    if (!CALL_REQUIRE(&call, count, "there is no place for the count"))
        DNN_GIVE(count, algorithm_counts[output]);
    return call.status;
}

/* The three directions take their descriptors in orders of their own. */
// NOLINTBEGIN(bugprone-macro-parentheses): declarations
#define QUERIES(Name, output, a, b, c)                                                             \
    int cudnnGetConvolution##Name##AlgorithmMaxCount(void *handle, int *count)                     \
    {                                                                                              \
        return give_count(handle, output, count);                                                  \
    }                                                                                              \
    int cudnnGetConvolution##Name##WorkspaceSize(                                                  \
        void *handle, void *a, void *b, void *convolution, void *c, int algorithm, size_t *size)   \
    {                                                                                              \
        return give_workspace(query(handle, output, algorithm, convolution, x, w, y), size);       \
    }                                                                                              \
    int cudnnGetConvolution##Name##Algorithm_v7(void *handle, void *a, void *b, void *convolution, \
                                                void *c, int room, int *count,                     \
                                                struct dnn_performance *results)                   \
    {                                                                                              \
        return give_algorithms(query(handle, output, 0, convolution, x, w, y), convolution, room,  \
                               count, results);                                                    \
    }                                                                                              \
    int cudnnFindConvolution##Name##Algorithm(void *handle, void *a, void *b, void *convolution,   \
                                              void *c, int room, int *count,                       \
                                              struct dnn_performance *results)                     \
    {                                                                                              \
        return cudnnGetConvolution##Name##Algorithm_v7(handle, a, b, convolution, c, room, count,  \
                                                       results);                                   \
    }                                                                                              \
    int cudnnFindConvolution##Name##AlgorithmEx(                                                   \
        void *handle, void *a, const void *a##_data, void *b, const void *b##_data,                \
        void *convolution, void *c, void *c##_data, int room, int *count,                          \
        struct dnn_performance *results, void *workspace, size_t size)                             \
    {                                                                                              \
        return cudnnGetConvolution##Name##Algorithm_v7(handle, a, b, convolution, c, room, count,  \
                                                       results);                                   \
    }
// NOLINTEND(bugprone-macro-parentheses)

QUERIES(Forward, CONV_Y, x, w, y)
QUERIES(BackwardData, CONV_X, w, y, x)
QUERIES(BackwardFilter, CONV_W, x, y, w)
