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

int64_t sliding_input(const struct sliding *sliding, int64_t place, int64_t tap)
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

/* Lists the inputs that make the output at one place, which is their sum over `divisor`. */
static int64_t choose(const struct task *task, const struct sliding *sliding, const double *x,
                      int64_t place, int64_t *chosen, double *divisor)
{
    bool is_max = task->mode == DNN_POOLING_MAX || task->mode == DNN_POOLING_MAX_DETERMINISTIC;
    int64_t count = 0;
    for (int64_t tap = 0; tap < sliding->taps; tap++) {
        int64_t input = sliding_input(sliding, place, tap);
        if (input >= 0 && (!is_max || !count))
            chosen[count++] = input;
        else if (input >= 0 &&
                 (x[input] > x[*chosen] || isnan(x[task->sliding.drops_nan ? *chosen : input])))
            *chosen = input;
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
    int64_t *chosen = job_take(job, sliding.taps, sizeof *chosen);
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
