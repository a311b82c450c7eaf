/* Convolutions. oneDNN has no doubles, so those are products of matrices. */
#include <math.h>

#include "libs/dnn/compute/sliding.h"

enum {
    COLUMN_ELEMENTS = 1 << 18
};

/* One group of one image, as C arrays. */
struct group {
    double *arrays[3];
    int64_t channels, filters;
};

/* The input under one tap of the window at one place, or -1 in the padding. */
static int64_t input_under(const struct sliding *sliding, int64_t place, int64_t tap)
{
    const struct window *window = sliding->window;
    int64_t input = 0, step = 1;
    for (int i = window->rank - 1; i >= 0; i--) {
        int64_t at = place % sliding->out[i] * window->stride[i] +
                     tap % window->size[i] * window->dilation[i] - window->before[i];
        if (at < 0 || at >= sliding->in[i])
            return -1;
        input += at * step;
        step *= sliding->in[i];
        place /= sliding->out[i];
        tap /= window->size[i];
    }
    return input;
}

/* Unfolds x for so many places, or adds the unfolded gradient to it. */
static void unfold(const struct sliding *sliding, const struct group *group, double *columns,
                   int64_t first, int64_t count, bool adds)
{
    for (int64_t tap = 0; tap < sliding->taps; tap++)
        for (int64_t place = 0; place < count; place++) {
            int64_t input = input_under(sliding, first + place, tap);
            for (int64_t channel = 0; channel < group->channels; channel++) {
                double *cell = &columns[(place * group->channels + channel) * sliding->taps + tap];
                if (!adds)
                    *cell =
                        input < 0 ? 0 : group->arrays[CONV_X][channel * sliding->inputs + input];
                else if (input >= 0)
                    group->arrays[CONV_X][channel * sliding->inputs + input] += *cell;
            }
        }
}

static void convolve_group(struct job *job, const struct sliding *sliding,
                           const struct group *group, int output, double *columns, int64_t most)
{
    int64_t terms = group->channels * sliding->taps, places = sliding->places,
            filters = group->filters;
    for (int64_t first = 0; first < places; first += most) {
        int64_t count = min_u64(most, places - first);
        double *y = group->arrays[CONV_Y] + first, *w = group->arrays[CONV_W];
        if (output == CONV_X)
            job_multiply(job, count, terms, filters, (struct factor){y, places, 'T'},
                         (struct factor){w, terms, 'N'}, 0, columns, terms);
        unfold(sliding, group, columns, first, count, output == CONV_X);
        if (output == CONV_Y)
            job_multiply(job, filters, count, terms, (struct factor){w, terms, 'N'},
                         (struct factor){columns, terms, 'T'}, 0, y, places);
        if (output == CONV_W)
            job_multiply(job, filters, terms, count, (struct factor){y, places, 'N'},
                         (struct factor){columns, terms, 'N'}, 1, w, terms);
    }
}

/* The tensors are C arrays, and the output is zero. */
static void convolve_doubles(struct job *job, const struct window *window, const struct tensor *all,
                             int output)
{
    struct sliding sliding = sliding_of(window, &all[CONV_X], &all[CONV_Y]);
    int64_t channels = all[CONV_W].dims[1], groups = all[CONV_X].dims[1] / channels;
    int64_t filters = all[CONV_W].dims[0] / groups, terms = channels * sliding.taps;
    int64_t most = min_u64(sliding.places, COLUMN_ELEMENTS / terms + 1);
    double *columns = job_take(job, most * terms, sizeof *columns);
    for (int64_t i = 0; i < all[CONV_X].dims[0] * groups; i++) {
        struct group group = {{(double *)all[CONV_Y].address + i * filters * sliding.places,
                               (double *)all[CONV_X].address + i * channels * sliding.inputs,
                               (double *)all[CONV_W].address + i % groups * filters * terms},
                              channels,
                              filters};
        convolve_group(job, &sliding, &group, output, columns, most);
    }
}

/* The same elements, with each dimension of the window from its end. */
static struct tensor flipped(struct tensor filter)
{
    for (int i = 2; i < filter.rank; i++) {
        filter.address += (filter.dims[i] - 1) * filter.strides[i] * tensor_type_size(filter.type);
        filter.strides[i] *= -1;
    }
    return filter;
}

static double finish(const double *in, const void *context)
{
    const struct task *task = context;
    double sum = task->blend.alpha * in[0] + task->sliding.z_factor * in[1] + in[2];
    bool is_cut = task->sliding.has_relu && (sum < 0 || (isnan(sum) && task->sliding.drops_nan));
    return is_cut ? 0 : sum;
}

/* oneDNN multiplies a window's numbers in 32 bits. */
static bool is_vast(const struct window *window)
{
    int64_t bits = 0;
    for (int i = 0; i < window->rank; i++)
        bits |= window->before[i] | window->after[i] | window->stride[i] | window->dilation[i];
    return bits >= 1 << 13;
}

/* A result that is changed afterwards must not be rounded to bfloat16 first. */
static int working_type(const struct task *task, bool is_plain)
{
    const struct tensor *all = task->tensors;
    int doubles = 0, bfloats = 0;
    for (int i = CONV_Y; i <= CONV_W; i++) {
        doubles += all[i].type == DNN_DATA_DOUBLE;
        bfloats += all[i].type == DNN_DATA_BFLOAT16;
    }
    if (doubles || is_vast(&task->sliding.window))
        return DNN_DATA_DOUBLE;
    return bfloats == 3 && is_plain && onednn_has_bfloat16() ? DNN_DATA_BFLOAT16 : DNN_DATA_FLOAT;
}

void run_convolve(struct job *job, const struct task *task)
{
    const struct tensor *all = task->tensors;
    int output = task->mode;
    bool is_plain = task->blend.alpha == 1 && task->blend.beta == 0 && !all[CONV_BIAS].rank;
    int type = working_type(task, is_plain);
    struct tensor given[3], used[3];
    for (int i = CONV_Y; i <= CONV_W; i++) {
        used[i] = given[i] = i == CONV_W && task->sliding.flips ? flipped(all[i]) : all[i];
        if (type == given[i].type && type != DNN_DATA_DOUBLE && tensor_is_dense(&given[i]) &&
            (i != output || is_plain))
            continue;
        used[i] = job_array(job, &given[i], type);
        tensor_pack(&used[i], type != DNN_DATA_DOUBLE && given[i].strides[1] == 1);
        if (i != output)
            map_copy(&used[i], &given[i], BLEND_NONE);
    }

    CUresult result = CUDA_SUCCESS;
    if (type == DNN_DATA_DOUBLE)
        convolve_doubles(job, &task->sliding.window, used, output);
    else
        result = onednn_convolve(&task->sliding.window, used, output);
    if (result)
        job_fail(job, result);
    if (all[CONV_BIAS].rank)
        MAP(&given[output], BLEND_NONE, finish, task, &used[output], &all[CONV_Z], &all[CONV_BIAS]);
    else if (used[output].address != given[output].address)
        map_copy(&given[output], &used[output], task->blend);
}
