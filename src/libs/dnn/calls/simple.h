/* What the calls share that make one tensor from another. */
#ifndef KERF_LIBS_DNN_CALLS_SIMPLE_H
#define KERF_LIBS_DNN_CALLS_SIMPLE_H

#include "libs/dnn/calls/call.h"

/* The arguments with which all of these end. */
#define OUTPUT const void *beta, void *out_descriptor, void *out
#define START(kind, in_descriptor, in)                                                             \
    start(handle, kind, alpha, in_descriptor, in, beta, out_descriptor, out)

static inline struct call start(void *handle, enum task_kind kind, const void *alpha,
                                void *in_descriptor, const void *in, OUTPUT)
{
    struct call call = call_start(handle, kind);
    call_tensor(&call, TASK_X, in_descriptor, in, CALL_READ);
    call.task.blend =
        call_blend(&call, call_tensor(&call, TASK_Y, out_descriptor, out, CALL_WRITE), alpha, beta);
    call.task.pointwise =
        (struct pointwise){.mode = DNN_POINTWISE_IDENTITY, .x_factor = 1, .b_factor = 1};
    return call;
}

/* Checks that X, and B if it is there, are like Y. */
static inline int queue_alike(struct call *call)
{
    for (int i = TASK_X; i <= TASK_B; i++)
        call_alike(call, &call->task.tensors[i], &call->task.tensors[TASK_Y]);
    return call_queue(call);
}

#endif
