/* Queueing a plan's tasks, on the addresses of a variant pack. */
#include "libs/dnn/calls/call.h"
#include "libs/dnn/graph/program.h"

static int locate(const struct value *value, const struct node_pack *pack, uint64_t *address)
{
    *address = (uintptr_t)pack->workspace + value->offset;
    if (value->home == VALUE_VIRTUAL)
        return 0;
    uint64_t given = (uintptr_t)node_pack_find(pack, value->id);
    if (!given)
        return DNN_BAD("the variant pack has no pointer for tensor %lld", (long long)value->id);
    if (value->home == VALUE_GIVEN && (*address = given) % value->alignment)
        return DNN_FAIL(BAD_PARAM_MISALIGNED_POINTER,
                        "tensor %lld is less aligned than its descriptor says",
                        (long long)value->id);
    return 0;
}

int backend_execute(void *handle, const struct node *plan, const struct node_pack *pack)
{
    const struct program *program = program_of_plan(plan);
    CUstream stream;
    uint64_t addresses[PROGRAM_STEPS_MAX * STEP_TENSORS];
    int status = program->workspace && !pack->workspace ? DNN_BAD("the plan needs a workspace")
                                                        : cudnnGetStream(handle, &stream);
    for (int i = 0; !status && i < program->value_count; i++)
        status = locate(&program->values[i], pack, &addresses[i]);
    for (int i = 0; !status && i < program->value_count; i++) {
        const struct value *value = &program->values[i];
        if (value->home == VALUE_SCALAR)
            status = call_status(task_put(addresses[i], node_pack_find(pack, value->id),
                                          tensor_type_size(value->tensor.type), stream));
    }
    for (int index = 0; !status && index < program->step_count; index++) {
        const struct program_step *step = &program->steps[index];
        struct task task = step->step.task;
        for (int i = 0; i < STEP_TENSORS; i++)
            task.tensors[i].address = step->values[i] < 0 ? 0 : addresses[step->values[i]];
        status = call_status(task_queue(&task, stream));
    }
    return status;
}
