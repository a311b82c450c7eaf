/* Running a recurrent network. Sequences of several lengths have those put into the workspace. */
#include "libs/dnn/calls/rnn.h"

#include <stdlib.h>
#include <string.h>

#include "base/saturate.h"
#include "libs/dnn/compute/job.h"

struct run {
    struct call call;
    struct dnn_rnn rnn;
    struct dnn_sequences *x, *y; /* NULL after a failure */
};

static struct dnn_sequences *read_sequences(struct run *run, void *descriptor, int64_t width)
{
    void *copy = NULL;
    size_t size;
    if (CALL_TRY(&run->call, store_copy(STORE_SEQUENCES, descriptor, &copy, &size)))
        return NULL;
    struct dnn_sequences *sequences = copy;
    CALL_REQUIRE(&run->call, sequences->type == run->rnn.type && sequences->width == width,
                 "the type or width of sequences does not fit the network");
    return sequences;
}

static struct run start(void *handle, enum task_kind kind, void *descriptor, void *x)
{
    struct run run = {.call = call_start(handle, kind)};
    run.rnn = rnn_read(&run.call, descriptor);
    run.x = read_sequences(&run, x, run.rnn.inputs);
    struct network_run *plan = &run.call.task.rnn;
    if (run.call.status)
        return run;
    plan->layout = run.x->layout;
    plan->steps = run.x->steps;
    plan->batch = run.x->batch;
    for (int i = 0; i < run.x->batch; i++)
        plan->rows += run.x->lengths[i];
    return run;
}

static int end(struct run *run, int status)
{
    free(run->x);
    free(run->y);
    return status;
}

/* In doubles. Inference takes as much from the host, so this also bounds every product of sizes. */
static int64_t reserve_count(struct call *call)
{
    const struct network_run *plan = &call->task.rnn;
    uint64_t each = size_multiply(plan->network.layers * plan->network.directions,
                                  network_kept(&plan->network));
    call_support(call, size_multiply(each, plan->rows + plan->batch) < TENSOR_ELEMENTS_MAX,
                 "so large a batch");
    return call->status ? 0 : 1 + each * plan->rows;
}

int cudnnGetRNNTempSpaceSizes(void *handle, void *descriptor, int mode, void *x, size_t *size,
                              size_t *reserve_size)
{
    struct run run = start(handle, TASK_rnn_forward, descriptor, x);
    int64_t reserved = reserve_count(&run.call);
    CALL_REQUIRE(&run.call, (unsigned)mode <= DNN_FWD_MODE_TRAINING, "%d is no mode", mode);
    if (!run.call.status) {
        DNN_GIVE(size, run.call.task.rnn.batch * sizeof(int));
        DNN_GIVE(reserve_size, mode ? reserved * sizeof(double) : 0);
    }
    return end(&run, run.call.status);
}

static void add_sequences(struct run *run, const void *x, void *y_descriptor, const void *y,
                          int written)
{
    struct call *call = &run->call;
    struct network_run *plan = &call->task.rnn;
    run->y = read_sequences(run, y_descriptor, plan->network.directions * plan->network.projected);
    if (call->status ||
        CALL_REQUIRE(call,
                     run->y->layout == plan->layout && run->y->steps == plan->steps &&
                         run->y->batch == plan->batch &&
                         !memcmp(run->x->lengths, run->y->lengths, plan->batch * sizeof(int)),
                     "the input and output sequences differ in layout or lengths"))
        return;
    int64_t rows = plan->layout == DNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED ? plan->rows
                                                                        : plan->steps * plan->batch;
    call_array(call, RNN_X, TENSOR(run->rnn.type, 0, rows, run->x->width), x, written == RNN_X);
    if (written >= 0)
        call_array(call, RNN_Y, TENSOR(run->rnn.type, 0, rows, run->y->width), y, written == RNN_Y);
    struct tensor padding =
        TENSOR(run->rnn.type, written == RNN_X ? &run->x->padding : &run->y->padding, 1);
    struct tensor as_double = TENSOR(DNN_DATA_DOUBLE, &plan->padding, 1);
    map_copy(&as_double, &padding, BLEND_NONE);
}

_Static_assert(RNN_C_IN % 2 && RNN_C_OUT % 2 && RNN_CX % 2 && RNN_HX % 2 == 0,
               "cells have odd places");

/* An odd place is a cell's state, which only an LSTM has. Callers may add dimensions of size 1. */
static void add_state(struct run *run, int place, void *descriptor, const void *data, unsigned use)
{
    const struct network_run *plan = &run->call.task.rnn;
    if (place % 2 && run->rnn.cell != DNN_LSTM)
        return;
    struct tensor expected =
        TENSOR(run->rnn.type, 0, plan->network.layers * plan->network.directions, plan->batch,
               place % 2 ? plan->network.hidden : plan->network.projected);
    const struct tensor *state =
        call_tensor(&run->call, place, descriptor, data, use | CALL_OPTIONAL);
    while (expected.rank < state->rank)
        expected.dims[expected.rank++] = 1;
    call_alike(&run->call, state, &expected);
}

static void add_dropout(struct run *run)
{
    struct call *call = &run->call;
    struct dnn_dropout dropout = {0};
    if (run->rnn.dropout && run->rnn.layers > 1)
        CALL_TRY(call, store_peek(STORE_DROPOUT, run->rnn.dropout, &dropout, sizeof dropout));
    call->task.rnn.dropout = dropout.probability;
    if (dropout.probability == 0 || call->task.kind != TASK_rnn_forward)
        return;
    CALL_REQUIRE(call, dropout.size >= DROPOUT_STATES_SIZE, "the states of dropout are too small");
    call_array(call, RNN_RANDOM, TENSOR(DNN_DATA_INT64, 0, 2), (void *)dropout.states, CALL_WRITE);
}

static int queue(struct run *run, bool trains, size_t size, void *workspace, size_t reserve_size,
                 void *reserve)
{
    struct call *call = &run->call;
    const struct network_run *plan = &call->task.rnn;
    int64_t reserved = reserve_count(call);
    if (trains) {
        CALL_REQUIRE(call, reserve_size >= reserved * sizeof(double),
                     "the reserve space is too small");
        call_array(call, RNN_RESERVE, TENSOR(DNN_DATA_DOUBLE, 0, reserved), reserve, CALL_WRITE);
        add_dropout(run);
    }
    if (plan->rows < plan->steps * plan->batch) {
        CALL_REQUIRE(call, size >= plan->batch * sizeof(int), "the workspace is too small");
        call_array(call, RNN_LENGTHS, TENSOR(DNN_DATA_INT32, 0, plan->batch), workspace, CALL_READ);
        CALL_TRY(call, call_status(task_put((uintptr_t)workspace, run->x->lengths,
                                            plan->batch * sizeof(int), call->stream)));
    }
    return end(run, call_queue(call));
}

/* The lengths on the device only repeat those of the descriptors. */
int cudnnRNNForward(void *handle, void *descriptor, int mode, const int *lengths,
                    void *x_descriptor, const void *x, void *y_descriptor, void *y, void *h,
                    const void *hx, void *hy, void *c, const void *cx, void *cy, size_t weight_size,
                    const void *weights, size_t size, void *workspace, size_t reserve_size,
                    void *reserve)
{
    struct run run = start(handle, TASK_rnn_forward, descriptor, x_descriptor);
    CALL_REQUIRE(&run.call, (unsigned)mode <= DNN_FWD_MODE_TRAINING, "%d is no mode", mode);
    add_sequences(&run, x, y_descriptor, y, RNN_Y);
    add_state(&run, RNN_H_IN, h, hx, CALL_READ);
    add_state(&run, RNN_C_IN, c, cx, CALL_READ);
    add_state(&run, RNN_H_OUT, h, hy, CALL_WRITE);
    add_state(&run, RNN_C_OUT, c, cy, CALL_WRITE);
    rnn_add_weights(&run.call, run.rnn.type, weight_size, weights, CALL_READ);
    return queue(&run, mode, size, workspace, reserve_size, reserve);
}

int cudnnRNNBackwardData_v8(void *handle, void *descriptor, const int *lengths, void *y_descriptor,
                            const void *y, const void *dy, void *x_descriptor, void *dx, void *h,
                            const void *hx, const void *dhy, void *dhx, void *c, const void *cx,
                            const void *dcy, void *dcx, size_t weight_size, const void *weights,
                            size_t size, void *workspace, size_t reserve_size, void *reserve)
{
    struct run run = start(handle, TASK_rnn_backward_data, descriptor, x_descriptor);
    add_sequences(&run, dx, y_descriptor, dy, RNN_X);
    add_state(&run, RNN_HX, h, hx, CALL_READ);
    add_state(&run, RNN_CX, c, cx, CALL_READ);
    add_state(&run, RNN_H_IN, h, dhy, CALL_READ);
    add_state(&run, RNN_C_IN, c, dcy, CALL_READ);
    add_state(&run, RNN_H_OUT, h, dhx, CALL_WRITE);
    add_state(&run, RNN_C_OUT, c, dcx, CALL_WRITE);
    rnn_add_weights(&run.call, run.rnn.type, weight_size, weights, CALL_READ);
    return queue(&run, true, size, workspace, reserve_size, reserve);
}

int cudnnRNNBackwardWeights_v8(void *handle, void *descriptor, int mode, const int *lengths,
                               void *x_descriptor, const void *x, void *h, const void *hx,
                               void *y_descriptor, const void *y, size_t weight_size, void *weights,
                               size_t size, void *workspace, size_t reserve_size, void *reserve)
{
    struct run run = start(handle, TASK_rnn_backward_weights, descriptor, x_descriptor);
    CALL_REQUIRE(&run.call, (unsigned)mode <= DNN_WGRAD_MODE_SET, "%d is no mode", mode);
    add_sequences(&run, x, y_descriptor, y, -1);
    add_state(&run, RNN_HX, h, hx, CALL_READ);
    rnn_add_weights(&run.call, run.rnn.type, weight_size, weights, CALL_WRITE);
    run.call.task.blend.beta = mode != DNN_WGRAD_MODE_SET;
    return queue(&run, true, size, workspace, reserve_size, reserve);
}
