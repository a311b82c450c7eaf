/* Where a recurrent network's weights lie, and the descriptors of those that it lacks. */
#include "support.h"

enum {
    HIDDEN = 3,
    PARTS = 4,
    GATES = 8, /* of an LSTM's input and of its state */
};

static void *network, *matrix, *bias;
static size_t size;

static void make_network(int biases)
{
    OK(cudnnSetRNNDescriptor_v8(network, 0, DNN_LSTM, biases, 1, 0, DNN_DATA_DOUBLE,
                                DNN_DATA_DOUBLE, 0, 2, HIDDEN, HIDDEN, 2, NULL, 0));
    OK(cudnnGetRNNWeightSpaceSize(handle, network, &size));
}

/* XLA and TensorFlow give no weights, and take the addresses for offsets. */
static void test_the_arrays_fill_the_space(void)
{
    make_network(DNN_RNN_DOUBLE_BIAS);
    const uintptr_t bases[] = {0, (uintptr_t)DOUBLES(1, 1, size / 8).data, 1 << 20,
                               (uintptr_t)DOUBLES(1, 1, size / 8).data};
    for (int base = 0; base < 4; base++) {
        uintptr_t ends[2] = {bases[base]}, first_bias = 0;
        for (int i = 0; i < PARTS * GATES; i++) {
            void *at[2];
            OK(cudnnGetRNNWeightParams(handle, network, i / GATES, size, (void *)bases[base],
                                       i % GATES, matrix, &at[0], bias, &at[1]));
            if (!i)
                ends[1] = first_bias = (uintptr_t)at[1];
            for (int j = 0; j < 2; j++) {
                size_t bytes;
                OK(cudnnGetTensorSizeInBytes(j ? bias : matrix, &bytes));
                CHECK((uintptr_t)at[j] == ends[j]);
                ends[j] += bytes;
            }
        }
        CHECK(ends[0] == first_bias && ends[1] == bases[base] + size);
    }
}

/* Callers fill their lists with ones, and multiply all of them afterwards. */
static void test_a_list_is_written_only_to_its_rank(void)
{
    void *filter, *convolution;
    int rank, type, mode, lists[6][4];
    for (int i = 0; i < 24; i++)
        lists[i / 4][i % 4] = -7;
    OK(cudnnCreateFilterDescriptor(&filter) || cudnnCreateConvolutionDescriptor(&convolution));
    OK(cudnnSetFilterNdDescriptor(filter, 0, 0, 3, (int[]){2, 3, 4}));
    const int twos[] = {2, 2, 2};
    OK(cudnnSetConvolutionNdDescriptor(convolution, 3, twos, twos, twos, 1, 0));
    OK(cudnnGetTensorNdDescriptor(bias, 4, &type, &rank, lists[0], lists[1]));
    OK(cudnnGetFilterNdDescriptor(filter, 4, &type, &mode, &rank, lists[2]));
    OK(cudnnGetConvolutionNdDescriptor(convolution, 4, &rank, lists[3], lists[4], lists[5], &mode,
                                       &type));
    for (int i = 0; i < 6; i++)
        CHECK(lists[i][2] == ((int[]){1, 1, 4, 2, 2, 2})[i] && lists[i][3] == -7);
    OK(cudnnGetFilterNdDescriptor(filter, 1, &type, &mode, &rank, &lists[2][2]));
    CHECK(rank == 3 && lists[2][2] == 2 && lists[2][3] == -7);
    OK(cudnnDestroyFilterDescriptor(filter) || cudnnDestroyConvolutionDescriptor(convolution));
}

static void test_a_missing_bias_is_no_tensor(void)
{
    struct array x = DOUBLES(1, 4, 8, 8), p = DOUBLES(1, 4, 1, 1);
    void *at[2], *lrn, *pool;
    int rank, type, dims[3], strides[3];
    size_t bytes;
    make_network(0);
    OK(cudnnGetRNNWeightParams(handle, network, 0, size, x.data, 1, matrix, &at[0], bias, &at[1]));
    OK(cudnnGetTensorNdDescriptor(bias, 3, &type, &rank, dims, strides));
    OK(cudnnGetTensorSizeInBytes(bias, &bytes));
    CHECK(at[0] && !at[1] && !rank && !bytes);

    OK(cudnnCreateLRNDescriptor(&lrn) || cudnnSetLRNDescriptor(lrn, 3, 1, 1, 1));
    OK(cudnnCreatePoolingDescriptor(&pool) ||
       cudnnSetPooling2dDescriptor(pool, 0, 0, 1, 1, 0, 0, 1, 1));
    IS_BAD(cudnnLRNCrossChannelBackward(handle, lrn, 0, &one, BOTH(x), bias, x.data, BOTH(x), &zero,
                                        BOTH(x)));
    IS_BAD(cudnnPoolingForward(handle, pool, &one, BOTH(x), &zero, bias, x.data));
    IS_BAD(cudnnBatchNormalizationForwardInference(handle, 1, &one, &zero, BOTH(x), BOTH(x), bias,
                                                   p.data, p.data, p.data, p.data, 1));
    expect(&x);
    OK(cudnnDestroyLRNDescriptor(lrn) || cudnnDestroyPoolingDescriptor(pool));
}

void test_weights(void)
{
    OK(cudnnCreateRNNDescriptor(&network));
    OK(cudnnCreateTensorDescriptor(&matrix) || cudnnCreateTensorDescriptor(&bias));
    test_the_arrays_fill_the_space();
    test_a_list_is_written_only_to_its_rank();
    test_a_missing_bias_is_no_tensor();
    OK(cudnnDestroyRNNDescriptor(network));
    OK(cudnnDestroyTensorDescriptor(matrix) || cudnnDestroyTensorDescriptor(bias));
    sweep();
}
