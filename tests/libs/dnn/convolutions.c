/* Convolutions of random shapes by both interfaces, against a sum of products. */
#include "building.h"
#include "support.h"

struct problem {
    int rank, groups, flips, padding[3], stride[3], dilation[3];
    struct array x, w, y;
};

static void pose(struct problem *p)
{
    *p = (struct problem){.rank = pick(2, 3), .groups = pick(1, 3), .flips = pick(0, 1)};
    int channels = pick(0, 3) ? pick(1, 3) : 16, filters = pick(0, 3) ? pick(1, 3) : 16,
        type = !pick(0, 3), batch = pick(1, 2);
    int x[5] = {batch, p->groups * channels}, w[5] = {p->groups * filters, channels},
        y[5] = {batch, w[0]};
    for (int i = 0; i < p->rank; i++) {
        w[i + 2] = pick(1, 5 - p->rank);
        p->padding[i] = pick(0, 5 - p->rank);
        p->stride[i] = pick(1, 3);
        p->dilation[i] = pick(1, 2);
        int reach = (w[i + 2] - 1) * p->dilation[i] + 1 - 2 * p->padding[i];
        x[i + 2] = (reach > 1 ? reach : 1) + pick(0, 3);
        y[i + 2] = (x[i + 2] - reach) / p->stride[i] + 1;
    }
    p->x = make_array(type, p->rank + 2, x, pick(0, 1), pick(0, 3) ? 0 : 3);
    p->w = make_array(type, p->rank + 2, w, pick(0, 1), 0);
    p->y = make_array(type, p->rank + 2, y, pick(0, 1), pick(0, 3) ? 0 : 2);
}

/* For each element of x, w and y that meet, adds alpha times two of them to the third. */
static void add_products(const struct problem *p, const struct array *output, double alpha,
                         int axis, int x, int w, int y)
{
    if (axis == p->rank) {
        double *xs = p->x.values + x, *ws = p->w.values + w, *ys = p->y.values + y;
        if (output == &p->y)
            *ys += alpha * *xs * *ws;
        else
            *(output == &p->x ? xs : ws) += alpha * *ys * *(output == &p->x ? ws : xs);
        return;
    }
    int i = axis + 2, taps = p->w.dims[i];
    for (int place = 0; place < p->y.dims[i]; place++)
        for (int tap = 0; tap < taps; tap++) {
            int at = place * p->stride[axis] + tap * p->dilation[axis] - p->padding[axis];
            if (at >= 0 && at < p->x.dims[i])
                add_products(p, output, alpha, axis + 1, x + at * p->x.strides[i],
                             w + (p->flips ? taps - 1 - tap : tap) * p->w.strides[i],
                             y + place * p->y.strides[i]);
        }
}

static void check(const struct problem *p, const struct array *output, double alpha, double beta)
{
    int used = 1;
    for (int i = 1; i < p->rank + 2; i++)
        used *= output->dims[i];
    bool has_gaps = output->count > used * output->dims[0];
    for (int i = 0; i < output->count; i++)
        output->values[i] *= !has_gaps || i % output->strides[0] < used ? beta : 1;
    int channels = p->w.dims[1], filters = p->w.dims[0] / p->groups;
    for (int n = 0; n < p->x.dims[0]; n++)
        for (int k = 0; k < p->w.dims[0]; k++)
            for (int c = 0; c < channels; c++)
                add_products(p, output, alpha, 0,
                             n * p->x.strides[0] + (k / filters * channels + c) * p->x.strides[1],
                             k * p->w.strides[0] + c * p->w.strides[1],
                             n * p->y.strides[0] + k * p->y.strides[1]);
    expect(output);
    for (int i = 0; i < output->count; i++)
        output->values[i] = pick(-64, 64) / 64.0;
    upload(output);
}

/* Any order of the dimensions, and any stride for a size of 1. A tensor with gaps stays. */
static void *scrambled(struct array *array, int rank, int64_t id)
{
    int64_t dims[5], strides[5];
    int order[5], count = 1;
    for (int i = 0; i < rank; i++) {
        int other = pick(0, i);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
        count *= dims[i] = array->dims[i];
    }
    for (int i = 0, step = 1; count == array->count && i < rank; step *= dims[order[i++]])
        array->strides[order[i]] = dims[order[i]] > 1 ? step : (int[]){step, 0, 1, 3}[pick(0, 3)];
    for (int i = 0; i < rank; i++)
        strides[i] = array->strides[i];
    return MAKE(TENSOR, ENUM(TENSOR_DATA_TYPE, DATA_TYPE, array->type),
                LIST(TENSOR_DIMENSIONS, INT64, rank, dims),
                LIST(TENSOR_STRIDES, INT64, rank, strides), NUMBER(TENSOR_UNIQUE_ID, id),
                NUMBER(TENSOR_BYTE_ALIGNMENT, 4));
}

static void *settings_of(const struct problem *p)
{
    int64_t padding[3], stride[3], dilation[3];
    for (int i = 0; i < p->rank; i++) {
        padding[i] = p->padding[i];
        stride[i] = p->stride[i];
        dilation[i] = p->dilation[i];
    }
    return MAKE(CONVOLUTION, ENUM(CONVOLUTION_COMP_TYPE, DATA_TYPE, p->x.type),
                ENUM(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, !p->flips),
                NUMBER(CONVOLUTION_SPATIAL_DIMS, p->rank),
                LIST(CONVOLUTION_PRE_PADDINGS, INT64, p->rank, padding),
                LIST(CONVOLUTION_POST_PADDINGS, INT64, p->rank, padding),
                LIST(CONVOLUTION_DILATIONS, INT64, p->rank, dilation),
                LIST(CONVOLUTION_FILTER_STRIDES, INT64, p->rank, stride));
}

static void test_any_layout(void)
{
    for (int round = 0; round < 60; round++) {
        struct problem p;
        pose(&p);
        int direction = round % 3, rank = p.rank + 2;
        int64_t size;
        void *x = scrambled(&p.x, rank, 1), *w = scrambled(&p.w, rank, 2),
             *y = scrambled(&p.y, rank, 3);
        void *operation = building_convolution_by(settings_of(&p), direction, x, w, y);
        OK(cudnnBackendExecute(handle, building_plan(handle, 1, &operation, &size),
                               building_pack(3, (void *[]){p.x.data, p.w.data, p.y.data}, NULL)));
        OK(building_end());
        check(&p, (struct array *[]){&p.y, &p.w, &p.x}[direction], 1, 0);
        sweep();
    }
}

void test_convolutions(void)
{
    void *convolution, *filter;
    OK(cudnnCreateConvolutionDescriptor(&convolution) || cudnnCreateFilterDescriptor(&filter));
    for (int round = 0; round < 60; round++) {
        struct problem p;
        pose(&p);
        double doubles[] = {round % 3 ? 1 : 0.5, round % 3 ? 0 : 2};
        float floats[] = {doubles[0], doubles[1]};
        const void *alpha = p.x.type ? (void *)doubles : floats,
                   *beta = p.x.type ? (void *)(doubles + 1) : floats + 1;
        int rank = p.rank + 2, dims[5], count;
        OK(cudnnSetConvolutionNdDescriptor(convolution, p.rank, p.padding, p.stride, p.dilation,
                                           !p.flips, p.x.type));
        OK(cudnnSetConvolutionGroupCount(convolution, p.groups));
        OK(cudnnSetFilterNdDescriptor(filter, p.x.type, p.w.strides[1] == 1, rank, p.w.dims));
        OK(cudnnGetConvolutionNdForwardOutputDim(convolution, p.x.descriptor, filter, rank, dims));
        for (int i = 0; i < rank; i++)
            CHECK(dims[i] == p.y.dims[i]);
        struct dnn_performance best;
        OK(cudnnGetConvolutionForwardAlgorithm_v7(handle, p.x.descriptor, filter, convolution,
                                                  p.y.descriptor, 1, &count, &best));
        CHECK(count == 1 && !best.status && !best.memory);
        OK(cudnnConvolutionForward(handle, alpha, BOTH(p.x), filter, p.w.data, convolution,
                                   best.algorithm, NULL, 0, beta, BOTH(p.y)));
        check(&p, &p.y, doubles[0], doubles[1]);
        OK(cudnnConvolutionBackwardData(handle, alpha, filter, p.w.data, BOTH(p.y), convolution, 1,
                                        NULL, 0, beta, BOTH(p.x)));
        check(&p, &p.x, doubles[0], doubles[1]);
        OK(cudnnConvolutionBackwardFilter(handle, alpha, BOTH(p.x), BOTH(p.y), convolution, 1, NULL,
                                          0, beta, filter, p.w.data));
        check(&p, &p.w, doubles[0], doubles[1]);
        sweep();
    }
    OK(cudnnDestroyConvolutionDescriptor(convolution) || cudnnDestroyFilterDescriptor(filter));
    test_any_layout();
}
