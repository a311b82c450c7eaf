/* The kinds of operation that have a task. */
#ifndef KERF_LIBS_DNN_GRAPH_MAKERS_H
#define KERF_LIBS_DNN_GRAPH_MAKERS_H

#include "libs/dnn/graph/program.h"

#define UNSUPPORTED(what)                                                                          \
    DNN_FAIL(NOT_SUPPORTED_GRAPH_PATTERN, "the software device has no engine for " what)

struct operation_kind;
/* Completes a step that has its tensors, and checks their shapes. */
typedef int step_maker(const struct node *operation, const struct operation_kind *kind,
                       struct step *step);
step_maker step_convolution, step_pointwise, step_matmul, step_reduction, step_reshape, step_random,
    step_attention;

/* Each kind's attributes have neighbouring numbers. One beyond `last` is an option that we lack. */
struct operation_kind {
    int kind, first, last;
    step_maker *make;
    enum task_kind task;
    int output, settings, settings_kind;
    int tensors[STEP_TENSORS];
};

static inline const struct node *settings_of(const struct node *operation,
                                             const struct operation_kind *kind)
{
    return node_child(operation, kind->settings, kind->settings_kind);
}

void step_take_tensor(struct step *step, int place, const struct node *operation, int name);

#endif
