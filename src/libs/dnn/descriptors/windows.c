/* The descriptors of convolutions and pools, and the shapes of their outputs. */
#include "libs/dnn/descriptors/kinds.h"

STORE_CALLS(Convolution, STORE_CONVOLUTION)
STORE_CALLS(Pooling, STORE_POOLING)

int pooling_output(const struct window *window, const struct tensor *x, struct tensor *y)
{
    *y = *x;
    if (!window_is_valid(window) || x->rank != window->rank + 2)
        return DNN_BAD("a window has not been set, or has other dimensions than its input");
    for (int i = 0; i < window->rank; i++)
        if (!(y->dims[i + 2] = window_places(window, i, x->dims[i + 2])))
            return DNN_BAD("a window is larger than its padded input");
    return 0;
}

int convolution_output(struct window *window, const struct tensor *x, const struct tensor *w,
                       int64_t groups, struct tensor *y)
{
    for (int i = 0; i < 3; i++)
        window->size[i] = w->dims[i + 2];
    int status = pooling_output(window, x, y);
    if (!status && (w->rank != x->rank || groups < 1 || x->dims[1] != w->dims[1] * groups ||
                    w->dims[0] % groups))
        status = DNN_BAD("a filter's dimensions or channels do not fit its input and groups");
    y->dims[1] = w->dims[0];
    return status;
}

/* A null list stands for ones. */
static int set_window(struct window *window, int rank, const int *size, const int *padding,
                      const int *stride, const int *dilation)
{
    if (rank > 3)
        return DNN_FAIL(NOT_SUPPORTED, "a window has more than 3 dimensions");
    *window = (struct window){.rank = rank};
    for (int i = 0; i < rank; i++) {
        window->size[i] = size ? size[i] : 1;
        window->before[i] = window->after[i] = padding[i];
        window->stride[i] = stride[i];
        window->dilation[i] = dilation ? dilation[i] : 1;
    }
    return window_is_valid(window)
               ? 0
               : DNN_BAD("a window's size, padding, stride or dilation is out of range");
}

#define PEEK(handle, convolution)                                                                  \
    store_peek(STORE_CONVOLUTION, handle, &(convolution), sizeof(convolution))
#define WRITE(handle, convolution)                                                                 \
    store_write(STORE_CONVOLUTION, handle, &(convolution), sizeof(convolution))

int cudnnSetConvolutionNdDescriptor(void *handle, int rank, const int *padding, const int *stride,
                                    const int *dilation, int mode, int type)
{
    if (!padding || !stride || !dilation || (unsigned)mode > DNN_CROSS_CORRELATION ||
        !tensor_type_size(type))
        return DNN_BAD("a convolution's lists, mode or type are missing or out of range");
    struct dnn_convolution convolution;
    int status = PEEK(handle, convolution);
    if (!status)
        status = set_window(&convolution.window, rank, NULL, padding, stride, dilation);
    convolution.mode = mode;
    convolution.type = type;
    return status ? status : WRITE(handle, convolution);
}

int cudnnSetConvolution2dDescriptor(void *handle, int pad_h, int pad_w, int u, int v,
                                    int dilation_h, int dilation_w, int mode, int type)
{
    return cudnnSetConvolutionNdDescriptor(handle, 2, (int[]){pad_h, pad_w}, (int[]){u, v},
                                           (int[]){dilation_h, dilation_w}, mode, type);
}

int cudnnSetConvolutionGroupCount(void *handle, int groups)
{
    if (groups < 1)
        return DNN_BAD("a convolution has at least one group");
    struct dnn_convolution convolution;
    int status = PEEK(handle, convolution);
    convolution.more_groups = groups - 1;
    return status ? status : WRITE(handle, convolution);
}

int cudnnSetConvolutionMathType(void *handle, int math)
{
    struct dnn_convolution convolution;
    int status = (unsigned)math > DNN_FMA_MATH ? DNN_BAD("%d is no math type", math)
                                               : PEEK(handle, convolution);
    convolution.math = math;
    return status ? status : WRITE(handle, convolution);
}

int cudnnGetConvolutionGroupCount(void *handle, int *groups)
{
    struct dnn_convolution convolution;
    int status = PEEK(handle, convolution);
    DNN_GIVE(groups, convolution.more_groups + 1);
    return status;
}

int cudnnGetConvolutionMathType(void *handle, int *math)
{
    struct dnn_convolution convolution;
    int status = PEEK(handle, convolution);
    DNN_GIVE(math, convolution.math);
    return status;
}

int cudnnGetConvolutionNdDescriptor(void *handle, int room, int *rank, int *padding, int *stride,
                                    int *dilation, int *mode, int *type)
{
    struct dnn_convolution convolution;
    int status = PEEK(handle, convolution);
    const struct window *window = &convolution.window;
    DNN_GIVE(rank, window->rank);
    descriptor_give(padding, room, window->before, window->rank);
    descriptor_give(stride, room, window->stride, window->rank);
    descriptor_give(dilation, room, window->dilation, window->rank);
    DNN_GIVE(mode, convolution.mode);
    DNN_GIVE(type, convolution.type);
    return status;
}

static int give_shape(int status, const struct tensor *y, int rank, int *dims)
{
    if (!status && (!dims || rank != y->rank))
        return DNN_BAD("the output has %d dimensions", y->rank);
    if (!status)
        descriptor_give(dims, rank, y->dims, rank);
    return status;
}

static int give_four(int status, const int *dims, int *const *outputs)
{
    for (int i = 0; !status && i < 4; i++)
        DNN_GIVE(outputs[i], dims[i]);
    return status;
}

int cudnnGetConvolutionNdForwardOutputDim(void *handle, void *input, void *filter, int rank,
                                          int *dims)
{
    struct dnn_convolution convolution;
    struct tensor x, w, y;
    if (PEEK(handle, convolution) || store_read(STORE_TENSOR, input, &x, sizeof x) ||
        store_read(STORE_FILTER, filter, &w, sizeof w))
        return DNN_STATUS_BAD_PARAM;
    return give_shape(
        convolution_output(&convolution.window, &x, &w, convolution.more_groups + 1, &y), &y, rank,
        dims);
}

int cudnnGetConvolution2dForwardOutputDim(void *handle, void *input, void *filter, int *n, int *c,
                                          int *h, int *w)
{
    int dims[4] = {0};
    return give_four(cudnnGetConvolutionNdForwardOutputDim(handle, input, filter, 4, dims), dims,
                     (int *[]){n, c, h, w});
}

int cudnnSetPoolingNdDescriptor(void *handle, int mode, int nan, int rank, const int *size,
                                const int *padding, const int *stride)
{
    if (!size || !padding || !stride || (unsigned)mode > DNN_POOLING_MAX_DETERMINISTIC ||
        (unsigned)nan > DNN_PROPAGATE_NAN)
        return DNN_BAD("a pool's lists or modes are missing or out of range");
    struct dnn_pooling pooling = {.mode = mode, .nan = nan};
    int status = set_window(&pooling.window, rank, size, padding, stride, NULL);
    return status ? status : store_write(STORE_POOLING, handle, &pooling, sizeof pooling);
}

int cudnnSetPooling2dDescriptor(void *handle, int mode, int nan, int height, int width, int pad_h,
                                int pad_w, int u, int v)
{
    return cudnnSetPoolingNdDescriptor(handle, mode, nan, 2, (int[]){height, width},
                                       (int[]){pad_h, pad_w}, (int[]){u, v});
}

int cudnnGetPoolingNdForwardOutputDim(void *handle, void *input, int rank, int *dims)
{
    struct dnn_pooling pooling;
    struct tensor x, y;
    if (store_read(STORE_POOLING, handle, &pooling, sizeof pooling) ||
        store_read(STORE_TENSOR, input, &x, sizeof x))
        return DNN_STATUS_BAD_PARAM;
    return give_shape(pooling_output(&pooling.window, &x, &y), &y, rank, dims);
}

int cudnnGetPooling2dForwardOutputDim(void *handle, void *input, int *n, int *c, int *h, int *w)
{
    int dims[4] = {0};
    return give_four(cudnnGetPoolingNdForwardOutputDim(handle, input, 4, dims), dims,
                     (int *[]){n, c, h, w});
}
