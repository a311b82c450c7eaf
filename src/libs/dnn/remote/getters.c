/* The older getters whose answers from a server cannot go to the program as they are. */
#include <libs/dnn/requests.h>

#include "libs/dnn/common/status.h"

/* An answer fills all of a list, but the library leaves alone what lies past the rank. */
struct lists {
    int rank, values[3][DNN_DIM_MAX];
};

static int give(int status, const struct lists *lists, int room, int *rank, int *const to[3])
{
    if (status)
        return status;
    DNN_GIVE(rank, lists->rank);
    for (int i = 0; i < 3; i++)
        for (int j = 0; to[i] && j < room && j < lists->rank && j < DNN_DIM_MAX; j++)
            to[i][j] = lists->values[i][j];
    return 0;
}

int cudnnGetTensorNdDescriptor(void *descriptor, int room, int *type, int *rank, int *dims,
                               int *strides)
{
    struct lists lists;
    int status = send_cudnnGetTensorNdDescriptor(descriptor, room, type, &lists.rank,
                                                 lists.values[0], lists.values[1]);
    return give(status, &lists, room, rank, (int *[3]){dims, strides});
}

int cudnnGetFilterNdDescriptor(void *descriptor, int room, int *type, int *format, int *rank,
                               int *dims)
{
    struct lists lists;
    int status = send_cudnnGetFilterNdDescriptor(descriptor, room, type, format, &lists.rank,
                                                 lists.values[0]);
    return give(status, &lists, room, rank, (int *[3]){dims});
}

int cudnnGetConvolutionNdDescriptor(void *descriptor, int room, int *rank, int *padding,
                                    int *stride, int *dilation, int *mode, int *type)
{
    struct lists lists;
    int status =
        send_cudnnGetConvolutionNdDescriptor(descriptor, room, &lists.rank, lists.values[0],
                                             lists.values[1], lists.values[2], mode, type);
    return give(status, &lists, room, rank, (int *[3]){padding, stride, dilation});
}

/* The worker gives one more than the offset, or 0 for a null address. So the answer holds wherever
 * the weights lie, also for callers that give no weights and take the addresses for offsets. */
static void make_absolute(void **address, const void *base)
{
    if (address && *address)
        *address = (void *)((uintptr_t)base + (uintptr_t)*address - 1);
}

int cudnnGetRNNWeightParams(void *handle, void *network, int part, size_t size, const void *weights,
                            int id, void *matrix, void **matrix_address, void *bias,
                            void **bias_address)
{
    int status = send_cudnnGetRNNWeightParams(handle, network, part, size, weights, id, matrix,
                                              matrix_address, bias, bias_address);
    if (!status) {
        make_absolute(matrix_address, weights);
        make_absolute(bias_address, weights);
    }
    return status;
}
