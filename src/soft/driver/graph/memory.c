#include "soft/driver/graph/memory.h"

#include <stdlib.h>
#include <string.h>

#include "soft/driver/core/thread.h"
#include "soft/driver/graph/capture.h"
#include "soft/driver/memory/curtain.h"
#include "soft/driver/memory/plain.h"
#include "soft/driver/memory/pool.h"

/* Addresses that one allocation node uses, or several of a graph in turn. */
struct graph_span {
    struct allocation allocation; /* as large as the largest of them */
    struct mapping mapping;
    struct heap_block *addresses;
    struct list link;
    unsigned references; /* by work */
    uint64_t graph_id;   /* of the graph that allocates it */
    /* That graph's own, while no later node has taken the addresses over. */
    const struct work *last_free;
    unsigned foreign_frees; /* the free nodes of other graphs */
    bool backed, live;
    bool claimed;           /* by the graph that is being backed */
    struct fence *last_use; /* once it is freed */
};

struct allocation_node {
    struct work work;
    struct graph_span *span;
    CUDA_MEM_ALLOC_NODE_PARAMS_v2 params;
    CUmemAccessDesc access[];
};

struct free_node {
    struct work work;
    struct graph_span *span;
    bool is_foreign;
};

static struct list spans = LIST_EMPTY_INIT(spans);
/* For each device, by CUgraphMem_attribute. */
static uint64_t figures[HARDWARE_DEVICES_MAX][CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH + 1];

/* Each current figure is followed by its highest value. */
static void count(const struct graph_span *span, CUgraphMem_attribute current, bool add)
{
    uint64_t *figure = &figures[span->allocation.device][current];
    figure[0] += add ? span->mapping.size : -span->mapping.size;
    figure[1] = max_u64(figure[1], figure[0]);
}

static void collect(struct graph_span *span)
{
    if (span->references || span->backed)
        return;
    allocation_remove(&span->allocation);
    arena_give(span->addresses);
    fence_release(span->last_use);
    list_remove(&span->link);
    free(span);
}

/* Lets go of memory that nothing uses, until about `wanted` bytes are back. */
static void release_idle(CUdevice device, uint64_t wanted)
{
    uint64_t released = 0;
    list_for_each (span, &spans, struct graph_span, link) {
        if (released >= wanted)
            break;
        if (span->allocation.device != device || !span->backed || span->live || span->claimed ||
            !fence_passed(span->last_use))
            continue;
        mapping_remove(&span->mapping);
        curtain_set(span->mapping.address, span->mapping.size, false);
        arena_clear(span->mapping.address, span->mapping.size);
        memory_credit(device, span->mapping.size);
        count(span, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, false);
        released += span->mapping.size;
        span->backed = false;
        collect(span);
    }
}

void graph_memory_trim(CUdevice device)
{
    release_idle(device, UINT64_MAX);
}

static CUresult back(struct graph_span *span)
{
    CUdevice device = span->allocation.device;
    if (span->backed)
        return CUDA_SUCCESS;
    release_idle(device, span->mapping.size);
    TRY(memory_charge_or_reclaim(device, span->mapping.size));
    if (mapping_add(&span->mapping) != CUDA_SUCCESS) {
        memory_credit(device, span->mapping.size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    span->backed = true;
    curtain_set(span->mapping.address, span->mapping.size, span->allocation.managed);
    arena_spoil(span->mapping.address, span->mapping.size);
    count(span, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, true);
    return CUDA_SUCCESS;
}

/* The span of the graph's next allocation node, or NULL. `*position` starts at 0. */
static struct graph_span *next_span(const struct graph *graph, size_t *position)
{
    while (*position < graph->nodes.count) {
        const struct node *node = graph->nodes.items[(*position)++];
        if (node_type(node) == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            return ((struct allocation_node *)node->work)->span;
    }
    return NULL;
}

CUresult graph_memory_back(const struct graph *graph)
{
    struct graph_span *span;
    CUresult result = CUDA_SUCCESS;
    for (size_t position = 0; (span = next_span(graph, &position));)
        span->claimed = true;
    for (size_t position = 0; result == CUDA_SUCCESS && (span = next_span(graph, &position));)
        result = back(span);
    for (size_t position = 0; (span = next_span(graph, &position));)
        span->claimed = false;
    return result;
}

bool graph_memory_is_free(const struct graph *graph)
{
    const struct graph_span *span;
    for (size_t position = 0; (span = next_span(graph, &position));)
        if (span->live)
            return false;
    return true;
}

CUresult graph_memory_free(struct allocation *allocation, struct stream *stream)
{
    struct graph_span *span = (struct graph_span *)allocation;
    REQUIRE(span->live);
    span->live = false;
    count(span, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, false);
    fence_replace(&span->last_use, stream ? scheduler_tail(stream) : NULL);
    return CUDA_SUCCESS;
}

static CUresult launch_allocation(struct work *work, struct stream *stream, void *ticket)
{
    struct graph_span *span = ((struct allocation_node *)work)->span;
    if (!span->live)
        count(span, CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, true);
    span->live = true;
    return scheduler_queue_wait(stream, span->last_use);
}

static void describe_allocation(struct work *work, CUgraphNodeParams *params)
{
    params->alloc = ((struct allocation_node *)work)->params;
}

static void destroy_allocation(struct work *work)
{
    struct graph_span *span = ((struct allocation_node *)work)->span;
    span->references--;
    collect(span);
}

static CUresult launch_free(struct work *work, struct stream *stream, void *ticket)
{
    return graph_memory_free(&((struct free_node *)work)->span->allocation, stream);
}

static void describe_free(struct work *work, CUgraphNodeParams *params)
{
    params->free.dptr = ((struct free_node *)work)->span->allocation.address;
}

static void destroy_free(struct work *work)
{
    struct graph_span *span = ((struct free_node *)work)->span;
    if (span->last_free == work)
        span->last_free = NULL;
    span->foreign_frees -= ((struct free_node *)work)->is_foreign;
    span->references--;
    collect(span);
}

static CUresult create_span(const struct graph_span *wanted, struct graph_span **created)
{
    struct graph_span *span = malloc(sizeof *span);
    REQUIRE_MEMORY(span);
    *span = *wanted;
    span->allocation.mapping = &span->mapping;
    span->addresses = arena_take(span->mapping.size, GRANULE);
    if (span->addresses) {
        span->allocation.address = span->mapping.address = span->addresses->address;
        if (allocation_add(&span->allocation) == CUDA_SUCCESS) {
            list_append(&spans, &span->link);
            *created = span;
            return CUDA_SUCCESS;
        }
        arena_give(span->addresses);
    }
    free(span);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static bool frees_a_match(const struct node *node, const void *argument)
{
    const struct graph_span *wanted = argument;
    if (node_type(node) != CU_GRAPH_NODE_TYPE_MEM_FREE)
        return false;
    const struct graph_span *span = ((struct free_node *)node->work)->span;
    return span->last_free == node->work && span->allocation.device == wanted->allocation.device &&
           span->allocation.managed == wanted->allocation.managed &&
           span->mapping.size == wanted->mapping.size &&
           span->mapping.access.readers == wanted->mapping.access.readers &&
           span->mapping.access.writers == wanted->mapping.access.writers;
}

static CUresult find_span(const struct graph *graph, const CUDA_MEM_ALLOC_NODE_PARAMS_v2 *params,
                          const struct nodes *dependencies, struct graph_span **span)
{
    CUdevice device;
    bool managed = params->poolProps.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED;
    REQUIRE(params->bytesize && !params->poolProps.handleTypes);
    REQUIRE_MEMORY(params->bytesize <= ALLOCATION_MAX);
    TRY(pool_location(&params->poolProps.location, params->poolProps.allocType, &device));
    if (device == ON_HOST && !managed)
        return unsupported("allocating host memory in a graph");
    if (device == ON_HOST)
        device = thread_context() ? thread_context()->device : 0;
    uint32_t users = managed ? ALL_DEVICES : 1u << device;
    struct graph_span wanted = {
        .allocation = {.size = params->bytesize,
                       .kind = ALLOCATION_GRAPH,
                       .device = device,
                       .managed = managed},
        .mapping = {.size = align_up(params->bytesize, GRANULE),
                    .access = {.readers = users, .writers = users, .host = managed}},
        .graph_id = graph->id,
    };
    TRY(access_apply(&wanted.mapping.access, params->accessDescs, params->accessDescCount));

    struct node *freeing;
    TRY(graph_walk_back(dependencies, driver_new_id(), frees_a_match, &wanted, &freeing));
    if (!freeing)
        return create_span(&wanted, span);
    *span = ((struct free_node *)freeing->work)->span;
    (*span)->last_free = NULL;
    allocation_grow(&(*span)->allocation, params->bytesize);
    return CUDA_SUCCESS;
}

CUresult graph_memory_allocation_work(const struct graph *graph,
                                      CUDA_MEM_ALLOC_NODE_PARAMS_v2 *params,
                                      const struct nodes *dependencies, struct work **work)
{
    static const struct work_type type = {.node_type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                                          .describe = describe_allocation,
                                          .launch = launch_allocation,
                                          .destroy = destroy_allocation};
    struct graph_span *span;
    REQUIRE_OR(!graph->parent, CUDA_ERROR_NOT_SUPPORTED);
    TRY(find_span(graph, params, dependencies, &span));
    size_t access_size = params->accessDescCount * sizeof *params->accessDescs;
    struct allocation_node *node = work_new(&type, sizeof *node + access_size);
    if (!node) {
        collect(span);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    span->references++;
    params->dptr = span->allocation.address;
    node->span = span;
    node->params = *params;
    node->params.accessDescs =
        access_size ? memcpy(node->access, params->accessDescs, access_size) : NULL;
    *work = &node->work;
    return CUDA_SUCCESS;
}

/* An allocation is freed once in its own graph, or else once in each of any others. */
static bool may_free(const struct graph *graph, const struct graph_span *span)
{
    if (span->last_free || !span->foreign_frees)
        return !span->last_free;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        if (node_type(node) == CU_GRAPH_NODE_TYPE_MEM_FREE &&
            ((struct free_node *)node->work)->span == span)
            return false;
    }
    return graph->id != span->graph_id;
}

CUresult graph_memory_free_work(const struct graph *graph, CUdeviceptr address, struct work **work)
{
    static const struct work_type type = {.node_type = CU_GRAPH_NODE_TYPE_MEM_FREE,
                                          .describe = describe_free,
                                          .launch = launch_free,
                                          .destroy = destroy_free};
    struct graph_span *span = allocation_at(address, ALLOCATION_GRAPH);
    REQUIRE_OR(!graph->parent, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(span && may_free(graph, span));
    struct free_node *node = work_new(&type, sizeof *node);
    REQUIRE_MEMORY(node);
    node->span = span;
    span->references++;
    node->is_foreign = graph->id != span->graph_id;
    span->foreign_frees += node->is_foreign;
    span->last_free = node->is_foreign ? NULL : &node->work;
    *work = &node->work;
    return CUDA_SUCCESS;
}

CUresult graph_memory_capture_allocation(struct stream *stream, const CUmemPoolProps *properties,
                                         uint64_t size, CUdeviceptr *address)
{
    CUDA_MEM_ALLOC_NODE_PARAMS_v2 params = {.poolProps = *properties, .bytesize = size};
    struct work *work;
    params.poolProps.handleTypes = CU_MEM_HANDLE_TYPE_NONE;
    TRY(graph_memory_allocation_work(capture_graph(stream), &params, &stream->frontier, &work));
    *address = params.dptr;
    return stream_submit(stream, work);
}

CUresult graph_memory_capture_free(struct stream *stream, CUdeviceptr address)
{
    struct work *work;
    TRY(graph_memory_free_work(capture_graph(stream), address, &work));
    return stream_submit(stream, work);
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    DRIVER_CALL();
    REQUIRE_DEVICE(device);
    graph_memory_trim(device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attr, void *value)
{
    DRIVER_CALL();
    REQUIRE_DEVICE(device);
    REQUIRE(value && attr < ARRAY_SIZE(figures[device]));
    *(cuuint64_t *)value = figures[device][attr];
    return CUDA_SUCCESS;
}

CUresult cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attr, void *value)
{
    DRIVER_CALL();
    REQUIRE_DEVICE(device);
    REQUIRE(attr == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || attr == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
    REQUIRE(value && *(cuuint64_t *)value == 0);
    figures[device][attr] = figures[device][attr - 1];
    return CUDA_SUCCESS;
}
