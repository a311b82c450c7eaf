/* Describing a graph in Graphviz's language. */
#include <inttypes.h>
#include <stdio.h>

#include "soft/driver/code/launch.h"
#include "soft/driver/graph/graph.h"

#define DETAIL(name) CU_GRAPH_DEBUG_DOT_FLAGS_##name

/* Each kind's label, and the flag that asks for its parameters. */
static const struct {
    const char *label;
    unsigned flag;
} kinds[] = {
    [CU_GRAPH_NODE_TYPE_KERNEL] = {"KERNEL", DETAIL(KERNEL_NODE_PARAMS)},
    [CU_GRAPH_NODE_TYPE_MEMCPY] = {"MEMCPY", DETAIL(MEMCPY_NODE_PARAMS)},
    [CU_GRAPH_NODE_TYPE_MEMSET] = {"MEMSET", DETAIL(MEMSET_NODE_PARAMS)},
    [CU_GRAPH_NODE_TYPE_HOST] = {"HOST", DETAIL(HOST_NODE_PARAMS)},
    [CU_GRAPH_NODE_TYPE_GRAPH] = {"GRAPH", 0},
    [CU_GRAPH_NODE_TYPE_EMPTY] = {"EMPTY", 0},
    [CU_GRAPH_NODE_TYPE_WAIT_EVENT] = {"EVENT_WAIT", DETAIL(EVENT_NODE_PARAMS)},
    [CU_GRAPH_NODE_TYPE_EVENT_RECORD] = {"EVENT_RECORD", DETAIL(EVENT_NODE_PARAMS)},
    [CU_GRAPH_NODE_TYPE_MEM_ALLOC] = {"MEM_ALLOC", DETAIL(MEM_ALLOC_NODE_PARAMS)},
    [CU_GRAPH_NODE_TYPE_MEM_FREE] = {"MEM_FREE", DETAIL(MEM_FREE_NODE_PARAMS)},
    [CU_GRAPH_NODE_TYPE_BATCH_MEM_OP] = {"BATCH_MEM_OP", DETAIL(BATCH_MEM_OP_NODE_PARAMS)},
    [CU_GRAPH_NODE_TYPE_CONDITIONAL] = {"CONDITIONAL", DETAIL(CONDITIONAL_NODE_PARAMS)},
};

static void print_params(FILE *file, const struct node *node)
{
    CUgraphNodeParams params = node_params(node);
    const CUDA_KERNEL_NODE_PARAMS_v3 *kernel = &params.kernel;
    const CUDA_MEMCPY3D *copy = &params.memcpy.copyParams;
    switch (params.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        fprintf(file, "\\ngrid %u,%u,%u, block %u,%u,%u, %u shared bytes", kernel->gridDimX,
                kernel->gridDimY, kernel->gridDimZ, kernel->blockDimX, kernel->blockDimY,
                kernel->blockDimZ, kernel->sharedMemBytes);
        break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        fprintf(file, "\\n%zu bytes by %zu by %zu", copy->WidthInBytes, copy->Height, copy->Depth);
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        fprintf(file, "\\n%zu by %zu times %#x of %u bytes at %#llx", params.memset.width,
                params.memset.height, params.memset.value, params.memset.elementSize,
                params.memset.dst);
        break;
    case CU_GRAPH_NODE_TYPE_HOST:
        fprintf(file, "\\nfunction %p, data %p", (void *)params.host.fn, params.host.userData);
        break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        fprintf(file, "\\n%zu bytes at %#llx", params.alloc.bytesize, params.alloc.dptr);
        break;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        fprintf(file, "\\nat %#llx", params.free.dptr);
        break;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        fprintf(file, "\\n%u operations", params.memOp.count);
        break;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        fprintf(file, "\\n%s %#" PRIx64,
                (const char *[]){"if", "while", "switch"}[params.conditional.type],
                params.conditional.handle);
        break;
    default:
        fprintf(file, "\\nevent %p", (void *)params.eventRecord.event);
    }
}

static void print_node(FILE *file, const struct node *node, unsigned flags)
{
    CUgraphNodeType type = node_type(node);
    fprintf(file, "n%" PRIu64 " [label=\"%zu %s", node->id, node->position, kinds[type].label);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        fprintf(file, " %s", exec_kernel_signature(launch_function_of(node->work)->code)->name);
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY)
        fprintf(file, " %s", copy_direction(node->work));
    if (flags & kinds[type].flag)
        print_params(file, node);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && (flags & DETAIL(KERNEL_NODE_ATTRIBUTES))) {
        const struct launch_options *options = launch_options_of(node->work);
        fprintf(file, "\\npriority %d%s", options->hints.priority,
                options->cooperative ? ", cooperative" : "");
    }
    if (flags & DETAIL(HANDLES))
        fprintf(file, "\\nhandle %p", (const void *)node);
    fputs("\"];\n", file);
}

static void print_graph(FILE *file, const struct graph *graph, unsigned flags)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct node *node = graph->nodes.items[i];
        print_node(file, node, flags);
        for (size_t k = 0; k < node->dependencies.count; k++) {
            fprintf(file, "n%" PRIu64 " -> n%" PRIu64, node->dependencies.items[k]->id, node->id);
            if (flags & DETAIL(EXTRA_TOPO_INFO))
                fprintf(file, " [headlabel=%zu]", k);
            fputs(";\n", file);
        }
        for (size_t k = 0; node_graph(node, k); k++) {
            fprintf(file, "subgraph cluster_%" PRIu64 "_%zu {\nlabel=\"in %zu\";\n", node->id, k,
                    i);
            print_graph(file, node_graph(node, k), flags);
            fputs("}\n", file);
        }
    }
}

CUresult cuGraphDebugDotPrint(CUgraph hGraph, const char *path, unsigned int flags)
{
    GRAPH_CALL(graph, hGraph);
    REQUIRE(path);
    FILE *file = fopen(path, "we");
    REQUIRE_OR(file, CUDA_ERROR_OPERATING_SYSTEM);
    fputs("digraph dot {\n", file);
    print_graph(file, graph, flags & DETAIL(VERBOSE) ? ~0u : flags);
    fputs("}\n", file);
    return fclose(file) == 0 ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}
