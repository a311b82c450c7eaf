/* The descriptors of tensors and filters. */
#include "libs/dnn/descriptors/kinds.h"

STORE_CALLS(Tensor, STORE_TENSOR)
STORE_CALLS(Filter, STORE_FILTER)

void descriptor_give(int *to, int room, const int64_t *from, int count)
{
    for (int i = 0; to && i < room && i < count; i++)
        to[i] = (int)from[i];
}

/* Without strides, the format gives them. */
static int describe(struct tensor *tensor, int type, int format, int rank, const int *dims,
                    const int *strides)
{
    if (!dims || rank < 1 || (unsigned)format > DNN_TENSOR_NCHW_VECT_C)
        return DNN_BAD("a tensor's sizes or format are missing or out of range");
    if (rank > DNN_DIM_MAX || format == DNN_TENSOR_NCHW_VECT_C)
        return DNN_FAIL(NOT_SUPPORTED, "a tensor is vectorised, or has more than 8 dimensions");
    *tensor = (struct tensor){.type = type, .rank = rank};
    for (int i = 0; i < rank; i++) {
        tensor->dims[i] = dims[i];
        tensor->strides[i] = strides ? strides[i] : 1;
        if (dims[i] < 1 || tensor->strides[i] < (dims[i] > 1))
            return DNN_BAD("a tensor's sizes and strides must be positive");
    }
    if (!strides)
        tensor_pack(tensor, format == DNN_TENSOR_NHWC && rank > 2);
    if (!tensor_type_size(type))
        return DNN_BAD("%d is no data type", type);
    bool fits = tensor_is_valid(tensor) && tensor->strides[0] <= INT32_MAX;
    return fits ? 0 : DNN_FAIL(NOT_SUPPORTED, "a tensor is too large");
}

static int set_tensor(void *handle, int type, int format, int rank, const int *dims,
                      const int *strides)
{
    struct tensor tensor;
    int status = describe(&tensor, type, format, rank, dims, strides);
    return status ? status : store_write(STORE_TENSOR, handle, &tensor, sizeof tensor);
}

int cudnnSetTensorNdDescriptor(void *handle, int type, int rank, const int *dims,
                               const int *strides)
{
    return strides ? set_tensor(handle, type, DNN_TENSOR_NCHW, rank, dims, strides) : DNN_NULL();
}

int cudnnSetTensorNdDescriptorEx(void *handle, int format, int type, int rank, const int *dims)
{
    return set_tensor(handle, type, format, rank, dims, NULL);
}

int cudnnSetTensor4dDescriptor(void *handle, int format, int type, int n, int c, int h, int w)
{
    return set_tensor(handle, type, format, 4, (int[]){n, c, h, w}, NULL);
}

int cudnnSetTensor4dDescriptorEx(void *handle, int type, int n, int c, int h, int w, int n_stride,
                                 int c_stride, int h_stride, int w_stride)
{
    return set_tensor(handle, type, DNN_TENSOR_NCHW, 4, (int[]){n, c, h, w},
                      (int[]){n_stride, c_stride, h_stride, w_stride});
}

int cudnnGetTensorNdDescriptor(void *handle, int room, int *type, int *rank, int *dims,
                               int *strides)
{
    struct tensor tensor;
    int status = store_peek(STORE_TENSOR, handle, &tensor, sizeof tensor);
    DNN_GIVE(type, tensor.type);
    DNN_GIVE(rank, tensor.rank);
    descriptor_give(dims, room, tensor.dims, tensor.rank);
    descriptor_give(strides, room, tensor.strides, tensor.rank);
    return status;
}

int cudnnGetTensor4dDescriptor(void *handle, int *type, int *n, int *c, int *h, int *w,
                               int *n_stride, int *c_stride, int *h_stride, int *w_stride)
{
    int all[8] = {0}, *outputs[] = {n, c, h, w, n_stride, c_stride, h_stride, w_stride};
    int status = cudnnGetTensorNdDescriptor(handle, 4, type, NULL, all, all + 4);
    for (int i = 0; i < 8; i++)
        DNN_GIVE(outputs[i], all[i]);
    return status;
}

static int measure(enum store_kind kind, void *handle, size_t *size)
{
    struct tensor tensor;
    int status = size ? store_peek(kind, handle, &tensor, sizeof tensor) : DNN_NULL();
    if (!status)
        *size = tensor.rank ? tensor_extent(&tensor) * tensor_type_size(tensor.type) : 0;
    return status;
}

int cudnnGetTensorSizeInBytes(void *handle, size_t *size)
{
    return measure(STORE_TENSOR, handle, size);
}

int cudnnGetFilterSizeInBytes(void *handle, size_t *size)
{
    return measure(STORE_FILTER, handle, size);
}

int cudnnSetFilterNdDescriptor(void *handle, int type, int format, int rank, const int *dims)
{
    struct dnn_filter filter = {.format = format};
    int status = describe(&filter.tensor, type, format, rank, dims, NULL);
    return status ? status : store_write(STORE_FILTER, handle, &filter, sizeof filter);
}

int cudnnSetFilter4dDescriptor(void *handle, int type, int format, int k, int c, int h, int w)
{
    return cudnnSetFilterNdDescriptor(handle, type, format, 4, (int[]){k, c, h, w});
}

int cudnnGetFilterNdDescriptor(void *handle, int room, int *type, int *format, int *rank, int *dims)
{
    struct dnn_filter filter;
    int status = store_peek(STORE_FILTER, handle, &filter, sizeof filter);
    DNN_GIVE(type, filter.tensor.type);
    DNN_GIVE(format, filter.format);
    DNN_GIVE(rank, filter.tensor.rank);
    descriptor_give(dims, room, filter.tensor.dims, filter.tensor.rank);
    return status;
}

int cudnnGetFilter4dDescriptor(void *handle, int *type, int *format, int *k, int *c, int *h, int *w)
{
    int dims[4] = {0}, *outputs[] = {k, c, h, w};
    int status = cudnnGetFilterNdDescriptor(handle, 4, type, format, NULL, dims);
    for (int i = 0; i < 4; i++)
        DNN_GIVE(outputs[i], dims[i]);
    return status;
}

int norm_parameters(int mode, const struct tensor *x, struct tensor *parameters)
{
    *parameters = (struct tensor){0};
    if ((unsigned)mode > DNN_BATCHNORM_SPATIAL_PERSISTENT || x->rank < 3 || x->rank > 5)
        return DNN_BAD("a batch norm needs one of its three modes, and 3 to 5 dimensions");
    int64_t dims[DNN_DIM_MAX];
    for (int i = 0; i < x->rank; i++)
        dims[i] = i == 1 || (i && mode == DNN_BATCHNORM_PER_ACTIVATION) ? x->dims[i] : 1;
    *parameters = tensor_array(tensor_wide_type(x->type), 0, dims, x->rank);
    return 0;
}

int cudnnDeriveBNTensorDescriptor(void *derived, void *of, int mode)
{
    struct tensor x, parameters;
    int status = store_read(STORE_TENSOR, of, &x, sizeof x);
    if (!status)
        status = norm_parameters(mode, &x, &parameters);
    return status ? status : store_write(STORE_TENSOR, derived, &parameters, sizeof parameters);
}
