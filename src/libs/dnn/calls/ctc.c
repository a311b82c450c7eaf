/* The CTC loss. Labels and lengths that are on the host go through the workspace. */
#include "libs/dnn/calls/call.h"

static struct call start(void *handle, void *descriptor, int algorithm, void *x_descriptor,
                         const void *x, void *dx_descriptor, void *dx, void *costs)
{
    struct call call = call_start(handle, TASK_ctc);
    struct dnn_ctc ctc;
    CALL_DESCRIPTOR(&call, STORE_CTC, descriptor, ctc);
    const struct tensor *input = call_tensor(&call, CTC_X, x_descriptor, x, CALL_READ);
    CALL_REQUIRE(&call, input->rank == 3 && (unsigned)algorithm <= 1,
                 "a CTC loss needs steps by samples by classes, and one of its two algorithms");
    call_alike(&call,
               call_tensor(&call, CTC_DX, dx_descriptor, dx_descriptor ? dx : NULL,
                           CALL_WRITE | CALL_OPTIONAL),
               input);
    call_array(&call, CTC_COSTS, TENSOR(input->type, 0, input->dims[1]), costs, CALL_WRITE);
    call.task.ctc.normalizes = ctc.normalization == DNN_LOSS_NORMALIZATION_SOFTMAX;
    call.task.ctc.skips = ctc.gradient_mode == DNN_CTC_SKIP_OOB_GRADIENTS;
    call_support(&call, call.task.ctc.normalizes || !call.task.tensors[CTC_DX].rank,
                 "the gradient of a CTC loss without its softmax");
    return call;
}

/* Only the device learns how many labels there are. */
static int queue(struct call *call, const int *labels, const int *label_lengths, const int *lengths)
{
    struct tensor list = TENSOR(DNN_DATA_INT32, 0, call->task.tensors[CTC_X].dims[1]);
    call_array(call, CTC_LABELS, TENSOR(DNN_DATA_INT32, 0, 0), labels, CALL_READ);
    call_array(call, CTC_LABEL_LENGTHS, list, label_lengths, CALL_READ);
    call_array(call, CTC_LENGTHS, list, lengths, CALL_READ);
    return call_queue(call);
}

static int64_t count_labels(struct call *call, const int *labels, const int *label_lengths,
                            const int *lengths)
{
    const int64_t *dims = call->task.tensors[CTC_X].dims;
    int64_t count = 0;
    CALL_REQUIRE(call, label_lengths && lengths, "a CTC loss was given no lengths");
    for (int64_t i = 0; !call->status && i < dims[1]; i++) {
        CALL_REQUIRE(call, label_lengths[i] >= 0 && lengths[i] >= 0 && lengths[i] <= dims[0],
                     "a length of a CTC loss is out of range");
        count += label_lengths[i];
    }
    for (int64_t i = 0; !call->status && i < count; i++)
        CALL_REQUIRE(call, labels && labels[i] >= 0 && labels[i] < dims[2],
                     "a label of a CTC loss is missing or out of range");
    return count;
}

int cudnnGetCTCLossWorkspaceSize(void *handle, void *x, void *dx, const int *labels,
                                 const int *label_lengths, const int *lengths, int algorithm,
                                 void *ctc, size_t *size)
{
    struct call call =
        start(handle, ctc, algorithm, x, CALL_NO_DATA, dx, CALL_NO_DATA, CALL_NO_DATA);
    int64_t count = count_labels(&call, labels, label_lengths, lengths);
    return call_give_size(&call, size,
                          (count + 2 * call.task.tensors[CTC_X].dims[1]) * sizeof *labels);
}

int cudnnCTCLoss(void *handle, void *x_descriptor, const void *x, const int *labels,
                 const int *label_lengths, const int *lengths, void *costs, void *dx_descriptor,
                 void *dx, int algorithm, void *ctc, void *workspace, size_t size)
{
    struct call call = start(handle, ctc, algorithm, x_descriptor, x, dx_descriptor, dx, costs);
    size_t all = count_labels(&call, labels, label_lengths, lengths) * sizeof *labels;
    size_t list = call.task.tensors[CTC_X].dims[1] * sizeof *lengths;
    uint64_t at = (uintptr_t)workspace;
    CALL_REQUIRE(&call, workspace && size >= 2 * list + all,
                 "the workspace of a CTC loss is too small");
    CALL_TRY(&call, call_status(task_put(at, lengths, list, call.stream)));
    CALL_TRY(&call, call_status(task_put(at + list, label_lengths, list, call.stream)));
    CALL_TRY(&call, call_status(task_put(at + 2 * list, labels, all, call.stream)));
    return queue(&call, (int *)(at + 2 * list), (int *)(at + list), workspace);
}

int cudnnGetCTCLossWorkspaceSize_v8(void *handle, int algorithm, void *ctc, void *x, void *dx,
                                    size_t *size)
{
    struct call call =
        start(handle, ctc, algorithm, x, CALL_NO_DATA, dx, CALL_NO_DATA, CALL_NO_DATA);
    return call_give_size(&call, size, 0);
}

int cudnnCTCLoss_v8(void *handle, int algorithm, void *ctc, void *x_descriptor, const void *x,
                    const int *labels, const int *label_lengths, const int *lengths, void *costs,
                    void *dx_descriptor, void *dx, size_t size, void *workspace)
{
    struct call call = start(handle, ctc, algorithm, x_descriptor, x, dx_descriptor, dx, costs);
    return queue(&call, labels, label_lengths, lengths);
}
