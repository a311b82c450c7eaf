#include "libs/dnn/graph/makers.h"

#include <math.h>

#include "libs/dnn/descriptors/kinds.h"

#define MISMATCH(what)                                                                             \
    DNN_FAIL(BAD_PARAM_SHAPE_MISMATCH, "the sizes of the tensors of " what " do not fit each "     \
                                       "other")

static bool has_tensors(const struct step *step, int count)
{
    for (int i = 0; i < count; i++)
        if (!step->tensors[i])
            return false;
    return true;
}

int step_convolution(const struct node *operation, const struct operation_kind *kind,
                     struct step *step)
{
    static const int names[] = {
        DNN_ATTR_CONVOLUTION_PRE_PADDINGS, DNN_ATTR_CONVOLUTION_POST_PADDINGS,
        DNN_ATTR_CONVOLUTION_FILTER_STRIDES, DNN_ATTR_CONVOLUTION_DILATIONS};
    const struct node *settings = settings_of(operation, kind);
    struct task *task = &step->task;
    struct window *window = &task->sliding.window;
    int64_t rank = node_integer(settings, DNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 0), count;
    int64_t *lists[] = {window->before, window->after, window->stride, window->dilation};
    if (rank > 3)
        return UNSUPPORTED("a convolution in more than 3 dimensions");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const int64_t *list = node_list(settings, names[i], DNN_TYPE_INT64, &count);
        if (count != rank || !has_tensors(step, 3))
            return DNN_BAD("a convolution lacks a tensor, or a number for each dimension");
        for (int axis = 0; axis < rank; axis++)
            lists[i][axis] = list[axis];
    }
    window->rank = (int)rank;
    task->mode = kind->output;
    task->sliding.flips =
        node_integer(settings, DNN_ATTR_CONVOLUTION_CONV_MODE, -1) == DNN_CONVOLUTION;
    task->blend = (struct blend){node_real(operation, kind->first, 1),
                                 node_real(operation, kind->first + 1, 0)};
    const struct tensor *x = &task->tensors[CONV_X], *w = &task->tensors[CONV_W];
    struct tensor y;
    if (w->rank < 3 ||
        convolution_output(window, x, w, min_u64(x->dims[1] / w->dims[1], INT32_MAX), &y) ||
        !tensor_has_shape(&y, &task->tensors[CONV_Y]))
        return MISMATCH("a convolution");
    for (int i = CONV_Y; i <= CONV_W; i++)
        if (!tensor_type_is_real(task->tensors[i].type))
            return UNSUPPORTED("a convolution of integers");
    return 0;
}

/* Gives a tensor the other's rank, with leading sizes of 1. */
static void widen(struct tensor *tensor, int rank)
{
    for (; tensor->rank < rank; tensor->rank++) {
        for (int i = tensor->rank; i > 0; i--) {
            tensor->dims[i] = tensor->dims[i - 1];
            tensor->strides[i] = tensor->strides[i - 1];
        }
        tensor->dims[0] = 1;
    }
}

int step_pointwise(const struct node *operation, const struct operation_kind *kind,
                   struct step *step)
{
    const struct node *settings = settings_of(operation, kind);
    int mode = (int)node_integer(settings, DNN_ATTR_POINTWISE_MODE, -1),
        inputs = mode < 0 ? 0 : pointwise_inputs(mode);
    if (!inputs)
        return UNSUPPORTED("this pointwise mode");
    if (mode >= DNN_POINTWISE_RELU_BWD && mode <= DNN_POINTWISE_GELU_APPROX_TANH_BWD) {
        step_take_tensor(step, TASK_Y, operation, DNN_ATTR_OPERATION_POINTWISE_DXDESC);
        step_take_tensor(step, TASK_B, operation, DNN_ATTR_OPERATION_POINTWISE_DYDESC);
    }
    if (!has_tensors(step, 1 + inputs))
        return DNN_BAD("a pointwise operation lacks a tensor");
    struct tensor *all = step->task.tensors;
    for (int i = TASK_X; i <= TASK_T; i++) {
        if (step->tensors[i])
            widen(&all[i], all[TASK_Y].rank);
        if (step->tensors[i] && !tensor_broadcasts(&all[i], &all[TASK_Y]))
            return MISMATCH("a pointwise operation");
    }
    int64_t axis = node_integer(settings, DNN_ATTR_POINTWISE_AXIS, -1);
    if (mode == DNN_POINTWISE_GEN_INDEX && (axis < 0 || axis >= all[TASK_Y].rank))
        return DNN_BAD("an index's axis is out of range");
    int coefficient = mode % 100 == DNN_POINTWISE_ELU_FWD % 100 ? DNN_ATTR_POINTWISE_ELU_ALPHA
                      : mode % 100 == DNN_POINTWISE_SOFTPLUS_FWD % 100
                          ? DNN_ATTR_POINTWISE_SOFTPLUS_BETA
                          : DNN_ATTR_POINTWISE_SWISH_BETA;
    step->task.pointwise = (struct pointwise){
        .mode = mode,
        .axis = (int)axis,
        .drops_nan = !node_integer(settings, DNN_ATTR_POINTWISE_NAN_PROPAGATION, DNN_PROPAGATE_NAN),
        .x_factor = node_real(operation, DNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1),
        .b_factor = node_real(operation, DNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1),
        .lower = node_real(settings, DNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0),
        .upper = node_real(settings, DNN_ATTR_POINTWISE_RELU_UPPER_CLIP, INFINITY),
        .slope = node_real(settings, DNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0),
        .coefficient = node_real(settings, coefficient, 1),
    };
    return 0;
}

/* Whether the first so many sizes divide the other's, as a few heads of attention do many. */
static bool divides(const struct tensor *tensor, const struct tensor *other, int count)
{
    for (int i = 0; i < count; i++)
        if (tensor->rank != other->rank || other->dims[i] % tensor->dims[i])
            return false;
    return tensor->rank == other->rank;
}

int step_matmul(const struct node *operation, const struct operation_kind *kind, struct step *step)
{
    const struct tensor *y = &step->task.tensors[TASK_Y], *a = &step->task.tensors[TASK_X],
                        *b = &step->task.tensors[TASK_B];
    int row = y->rank - 2, column = y->rank - 1;
    bool fits = row >= 0 && divides(a, y, row) && divides(b, y, row) &&
                a->dims[row] == y->dims[row] && a->dims[column] == b->dims[row] &&
                b->dims[column] == y->dims[column];
    return fits ? 0 : MISMATCH("a product");
}

int step_reduction(const struct node *operation, const struct operation_kind *kind,
                   struct step *step)
{
    const struct tensor *x = &step->task.tensors[TASK_X], *y = &step->task.tensors[TASK_Y];
    step->task.mode =
        (int)node_integer(settings_of(operation, kind), DNN_ATTR_REDUCTION_OPERATOR, -1);
    if (!has_tensors(step, 2) || !divides(y, x, x->rank))
        return MISMATCH("a reduction");
    bool has_room = tensor_broadcasts(y, x) || 2 * x->rank <= DNN_DIM_MAX;
    return has_room && (unsigned)step->task.mode <= DNN_REDUCE_TENSOR_NORM2
               ? 0
               : UNSUPPORTED("this reduction");
}

int step_reshape(const struct node *operation, const struct operation_kind *kind, struct step *step)
{
    struct tensor *x = &step->task.tensors[TASK_X], view = step->task.tensors[TASK_Y];
    if (!has_tensors(step, 2) || tensor_count(x) != tensor_count(&view))
        return MISMATCH("a reshape");
    if (tensor_extent(x) != tensor_extent(&view))
        return UNSUPPORTED("a reshape that is no view");
    step->is_view = true;
    step->task.pointwise = (struct pointwise){.mode = DNN_POINTWISE_IDENTITY, .x_factor = 1};
    return 0;
}

int step_random(const struct node *operation, const struct operation_kind *kind, struct step *step)
{
    const struct node *settings = settings_of(operation, kind);
    const struct tensor *all = step->task.tensors;
    step->task.probability = node_real(settings, DNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY, -1);
    bool is_mask =
        node_integer(settings, DNN_ATTR_RNG_DISTRIBUTION, -1) == DNN_RNG_DISTRIBUTION_BERNOULLI &&
        step->task.probability >= 0 && has_tensors(step, 3) && all[TASK_X].type == DNN_DATA_INT64 &&
        all[TASK_B].type == DNN_DATA_INT64;
    return is_mask ? 0
                   : UNSUPPORTED(
                         "random numbers other than a mask from a seed and an offset of 64 bits");
}

/* Each tensor is samples by heads by tokens by features. */
int step_attention(const struct node *operation, const struct operation_kind *kind,
                   struct step *step)
{
    const struct tensor *all = step->task.tensors, *o = &all[ATTEND_O], *q = &all[ATTEND_Q],
                        *k = &all[ATTEND_K], *v = &all[ATTEND_V];
    struct tensor sums = TENSOR(0, 0, o->dims[0], o->dims[1], o->dims[2], 1);
    step->task.outputs |= 1U << ATTEND_SUMS;
    bool fits = o->rank == 4 && divides(q, o, 2) && divides(k, o, 2) && divides(v, o, 2) &&
                q->dims[2] == o->dims[2] && q->dims[3] == k->dims[3] && k->dims[2] == v->dims[2] &&
                v->dims[3] == o->dims[3] && tensor_count(&all[ATTEND_SCALE]) == 1 &&
                (!all[ATTEND_SUMS].rank || tensor_has_shape(&all[ATTEND_SUMS], &sums));
    return fits ? 0 : MISMATCH("attention");
}
