/* What api/dnn.txt needs to tell the lengths of arguments, and which calls cannot fail. */
#ifndef KERF_LIBS_DNN_REMOTE_RULES_H
#define KERF_LIBS_DNN_REMOTE_RULES_H

#include "libs/dnn/abi.h"
#include "libs/table/roles.h"

static inline bool dnn_is_real(int64_t type)
{
    return (uint64_t)type <= DNN_DATA_HALF || type == DNN_DATA_BFLOAT16;
}

static inline int dnn_element_size(int64_t type)
{
    if (type == DNN_DATA_DOUBLE || type == DNN_DATA_INT64)
        return 8;
    return type == DNN_DATA_HALF || type == DNN_DATA_BFLOAT16 ? 2
           : type == DNN_DATA_FLOAT || type == DNN_DATA_INT32 ? 4
                                                              : 1;
}

/* Whether every cuDNN takes such a tensor. */
static inline bool dnn_is_small(int type, int rank, const int *dims, const int *strides)
{
    if (!dnn_is_real(type) || rank < 3 || rank > DNN_DIM_MAX || !dims || !strides)
        return false;
    double extent = 1;
    for (int i = 0; i < rank; i++) {
        if (dims[i] < 1 || strides[i] < 1)
            return false;
        extent += (dims[i] - 1.0) * strides[i];
    }
    double count = 1;
    for (int i = 0; i < rank; i++)
        count *= dims[i];
    return count <= extent && extent <= INT32_MAX;
}

/* A number that tells shapes apart. With `only` not negative, the other sizes count as 1. */
static inline int64_t dnn_shape(int rank, const int *dims, int only)
{
    uint64_t mark = rank;
    for (int i = 0; dims && i < rank; i++)
        mark = mark * UINT64_C(0x9e3779b97f4a7c15) + (only < 0 || i == only ? dims[i] : 1);
    return (int64_t)mark;
}

static inline bool dnn_are_lengths(const int *lengths, int count, int most, bool are_sorted)
{
    for (int i = 0; lengths && i < count; i++)
        if (lengths[i] < 1 || lengths[i] > (are_sorted && i ? lengths[i - 1] : most))
            return false;
    return lengths && count > 0;
}

/* -1 where a length is negative. */
static inline int64_t dnn_label_count(const int *lengths, int64_t count)
{
    int64_t sum = 0;
    for (int64_t i = 0; lengths && i < count && sum >= 0; i++)
        sum = lengths[i] < 0 ? -1 : sum + lengths[i];
    return sum;
}

#endif
