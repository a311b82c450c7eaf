/* Which task performs an operation, and whether any can. */
#include "libs/dnn/graph/makers.h"

void step_take_tensor(struct step *step, int place, const struct node *operation, int name)
{
    step->tensors[place] = name ? node_child(operation, name, DNN_BACKEND_TENSOR_DESCRIPTOR) : NULL;
    if (step->tensors[place])
        node_tensor(step->tensors[place], &step->task.tensors[place]);
}

#define OF(kind) DNN_BACKEND_OPERATION_##kind##_DESCRIPTOR
#define AT(name) DNN_ATTR_OPERATION_##name
#define CONVOLUTION(kind, prefix, output, y, x, w)                                                 \
    {                                                                                              \
        OF(CONVOLUTION_##kind), AT(CONVOLUTION_##prefix##_ALPHA),                                  \
            AT(CONVOLUTION_##prefix##_ALPHA) + 5, step_convolution, TASK_convolve, output,         \
            AT(CONVOLUTION_##prefix##_CONV_DESC), DNN_BACKEND_CONVOLUTION_DESCRIPTOR,              \
        {                                                                                          \
            AT(CONVOLUTION_##prefix##_##y), AT(CONVOLUTION_##prefix##_##x),                        \
                AT(CONVOLUTION_##prefix##_##w)                                                     \
        }                                                                                          \
    }

static const struct operation_kind kinds[] = {
    CONVOLUTION(FORWARD, FORWARD, CONV_Y, Y, X, W),
    CONVOLUTION(BACKWARD_DATA, BWD_DATA, CONV_X, DY, DX, W),
    CONVOLUTION(BACKWARD_FILTER, BWD_FILTER, CONV_W, DY, X, DW),
    {OF(POINTWISE),
     AT(POINTWISE_PW_DESCRIPTOR),
     AT(POINTWISE_TDESC),
     step_pointwise,
     TASK_pointwise,
     TASK_Y,
     AT(POINTWISE_PW_DESCRIPTOR),
     DNN_BACKEND_POINTWISE_DESCRIPTOR,
     {AT(POINTWISE_YDESC), AT(POINTWISE_XDESC), AT(POINTWISE_BDESC), AT(POINTWISE_TDESC)}},
    {OF(MATMUL),
     AT(MATMUL_ADESC),
     AT(MATMUL_DESC),
     step_matmul,
     TASK_matmul,
     TASK_Y,
     AT(MATMUL_DESC),
     DNN_BACKEND_MATMUL_DESCRIPTOR,
     {AT(MATMUL_CDESC), AT(MATMUL_ADESC), AT(MATMUL_BDESC)}},
    {OF(REDUCTION),
     AT(REDUCTION_XDESC),
     AT(REDUCTION_DESC),
     step_reduction,
     TASK_reduce,
     TASK_Y,
     AT(REDUCTION_DESC),
     DNN_BACKEND_REDUCTION_DESCRIPTOR,
     {AT(REDUCTION_YDESC), AT(REDUCTION_XDESC)}},
    {OF(RESHAPE),
     AT(RESHAPE_XDESC),
     AT(RESHAPE_YDESC),
     step_reshape,
     TASK_pointwise,
     TASK_Y,
     0,
     0,
     {AT(RESHAPE_YDESC), AT(RESHAPE_XDESC)}},
    {OF(RNG),
     AT(RNG_YDESC),
     AT(RNG_OFFSET_DESC),
     step_random,
     TASK_bernoulli,
     TASK_Y,
     AT(RNG_DESC),
     DNN_BACKEND_RNG_DESCRIPTOR,
     {AT(RNG_YDESC), AT(RNG_SEED), AT(RNG_OFFSET_DESC)}},
    {OF(SDPA_FWD),
     AT(SDPA_FWD_QDESC),
     AT(SDPA_FWD_SCALEDESC),
     step_attention,
     TASK_attend,
     ATTEND_O,
     0,
     0,
     {AT(SDPA_FWD_ODESC), AT(SDPA_FWD_QDESC), AT(SDPA_FWD_KDESC), AT(SDPA_FWD_VDESC),
      AT(SDPA_FWD_SCALEDESC), AT(SDPA_FWD_STATSDESC)}},
};

/* Nobody sees the order of a virtual tensor's elements. */
static bool is_plain(const struct node *node)
{
    struct tensor tensor;
    for (size_t i = 0; i < node->count; i++)
        if (node->attributes[i].name > DNN_ATTR_TENSOR_REORDERING_MODE)
            return false;
    return node_tensor(node, &tensor) && task_has_type(tensor.type) &&
           node_integer(node, DNN_ATTR_TENSOR_VECTOR_COUNT, 1) == 1 &&
           (node_integer(node, DNN_ATTR_TENSOR_IS_VIRTUAL, 0) ||
            !node_integer(node, DNN_ATTR_TENSOR_REORDERING_MODE, 0));
}

static int check_attribute(const struct node_attribute *attribute,
                           const struct operation_kind *kind)
{
    if (attribute->name < kind->first || attribute->name > kind->last)
        return DNN_FAIL(NOT_SUPPORTED_GRAPH_PATTERN,
                        "the software device has no engine for attribute %d", attribute->name);
    struct node *const *child = attribute->values;
    bool is_tensor = attribute->type == DNN_TYPE_BACKEND_DESCRIPTOR && attribute->count &&
                     (*child)->kind == DNN_BACKEND_TENSOR_DESCRIPTOR;
    return is_tensor && !is_plain(*child)
               ? UNSUPPORTED(
                     "a tensor that is ragged, constant, vectorised, reordered or of 8 bits")
               : 0;
}

int step_make(const struct node *operation, struct step *step)
{
    const struct operation_kind *kind = kinds;
    while (kind->kind != operation->kind)
        if (++kind == kinds + ARRAY_SIZE(kinds))
            return DNN_FAIL(NOT_SUPPORTED_GRAPH_PATTERN,
                            "the software device has no engine for operations of type %d",
                            operation->kind);
    for (size_t i = 0; i < operation->count; i++) {
        int status = check_attribute(&operation->attributes[i], kind);
        if (status)
            return status;
    }
    if (kind->settings && !settings_of(operation, kind))
        return DNN_BAD("an operation lacks attribute %d", kind->settings);
    *step = (struct step){
        .task = {.kind = kind->task, .outputs = 1U << kind->output, .blend = BLEND_NONE}};
    for (int i = 0; i < STEP_TENSORS; i++)
        step_take_tensor(step, i, operation, kind->tensors[i]);
    return kind->make(operation, kind, step);
}
