#include "libs/dnn/common/tensor.h"

#include "base/saturate.h"

unsigned tensor_type_size(int type)
{
    static const uint8_t sizes[] = {4, 8, 2, 1, 4, 4, 1, 4, 32, 2, 8,
                                    1, 1, 1, 4, 1, 1, 1, 1, 4,  8, 16};
    return (unsigned)type < ARRAY_SIZE(sizes) ? sizes[type] : 0;
}

bool tensor_type_is_real(int type)
{
    return type == DNN_DATA_FLOAT || type == DNN_DATA_DOUBLE || type == DNN_DATA_HALF ||
           type == DNN_DATA_BFLOAT16;
}

bool tensor_is_valid(const struct tensor *tensor)
{
    if (!tensor_type_size(tensor->type) || tensor->rank < 1 || tensor->rank > DNN_DIM_MAX)
        return false;
    for (int i = 0; i < tensor->rank; i++)
        if (tensor->dims[i] < 1 || tensor->strides[i] < 0 ||
            tensor->strides[i] > TENSOR_ELEMENTS_MAX)
            return false;
    return max_u64(tensor_count(tensor), tensor_extent(tensor)) <= TENSOR_ELEMENTS_MAX;
}

uint64_t tensor_count(const struct tensor *tensor)
{
    uint64_t count = 1;
    for (int i = 0; i < tensor->rank; i++)
        count = size_multiply(count, tensor->dims[i]);
    return count;
}

uint64_t tensor_extent(const struct tensor *tensor)
{
    uint64_t extent = 1;
    for (int i = 0; i < tensor->rank; i++)
        extent = size_add(extent, size_multiply(tensor->dims[i] - 1, tensor->strides[i]));
    return tensor_count(tensor) ? extent : 0;
}

bool tensor_is_dense(const struct tensor *tensor)
{
    int64_t filled = 1;
    for (int round = 0; round < tensor->rank; round++)
        for (int i = 0; i < tensor->rank; i++)
            if (tensor->strides[i] == filled)
                filled *= tensor->dims[i];
    return (uint64_t)filled == tensor_count(tensor);
}

bool tensor_broadcasts(const struct tensor *tensor, const struct tensor *to)
{
    for (int i = 0; i < tensor->rank; i++)
        if (tensor->dims[i] != to->dims[i] && tensor->dims[i] != 1)
            return false;
    return tensor->rank == to->rank;
}

bool tensor_has_shape(const struct tensor *tensor, const struct tensor *of)
{
    return tensor_broadcasts(tensor, of) && tensor_broadcasts(of, tensor);
}

void tensor_pack(struct tensor *tensor, bool channels_last)
{
    uint64_t stride = channels_last ? tensor->dims[1] : 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        bool is_innermost = channels_last && i == 1;
        tensor->strides[i] = is_innermost ? 1 : min_u64(stride, INT64_MAX);
        stride = size_multiply(stride, is_innermost ? 1 : tensor->dims[i]);
    }
}

struct tensor tensor_array(int type, uint64_t address, const int64_t *dims, int rank)
{
    struct tensor tensor = {.address = address, .type = type, .rank = rank};
    for (int i = 0; i < rank; i++)
        tensor.dims[i] = dims[i];
    tensor_pack(&tensor, false);
    return tensor;
}

static bool is_between(int64_t value, int64_t least)
{
    return value >= least && value <= INT32_MAX;
}

bool window_is_valid(const struct window *window)
{
    bool is_valid = window->rank >= 1 && window->rank <= 3;
    for (int i = 0; is_valid && i < window->rank; i++)
        is_valid = is_between(window->size[i], 1) && is_between(window->before[i], 0) &&
                   is_between(window->after[i], 0) && is_between(window->stride[i], 1) &&
                   is_between(window->dilation[i], 1);
    return is_valid;
}

int64_t window_places(const struct window *window, int axis, int64_t size)
{
    int64_t room = size + window->before[axis] + window->after[axis] -
                   ((window->size[axis] - 1) * window->dilation[axis] + 1);
    return room < 0 ? 0 : room / window->stride[axis] + 1;
}
