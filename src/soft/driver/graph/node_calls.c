/* The calls for each kind of node, as spellings of the general ones. */
#include <string.h>

#include "soft/driver/graph/graph.h"

#define TYPE(kind) CU_GRAPH_NODE_TYPE_##kind
/* The start of the parameters of every call that adds a node. */
#define PLACE CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count
#define ADD(params) cuGraphAddNode(node, graph, dependencies, NULL, count, params)
#define PARAMS(kind, ...)                                                                          \
    &(CUgraphNodeParams)                                                                           \
    {                                                                                              \
        .type = TYPE(kind), __VA_ARGS__                                                            \
    }

/* The structure of each kind is the start of its member of the union. NULL for NULL. */
static CUgraphNodeParams *widen(CUgraphNodeParams *params, const void *given, size_t size)
{
    if (!given)
        return NULL;
    memcpy(params->reserved1, given, size);
    return params;
}

#define WIDEN(kind, given) widen(PARAMS(kind, .reserved1 = {0}), given, sizeof *(given))

static CUresult get(CUgraphNode node, CUgraphNodeType type, size_t offset, void *out, size_t size)
{
    CUgraphNodeParams params;
    REQUIRE_READY();
    REQUIRE(out);
    TRY(node_get_params(node, type, &params));
    memcpy(out, (char *)&params + offset, size);
    return CUDA_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `type` makes declarations
#define GETTER(function, kind, type, member)                                                       \
    CUresult function(CUgraphNode node, type *out)                                                 \
    {                                                                                              \
        return get(node, TYPE(kind), offsetof(CUgraphNodeParams, member), out, sizeof *out);       \
    }

/* For kinds whose calls all take one structure and nothing else. */
#define STRUCTURE_CALLS(Name, kind, type, member)                                                  \
    GETTER(cuGraph##Name##NodeGetParams, kind, type, member)                                       \
    CUresult cuGraphAdd##Name##Node(PLACE, const type *given)                                      \
    {                                                                                              \
        return ADD(WIDEN(kind, given));                                                            \
    }                                                                                              \
    CUresult cuGraph##Name##NodeSetParams(CUgraphNode node, const type *given)                     \
    {                                                                                              \
        return cuGraphNodeSetParams(node, WIDEN(kind, given));                                     \
    }                                                                                              \
    CUresult cuGraphExec##Name##NodeSetParams(CUgraphExec executable, CUgraphNode node,            \
                                              const type *given)                                   \
    {                                                                                              \
        return cuGraphExecNodeSetParams(executable, node, WIDEN(kind, given));                     \
    }

/* For kinds whose calls take a structure, and most of them a context. */
#define CONTEXT_CALLS(Name, kind, type, member, context_member)                                    \
    GETTER(cuGraph##Name##NodeGetParams, kind, type, member)                                       \
    static CUgraphNodeParams *with_context_##kind(CUgraphNodeParams *params, const type *given,    \
                                                  CUcontext context)                               \
    {                                                                                              \
        if (!given)                                                                                \
            return NULL;                                                                           \
        memcpy(&params->member, given, sizeof *given);                                             \
        params->context_member = context;                                                          \
        return params;                                                                             \
    }                                                                                              \
    CUresult cuGraphAdd##Name##Node(PLACE, const type *given, CUcontext context)                   \
    {                                                                                              \
        return ADD(with_context_##kind(PARAMS(kind), given, context));                             \
    }                                                                                              \
    CUresult cuGraph##Name##NodeSetParams(CUgraphNode node, const type *given)                     \
    {                                                                                              \
        return cuGraphNodeSetParams(node, with_context_##kind(PARAMS(kind), given, NULL));         \
    }                                                                                              \
    CUresult cuGraphExec##Name##NodeSetParams(CUgraphExec executable, CUgraphNode node,            \
                                              const type *given, CUcontext context)                \
    {                                                                                              \
        return cuGraphExecNodeSetParams(executable, node,                                          \
                                        with_context_##kind(PARAMS(kind), given, context));        \
    }

#define EVENT_CALLS(Name, kind)                                                                    \
    GETTER(cuGraph##Name##NodeGetEvent, kind, CUevent, eventRecord.event)                          \
    CUresult cuGraphAdd##Name##Node(PLACE, CUevent event)                                          \
    {                                                                                              \
        return ADD(WIDEN(kind, &event));                                                           \
    }                                                                                              \
    CUresult cuGraph##Name##NodeSetEvent(CUgraphNode node, CUevent event)                          \
    {                                                                                              \
        return cuGraphNodeSetParams(node, WIDEN(kind, &event));                                    \
    }                                                                                              \
    CUresult cuGraphExec##Name##NodeSetEvent(CUgraphExec executable, CUgraphNode node,             \
                                             CUevent event)                                        \
    {                                                                                              \
        return cuGraphExecNodeSetParams(executable, node, WIDEN(kind, &event));                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

STRUCTURE_CALLS(Kernel, KERNEL, CUDA_KERNEL_NODE_PARAMS, kernel)
STRUCTURE_CALLS(Host, HOST, CUDA_HOST_NODE_PARAMS, host)
STRUCTURE_CALLS(BatchMemOp, BATCH_MEM_OP, CUDA_BATCH_MEM_OP_NODE_PARAMS, memOp)
CONTEXT_CALLS(Memcpy, MEMCPY, CUDA_MEMCPY3D, memcpy.copyParams, memcpy.copyCtx)
CONTEXT_CALLS(Memset, MEMSET, CUDA_MEMSET_NODE_PARAMS, memset, memset.ctx)
EVENT_CALLS(EventRecord, EVENT_RECORD)
EVENT_CALLS(EventWait, WAIT_EVENT)
GETTER(cuGraphChildGraphNodeGetGraph, GRAPH, CUgraph, graph.graph)
GETTER(cuGraphMemAllocNodeGetParams, MEM_ALLOC, CUDA_MEM_ALLOC_NODE_PARAMS, alloc)
GETTER(cuGraphMemFreeNodeGetParams, MEM_FREE, CUdeviceptr, free.dptr)

CUresult cuGraphAddEmptyNode(PLACE)
{
    return ADD(PARAMS(EMPTY));
}

CUresult cuGraphAddChildGraphNode(PLACE, CUgraph child)
{
    return ADD(WIDEN(GRAPH, &child));
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child)
{
    return cuGraphExecNodeSetParams(executable, node, WIDEN(GRAPH, &child));
}

CUresult cuGraphAddMemAllocNode(PLACE, CUDA_MEM_ALLOC_NODE_PARAMS *given)
{
    CUgraphNodeParams *params = WIDEN(MEM_ALLOC, given);
    REQUIRE_READY();
    REQUIRE(params);
    TRY(ADD(params));
    given->dptr = params->alloc.dptr;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemFreeNode(PLACE, CUdeviceptr address)
{
    return ADD(WIDEN(MEM_FREE, &address));
}
