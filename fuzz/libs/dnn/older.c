/* Makes one of cuDNN's older calls, with descriptors that are right but for a few numbers. */
#include <libs/dnn/calls.h>

#include "base/macros.h"
#include "device.h"

#define S device_spoil
#define AT device_address()
#define WITH(descriptor) descriptor, AT

static const double factor = 0.5;
static void *handle, *x, *y, *z, *filter, *convolution, *pooling, *activation, *transformer, *ctc,
    *dropout, *rnn, *inputs, *outputs, *lrn, *combiner;
static int type, n, c, h, w;

static void *shape(void *tensor, int rank, int a, int b, int height, int width)
{
    int dims[] = {S(a), S(b), S(height), S(width)},
        strides[] = {S(b * height * width), S(height * width), S(width), S(1)};
    cudnnSetTensorNdDescriptor(tensor, S(type), rank, dims, strides);
    return tensor;
}

static void convolve(void)
{
    int groups = device_pick(1, 2), dims[4] = {0};
    shape(x, 4, n, c * groups, h, w);
    cudnnSetFilter4dDescriptor(filter, S(type), device_pick(0, 1), S(2), S(c), S(2), S(1));
    cudnnSetConvolution2dDescriptor(convolution, S(1), S(0), S(2), S(1), S(1), S(2),
                                    device_pick(0, 1), type);
    cudnnSetConvolutionGroupCount(convolution, S(groups));
    cudnnGetConvolutionNdForwardOutputDim(convolution, x, filter, 4, dims);
    cudnnSetTensorNdDescriptorEx(y, device_pick(0, 1), type, 4, dims);
    cudnnSetActivationDescriptor(activation, S(1), 0, 0);
    cudnnConvolutionBiasActivationForward(handle, &factor, WITH(x), WITH(filter), convolution, 0,
                                          NULL, 0, &factor, WITH(y), WITH(shape(z, 4, 1, 2, 1, 1)),
                                          activation, WITH(y));
    cudnnConvolutionBackwardData(handle, &factor, WITH(filter), WITH(y), convolution, 0, NULL, 0,
                                 &factor, WITH(x));
    cudnnConvolutionBackwardFilter(handle, &factor, WITH(x), WITH(y), convolution, 0, NULL, 0,
                                   &factor, WITH(filter));
}

static void layers(void)
{
    shape(x, device_pick(1, 4), n, c, h, w);
    shape(y, 4, n, c, h, w);
    shape(z, 4, 1, c, 1, 1);
    cudnnSetPooling2dDescriptor(pooling, device_pick(0, 3), 0, S(1), S(3), S(0), S(1), S(1), S(1));
    cudnnSetActivationDescriptor(activation, device_pick(0, 7), 0, 1);
    cudnnPoolingForward(handle, pooling, &factor, WITH(x), &factor, WITH(y));
    cudnnPoolingBackward(handle, pooling, &factor, WITH(y), WITH(y), WITH(x), &factor, WITH(x));
    cudnnActivationBackward(handle, activation, &factor, WITH(y), WITH(y), WITH(x), &factor,
                            WITH(x));
    cudnnSetLRNDescriptor(lrn, S(2), 1, 1, 1);
    cudnnLRNCrossChannelBackward(handle, lrn, 0, &factor, WITH(y), WITH(y), WITH(x), &factor,
                                 WITH(x));
    cudnnSetOpTensorDescriptor(combiner, device_pick(0, 6), type, 0);
    cudnnOpTensor(handle, combiner, &factor, WITH(x), &factor, WITH(z), &factor, WITH(y));
    cudnnSetDropoutDescriptor(dropout, handle, 0.5F, AT, 16, 1);
    cudnnDropoutForward(handle, dropout, WITH(x), WITH(y), AT, 81);
    cudnnSoftmaxForward(handle, S(2), S(1), &factor, WITH(x), &factor, WITH(x));
    cudnnConvolutionBackwardBias(handle, &factor, WITH(x), &factor, WITH(z));
    cudnnBatchNormalizationForwardTraining(handle, S(1), &factor, &factor, WITH(x), WITH(y),
                                           WITH(z), AT, 0.1, AT, AT, 0.1, AT, AT);
    cudnnBatchNormalizationBackward(handle, S(1), &factor, &factor, &factor, &factor, WITH(x),
                                    WITH(y), WITH(y), WITH(z), AT, AT, 0.1, AT, AT);
}

static void sample(void)
{
    cudnnSetSpatialTransformerNdDescriptor(transformer, 0, S(type), 4,
                                           (int[]){S(n), S(c), S(w), S(h)});
    shape(x, 4, n, c, h, w);
    shape(y, 4, n, c, w, h);
    cudnnSpatialTfGridGeneratorForward(handle, transformer, AT, AT);
    cudnnSpatialTfGridGeneratorBackward(handle, transformer, AT, AT);
    cudnnSpatialTfSamplerForward(handle, transformer, &factor, WITH(x), AT, &factor, WITH(y));
    cudnnSpatialTfSamplerBackward(handle, transformer, &factor, WITH(x), &factor, WITH(x), &factor,
                                  WITH(y), AT, &factor, AT);
}

static void classify(void)
{
    cudnnSetCTCLossDescriptor_v9(ctc, type, S(1), device_pick(0, 1), 4);
    cudnnCTCLoss_v8(handle, S(0), ctc, WITH(shape(x, 3, h, n, c, 1)), AT, AT, AT, AT,
                    WITH(shape(y, 3, h, n, c, 1)), 0, NULL);
}

static void recur(void)
{
    int cell = device_pick(0, 3), sides = device_pick(1, 2),
        projected = cell == DNN_LSTM ? device_pick(1, c) : c, layout = device_pick(0, 2);
    int lengths[] = {S(h), device_pick(0, h), device_pick(0, h)};
    size_t all = SIZE_MAX;
    cudnnSetDropoutDescriptor(dropout, handle, 0.5F, AT, 16, 1);
    cudnnSetRNNDescriptor_v8(rnn, 0, S(cell), device_pick(0, 3), sides - 1, S(0), S(type), type, 0,
                             S(w), S(c), S(projected), S(2), dropout, 1);
    cudnnSetRNNDataDescriptor(inputs, S(type), S(layout), S(h), n, S(w), lengths, &factor);
    cudnnSetRNNDataDescriptor(outputs, S(type), S(layout), S(h), n, S(sides * projected), lengths,
                              NULL);
    cudnnGetRNNWeightParams(handle, rnn, S(1), all, AT, device_pick(0, 9), x, NULL, y, NULL);
    shape(x, device_pick(3, 4), 2 * sides, n, projected, 1);
    shape(y, 3, 2 * sides, n, c, 1);
    cudnnRNNForward(handle, rnn, device_pick(0, 1), NULL, WITH(inputs), WITH(outputs), WITH(x), AT,
                    WITH(y), AT, all, AT, all, AT, all, AT);
    cudnnRNNBackwardData_v8(handle, rnn, NULL, WITH(outputs), AT, WITH(inputs), WITH(x), AT, AT,
                            WITH(y), AT, AT, all, AT, all, AT, all, AT);
    cudnnRNNBackwardWeights_v8(handle, rnn, S(0), NULL, WITH(inputs), WITH(x), WITH(outputs), all,
                               AT, all, AT, all, AT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const calls[])(void) = {convolve, layers, sample, classify, recur};
#define DESCRIPTOR(Name, variable)                                                                 \
    {                                                                                              \
        cudnnCreate##Name##Descriptor, cudnnDestroy##Name##Descriptor, &(variable)                 \
    }
    static const struct {
        int (*create)(void **), (*destroy)(void *);
        void **descriptor;
    } all[] = {DESCRIPTOR(Tensor, x),
               DESCRIPTOR(Tensor, y),
               DESCRIPTOR(Tensor, z),
               DESCRIPTOR(Filter, filter),
               DESCRIPTOR(Convolution, convolution),
               DESCRIPTOR(Pooling, pooling),
               DESCRIPTOR(Activation, activation),
               DESCRIPTOR(SpatialTransformer, transformer),
               DESCRIPTOR(CTCLoss, ctc),
               DESCRIPTOR(Dropout, dropout),
               DESCRIPTOR(RNN, rnn),
               DESCRIPTOR(RNNData, inputs),
               DESCRIPTOR(RNNData, outputs),
               DESCRIPTOR(LRN, lrn),
               DESCRIPTOR(OpTensor, combiner)};
    handle = device_start(data, size);
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        all[i].create(all[i].descriptor);
    type = (int[]){DNN_DATA_DOUBLE, DNN_DATA_DOUBLE, DNN_DATA_FLOAT, DNN_DATA_HALF,
                   DNN_DATA_BFLOAT16}[device_pick(0, 4)];
    int *sizes[] = {&n, &c, &h, &w};
    for (int i = 0; i < 4; i++)
        *sizes[i] = device_pick(1, 3);
    calls[device_pick(0, ARRAY_SIZE(calls) - 1)]();
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        all[i].destroy(*all[i].descriptor);
    return 0;
}
