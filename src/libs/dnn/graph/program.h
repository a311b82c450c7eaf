/*
 * What the software device makes of a graph of the backend API: a task for each operation, in an
 * order in which they can run. Virtual tensors, and those that are passed by value, lie in the
 * workspace. So the tasks are plain data, and need nothing of the plan once they are queued.
 */
#ifndef KERF_LIBS_DNN_GRAPH_PROGRAM_H
#define KERF_LIBS_DNN_GRAPH_PROGRAM_H

#include "libs/dnn/common/node.h"
#include "libs/dnn/compute/task.h"

enum {
    STEP_TENSORS = 6,
    PROGRAM_STEPS_MAX = 256,
};

struct step {
    struct task task;
    /* The descriptors of the task's first tensors, or NULL. They live as long as the operation. */
    const struct node *tensors[STEP_TENSORS];

    /* A reshape reads its input's memory with the output's sizes and strides. */
    bool is_view;
};

/* Returns a status of the category NOT_SUPPORTED for a sound operation that no task performs. */
int step_make(const struct node *operation, struct step *step);

/* One tensor, however many descriptors have its id. */
struct value {
    int64_t id, alignment;
    enum {
        VALUE_GIVEN,
        VALUE_VIRTUAL,
        VALUE_SCALAR
    } home;
    struct tensor tensor;
    int writer, last_reader; /* steps, or -1 */
    uint64_t offset;         /* in the workspace */
};

struct program {
    int step_count, value_count;
    uint64_t workspace;
    struct value *values;
    struct program_step {
        struct step step;
        int values[STEP_TENSORS]; /* or -1 */
    } steps[];
};

int program_make(const struct node *graph, struct program **program);
void program_free(void *program);
/* That of a plan that is final. */
const struct program *program_of_plan(const struct node *plan);

#endif
