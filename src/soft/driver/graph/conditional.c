/* Conditional nodes. A condition is a word of device memory, and its handle is the address. */
#include "soft/driver/code/launch.h"
#include "soft/driver/graph/graph.h"
#include "soft/driver/memory/curtain.h"
#include "soft/driver/memory/plain.h"

#define BODIES_MAX 65536

/* As work, it gives the word its default value. It lives as long as a graph or a launch has it. */
struct condition {
    struct work work;
    struct allocation allocation; /* its context is NULL once that has ended */
    struct heap_block *block;
    bool has_default;
    uint32_t default_value;
};

static void release_word(void *allocation)
{
    struct condition *condition = CONTAINER_OF(allocation, struct condition, allocation);
    if (!condition->allocation.context)
        return;
    allocation_remove(&condition->allocation);
    store_give(condition->allocation.context->device_memory, condition->block);
    condition->allocation.context = NULL;
}

static void destroy_condition(struct work *work)
{
    release_word(&((struct condition *)work)->allocation);
}

static CUresult run_reset(struct work *work, struct context *context, void *ticket)
{
    const struct condition *condition = (struct condition *)work;
    REQUIRE_OR(condition->allocation.context, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    curtain_open(TOUCHER_DRIVER);
    *(uint32_t *)condition->allocation.address = condition->default_value;
    curtain_close(TOUCHER_DRIVER);
    return CUDA_SUCCESS;
}

static CUresult place_word(struct condition *condition, struct context *context)
{
    TRY(memory_allocate(context->device_memory, sizeof(uint32_t), &condition->block));
    condition->allocation = (struct allocation){.address = condition->block->address,
                                                .size = sizeof(uint32_t),
                                                .kind = ALLOCATION_VARIABLE,
                                                .device = context->device,
                                                .context = context,
                                                .mapping = store_mapping(condition->block),
                                                .name = "a graph's condition"};
    context_adopt(context, &condition->allocation.object, release_word);
    return allocation_add(&condition->allocation);
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *pHandle_out, CUgraph hGraph,
                                        CUcontext ctx, unsigned int defaultLaunchValue,
                                        unsigned int flags)
{
    static const struct work_type type = {.run = run_reset, .destroy = destroy_condition};
    GRAPH_CALL(graph, hGraph);
    struct context *context;
    REQUIRE(pHandle_out && flags <= CU_GRAPH_COND_ASSIGN_DEFAULT);
    TRY(context_find(ctx, &context));
    struct condition *condition = work_new(&type, sizeof *condition);
    REQUIRE_MEMORY(condition);
    condition->has_default = flags;
    condition->default_value = defaultLaunchValue;
    if (place_word(condition, context) != CUDA_SUCCESS ||
        map_put(&graph->conditions, condition->allocation.address, condition) != 0) {
        work_release(&condition->work);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *pHandle_out = condition->allocation.address;
    return CUDA_SUCCESS;
}

CUresult conditions_copy(const struct graph *from, struct graph *to)
{
    map_for_each (slot, &from->conditions) {
        REQUIRE_MEMORY(map_put(&to->conditions, slot->key, slot->value) == 0);
        work_retain(slot->value);
    }
    return CUDA_SUCCESS;
}

void conditions_drop(struct graph *graph)
{
    map_for_each (slot, &graph->conditions)
        work_release(slot->value);
    map_clear(&graph->conditions);
}

CUresult conditions_reset(const struct graph *graph, struct stream *stream)
{
    map_for_each (slot, &graph->conditions) {
        struct condition *condition = slot->value;
        if (condition->has_default)
            TRY(scheduler_queue(stream, &condition->work, NULL));
    }
    for (size_t i = 0; i < graph->nodes.count; i++)
        for (size_t k = 0; node_graph(graph->nodes.items[i], k); k++)
            TRY(conditions_reset(node_graph(graph->nodes.items[i], k), stream));
    return CUDA_SUCCESS;
}

CUresult conditions_hold(const struct graph *graph, struct stream *stream)
{
    map_for_each (slot, &graph->conditions)
        TRY(scheduler_hold(stream, slot->value));
    return CUDA_SUCCESS;
}

static CUresult run_branches(const struct graph *body, struct context *context, void *ticket)
{
    struct stream *stream;
    TRY(stream_create_inner(&context->whole, &stream));
    scheduler_lend_thread(true);
    CUresult result = graph_queue(body, stream, ticket);
    fence_wait(scheduler_tail(stream));
    scheduler_lend_thread(false);
    stream_destroy(stream);
    return result == CUDA_SUCCESS ? context->sticky : result;
}

static CUresult run_body(const struct graph *body, struct context *context, void *ticket)
{
    if (!body->is_chain)
        return run_branches(body, context, ticket);
    for (size_t i = 0; i < body->order.count; i++) {
        const struct node *node = body->order.items[i];
        if (node_type(node) == CU_GRAPH_NODE_TYPE_GRAPH)
            TRY(run_body(node_graph(node, 0), context, ticket));
        else if (node->work->type->run && !node->disabled)
            TRY(work_run(node->work, context, ticket));
    }
    /* A loop may have nothing in it that lets others at the lock. */
    driver_unlock();
    driver_lock();
    return context->sticky;
}

static uint32_t read_condition(const struct nest *nest)
{
    curtain_open(TOUCHER_DRIVER);
    uint32_t value = *(uint32_t *)nest->conditional.handle;
    curtain_close(TOUCHER_DRIVER);
    return value;
}

static CUresult run_conditional(struct work *work, struct context *context, void *ticket)
{
    const struct nest *nest = (struct nest *)work;
    if (nest->conditional.type == CU_GRAPH_COND_TYPE_WHILE) {
        while (read_condition(nest))
            TRY(run_body(nest->graphs[0], context, ticket));
        return CUDA_SUCCESS;
    }
    uint32_t value = read_condition(nest);
    uint32_t body = nest->conditional.type == CU_GRAPH_COND_TYPE_IF ? !value : value;
    return body < nest->count ? run_body(nest->graphs[body], context, ticket) : CUDA_SUCCESS;
}

/* The bodies are walked as they run, so each launch gets a copy that no update can change. */
static CUresult launch_conditional(struct work *work, struct stream *stream, void *ticket)
{
    struct nest *copy;
    TRY(nest_clone((struct nest *)work, true, &copy));
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; result == CUDA_SUCCESS && i < copy->count; i++)
        result = graph_sort(copy->graphs[i]);
    if (result == CUDA_SUCCESS)
        result = scheduler_queue(stream, &copy->work, ticket);
    work_release(&copy->work);
    return result;
}

static void describe(struct work *work, CUgraphNodeParams *params)
{
    params->conditional = ((struct nest *)work)->conditional;
}

static CUgraphExecUpdateResult compare(const struct work *old, const struct work *new,
                                       unsigned rules)
{
    const CUDA_CONDITIONAL_NODE_PARAMS *before = &((const struct nest *)old)->conditional;
    const CUDA_CONDITIONAL_NODE_PARAMS *after = &((const struct nest *)new)->conditional;
    return before->type == after->type && before->size == after->size && before->ctx == after->ctx
               ? CU_GRAPH_EXEC_UPDATE_SUCCESS
               : CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
}

/* A graph may use its own conditions, and those of the graphs around it. */
static const struct condition *find_condition(const struct graph *graph, uint64_t handle)
{
    const struct condition *condition = NULL;
    for (; handle && graph && !condition; graph = graph->parent)
        condition = map_get(&graph->conditions, handle);
    return condition;
}

CUresult conditional_work(const struct graph *graph, CUDA_CONDITIONAL_NODE_PARAMS *params,
                          struct work **work)
{
    static const struct work_type type = {.node_type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                                          .describe = describe,
                                          .compare = compare,
                                          .launch = launch_conditional,
                                          .run = run_conditional,
                                          .destroy = nest_destroy};
    static const unsigned most_bodies[] = {[CU_GRAPH_COND_TYPE_IF] = 2,
                                           [CU_GRAPH_COND_TYPE_WHILE] = 1,
                                           [CU_GRAPH_COND_TYPE_SWITCH] = BODIES_MAX};
    const struct condition *condition = find_condition(graph, params->handle);
    struct context *context;
    struct nest *nest;
    REQUIRE(condition);
    TRY(context_find(params->ctx, &context));
    REQUIRE(condition->allocation.context == context);
    REQUIRE(params->type < ARRAY_SIZE(most_bodies) && params->size - 1 < most_bodies[params->type]);
    TRY(nest_create(&type, NULL, params->size, false, &nest));
    nest->conditional = *params;
    nest->conditional.ctx = (CUcontext)context;
    params->phGraph_out = (CUgraph *)nest->graphs;
    *work = &nest->work;
    return CUDA_SUCCESS;
}

static CUgraphInstantiateResult judge_in_body(const struct node *node, CUcontext context)
{
    CUgraphNodeType type = node_type(node);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && (CUcontext)launch_context_of(node->work) != context)
        return CUDA_GRAPH_INSTANTIATE_MULTIPLE_CTXS_NOT_SUPPORTED;
    return type <= CU_GRAPH_NODE_TYPE_MEMSET || type == CU_GRAPH_NODE_TYPE_EMPTY ||
                   node_graph(node, 0)
               ? CUDA_GRAPH_INSTANTIATE_SUCCESS
               : CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED;
}

/* `context` is that of the outermost conditional node around the graph, or NULL. */
static CUresult check_bodies(const struct graph *graph, CUcontext context,
                             CUDA_GRAPH_INSTANTIATE_PARAMS *outcome)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        if (context && judge_in_body(node, context) != CUDA_GRAPH_INSTANTIATE_SUCCESS) {
            outcome->result_out = judge_in_body(node, context);
            outcome->hErrNode_out = (CUgraphNode)node;
            return CUDA_ERROR_NOT_SUPPORTED;
        }
        for (size_t k = 0; node_graph(node, k); k++)
            TRY(check_bodies(node_graph(node, k),
                             context ? context : ((struct nest *)node->work)->conditional.ctx,
                             outcome));
    }
    return CUDA_SUCCESS;
}

CUresult conditional_check_bodies(const struct graph *graph, CUDA_GRAPH_INSTANTIATE_PARAMS *outcome)
{
    return check_bodies(graph, NULL, outcome);
}
