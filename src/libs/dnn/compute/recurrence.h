/*
 * A recurrent network while it runs. Sequences are sorted by length, longest first, so those that
 * have a step are the first so many. A row is one step of one sequence, and rows go by steps.
 */
#ifndef KERF_LIBS_DNN_COMPUTE_RECURRENCE_H
#define KERF_LIBS_DNN_COMPUTE_RECURRENCE_H

#include "libs/dnn/compute/job.h"

struct recurrence {
    struct job *job;
    const struct task *task;
    const struct network_run *run;
    const struct network *network;
    int64_t steps;   /* of the longest sequence */
    int64_t *order;  /* each sorted sequence's place in the batch */
    int64_t *starts; /* each step's first row, and then the number of rows */
    double *weights, *reserve;
};

/* One direction of one layer. What the network lacks is NULL. */
struct part {
    int64_t index, inputs;
    int direction; /* 1 or -1 */
    double *w, *r, *projection, *w_bias, *r_bias;
    /*
     * By rows, in the reserve space. `cells` has an LSTM's cell, or what a GRU's last gate gets
     * from the step before. Going backward, the gates and a GRU's cells become their gradients.
     */
    double *gates, *cells, *outputs, *unprojected, *output_gradients;
};

/* Inference has no reserve space, and takes one for a single layer. */
struct recurrence recurrence_start(struct job *job, const struct task *task);
struct part recurrence_part(const struct recurrence *recurrence, int64_t index);

/* The step that a part takes in turn `turn`. */
int64_t recurrence_step(const struct recurrence *recurrence, const struct part *part, int64_t turn);
/* How many sequences have this step. */
int64_t recurrence_active(const struct recurrence *recurrence, int64_t step);
/* What a sequence had before a step: a row of `rows`, or else its own of `initial`. */
const double *recurrence_before(const struct recurrence *recurrence, const struct part *part,
                                int64_t step, int64_t sequence, const double *rows,
                                const double *initial, int64_t width);

/* Between a task's sequences and rows. */
double *recurrence_load_rows(const struct recurrence *recurrence, int tensor);
void recurrence_store_rows(const struct recurrence *recurrence, int tensor, const double *rows);
/* Between a task's states and sorted ones, for all parts. An absent tensor is zero. */
double *recurrence_load_states(const struct recurrence *recurrence, int tensor, int64_t width);
void recurrence_store_states(const struct recurrence *recurrence, int tensor, const double *states);

/* Puts a layer's directions side by side, with dropout unless it is the last. */
void recurrence_output(const struct recurrence *recurrence, int64_t layer, double *rows);
void recurrence_drop(const struct recurrence *recurrence, int64_t layer, double *rows);

#endif
