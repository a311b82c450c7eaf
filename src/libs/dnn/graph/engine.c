/* The backend API on the software device, which has one engine, without knobs or notes. */
#include "base/diag.h"
#include "libs/dnn/calls/call.h"
#include "libs/dnn/graph/program.h"

static int answer_number(struct node *node, int name, int64_t value)
{
    return NODE_ANSWER(node, name, DNN_TYPE_INT64, 1, &value);
}

static int answer_defaults(struct node *tensor)
{
    const struct node_attribute defaults[] = {
        {DNN_ATTR_TENSOR_VECTOR_COUNT, DNN_TYPE_INT64, true, 1, &(int64_t){1}},
        {DNN_ATTR_TENSOR_VECTORIZED_DIMENSION, DNN_TYPE_INT64, true, 1, &(int64_t){-1}},
        {DNN_ATTR_TENSOR_IS_VIRTUAL, DNN_TYPE_BOOLEAN, true, 1, &(bool){false}},
        {DNN_ATTR_TENSOR_IS_BY_VALUE, DNN_TYPE_BOOLEAN, true, 1, &(bool){false}},
    };
    int status = 0;
    for (size_t i = 0; !status && i < ARRAY_SIZE(defaults); i++)
        if (!node_find(tensor, defaults[i].name))
            status = node_set(tensor, defaults[i]);
    return status;
}

static int finalize_tensor(struct node *node)
{
    int64_t rank, alignment = node_integer(node, DNN_ATTR_TENSOR_BYTE_ALIGNMENT, 0);
    struct tensor tensor;
    node_list(node, DNN_ATTR_TENSOR_DIMENSIONS, DNN_TYPE_INT64, &rank);
    if (rank <= DNN_DIM_MAX && !node_tensor(node, &tensor))
        return DNN_BAD("a tensor's type, sizes or strides are missing or out of range");
    return alignment > 0 && node_find(node, DNN_ATTR_TENSOR_UNIQUE_ID)
               ? answer_defaults(node)
               : DNN_BAD("a tensor lacks its id or its alignment");
}

/* An operation that we cannot run is no error until an engine is wanted for it. */
static bool is_unsupported(int status)
{
    return status / 1000 * 1000 == DNN_STATUS_NOT_SUPPORTED;
}

static int finalize_graph(struct node *graph)
{
    struct program *program = NULL;
    int status = program_make(graph, &program);
    if (status && !is_unsupported(status))
        return status;
    program_free(graph->product);
    graph->product = program;
    graph->drop_product = program_free;
    return answer_number(graph, DNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, !status);
}

/* Says again why a graph has no engine. */
static int explain(const struct node *graph)
{
    struct program *program = NULL;
    int status = program_make(graph, &program);
    program_free(program);
    return status;
}

static int finalize_engine(struct node *engine)
{
    const struct node *graph =
        node_child(engine, DNN_ATTR_ENGINE_OPERATION_GRAPH, DNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    if (graph && !graph->product)
        return explain(graph);
    if (!graph || node_integer(engine, DNN_ATTR_ENGINE_GLOBAL_INDEX, -1))
        return DNN_BAD("an engine needs a graph, and the index 0");
    int status =
        NODE_ANSWER(engine, DNN_ATTR_ENGINE_NUMERICAL_NOTE, DNN_TYPE_NUMERICAL_NOTE, 0, NULL);
    status = status ? status
                    : NODE_ANSWER(engine, DNN_ATTR_ENGINE_BEHAVIOR_NOTE, DNN_TYPE_BEHAVIOR_NOTE, 0,
                                  NULL);
    return status ? status
                  : NODE_ANSWER(engine, DNN_ATTR_ENGINE_KNOB_INFO, DNN_TYPE_BACKEND_DESCRIPTOR, 0,
                                NULL);
}

static const struct program *program_of(const struct node *config)
{
    const struct node *engine =
        node_child(config, DNN_ATTR_ENGINECFG_ENGINE, DNN_BACKEND_ENGINE_DESCRIPTOR);
    return engine ? node_child(engine, DNN_ATTR_ENGINE_OPERATION_GRAPH,
                               DNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                        ->product
                  : NULL;
}

static int finalize_config(struct node *config)
{
    const struct program *program = program_of(config);
    const struct node_attribute *knobs = node_find(config, DNN_ATTR_ENGINECFG_KNOB_CHOICES);
    if (!program || (knobs && knobs->count))
        return DNN_BAD("an engine's configuration needs an engine, and no knobs");
    int status =
        NODE_ANSWER(config, DNN_ATTR_ENGINECFG_KNOB_CHOICES, DNN_TYPE_BACKEND_DESCRIPTOR, 0, NULL);
    status = status ? status
                    : NODE_ANSWER(config, DNN_ATTR_ENGINECFG_SHARED_MEMORY_USED, DNN_TYPE_INT32, 1,
                                  &(int32_t){0});
    return status ? status
                  : answer_number(config, DNN_ATTR_ENGINECFG_WORKSPACE_SIZE, program->workspace);
}

/* Gives a new node its one child, and makes it final. */
static int adopt(struct node *node, int name, struct node *child)
{
    int status = NODE_SET(node, name, DNN_TYPE_BACKEND_DESCRIPTOR, 1, &child);
    node->is_final = !status && !(status = backend_finalize(node));
    return status;
}

static int finalize_heuristics(struct node *heuristics)
{
    struct node *graph = node_child(heuristics, DNN_ATTR_ENGINEHEUR_OPERATION_GRAPH,
                                    DNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    if (!graph ||
        (uint64_t)node_integer(heuristics, DNN_ATTR_ENGINEHEUR_MODE, 0) >= DNN_HEUR_MODES_COUNT)
        return DNN_BAD("heuristics need a graph, and one of their modes");
    if (!graph->product) {
        char reason[256];
        explain(graph);
        cudnnGetLastErrorString(reason, sizeof reason);
        DIAG_ONCE("cuDNN: %s", reason);
        status_explain("%s", reason);
        return NODE_ANSWER(heuristics, DNN_ATTR_ENGINEHEUR_RESULTS, DNN_TYPE_BACKEND_DESCRIPTOR, 0,
                           NULL);
    }
    struct node *engine = node_create(DNN_BACKEND_ENGINE_DESCRIPTOR),
                *config = node_create(DNN_BACKEND_ENGINECFG_DESCRIPTOR);
    int status =
        engine && config ? answer_number(engine, DNN_ATTR_ENGINE_GLOBAL_INDEX, 0) : DNN_NO_MEMORY();
    status = status ? status : adopt(engine, DNN_ATTR_ENGINE_OPERATION_GRAPH, graph);
    status = status ? status : adopt(config, DNN_ATTR_ENGINECFG_ENGINE, engine);
    status = status ? status
                    : NODE_ANSWER(heuristics, DNN_ATTR_ENGINEHEUR_RESULTS,
                                  DNN_TYPE_BACKEND_DESCRIPTOR, 1, &config);
    node_release(config);
    node_release(engine);
    return status;
}

const struct program *program_of_plan(const struct node *plan)
{
    return program_of(
        node_child(plan, DNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, DNN_BACKEND_ENGINECFG_DESCRIPTOR));
}

static int finalize_plan(struct node *plan)
{
    const struct program *program = program_of_plan(plan);
    return program ? answer_number(plan, DNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, program->workspace)
                   : DNN_FAIL(NOT_SUPPORTED,
                              "a plan on the software device needs an engine's configuration");
}

static int finalize_other(struct node *node)
{
    struct step step;
    int status = step_make(node, &step);
    if (!is_unsupported(status))
        return status;
    /* Or the reason would be given for the next failure that has none. */
    status_take(NULL, 0);
    return 0;
}

int backend_finalize(struct node *node)
{
    static int (*const finalizers[NODE_KINDS])(struct node *) = {
        [DNN_BACKEND_TENSOR_DESCRIPTOR] = finalize_tensor,
        [DNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR] = finalize_graph,
        [DNN_BACKEND_ENGINE_DESCRIPTOR] = finalize_engine,
        [DNN_BACKEND_ENGINECFG_DESCRIPTOR] = finalize_config,
        [DNN_BACKEND_ENGINEHEUR_DESCRIPTOR] = finalize_heuristics,
        [DNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR] = finalize_plan,
    };
    return (finalizers[node->kind] ? finalizers[node->kind] : finalize_other)(node);
}

int backend_ask(struct node *node, int name, int type, int64_t room, struct node **answer)
{
    return DNN_FAIL(NOT_SUPPORTED,
                    "attribute %d was not set, and the software device does not give it", name);
}
