/* Running a recurrent network forward. oneDNN's has no dropout, and no sequences of several
 * lengths. */
#include <math.h>
#include <string.h>

#include "libs/dnn/compute/recurrence.h"

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* One row. `gates` has what the input gives, and `fed` what the step before gives. */
struct cell {
    double *gates, *kept, *output, *c;
    const double *fed, *h;
    int64_t width;
};

static void relu_cell(const struct cell *cell, int64_t i)
{
    cell->output[i] = cell->gates[i] = map_max(cell->gates[i] + cell->fed[i], 0);
}

static void tanh_cell(const struct cell *cell, int64_t i)
{
    cell->output[i] = cell->gates[i] = tanh(cell->gates[i] + cell->fed[i]);
}

static double open_gate(const struct cell *cell, int gate, int64_t i, double (*function)(double))
{
    int64_t at = gate * cell->width + i;
    return cell->gates[at] = function(cell->gates[at] + cell->fed[at]);
}

static void lstm_cell(const struct cell *cell, int64_t i)
{
    double input = open_gate(cell, 0, i, sigmoid), forget = open_gate(cell, 1, i, sigmoid);
    cell->kept[i] = cell->c[i] = forget * cell->c[i] + input * open_gate(cell, 2, i, tanh);
    cell->output[i] = open_gate(cell, 3, i, sigmoid) * tanh(cell->c[i]);
}

static void gru_cell(const struct cell *cell, int64_t i)
{
    double reset = open_gate(cell, 0, i, sigmoid), update = open_gate(cell, 1, i, sigmoid);
    double *fresh = &cell->gates[2 * cell->width + i];
    cell->kept[i] = cell->fed[2 * cell->width + i];
    *fresh = tanh(*fresh + reset * cell->kept[i]);
    cell->output[i] = (1 - update) * *fresh + update * cell->h[i];
}

/* out = in weights' + bias */
static void apply(struct job *job, int64_t rows, int64_t outputs, int64_t inputs, const double *in,
                  const double *weights, const double *bias, double *out)
{
    for (int64_t row = 0; bias && row < rows; row++)
        memcpy(out + row * outputs, bias, outputs * sizeof *out);
    job_multiply(job, rows, outputs, inputs, (struct factor){in, inputs, 'N'},
                 (struct factor){weights, inputs, 'T'}, bias != NULL, out, outputs);
}

/* `h` and `c` are the part's states, and `fed` has room for one step's gates. */
static void run_part(const struct recurrence *recurrence, const struct part *part,
                     const double *input, double *h, double *c, double *fed)
{
    static void (*const cells[])(const struct cell *, int64_t) = {relu_cell, tanh_cell, lstm_cell,
                                                                  gru_cell};
    const struct network *network = recurrence->network;
    int64_t hidden = network->hidden, projected = network->projected,
            gates = network->gates * hidden;
    apply(recurrence->job, recurrence->run->rows, gates, part->inputs, input, part->w, part->w_bias,
          part->gates);
    for (int64_t turn = 0; turn < recurrence->steps; turn++) {
        int64_t step = recurrence_step(recurrence, part, turn);
        int64_t first = recurrence->starts[step], active = recurrence_active(recurrence, step);
        apply(recurrence->job, active, gates, projected, h, part->r, part->r_bias, fed);
        for (int64_t j = 0, row = first; j < active; j++, row++) {
            struct cell cell = {part->gates + row * gates,
                                part->cells + row * hidden,
                                part->unprojected + row * hidden,
                                c + j * hidden,
                                fed + j * gates,
                                h + j * projected,
                                hidden};
            for (int64_t i = 0; i < hidden; i++)
                cells[network->cell](&cell, i);
        }
        double *outputs = part->outputs + first * projected;
        if (part->projection)
            apply(recurrence->job, active, projected, hidden, part->unprojected + first * hidden,
                  part->projection, NULL, outputs);
        memcpy(h, outputs, active * projected * sizeof *h);
    }
}

void run_rnn_forward(struct job *job, const struct task *task)
{
    struct recurrence recurrence = recurrence_start(job, task);
    const struct network *network = recurrence.network;
    int64_t batch = task->rnn.batch, hidden = network->hidden, projected = network->projected;
    /* Dropout's states are a seed and the number of runs so far. */
    uint64_t *random = (uint64_t *)task->tensors[RNN_RANDOM].address;
    uint64_t key = random ? job_random(random[0], random[1]++) * 0x1p53 : 0;
    memcpy(recurrence.reserve, &key, sizeof key);

    double *h = recurrence_load_states(&recurrence, RNN_H_IN, projected),
           *c = recurrence_load_states(&recurrence, RNN_C_IN, hidden);
    double *x = recurrence_load_rows(&recurrence, RNN_X);
    double *y = job_take(job, task->rnn.rows * network->directions * projected, sizeof *y);
    double *fed = job_take(job, batch * network->gates * hidden, sizeof *fed);
    for (int64_t layer = 0, index = 0; layer < network->layers; layer++) {
        for (int side = 0; side < network->directions; side++, index++) {
            struct part part = recurrence_part(&recurrence, index);
            run_part(&recurrence, &part, layer ? y : x, h + index * batch * projected,
                     c + index * batch * hidden, fed);
        }
        recurrence_output(&recurrence, layer, y);
    }
    recurrence_store_rows(&recurrence, RNN_Y, y);
    recurrence_store_states(&recurrence, RNN_H_OUT, h);
    recurrence_store_states(&recurrence, RNN_C_OUT, c);
}
