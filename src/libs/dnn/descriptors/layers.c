/* The descriptors of activations, operators, local norms, spatial transformers and the CTC loss. */
#include "libs/dnn/descriptors/kinds.h"

STORE_CALLS(Activation, STORE_ACTIVATION)
STORE_CALLS(SpatialTransformer, STORE_TRANSFORMER)
STORE_CALLS(CTCLoss, STORE_CTC)
STORE_CALLS(LRN, STORE_LRN)
STORE_CALLS(OpTensor, STORE_OPERATOR)
STORE_CALLS(ReduceTensor, STORE_REDUCTION)

int cudnnSetActivationDescriptor(void *handle, int mode, int nan, double limit)
{
    if ((unsigned)mode > DNN_ACTIVATION_SWISH || (unsigned)nan > DNN_PROPAGATE_NAN)
        return DNN_BAD("an activation's mode is out of range");
    struct dnn_activation old, activation = {mode, nan, limit, 1};
    if (!store_read(STORE_ACTIVATION, handle, &old, sizeof old))
        activation.swish_beta = old.swish_beta;
    return store_write(STORE_ACTIVATION, handle, &activation, sizeof activation);
}

int cudnnSetActivationDescriptorSwishBeta(void *handle, double beta)
{
    struct dnn_activation activation;
    int status = store_peek(STORE_ACTIVATION, handle, &activation, sizeof activation);
    activation.swish_beta = beta;
    return status ? status : store_write(STORE_ACTIVATION, handle, &activation, sizeof activation);
}

int cudnnGetActivationDescriptor(void *handle, int *mode, int *nan, double *limit)
{
    struct dnn_activation activation;
    int status = store_peek(STORE_ACTIVATION, handle, &activation, sizeof activation);
    DNN_GIVE(mode, activation.mode);
    DNN_GIVE(nan, activation.nan);
    DNN_GIVE(limit, activation.limit);
    return status;
}

int cudnnSetOpTensorDescriptor(void *handle, int mode, int type, int nan)
{
    if ((unsigned)mode > DNN_OP_TENSOR_NOT || !tensor_type_size(type) ||
        (unsigned)nan > DNN_PROPAGATE_NAN)
        return DNN_BAD("an operator's mode or type is out of range");
    return store_write(STORE_OPERATOR, handle, &(struct dnn_operator){mode, nan, false},
                       sizeof(struct dnn_operator));
}

int cudnnSetReduceTensorDescriptor(void *handle, int mode, int type, int nan, int has_indices,
                                   int index_type)
{
    if ((unsigned)mode > DNN_REDUCE_TENSOR_MUL_NO_ZEROS || !tensor_type_size(type) ||
        (unsigned)(nan | has_indices) > 1)
        return DNN_BAD("a reduction's mode or type is out of range");
    return store_write(STORE_REDUCTION, handle, &(struct dnn_operator){mode, nan, has_indices},
                       sizeof(struct dnn_operator));
}

int cudnnSetLRNDescriptor(void *handle, unsigned size, double alpha, double beta, double k)
{
    if (size < 1 || size > DNN_LRN_MAX_N || !(beta >= 0.01 && k >= 1e-5))
        return DNN_BAD("a local norm's size, beta or k is out of range");
    return store_write(STORE_LRN, handle, &(struct dnn_lrn){size, alpha, beta, k},
                       sizeof(struct dnn_lrn));
}

/* It holds the shape of the sampled output. */
int cudnnSetSpatialTransformerNdDescriptor(void *handle, int sampler, int type, int rank,
                                           const int *dims)
{
    if (sampler || !dims || rank != 4)
        return DNN_BAD("a spatial transformer is bilinear, and has 4 dimensions");
    struct tensor output = TENSOR(type, 0, dims[0], dims[1], dims[2], dims[3]);
    if (!tensor_is_valid(&output))
        return DNN_BAD("a spatial transformer's type or sizes are out of range");
    return store_write(STORE_TRANSFORMER, handle, &output, sizeof output);
}

int cudnnSetCTCLossDescriptor_v9(void *handle, int type, int normalization, int gradient_mode,
                                 int longest_label)
{
    if (!tensor_type_size(type) || (unsigned)normalization > DNN_LOSS_NORMALIZATION_SOFTMAX ||
        (unsigned)gradient_mode > DNN_CTC_SKIP_OOB_GRADIENTS || longest_label < 0)
        return DNN_BAD("a CTC loss's type, modes or label length are out of range");
    struct dnn_ctc ctc = {type, normalization, gradient_mode, longest_label};
    return store_write(STORE_CTC, handle, &ctc, sizeof ctc);
}

/* To propagate NaNs is the older name for skipping gradients, with the same number. */
int cudnnSetCTCLossDescriptor_v8(void *handle, int type, int normalization, int nan,
                                 int longest_label)
{
    return cudnnSetCTCLossDescriptor_v9(handle, type, normalization, nan, longest_label);
}

int cudnnSetCTCLossDescriptorEx(void *handle, int type, int normalization, int nan)
{
    return cudnnSetCTCLossDescriptor_v9(handle, type, normalization, nan, 0);
}

int cudnnSetCTCLossDescriptor(void *handle, int type)
{
    return cudnnSetCTCLossDescriptor_v9(handle, type, 0, 0, 0);
}
