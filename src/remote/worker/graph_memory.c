/*
 * Clears what graphs allocate. Uploading a graph puts memory behind its allocations, and none of
 * them is in use before its launch. So they are cleared in between, and the graph stays the
 * client's own.
 */
#include <stdlib.h>

#include "remote/worker/blocks.h"

/* The `data` of an executable graph that allocates. */
struct graph_memory {
    /* When it was last cleared: the turn, and what the device then held for graphs. */
    uint64_t turn, reserved;
    size_t count;
    struct {
        struct region range;
        CUdevice device;
    } allocations[];
};

/* Counts the clearings. Until the next one, no other graph can have taken a graph's memory. */
static uint64_t turn;

static CUresult read_node(CUgraphNode node, struct graph_memory **memory)
{
    CUgraphNodeType type;
    CUDA_MEM_ALLOC_NODE_PARAMS params;
    CUresult result = driver.cuGraphNodeGetType(node, &type);
    if (result || type != CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
        (result = driver.cuGraphMemAllocNodeGetParams(node, &params)))
        return result;
    (*memory)->allocations[(*memory)->count].range = (struct region){params.dptr, params.bytesize};
    (*memory)->allocations[(*memory)->count++].device = params.poolProps.location.id;
    return CUDA_SUCCESS;
}

/* Gives NULL for a graph that allocates nothing. A child graph that is a copy cannot. */
static CUresult read_graph(CUgraph graph, struct graph_memory **memory)
{
    size_t count = 0;
    *memory = NULL;
    CUresult result = worker.has_graph_memory ? driver.cuGraphGetNodes(graph, NULL, &count) : 0;
    if (result || !count)
        return result;
    CUgraphNode *nodes = calloc(count, sizeof *nodes);
    *memory = calloc(1, sizeof **memory + count * sizeof *(*memory)->allocations);
    result =
        nodes && *memory ? driver.cuGraphGetNodes(graph, nodes, &count) : CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; !result && i < count; i++)
        result = read_node(nodes[i], memory);
    free(nodes);
    if (result || !(*memory)->count) {
        free(*memory);
        *memory = NULL;
    }
    return result;
}

static uint64_t reserved_for(const struct graph_memory *memory)
{
    uint64_t sum = 0, counted = 0;
    for (size_t i = 0; i < memory->count; i++) {
        CUdevice device = memory->allocations[i].device;
        cuuint64_t bytes = 0;
        if (!(counted >> device & 1))
            driver.cuDeviceGetGraphMemAttribute(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
                                                &bytes);
        counted |= UINT64_C(1) << device;
        sum += bytes;
    }
    return sum;
}

static CUresult upload(CUgraphExec executable, struct graph_memory *memory, CUstream stream)
{
    if (memory)
        blocks_collect(false);
    bool is_clear =
        memory && memory->turn && memory->turn == turn && memory->reserved == reserved_for(memory);
    CUresult result = driver.cuGraphUpload(executable, stream);
    if (result || !memory || (is_clear && memory->reserved == reserved_for(memory)))
        return result;
    turn++;
    for (size_t i = 0; !result && i < memory->count; i++) {
        struct region range = memory->allocations[i].range;
        result = driver.own.cuMemsetD8Async(range.start, 0, range.size, stream);
    }
    memory->turn = result ? 0 : turn;
    memory->reserved = reserved_for(memory);
    return result;
}

CUresult work_cuGraphUpload(struct job *job, CUgraphExec hGraphExec, CUstream hStream)
{
    return upload(hGraphExec, job_named(job, KIND_EXEC)->data, hStream);
}

CUresult work_cuGraphLaunch(struct job *job, CUgraphExec hGraphExec, CUstream hStream)
{
    struct graph_memory *memory = job_named(job, KIND_EXEC)->data;
    CUresult result = memory ? upload(hGraphExec, memory, hStream) : CUDA_SUCCESS;
    return result ? result : driver.cuGraphLaunch(hGraphExec, hStream);
}

CUresult work_cuGraphInstantiateWithFlags(struct job *job, CUgraphExec *phGraphExec, CUgraph hGraph,
                                          unsigned long long flags)
{
    struct graph_memory *memory;
    CUresult result = read_graph(hGraph, &memory);
    job->created_data = memory;
    return result ? result : driver.cuGraphInstantiateWithFlags(phGraphExec, hGraph, flags);
}

CUresult work_cuGraphInstantiateWithParams(struct job *job, CUgraphExec *phGraphExec,
                                           CUgraph hGraph,
                                           CUDA_GRAPH_INSTANTIATE_PARAMS *instantiateParams)
{
    struct graph_memory *memory;
    CUresult result = read_graph(hGraph, &memory);
    job->created_data = memory;
    if (!result)
        result = driver.cuGraphInstantiateWithParams(phGraphExec, hGraph, instantiateParams);
    if (!result && memory && (instantiateParams->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) &&
        (result = upload(*phGraphExec, memory, instantiateParams->hUploadStream)))
        driver.cuGraphExecDestroy(*phGraphExec);
    return result;
}

CUresult work_cuGraphExecUpdate_v2(struct job *job, CUgraphExec hGraphExec, CUgraph hGraph,
                                   CUgraphExecUpdateResultInfo *resultInfo)
{
    struct object *executable = job_named(job, KIND_EXEC);
    struct graph_memory *memory;
    CUresult result = read_graph(hGraph, &memory);
    if (!result)
        result = driver.cuGraphExecUpdate_v2(hGraphExec, hGraph, resultInfo);
    free(result ? memory : executable->data);
    if (!result)
        executable->data = memory;
    return result;
}
