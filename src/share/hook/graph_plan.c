#include "share/hook/graph_plan.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/saturate.h"
#include "share/hook/state.h"

struct reading {
    struct graph_plan plan;
    uint64_t live[DEVICES_MAX];
    bool has_memory_nodes;
};

static CUresult add_effect(struct graph_plan *plan, struct graph_effect effect)
{
    if (ARRAY_RESERVE(plan->effects, plan->effect_capacity, plan->effect_count + 1))
        return CUDA_ERROR_OUT_OF_MEMORY;
    plan->effects[plan->effect_count++] = effect;
    return CUDA_SUCCESS;
}

static CUresult read_allocation(struct reading *reading, CUgraphNode node)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params;
    struct device *device;
    CUresult result = driver.cuGraphMemAllocNodeGetParams(node, &params);
    if (result || params.poolProps.location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        (result = device_get(params.poolProps.location.id, &device)))
        return result;

    CUdevice ordinal = device_ordinal(device);
    reading->live[ordinal] = size_add(reading->live[ordinal], params.bytesize);
    reading->plan.peak[ordinal] = max_u64(reading->plan.peak[ordinal], reading->live[ordinal]);
    return add_effect(&reading->plan, (struct graph_effect){params.dptr, params.bytesize, device});
}

/* A free mostly follows its allocation closely, so the search runs backwards. */
static CUresult read_free(struct reading *reading, CUgraphNode node)
{
    struct graph_plan *plan = &reading->plan;
    CUdeviceptr address;
    CUresult result = driver.cuGraphMemFreeNodeGetParams(node, &address);
    if (result)
        return result;
    for (size_t index = plan->effect_count; index-- > 0;) {
        struct graph_effect *effect = &plan->effects[index];
        if (effect->device && effect->address == address) {
            reading->live[device_ordinal(effect->device)] -= effect->bytes;
            *effect = plan->effects[--plan->effect_count];
            return CUDA_SUCCESS;
        }
    }
    return add_effect(plan, (struct graph_effect){.address = address});
}

static CUresult read_graph(struct reading *reading, CUgraph graph);

static CUresult read_node(struct reading *reading, CUgraphNode node)
{
    CUgraphNodeType type;
    CUgraph child;
    if (driver.cuGraphNodeGetType(node, &type))
        return CUDA_SUCCESS;
    if (type == CU_GRAPH_NODE_TYPE_GRAPH && !driver.cuGraphChildGraphNodeGetGraph(node, &child))
        return read_graph(reading, child);
    if (type != CU_GRAPH_NODE_TYPE_MEM_ALLOC && type != CU_GRAPH_NODE_TYPE_MEM_FREE)
        return CUDA_SUCCESS;
    reading->has_memory_nodes = true;
    return type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? read_allocation(reading, node)
                                                : read_free(reading, node);
}

/* A graph that the driver will not list is one that it will not instantiate either. */
static CUresult read_graph(struct reading *reading, CUgraph graph)
{
    size_t count = 0;
    if (driver.cuGraphGetNodes(graph, NULL, &count) || !count)
        return CUDA_SUCCESS;
    CUgraphNode *nodes = calloc(count, sizeof *nodes);
    CUresult result =
        nodes ? driver.cuGraphGetNodes(graph, nodes, &count) : CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t index = 0; !result && index < count; index++)
        result = read_node(reading, nodes[index]);
    free(nodes);
    return result;
}

CUresult graph_plan_read(CUgraph graph, struct graph_plan **plan)
{
    struct reading reading = {.plan.references = 1};
    /* Each node costs a call, and over a network a round trip. */
    CUresult result = hook.graphs.may_allocate ? read_graph(&reading, graph) : CUDA_SUCCESS;
    *plan = NULL;
    if (!result && reading.has_memory_nodes && !(*plan = malloc(sizeof **plan)))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    if (*plan)
        **plan = reading.plan;
    else
        free(reading.plan.effects);
    return result;
}

void graph_plan_drop(struct graph_plan *plan)
{
    if (plan && --plan->references == 0) {
        free(plan->effects);
        free(plan);
    }
}
