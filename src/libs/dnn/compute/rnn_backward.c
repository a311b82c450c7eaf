/* The gradients of a recurrent network: first for its data, and from what that leaves, for its
 * weights. */
#include <math.h>
#include <string.h>

#include "libs/dnn/compute/recurrence.h"

/* One row. `dh` becomes the part of the gradient that reaches the step before past the gates. */
struct cell {
    double *gates, *kept, *dh, *dc;
    const double *before; /* an LSTM's cell, or a GRU's output */
    int64_t width;
};

static void relu_cell(const struct cell *cell, int64_t i)
{
    cell->gates[i] = cell->gates[i] > 0 ? cell->dh[i] : 0;
}

static void tanh_cell(const struct cell *cell, int64_t i)
{
    cell->gates[i] = cell->dh[i] * (1 - cell->gates[i] * cell->gates[i]);
}

static void lstm_cell(const struct cell *cell, int64_t i)
{
    double *gates = cell->gates + i, shown = tanh(cell->kept[i]);
    int64_t width = cell->width;
    double input = gates[0], forget = gates[width], fresh = gates[2 * width],
           output = gates[3 * width];
    double dc = cell->dc[i] + cell->dh[i] * output * (1 - shown * shown);
    gates[0] = dc * fresh * input * (1 - input);
    gates[width] = dc * cell->before[i] * forget * (1 - forget);
    gates[2 * width] = dc * input * (1 - fresh * fresh);
    gates[3 * width] = cell->dh[i] * shown * output * (1 - output);
    cell->dc[i] = dc * forget;
}

static void gru_cell(const struct cell *cell, int64_t i)
{
    double *gates = cell->gates + i;
    int64_t width = cell->width;
    double reset = gates[0], update = gates[width], fresh = gates[2 * width];
    gates[2 * width] = cell->dh[i] * (1 - update) * (1 - fresh * fresh);
    gates[width] = cell->dh[i] * (cell->before[i] - fresh) * update * (1 - update);
    gates[0] = gates[2 * width] * cell->kept[i] * reset * (1 - reset);
    cell->kept[i] = gates[2 * width] * reset;
    cell->dh[i] *= update;
}

/* The gates whose gradient is the same for the input and for the step before: all but a GRU's last.
 */
static int64_t shared_gates(const struct network *network)
{
    return (network->cell == DNN_GRU ? 2 : network->gates) * network->hidden;
}

/* What goes back through all parts. */
struct flow {
    double *dh, *dc, *hx, *cx; /* the states of all parts */
    double *dy, *unprojected;
};

static void step_back(const struct recurrence *recurrence, const struct part *part,
                      const struct flow *flow, int64_t step)
{
    static void (*const cells[])(const struct cell *, int64_t) = {relu_cell, tanh_cell, lstm_cell,
                                                                  gru_cell};
    const struct network *network = recurrence->network;
    int64_t hidden = network->hidden, projected = network->projected,
            gates = network->gates * hidden;
    int64_t first = recurrence->starts[step], active = recurrence_active(recurrence, step);
    int64_t states = part->index * recurrence->run->batch, shared = shared_gates(network);
    double *dh = flow->dh + states * projected, *inner = part->projection ? flow->unprojected : dh;
    for (int64_t j = 0; j < active; j++)
        for (int64_t i = 0; i < projected; i++)
            dh[j * projected + i] +=
                flow->dy[((first + j) * network->directions + (part->direction < 0)) * projected +
                         i];
    if (part->projection) {
        memcpy(part->output_gradients + first * projected, dh, active * projected * sizeof *dh);
        job_multiply(recurrence->job, active, hidden, projected,
                     (struct factor){dh, projected, 'N'},
                     (struct factor){part->projection, hidden, 'N'}, 0, inner, hidden);
    }
    bool is_gru = network->cell == DNN_GRU;
    for (int64_t j = 0, row = first; j < active; j++, row++) {
        struct cell cell = {part->gates + row * gates,
                            part->cells + row * hidden,
                            inner + j * hidden,
                            flow->dc + (states + j) * hidden,
                            recurrence_before(recurrence, part, step, j,
                                              is_gru ? part->outputs : part->cells,
                                              is_gru ? flow->hx : flow->cx, hidden),
                            hidden};
        for (int64_t i = 0; i < hidden; i++)
            cells[network->cell](&cell, i);
    }
    job_multiply(recurrence->job, active, projected, shared,
                 (struct factor){part->gates + first * gates, gates, 'N'},
                 (struct factor){part->r, projected, 'N'}, is_gru, dh, projected);
    if (is_gru)
        job_multiply(recurrence->job, active, hidden, hidden,
                     (struct factor){part->cells + first * hidden, hidden, 'N'},
                     (struct factor){part->r + shared * hidden, hidden, 'N'}, 1, dh, hidden);
}

void run_rnn_backward_data(struct job *job, const struct task *task)
{
    struct recurrence recurrence = recurrence_start(job, task);
    const struct network *network = recurrence.network;
    int64_t rows = task->rnn.rows, hidden = network->hidden, projected = network->projected,
            gates = network->gates * hidden;
    struct flow flow = {recurrence_load_states(&recurrence, RNN_H_IN, projected),
                        recurrence_load_states(&recurrence, RNN_C_IN, hidden),
                        recurrence_load_states(&recurrence, RNN_HX, projected),
                        recurrence_load_states(&recurrence, RNN_CX, hidden),
                        recurrence_load_rows(&recurrence, RNN_Y),
                        job_take(job, task->rnn.batch * hidden, sizeof(double))};
    double *dx = job_take(job, rows * network->inputs, sizeof *dx);
    for (int64_t layer = network->layers - 1; layer >= 0; layer--) {
        recurrence_drop(&recurrence, layer, flow.dy);
        struct part parts[2];
        for (int side = 0; side < network->directions; side++) {
            parts[side] = recurrence_part(&recurrence, layer * network->directions + side);
            for (int64_t turn = recurrence.steps - 1; turn >= 0; turn--)
                step_back(&recurrence, &parts[side], &flow,
                          recurrence_step(&recurrence, &parts[side], turn));
        }
        for (int side = 0; side < network->directions; side++)
            job_multiply(job, rows, parts[side].inputs, gates,
                         (struct factor){parts[side].gates, gates, 'N'},
                         (struct factor){parts[side].w, parts[side].inputs, 'N'}, side,
                         layer ? flow.dy : dx, parts[side].inputs);
    }
    recurrence_store_rows(&recurrence, RNN_X, dx);
    recurrence_store_states(&recurrence, RNN_H_OUT, flow.dh);
    recurrence_store_states(&recurrence, RNN_C_OUT, flow.dc);
}

/* The gradients of the matrix and the bias that made `outputs` columns of `gradients` from `in`. */
static void learn(const struct recurrence *recurrence, struct factor gradients, int64_t outputs,
                  const double *in, int64_t inputs, double *matrix, double *bias)
{
    int64_t rows = recurrence->run->rows;
    job_multiply(recurrence->job, outputs, inputs, rows, gradients,
                 (struct factor){in, inputs, 'N'}, 0, matrix, inputs);
    for (int64_t row = 0; bias && row < rows; row++)
        for (int64_t i = 0; i < outputs; i++)
            bias[i] += gradients.values[row * gradients.step + i];
}

static void learn_part(const struct recurrence *recurrence, const struct part *part,
                       const double *input, const double *hx, double *before)
{
    const struct network *network = recurrence->network;
    int64_t hidden = network->hidden, projected = network->projected,
            gates = network->gates * hidden, shared = shared_gates(network);
    for (int64_t step = 0, row = 0; step < recurrence->steps; step++)
        for (int64_t j = 0; j < recurrence_active(recurrence, step); j++, row++)
            memcpy(before + row * projected,
                   recurrence_before(recurrence, part, step, j, part->outputs, hx, projected),
                   projected * sizeof *before);
    struct factor gradients = {part->gates, gates, 'T'};
    learn(recurrence, gradients, gates, input, part->inputs, part->w, part->w_bias);
    learn(recurrence, gradients, shared, before, projected, part->r, part->r_bias);
    if (shared < gates)
        learn(recurrence, (struct factor){part->cells, hidden, 'T'}, hidden, before, hidden,
              part->r + shared * hidden, part->r_bias ? part->r_bias + shared : NULL);
    if (part->projection)
        learn(recurrence, (struct factor){part->output_gradients, projected, 'T'}, projected,
              part->unprojected, hidden, part->projection, NULL);
}

void run_rnn_backward_weights(struct job *job, const struct task *task)
{
    struct recurrence recurrence = recurrence_start(job, task);
    const struct network *network = recurrence.network;
    const double *x = recurrence_load_rows(&recurrence, RNN_X),
                 *hx = recurrence_load_states(&recurrence, RNN_HX, network->projected);
    double *before = job_take(job, task->rnn.rows * network->projected, sizeof *before);
    double *y = job_take(job, task->rnn.rows * network->projected * network->directions, sizeof *y);
    for (int64_t layer = 0; layer < network->layers; layer++) {
        if (layer)
            recurrence_output(&recurrence, layer - 1, y);
        for (int side = 0; side < network->directions; side++) {
            struct part part = recurrence_part(&recurrence, layer * network->directions + side);
            learn_part(&recurrence, &part, layer ? y : x, hx, before);
        }
    }
    job_store(&task->tensors[RNN_WEIGHTS], recurrence.weights, task->blend);
}
