/*
 * The loss of connectionist temporal classification, in logarithms. A path's states are the labels
 * with a blank, which is class 0, before, between and after them.
 */
#include <math.h>

#include "base/diag.h"
#include "libs/dnn/compute/job.h"

struct sample {
    const int32_t *labels;
    int64_t steps, states, classes;
    double *logs, *gradient; /* steps by classes */
    double *alpha, *beta;    /* steps by states */
};

static double log_sum(double a, double b)
{
    return a == -INFINITY ? b : b == -INFINITY ? a : map_max(a, b) + log1p(exp(-fabs(a - b)));
}

static int class_of(const struct sample *sample, int64_t state)
{
    return state % 2 ? sample->labels[state / 2] : 0;
}

/* The probability of all paths that reach each state at each step, from the start or from the end.
 */
static void sweep(const struct sample *sample, double *table, int direction)
{
    int64_t states = sample->states;
    for (int64_t i = 0; i < sample->steps; i++)
        for (int64_t j = 0; j < states; j++) {
            int64_t step = direction > 0 ? i : sample->steps - 1 - i,
                    state = direction > 0 ? j : states - 1 - j;
            int class = class_of(sample, state);
            double sum = !i && j < 2 ? 0 : -INFINITY;
            for (int back = 0; i && back <= 2 && back <= j; back++)
                if (back < 2 || class != class_of(sample, state - 2 * direction))
                    sum =
                        log_sum(sum, table[(step - direction) * states + state - back * direction]);
            table[step * states + state] = sum + sample->logs[step * sample->classes + class];
        }
}

static void take_logarithms(double *row, int64_t count, bool normalizes)
{
    double total = -INFINITY;
    for (int64_t i = 0; normalizes && i < count; i++)
        total = log_sum(total, row[i]);
    for (int64_t i = 0; i < count; i++)
        row[i] = normalizes ? row[i] - total : log(row[i]);
}

/* Returns the cost, and writes the gradient for the inputs of the softmax. */
static double score(const struct sample *sample)
{
    sweep(sample, sample->alpha, 1);
    sweep(sample, sample->beta, -1);
    double total = log_sum(sample->beta[0], sample->states > 1 ? sample->beta[1] : -INFINITY);
    for (int64_t step = 0; step < sample->steps; step++) {
        const double *logs = sample->logs + step * sample->classes;
        double *gradient = sample->gradient + step * sample->classes;
        for (int64_t i = 0; i < sample->classes; i++)
            gradient[i] = exp(logs[i]);
        for (int64_t state = 0, at = step * sample->states; state < sample->states; state++, at++) {
            int class = class_of(sample, state);
            if (logs[class] != -INFINITY)
                gradient[class] -= exp(sample->alpha[at] + sample->beta[at] - logs[class] - total);
        }
    }
    return -total;
}

/* A repeated label needs a blank between. */
static bool fits(const struct sample *sample)
{
    int64_t needed = sample->states / 2;
    for (int64_t i = 1; i < sample->states / 2; i++)
        needed += sample->labels[i] == sample->labels[i - 1];
    return sample->steps && needed <= sample->steps;
}

/* A checked copy, since the program could change device memory meanwhile. */
static int32_t *load_numbers(struct job *job, const struct tensor *tensor, int64_t most,
                             const char *what)
{
    job_check(job, tensor, false);
    int32_t *numbers = job_take(job, tensor->dims[0], sizeof *numbers);
    for (int64_t i = 0; i < tensor->dims[0]; i++)
        if ((numbers[i] = ((const int32_t *)tensor->address)[i]) < 0 || numbers[i] > most) {
            diag("a CTC loss has the %s %d, which is not between 0 and %lld", what, numbers[i],
                 (long long)most);
            job_fail(job, CUDA_ERROR_LAUNCH_FAILED);
        }
    return numbers;
}

static struct tensor column(struct tensor tensor, int64_t index)
{
    tensor.address += index * tensor.strides[1] * tensor_type_size(tensor.type);
    tensor.dims[1] = 1;
    return tensor;
}

/* As in NVIDIA's library, a sample that is too short for its labels costs 0. */
void run_ctc(struct job *job, const struct task *task)
{
    const struct tensor *all = task->tensors, *x = &all[CTC_X];
    int64_t steps = x->dims[0], batch = x->dims[1], classes = x->dims[2], longest = 0;
    const int32_t *lengths = load_numbers(job, &all[CTC_LENGTHS], steps, "input length");
    const int32_t *counts = load_numbers(job, &all[CTC_LABEL_LENGTHS], INT32_MAX, "label length");
    struct tensor labels = TENSOR(DNN_DATA_INT32, all[CTC_LABELS].address, 0),
                  first = column(*x, 0);
    for (int64_t n = 0; n < batch; n++) {
        labels.dims[0] += counts[n];
        longest = max_u64(longest, min_u64(counts[n], steps));
    }
    struct tensor logs = job_array(job, &first, DNN_DATA_DOUBLE);
    struct sample sample = {.labels = load_numbers(job, &labels, classes - 1, "label"),
                            .classes = classes,
                            .logs = (double *)logs.address,
                            .gradient = job_take(job, steps * classes, sizeof(double)),
                            .alpha = job_take(job, steps * (2 * longest + 1), sizeof(double)),
                            .beta = job_take(job, steps * (2 * longest + 1), sizeof(double))};
    double *costs = job_take(job, batch, sizeof *costs);
    for (int64_t n = 0; n < batch; sample.labels += counts[n++]) {
        struct tensor input = column(*x, n), dx = column(all[CTC_DX], n);
        sample.steps = lengths[n];
        sample.states = 2 * (int64_t)counts[n] + 1;
        map_copy(&logs, &input, BLEND_NONE);
        for (int64_t step = 0; step < sample.steps; step++)
            take_logarithms(sample.logs + step * classes, classes, task->ctc.normalizes);
        for (int64_t i = 0; i < steps * classes; i++)
            sample.gradient[i] = 0;
        if (fits(&sample))
            costs[n] = score(&sample);
        if (fits(&sample) || !task->ctc.skips || !counts[n])
            job_store(&dx, sample.gradient, BLEND_NONE);
    }
    job_store(&all[CTC_COSTS], costs, BLEND_NONE);
}
