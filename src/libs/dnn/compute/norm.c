/* Batch norms and local response norms. A variance is taken around the mean, in a pass of its own.
 */
#include <math.h>

#include "libs/dnn/compute/job.h"

struct statistics {
    struct tensor mean, variance, inverse; /* of the standard deviation */
    double count;
};

static double deviation(const double *in, const void *unused)
{
    return (in[0] - in[1]) * (in[0] - in[1]);
}

static double invert(const double *variance, const void *epsilon)
{
    return 1 / sqrt(*variance + *(const double *)epsilon);
}

/* Measures those of X, unless the task's tensors at `mean` and after it already give them. */
static struct statistics statistics_of(struct job *job, const struct task *task, int mean,
                                       bool is_given)
{
    const struct tensor *all = task->tensors, *x = &all[NORM_X], *shape = &all[NORM_SCALE];
    struct statistics of = {all[mean], all[mean + 1], all[mean + 1],
                            (double)tensor_count(x) / (double)tensor_count(shape)};
    if (is_given && mean == NORM_SAVED_MEAN)
        return of;
    if (!is_given) {
        of.mean = job_array(job, shape, DNN_DATA_DOUBLE);
        of.variance = job_array(job, shape, DNN_DATA_DOUBLE);
        MAP_FOLD(&of.mean, map_sum, NULL, x);
        map_copy(&of.mean, &of.mean, (struct blend){1 / of.count, 0});
        MAP_FOLD(&of.variance, map_sum, deviation, x, &of.mean);
        map_copy(&of.variance, &of.variance, (struct blend){1 / of.count, 0});
    }
    of.inverse = job_array(job, shape, DNN_DATA_DOUBLE);
    MAP(&of.inverse, BLEND_NONE, invert, &task->norm.epsilon, &of.variance);
    return of;
}

enum {
    X,
    MEAN,
    INVERSE,
    SCALE,
    BIAS
};

static double normalize(const double *in, const void *unused)
{
    return (in[X] - in[MEAN]) * in[INVERSE] * in[SCALE] + in[BIAS];
}

/* The mode says whether it is training. */
void run_norm_forward(struct job *job, const struct task *task)
{
    const struct tensor *all = task->tensors;
    struct statistics of = statistics_of(job, task, NORM_MEAN, !task->mode);
    MAP(&all[NORM_Y], task->blend, normalize, NULL, &all[NORM_X], &of.mean, &of.inverse,
        &all[NORM_SCALE], &all[NORM_BIAS]);
    if (!task->mode)
        return;
    double momentum = task->norm.momentum, unbiased = of.count > 1 ? of.count / (of.count - 1) : 1;
    map_copy(&all[NORM_MEAN], &of.mean, (struct blend){momentum, 1 - momentum});
    map_copy(&all[NORM_VARIANCE], &of.variance, (struct blend){momentum * unbiased, 1 - momentum});
    map_copy(&all[NORM_SAVED_MEAN], &of.mean, BLEND_NONE);
    map_copy(&all[NORM_SAVED_INVERSE], &of.inverse, BLEND_NONE);
}

enum {
    DY = INVERSE + 1,
    DSCALE,
    DBIAS
};

static double scale_term(const double *in, const void *unused)
{
    return (in[X] - in[MEAN]) * in[INVERSE] * in[DY];
}

/* Here INVERSE is that times the scale, and DSCALE that times the inverse. */
static double input_slope(const double *in, const void *count)
{
    return in[INVERSE] *
           (in[DY] - (in[DBIAS] + (in[X] - in[MEAN]) * in[DSCALE]) / *(const double *)count);
}

static double product(const double *in, const void *unused)
{
    return in[0] * in[1];
}

void run_norm_backward(struct job *job, const struct task *task)
{
    const struct tensor *all = task->tensors, *x = &all[NORM_X], *dy = &all[NORM_DY];
    struct statistics of = statistics_of(job, task, NORM_SAVED_MEAN, all[NORM_SAVED_MEAN].rank);
    struct tensor dscale = job_array(job, &all[NORM_SCALE], DNN_DATA_DOUBLE),
                  dbias = job_array(job, &dscale, DNN_DATA_DOUBLE),
                  gain = job_array(job, &dscale, DNN_DATA_DOUBLE);
    MAP_FOLD(&dbias, map_sum, NULL, dy);
    MAP_FOLD(&dscale, map_sum, scale_term, x, &of.mean, &of.inverse, dy);
    MAP(&gain, BLEND_NONE, product, NULL, &all[NORM_SCALE], &of.inverse);
    map_copy(&all[NORM_DSCALE], &dscale, task->second_blend);
    map_copy(&all[NORM_DBIAS], &dbias, task->second_blend);
    MAP(&dscale, BLEND_NONE, product, NULL, &dscale, &of.inverse);
    MAP(&all[NORM_Y], task->blend, input_slope, &of.count, x, &of.mean, &gain, dy, &dscale, &dbias);
}

/* Going backward, B is the gradient. A window of even size reaches further ahead than behind. */
void run_lrn(struct job *job, const struct task *task)
{
    const struct tensor *input = &task->tensors[TASK_X];
    const struct dnn_lrn *lrn = &task->lrn;
    int64_t count = tensor_count(input), channels = input->dims[1],
            plane = count / input->dims[0] / channels;
    const double *x = job_load(job, input),
                 *dy = task->is_backward ? job_load(job, &task->tensors[TASK_B]) : NULL;
    double *results = job_take(job, count, sizeof *results), factor = lrn->alpha / lrn->size;
    for (int64_t at = 0; at < count; at++) {
        int64_t channel = at / plane % channels,
                first = at - min_u64(channel, (lrn->size - 1) / 2) * plane;
        int64_t last = at + min_u64(channels - 1 - channel, lrn->size / 2) * plane;
        double base = lrn->k;
        for (int64_t i = first; i <= last; i += plane)
            base += factor * x[i] * x[i];
        double gain = pow(base, -lrn->beta);
        results[at] += (dy ? dy[at] : x[at]) * gain;
        for (int64_t i = first; dy && i <= last; i += plane)
            results[i] -= 2 * factor * lrn->beta * x[i] * x[at] * dy[at] * gain / base;
    }
    job_store(&task->tensors[TASK_Y], results, task->blend);
}
