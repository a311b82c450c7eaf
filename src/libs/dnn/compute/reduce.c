/* What sums along dimensions: reductions and softmax. */
#include <math.h>

#include "libs/dnn/compute/job.h"

static double product(double a, double b)
{
    return a * b;
}
static double magnitude(const double *in, const void *unused)
{
    return fabs(*in);
}
static double square(const double *in, const void *unused)
{
    return *in * *in;
}
static double root(const double *in, const void *unused)
{
    return sqrt(*in);
}

static const struct reduction {
    double start, (*fold)(double, double);
    map_function *before, *after;
} reductions[] = {
    [DNN_REDUCE_TENSOR_ADD] = {0, map_sum, NULL, NULL},
    [DNN_REDUCE_TENSOR_MUL] = {1, product, NULL, NULL},
    [DNN_REDUCE_TENSOR_MIN] = {INFINITY, map_min, NULL, NULL},
    [DNN_REDUCE_TENSOR_MAX] = {-INFINITY, map_max, NULL, NULL},
    [DNN_REDUCE_TENSOR_AMAX] = {0, map_max, magnitude, NULL},
    [DNN_REDUCE_TENSOR_AVG] = {0, map_sum, NULL, NULL},
    [DNN_REDUCE_TENSOR_NORM1] = {0, map_sum, magnitude, NULL},
    [DNN_REDUCE_TENSOR_NORM2] = {0, map_sum, square, root},
};

static struct tensor reduce(struct job *job, const struct tensor *shape, const struct tensor *x,
                            int mode, bool drops_nan)
{
    double (*fold)(double, double) = reductions[mode].fold;
    if (drops_nan && (fold == map_max || fold == map_min))
        fold = fold == map_max ? fmax : fmin;
    struct tensor totals = job_array(job, shape, DNN_DATA_DOUBLE);
    for (uint64_t i = 0, count = tensor_count(shape); i < count; i++)
        ((double *)totals.address)[i] = reductions[mode].start;
    MAP_FOLD(&totals, fold, reductions[mode].before, x);
    return totals;
}

/* Where y has several elements for x's many, each gets neighbours. So each dimension becomes two.
 */
static struct tensor in_groups(const struct tensor *tensor, const struct tensor *y)
{
    struct tensor split = {tensor->address, tensor->type, 2 * tensor->rank, {0}, {0}};
    for (int i = 0; i < tensor->rank; i++) {
        split.dims[2 * i] = y->dims[i];
        split.dims[2 * i + 1] = tensor->dims[i] / y->dims[i];
        split.strides[2 * i] = tensor->strides[i] * split.dims[2 * i + 1];
        split.strides[2 * i + 1] = tensor->strides[i];
    }
    return split;
}

void run_reduce(struct job *job, const struct task *task)
{
    struct tensor all[] = {task->tensors[TASK_Y], task->tensors[TASK_X]}, *y = all, *x = all + 1;
    if (!tensor_broadcasts(y, x)) {
        *x = in_groups(x, y);
        *y = in_groups(y, y);
    }
    struct tensor totals = reduce(job, y, x, task->mode, task->pointwise.drops_nan);
    struct blend blend = task->blend;
    if (task->mode == DNN_REDUCE_TENSOR_AVG)
        blend.alpha *= (double)tensor_count(y) / (double)tensor_count(x);
    MAP(y, blend, reductions[task->mode].after, NULL, &totals);
}

/* Of x, the largest x, and the sum. */
static double power(const double *in, const void *unused)
{
    return exp(in[0] - in[1]);
}
static double share(const double *in, const void *unused)
{
    return exp(in[0] - in[1]) / in[2];
}
static double log_share(const double *in, const void *unused)
{
    return in[0] - in[1] - log(in[2]);
}
/* Of dy, y, and the sum. */
static double weighted(const double *in, const void *unused)
{
    return in[0] * in[1];
}
static double slope(const double *in, const void *unused)
{
    return in[1] * (in[0] - in[2]);
}
static double log_slope(const double *in, const void *unused)
{
    return in[0] - exp(in[1]) * in[2];
}

/* The mode's bit 0 says by channels, and bit 1 logarithms. Going backward, X is dy and B is y. */
void run_softmax(struct job *job, const struct task *task)
{
    const struct tensor *x = &task->tensors[TASK_X], *y = &task->tensors[TASK_Y];
    bool by_channels = task->mode & 1, is_log = task->mode & 2;
    struct tensor shape = *x;
    for (int i = 1; i < (by_channels ? 2 : shape.rank); i++)
        shape.dims[i] = 1;
    struct tensor sums = job_array(job, &shape, DNN_DATA_DOUBLE);
    if (task->is_backward) {
        MAP_FOLD(&sums, map_sum, is_log ? NULL : weighted, x, &task->tensors[TASK_B]);
        MAP(y, task->blend, is_log ? log_slope : slope, NULL, x, &task->tensors[TASK_B], &sums);
    } else {
        struct tensor largest = reduce(job, &shape, x, DNN_REDUCE_TENSOR_MAX, false);
        MAP_FOLD(&sums, map_sum, power, x, &largest);
        MAP(y, task->blend, is_log ? log_share : share, NULL, x, &largest, &sums);
    }
}
