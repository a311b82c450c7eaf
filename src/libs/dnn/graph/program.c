#include "libs/dnn/graph/program.h"

#include <stdlib.h>
#include <string.h>

void program_free(void *program)
{
    if (program)
        free(((struct program *)program)->values);
    free(program);
}

static int find_value(struct program *program, const struct node *node)
{
    int64_t id = node_integer(node, DNN_ATTR_TENSOR_UNIQUE_ID, 0);
    for (int i = 0; i < program->value_count; i++)
        if (program->values[i].id == id)
            return i;
    struct value *value = &program->values[program->value_count];
    *value = (struct value){.id = id,
                            .alignment = node_integer(node, DNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1),
                            .writer = -1,
                            .last_reader = -1};
    value->home = node_integer(node, DNN_ATTR_TENSOR_IS_VIRTUAL, 0)    ? VALUE_VIRTUAL
                  : node_integer(node, DNN_ATTR_TENSOR_IS_BY_VALUE, 0) ? VALUE_SCALAR
                                                                       : VALUE_GIVEN;
    node_tensor(node, &value->tensor);
    return program->value_count++;
}

/* cudnn-frontend gives some virtual tensors strides that overlap, which NVIDIA's engines ignore. */
static int link_tensor(struct program *program, int index, int place)
{
    struct program_step *linked = &program->steps[index];
    struct step *step = &linked->step;
    struct value *value =
        &program->values[linked->values[place] = find_value(program, step->tensors[place])];
    struct tensor *tensor = &step->task.tensors[place], own;
    bool is_written = step->task.outputs >> place & 1;
    node_tensor(step->tensors[place], &own);
    if (value->home != VALUE_GIVEN && memcmp(&own, &value->tensor, sizeof own) != 0)
        return DNN_FAIL(BAD_PARAM_DUPLICATED_ENTRIES, "two different tensors have one id");
    if (value->home == VALUE_SCALAR && (is_written || tensor_count(tensor) > 1))
        return DNN_FAIL(NOT_SUPPORTED,
                        "a tensor that is passed by value is written, or is no scalar");
    if (step->is_view && place == TASK_X) {
        if (value->home == VALUE_VIRTUAL && !tensor_is_dense(tensor))
            return DNN_FAIL(NOT_SUPPORTED_LAYOUT, "a virtual tensor that is reshaped is not dense");
        node_tensor(step->tensors[TASK_Y], tensor);
        tensor->type = own.type;
    } else if (value->home == VALUE_VIRTUAL && !tensor_is_dense(tensor)) {
        tensor_pack(tensor, false);
    }
    if (is_written &&
        (value->writer >= 0 || (value->home == VALUE_VIRTUAL && step->task.blend.beta != 0)))
        return DNN_BAD("a tensor is written twice, or a virtual one is added to");
    if (is_written)
        value->writer = index;
    return 0;
}

static void mark_outputs(struct program *program, const struct program_step *step, int writer)
{
    for (int i = 0; i < STEP_TENSORS; i++)
        if (step->values[i] >= 0 && step->step.task.outputs >> i & 1)
            program->values[step->values[i]].writer = writer;
}

/* Here a value's writer is only whether it has yet to be written. */
static bool is_ready(const struct program *program, const struct program_step *step)
{
    for (int i = 0; i < STEP_TENSORS; i++)
        if (step->values[i] >= 0 && !(step->step.task.outputs >> i & 1) &&
            program->values[step->values[i]].writer >= 0)
            return false;
    return true;
}

static int sort_steps(struct program *program)
{
    for (int i = 0; i < program->value_count; i++)
        if (program->values[i].home == VALUE_VIRTUAL && program->values[i].writer < 0)
            return DNN_BAD("nothing writes a virtual tensor");
    for (int done = 0; done < program->step_count; done++) {
        int next = done;
        while (!is_ready(program, &program->steps[next]))
            if (++next == program->step_count)
                return DNN_BAD("the graph has a cycle");
        struct program_step step = program->steps[next];
        memmove(&program->steps[done + 1], &program->steps[done], (next - done) * sizeof step);
        program->steps[done] = step;
        mark_outputs(program, &step, -1);
    }
    for (int index = 0; index < program->step_count; index++) {
        const struct program_step *step = &program->steps[index];
        mark_outputs(program, step, index);
        for (int i = 0; i < STEP_TENSORS; i++)
            if (step->values[i] >= 0)
                program->values[step->values[i]].last_reader = index;
    }
    return 0;
}

static bool has_mode(const struct program_step *step, int mode)
{
    return step && step->step.task.kind == TASK_pointwise && step->step.task.pointwise.mode == mode;
}

/* The step that writes another's first input, if that is virtual. */
static struct program_step *source_of(struct program *program, const struct program_step *step)
{
    int index = step ? step->values[TASK_X] : -1;
    bool is_virtual = index >= 0 && program->values[index].home == VALUE_VIRTUAL;
    return is_virtual ? &program->steps[program->values[index].writer] : NULL;
}

/*
 * NVIDIA's engines run a softmax between two products as attention, which gives zeros for a query
 * whose keys are all masked. One operation at a time would give NaNs, and spread them to all keys.
 */
static void allow_masked_rows(struct program *program)
{
    int products = 0;
    for (int i = 0; i < program->step_count; i++)
        products += program->steps[i].step.task.kind == TASK_matmul;
    for (int i = 0; products >= 2 && i < program->step_count; i++) {
        struct program_step *step = &program->steps[i], *source = source_of(program, step);
        if (has_mode(step, DNN_POINTWISE_EXP) && has_mode(source, DNN_POINTWISE_SUB))
            source->step.task.pointwise.mode = POINTWISE_SOFTMAX_SHIFT;
        if (has_mode(step, DNN_POINTWISE_DIV) && has_mode(source, DNN_POINTWISE_EXP) &&
            has_mode(source_of(program, source), POINTWISE_SOFTMAX_SHIFT))
            step->step.task.pointwise.mode = POINTWISE_SOFTMAX_SHARE;
    }
}

static uint64_t room_for(const struct value *value)
{
    return value->home == VALUE_GIVEN
               ? 0
               : align_up(tensor_count(&value->tensor) * tensor_type_size(value->tensor.type), 64);
}

/* Values whose lives do not overlap share their room. Each goes to the first gap that it fits. */
static void place_values(struct program *program)
{
    for (int i = 0; i < program->value_count; i++) {
        struct value *value = &program->values[i];
        for (int j = 0; room_for(value) && j < i; j++) {
            const struct value *other = &program->values[j];
            if (other->writer <= value->last_reader && value->writer <= other->last_reader &&
                other->offset < value->offset + room_for(value) &&
                value->offset < other->offset + room_for(other)) {
                value->offset = other->offset + room_for(other);
                j = -1;
            }
        }
        program->workspace = max_u64(program->workspace, value->offset + room_for(value));
    }
}

static int fill(struct program *program, struct node *const *operations)
{
    int status = 0;
    for (int index = 0; !status && index < program->step_count; index++) {
        struct program_step *step = &program->steps[index];
        status = step_make(operations[index], &step->step);
        for (int i = 0; !status && i < STEP_TENSORS; i++) {
            step->values[i] = -1;
            if (step->step.tensors[i])
                status = link_tensor(program, index, i);
        }
    }
    if (status || (status = sort_steps(program)))
        return status;
    allow_masked_rows(program);
    place_values(program);
    return 0;
}

int program_make(const struct node *graph, struct program **made)
{
    int64_t count;
    struct node *const *operations =
        node_list(graph, DNN_ATTR_OPERATIONGRAPH_OPS, DNN_TYPE_BACKEND_DESCRIPTOR, &count);
    if (!count)
        return DNN_BAD("a graph has no operations");
    if (count > PROGRAM_STEPS_MAX)
        return DNN_FAIL(NOT_SUPPORTED, "a graph has more than %d operations", PROGRAM_STEPS_MAX);
    struct program *program = calloc(1, sizeof *program + count * sizeof *program->steps);
    if (program) {
        program->step_count = (int)count;
        program->values = calloc(count * STEP_TENSORS, sizeof *program->values);
    }
    int status = program && program->values ? fill(program, operations) : DNN_NO_MEMORY();
    if (status)
        program_free(program);
    else
        *made = program;
    return status;
}
