#include "libs/dnn/compute/recurrence.h"

#include <stdlib.h>
#include <string.h>

#include "base/diag.h"

static int longer_first(const void *a, const void *b, void *context)
{
    const int32_t *lengths = context;
    int64_t i = *(const int64_t *)a, j = *(const int64_t *)b;
    return lengths[i] != lengths[j] ? (lengths[i] < lengths[j]) * 2 - 1 : (i > j) - (i < j);
}

/* The lengths come through the workspace, where the program could have overwritten them. */
static int32_t *load_lengths(struct job *job, const struct task *task)
{
    const struct network_run *run = &task->rnn;
    const int32_t *given = (const int32_t *)task->tensors[RNN_LENGTHS].address;
    int32_t *lengths = job_take(job, run->batch, sizeof *lengths);
    int64_t rows = 0;
    bool are_in_range = true;
    for (int64_t i = 0; i < run->batch; i++) {
        rows += lengths[i] = given ? given[i] : run->steps;
        are_in_range &= lengths[i] >= 0 && lengths[i] <= run->steps;
    }
    if (!are_in_range || rows != run->rows) {
        diag("the workspace of a recurrent network was overwritten while it was in use");
        job_fail(job, CUDA_ERROR_LAUNCH_FAILED);
    }
    return lengths;
}

struct recurrence recurrence_start(struct job *job, const struct task *task)
{
    const struct network_run *run = &task->rnn;
    int32_t *lengths = load_lengths(job, task);
    struct recurrence recurrence = {.job = job,
                                    .task = task,
                                    .run = run,
                                    .network = &run->network,
                                    .order = job_take(job, run->batch, sizeof(int64_t)),
                                    .reserve = (double *)task->tensors[RNN_RESERVE].address};
    for (int64_t i = 0; i < run->batch; i++)
        recurrence.order[i] = i;
    qsort_r(recurrence.order, run->batch, sizeof *recurrence.order, longer_first, lengths);
    recurrence.steps = lengths[*recurrence.order];
    recurrence.starts = job_take(job, recurrence.steps + 1, sizeof *recurrence.starts);
    for (int64_t step = 0, active = run->batch; step < recurrence.steps; step++) {
        while (lengths[recurrence.order[active - 1]] <= step)
            active--;
        recurrence.starts[step + 1] = recurrence.starts[step] + active;
    }
    if (!recurrence.reserve)
        recurrence.reserve =
            job_take(job, 1 + run->network.directions * run->rows * network_kept(&run->network),
                     sizeof(double));
    recurrence.weights = task->kind == TASK_rnn_backward_weights
                             ? job_take(job, network_weights(&run->network), sizeof(double))
                             : job_load(job, &task->tensors[RNN_WEIGHTS]);
    return recurrence;
}

struct part recurrence_part(const struct recurrence *recurrence, int64_t index)
{
    const struct network *network = recurrence->network;
    struct part part = {.index = index,
                        .inputs = network_inputs(network, index),
                        .direction = index % network->directions ? -1 : 1};
    double **arrays[] = {&part.w, &part.r, &part.projection, &part.w_bias, &part.r_bias};
    for (int i = NETWORK_W; i <= NETWORK_R_BIAS; i++) {
        int64_t offset = network_offset(network, index, i);
        *arrays[i] = offset < 0 ? NULL : recurrence->weights + offset;
    }
    int64_t rows = recurrence->run->rows;
    int64_t slot =
        recurrence->task->tensors[RNN_RESERVE].rank ? index : index % network->directions;
    part.gates = recurrence->reserve + 1 + slot * rows * network_kept(network);
    part.cells = part.gates + rows * network->gates * network->hidden;
    part.outputs = part.cells + (network->gates > 1 ? rows * network->hidden : 0);
    part.unprojected = part.projection ? part.outputs + rows * network->projected : part.outputs;
    part.output_gradients = part.projection ? part.unprojected + rows * network->hidden : NULL;
    return part;
}

int64_t recurrence_step(const struct recurrence *recurrence, const struct part *part, int64_t turn)
{
    return part->direction > 0 ? turn : recurrence->steps - 1 - turn;
}

int64_t recurrence_active(const struct recurrence *recurrence, int64_t step)
{
    return step < 0 || step >= recurrence->steps
               ? 0
               : recurrence->starts[step + 1] - recurrence->starts[step];
}

const double *recurrence_before(const struct recurrence *recurrence, const struct part *part,
                                int64_t step, int64_t sequence, const double *rows,
                                const double *initial, int64_t width)
{
    step -= part->direction;
    if (sequence < recurrence_active(recurrence, step))
        return rows + (recurrence->starts[step] + sequence) * width;
    return initial + (part->index * recurrence->run->batch + sequence) * width;
}

static void swap_rows(const struct recurrence *recurrence, double *theirs, double *ours,
                      int64_t width, bool is_store)
{
    const struct network_run *run = recurrence->run;
    for (int64_t step = 0, row = 0; step < recurrence->steps; step++)
        for (int64_t i = 0; i < recurrence_active(recurrence, step); i++, row++) {
            const int64_t places[] = {step * run->batch + recurrence->order[i], row,
                                      recurrence->order[i] * run->steps + step};
            double *own = ours + row * width, *other = theirs + places[run->layout] * width;
            memcpy(is_store ? other : own, is_store ? own : other, width * sizeof *own);
        }
}

double *recurrence_load_rows(const struct recurrence *recurrence, int tensor)
{
    const struct tensor *from = &recurrence->task->tensors[tensor];
    double *rows = job_take(recurrence->job, recurrence->run->rows * from->dims[1], sizeof *rows);
    swap_rows(recurrence, job_load(recurrence->job, from), rows, from->dims[1], false);
    return rows;
}

void recurrence_store_rows(const struct recurrence *recurrence, int tensor, const double *rows)
{
    const struct tensor *to = &recurrence->task->tensors[tensor];
    uint64_t count = tensor_count(to);
    double *values = job_take(recurrence->job, count, sizeof *values);
    for (uint64_t i = 0; i < count; i++)
        values[i] = recurrence->run->padding;
    swap_rows(recurrence, values, (double *)rows, to->dims[1], true);
    job_store(to, values, BLEND_NONE);
}

static double *sort_states(const struct recurrence *recurrence, const double *from, int64_t width,
                           bool is_store)
{
    int64_t batch = recurrence->run->batch,
            count = recurrence->network->layers * recurrence->network->directions * batch;
    double *to = job_take(recurrence->job, count * width, sizeof *to);
    for (int64_t own = 0; from && own < count; own++) {
        int64_t other = own - own % batch + recurrence->order[own % batch];
        memcpy(to + (is_store ? other : own) * width, from + (is_store ? own : other) * width,
               width * sizeof *to);
    }
    return to;
}

double *recurrence_load_states(const struct recurrence *recurrence, int tensor, int64_t width)
{
    const struct tensor *from = &recurrence->task->tensors[tensor];
    return sort_states(recurrence, from->rank ? job_load(recurrence->job, from) : NULL, width,
                       false);
}

void recurrence_store_states(const struct recurrence *recurrence, int tensor, const double *states)
{
    const struct tensor *to = &recurrence->task->tensors[tensor];
    if (to->rank)
        job_store(to, sort_states(recurrence, states, to->dims[2], true), BLEND_NONE);
}

void recurrence_drop(const struct recurrence *recurrence, int64_t layer, double *rows)
{
    const struct network *network = recurrence->network;
    double dropout = recurrence->run->dropout;
    if (dropout == 0 || layer == network->layers - 1)
        return;
    uint64_t key, count = recurrence->run->rows * network->directions * network->projected;
    memcpy(&key, recurrence->reserve, sizeof key);
    for (uint64_t i = 0; i < count; i++)
        rows[i] = job_random(key, layer * count + i) < dropout ? 0 : rows[i] / (1 - dropout);
}

void recurrence_output(const struct recurrence *recurrence, int64_t layer, double *rows)
{
    int64_t directions = recurrence->network->directions, width = recurrence->network->projected;
    for (int64_t side = 0; side < directions; side++) {
        struct part part = recurrence_part(recurrence, layer * directions + side);
        for (int64_t row = 0; row < recurrence->run->rows; row++)
            memcpy(rows + (row * directions + side) * width, part.outputs + row * width,
                   width * sizeof *rows);
    }
    recurrence_drop(recurrence, layer, rows);
}
