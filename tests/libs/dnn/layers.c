/* Simple layers and recurrent ones: values against their definitions, and gradients against
 * differences. */
#include <math.h>

#include "support.h"

static struct {
    struct array x, y, dx, dy, scale, bias, weights;
    void *descriptor, *x_sequences, *y_sequences;
    int mode;
} layer;

static double loss(void (*forward)(void))
{
    double sum = 0;
    forward();
    download(&layer.y);
    for (int i = 0; i < layer.y.count; i++)
        sum += layer.y.values[i] * layer.dy.values[i];
    return sum;
}

/* That `gradient` is the slope of the sum of y dy, for some elements of `of`. */
static void check_slopes(void (*forward)(void), const struct array *of,
                         const struct array *gradient)
{
    download(gradient);
    for (int i = 0; i < of->count; i += pick(1, of->count / 8 + 1)) {
        double before = loss(forward);
        of->values[i] += 1e-8;
        upload(of);
        CHECK(fabs((loss(forward) - before) * 1e8 - gradient->values[i]) < 1e-5);
    }
}

#define FORWARD &one, BOTH(layer.x), &zero, BOTH(layer.y)
#define BACKWARD &one, BOTH(layer.y), BOTH(layer.dy), BOTH(layer.x), &zero, BOTH(layer.dx)

static void activate(void)
{
    OK(cudnnActivationForward(handle, layer.descriptor, FORWARD));
}

static void test_activations(void)
{
    OK(cudnnCreateActivationDescriptor(&layer.descriptor));
    for (int mode = 0; mode <= DNN_ACTIVATION_SWISH; mode += 1 + (mode == DNN_ACTIVATION_ELU)) {
        OK(cudnnSetActivationDescriptor(layer.descriptor, mode, 0, 0.5));
        activate();
        for (int i = 0; i < layer.x.count; i++) {
            double x = layer.x.values[i], gate = 1 / (1 + exp(-x));
            layer.y.values[i] = (double[]){
                gate, fmax(x, 0), tanh(x), fmin(fmax(x, 0), 0.5), x > 0 ? x : expm1(x) / 2,
                x,    x * gate}[mode];
        }
        expect(&layer.y);
        OK(cudnnActivationBackward(handle, layer.descriptor, BACKWARD));
        check_slopes(activate, &layer.x, &layer.dx);
    }
    OK(cudnnDestroyActivationDescriptor(layer.descriptor));
}

static void soften(void)
{
    OK(cudnnSoftmaxForward(handle, layer.mode / 2, layer.mode % 2, FORWARD));
}

/* The tensors are 2 by 3 by 4 by 4. */
static void test_softmax(void)
{
    for (layer.mode = 2; layer.mode < 6; layer.mode++) {
        soften();
        for (int i = 0; i < 96; i++) {
            double sum = 0;
            for (int j = i / 48 * 48; j < i / 48 * 48 + 48; j++)
                sum += layer.mode % 2 && j % 16 != i % 16 ? 0 : exp(layer.x.values[j]);
            layer.y.values[i] =
                layer.mode < 4 ? exp(layer.x.values[i]) / sum : layer.x.values[i] - log(sum);
        }
        expect(&layer.y);
        OK(cudnnSoftmaxBackward(handle, layer.mode / 2, layer.mode % 2, &one, BOTH(layer.y),
                                BOTH(layer.dy), &zero, BOTH(layer.dx)));
        check_slopes(soften, &layer.x, &layer.dx);
    }
}

static void normalize_locally(void)
{
    OK(cudnnLRNCrossChannelForward(handle, layer.descriptor, 0, FORWARD));
}

static void test_local_norm(void)
{
    OK(cudnnCreateLRNDescriptor(&layer.descriptor) ||
       cudnnSetLRNDescriptor(layer.descriptor, 2, 3, 0.75, 2));
    normalize_locally();
    for (int i = 0; i < 96; i++) {
        double x = layer.x.values[i], next = i % 48 < 32 ? layer.x.values[i + 16] : 0;
        layer.y.values[i] = x / pow(2 + 1.5 * (x * x + next * next), 0.75);
    }
    expect(&layer.y);
    OK(cudnnLRNCrossChannelBackward(handle, layer.descriptor, 0, BACKWARD));
    check_slopes(normalize_locally, &layer.x, &layer.dx);
    OK(cudnnDestroyLRNDescriptor(layer.descriptor));
}

static void pool(void)
{
    OK(cudnnPoolingForward(handle, layer.descriptor, FORWARD));
}

static void test_pools(void)
{
    OK(cudnnCreatePoolingDescriptor(&layer.descriptor));
    for (int mode = 0; mode < 3; mode++) {
        OK(cudnnSetPooling2dDescriptor(layer.descriptor, mode, 0, 1, 3, 0, 1, 1, 1));
        pool();
        for (int i = 0; i < 96; i++) {
            const double *x = layer.x.values + i;
            double left = x[-(i % 4 > 0)], right = x[i % 4 < 3],
                   sum = *x + (i % 4 ? left : 0) + (i % 4 < 3 ? right : 0);
            layer.y.values[i] =
                !mode ? fmax(*x, fmax(left, right)) : sum / (mode == 1 || i % 4 % 3 ? 3 : 2);
        }
        expect(&layer.y);
        OK(cudnnPoolingBackward(handle, layer.descriptor, BACKWARD));
        check_slopes(pool, &layer.x, &layer.dx);
    }
    /* Each of these windows covers the whole plane, and costs no more than that. */
    OK(cudnnSetPooling2dDescriptor(layer.descriptor, 2, 0, 40001, 40001, 20000, 20000, 1, 1));
    pool();
    for (int i = 0; i < 96; i++) {
        layer.y.values[i] = 0;
        for (int j = 0; j < 16; j++)
            layer.y.values[i] += layer.x.values[i / 16 * 16 + j] / 16;
    }
    expect(&layer.y);
    OK(cudnnDestroyPoolingDescriptor(layer.descriptor));
}

static void normalize(void)
{
    OK(cudnnBatchNormalizationForwardTraining(handle, 0, &one, &zero, BOTH(layer.x), BOTH(layer.y),
                                              BOTH(layer.scale), layer.bias.data, 0.1, NULL, NULL,
                                              0.25, NULL, NULL));
}

/* For each activation by itself, and without saved statistics, which PyTorch never asks for. */
static void test_norm(void)
{
    struct array dscale = DOUBLES(1, 3, 4, 4), dbias = DOUBLES(1, 3, 4, 4);
    layer.scale = DOUBLES(1, 3, 4, 4);
    layer.bias = DOUBLES(1, 3, 4, 4);
    normalize();
    for (int i = 0; i < 96; i++) {
        double deviation = (layer.x.values[i] - layer.x.values[(i + 48) % 96]) / 2;
        layer.y.values[i] =
            deviation / sqrt(deviation * deviation + 0.25) * layer.scale.values[i % 48] +
            layer.bias.values[i % 48];
    }
    expect(&layer.y);
    OK(cudnnBatchNormalizationBackward(handle, 0, &one, &zero, &one, &zero, BOTH(layer.x),
                                       BOTH(layer.dy), BOTH(layer.dx), BOTH(layer.scale),
                                       dscale.data, dbias.data, 0.25, NULL, NULL));
    check_slopes(normalize, &layer.scale, &dscale);
    check_slopes(normalize, &layer.bias, &dbias);
    check_slopes(normalize, &layer.x, &layer.dx);

    OK(cudnnConvolutionBackwardBias(handle, &one, BOTH(layer.dy), &zero, BOTH(dscale)));
    OK(cudnnTransformTensor(handle, &one, BOTH(layer.x), &zero, BOTH(layer.y)));
    OK(cudnnAddTensor(handle, &one, BOTH(dscale), &one, BOTH(layer.y)));
    for (int i = 0; i < 96; i++)
        layer.y.values[i] = layer.x.values[i] + dbias.values[i % 48];
    expect(&layer.y);
}

void test_layers(void)
{
    struct array *arrays[] = {&layer.x, &layer.y, &layer.dx, &layer.dy};
    for (int i = 0; i < 4; i++)
        *arrays[i] = DOUBLES(2, 3, 4, 4);
    test_activations();
    test_softmax();
    test_local_norm();
    test_pools();
    test_norm();
    sweep();
}

static size_t weight_size, work_size, reserve_size;
static void *work, *reserve;
#define SPACES work_size, work, reserve_size, reserve

static void recur(void)
{
    OK(cudnnRNNForward(handle, layer.descriptor, layer.mode, NULL, layer.x_sequences, layer.x.data,
                       layer.y_sequences, layer.y.data, NULL, NULL, NULL, NULL, NULL, NULL,
                       weight_size, layer.weights.data, SPACES));
}

/* Padded by samples, in no order, and one of them empty, which PyTorch never asks for. */
static void test_network(int cell, int bias)
{
    const int lengths[] = {2, 0, 4}, projected = cell == DNN_LSTM ? 2 : 3;
    OK(cudnnSetRNNDescriptor_v8(layer.descriptor, 0, cell, bias, 1, 0, DNN_DATA_DOUBLE,
                                DNN_DATA_DOUBLE, 0, 2, 3, projected, 2, NULL, 1));
    OK(cudnnSetRNNDataDescriptor(layer.x_sequences, DNN_DATA_DOUBLE, 2, 4, 3, 2, lengths, &zero));
    OK(cudnnSetRNNDataDescriptor(layer.y_sequences, DNN_DATA_DOUBLE, 2, 4, 3, 2 * projected,
                                 lengths, &(double){7}));
    OK(cudnnGetRNNWeightSpaceSize(handle, layer.descriptor, &weight_size));
    OK(cudnnGetRNNTempSpaceSizes(handle, layer.descriptor, 1, layer.x_sequences, &work_size,
                                 &reserve_size));
    work = DOUBLES(1, 1, work_size / 8 + 1).data;
    reserve = DOUBLES(1, 1, reserve_size / 8).data;
    layer.x = DOUBLES(3, 4, 2);
    layer.dx = DOUBLES(3, 4, 2);
    layer.y = DOUBLES(3, 4, 2 * projected);
    layer.dy = DOUBLES(3, 4, 2 * projected);
    layer.weights = DOUBLES(1, 1, weight_size / 8);
    struct array gradients = DOUBLES(1, 1, weight_size / 8);
    layer.mode = 1;
    loss(recur);
    for (int row = 0; row < 12; row++)
        CHECK((layer.y.values[row * 2 * projected] == 7) == (row % 4 >= lengths[row / 4]));
    OK(cudnnRNNBackwardData_v8(handle, layer.descriptor, NULL, layer.y_sequences, layer.y.data,
                               layer.dy.data, layer.x_sequences, layer.dx.data, NULL, NULL, NULL,
                               NULL, NULL, NULL, NULL, NULL, weight_size, layer.weights.data,
                               SPACES));
    OK(cudnnRNNBackwardWeights_v8(handle, layer.descriptor, DNN_WGRAD_MODE_SET, NULL,
                                  layer.x_sequences, layer.x.data, NULL, NULL, layer.y_sequences,
                                  layer.y.data, weight_size, gradients.data, SPACES));
    layer.mode = 0;
    check_slopes(recur, &layer.x, &layer.dx);
    check_slopes(recur, &layer.weights, &gradients);
    sweep();
}

void test_recurrence(void)
{
    OK(cudnnCreateRNNDescriptor(&layer.descriptor));
    OK(cudnnCreateRNNDataDescriptor(&layer.x_sequences) ||
       cudnnCreateRNNDataDescriptor(&layer.y_sequences));
    for (int cell = DNN_RNN_RELU; cell <= DNN_GRU; cell++)
        test_network(cell, (cell + 2) % 4);
    OK(cudnnDestroyRNNDescriptor(layer.descriptor));
    OK(cudnnDestroyRNNDataDescriptor(layer.x_sequences) ||
       cudnnDestroyRNNDataDescriptor(layer.y_sequences));
}
