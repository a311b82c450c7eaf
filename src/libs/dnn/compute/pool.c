/* Sliding a window over a plane, and pooling. */
#include <math.h>

#include "libs/dnn/compute/sliding.h"

struct sliding sliding_of(const struct window *window, const struct tensor *x,
                          const struct tensor *y)
{
    struct sliding sliding = {window, x->dims + 2, y->dims + 2, 1, 1, 1};
    for (int i = 0; i < window->rank; i++) {
        sliding.inputs *= sliding.in[i];
        sliding.places *= sliding.out[i];
        sliding.taps *= window->size[i];
    }
    return sliding;
}

/* Lists the inputs under the window at one place, without a visit to its padding. */
static int64_t list_inputs(const struct sliding *sliding, int64_t place, int64_t *inputs)
{
    const struct window *window = sliding->window;
    int64_t count = 1, step = 1;
    *inputs = 0;
    for (int i = window->rank - 1; i >= 0; step *= sliding->in[i], place /= sliding->out[i--]) {
        int64_t start = place % sliding->out[i] * window->stride[i] - window->before[i];
        int64_t first = start < 0 ? 0 : start, end = start + window->size[i];
        int64_t length = (end < sliding->in[i] ? end : sliding->in[i]) - first;
        if (length <= 0)
            return 0;
        for (int64_t at = length * count - 1; at >= 0; at--)
            inputs[at] = inputs[at % count] + (first + at / count) * step;
        count *= length;
    }
    return count;
}

/* Lists the inputs that make the output at one place, which is their sum over `divisor`. */
static int64_t choose(const struct task *task, const struct sliding *sliding, const double *x,
                      int64_t place, int64_t *chosen, double *divisor)
{
    int64_t count = list_inputs(sliding, place, chosen);
    if (count && (task->mode == DNN_POOLING_MAX || task->mode == DNN_POOLING_MAX_DETERMINISTIC)) {
        for (int64_t i = 1; i < count; i++)
            if (x[chosen[i]] > x[*chosen] || isnan(x[chosen[task->sliding.drops_nan ? 0 : i]]))
                *chosen = chosen[i];
        count = 1;
    }
    *divisor = task->mode == DNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING ? sliding->taps : count;
    return count;
}

void run_pool(struct job *job, const struct task *task)
{
    const struct tensor *all = task->tensors, *output = &all[task->is_backward ? POOL_DX : POOL_Y];
    const struct tensor *pooled = &all[task->is_backward ? POOL_DY : POOL_Y];
    struct sliding sliding = sliding_of(&task->sliding.window, &all[POOL_X], pooled);
    const double *x = job_load(job, &all[POOL_X]),
                 *dy = task->is_backward ? job_load(job, pooled) : NULL;
    double *results = job_take(job, tensor_count(output), sizeof *results), divisor;
    int64_t *chosen = job_take(job, sliding.inputs, sizeof *chosen);
    for (int64_t at = 0, total = tensor_count(pooled); at < total; at++) {
        int64_t plane = at / sliding.places * sliding.inputs;
        int64_t count = choose(task, &sliding, x + plane, at % sliding.places, chosen, &divisor);
        for (int64_t i = 0; i < count; i++)
            if (dy)
                results[plane + chosen[i]] += dy[at] / divisor;
            else
                results[at] += x[plane + chosen[i]] / divisor;
    }
    job_store(output, results, task->blend);
}
