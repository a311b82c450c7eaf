/*
 * The order of basic blocks. Lanes that are ahead wait for those behind, so a block must come after
 * all that lead to it, and a loop's exit after the whole loop. Compilers do not emit that order.
 */
#include <stdlib.h>

#include "soft/engine/run/ops.h"
#include "soft/engine/translate/builder.h"

#define NO_BLOCK UINT32_MAX
#define MAX_HOPS 8
/* Finding loops is quadratic at worst. Past this, the order gets worse but stays correct. */
#define LOOP_STEPS_PER_BLOCK 64

struct basic_block {
    uint32_t first, end; /* nodes, without the label and a closing jump */
    uint32_t next;       /* where it falls or jumps to */
    uint32_t first_edge, edge_count, edges_seen;
    uint32_t first_incoming; /* in `incoming`, plus one */
    uint32_t entered, left;  /* times of a depth-first search; 0 where it has not been */
    uint32_t loop_depth, loop_mark;
};

struct incoming {
    uint32_t from, next;
};

struct graph {
    struct builder *b;
    struct basic_block *blocks;
    uint32_t count, edge_count, reached;
    uint32_t *label_blocks, *edges, *stack, *postorder;
    struct incoming *incoming;
};

static void find_blocks(struct graph *graph)
{
    const struct builder *b = graph->b;
    struct basic_block *open = NULL;
    for (uint32_t i = 0; i < b->node_count; i++) {
        const struct node *node = &b->nodes[i];
        if (!open || node->flags & NODE_LABEL) {
            open = &graph->blocks[graph->count++];
            *open = (struct basic_block){.first = i, .next = graph->count};
        }
        open->end = i + 1;
        if (node->flags & NODE_LABEL) {
            graph->label_blocks[node->label] = graph->count - 1;
            open->first++;
        } else if (node->flags & NODE_ENDS || node->run == op_branch) {
            open = NULL;
        }
    }
    for (struct basic_block *block = graph->blocks; block < graph->blocks + graph->count; block++) {
        const struct node *last = &b->nodes[block->end - 1];
        if (last->flags & NODE_ENDS)
            block->next = last->run == op_jump ? graph->label_blocks[last->label] : NO_BLOCK;
        block->end -= last->run == op_jump;
    }
}

static uint32_t add_edge(struct graph *graph, uint32_t from, uint32_t to)
{
    for (int hop = 0; hop < MAX_HOPS && graph->blocks[to].first == graph->blocks[to].end; hop++)
        to = graph->blocks[to].next;
    graph->incoming[graph->edge_count] = (struct incoming){from, graph->blocks[to].first_incoming};
    graph->edges[graph->edge_count++] = to;
    graph->blocks[to].first_incoming = graph->edge_count;
    graph->blocks[from].edge_count++;
    return to;
}

/* From here on a label is the number of its block. */
static void find_edges(struct graph *graph)
{
    struct builder *b = graph->b;
    for (uint32_t i = 0; i < graph->count; i++) {
        struct basic_block *block = &graph->blocks[i];
        block->first_edge = graph->edge_count;
        if (block->next != NO_BLOCK)
            block->next = add_edge(graph, i, block->next);
        if (block->first == block->end)
            continue;
        struct node *last = &b->nodes[block->end - 1];
        if (last->run == op_branch)
            last->label = add_edge(graph, i, graph->label_blocks[last->label]);
        for (uint32_t k = last->label; k < last->label + last->labels; k++)
            b->tables[k] = add_edge(graph, i, graph->label_blocks[b->tables[k]]);
    }
}

static void search(struct graph *graph)
{
    uint32_t time = 0, depth = 0;
    for (uint32_t i = 0; i < graph->count; i++)
        graph->blocks[i].entered = graph->blocks[i].edges_seen = 0;
    graph->reached = 0;
    graph->blocks[0].entered = ++time;
    graph->stack[depth++] = 0;
    while (depth) {
        struct basic_block *block = &graph->blocks[graph->stack[depth - 1]];
        if (block->edges_seen == block->edge_count) {
            block->left = ++time;
            graph->postorder[graph->reached++] = graph->stack[--depth];
            continue;
        }
        uint32_t next = graph->edges[block->first_edge + block->edges_seen++];
        if (!graph->blocks[next].entered) {
            graph->blocks[next].entered = ++time;
            graph->stack[depth++] = next;
        }
    }
}

/* Walks backwards from the header, among the blocks that the search found below it. */
static size_t mark_loop(struct graph *graph, uint32_t header)
{
    const struct basic_block *top = &graph->blocks[header];
    size_t depth = 0, steps = 0;
    graph->stack[depth++] = header;
    while (depth) {
        uint32_t edge = graph->blocks[graph->stack[--depth]].first_incoming;
        for (; edge; edge = graph->incoming[edge - 1].next, steps++) {
            uint32_t from = graph->incoming[edge - 1].from;
            struct basic_block *block = &graph->blocks[from];
            if (block->entered < top->entered || block->left > top->left ||
                block->loop_mark == header + 1)
                continue;
            block->loop_mark = header + 1;
            block->loop_depth++;
            if (from != header)
                graph->stack[depth++] = from;
        }
    }
    return steps;
}

/* What a search visits first comes last in the order: exits of loops, then what the text has later.
 */
static int compare_successors(const void *left, const void *right, void *blocks)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    uint32_t a_depth = ((struct basic_block *)blocks)[a].loop_depth;
    uint32_t b_depth = ((struct basic_block *)blocks)[b].loop_depth;
    return a_depth != b_depth ? (a_depth < b_depth ? -1 : 1) : (a < b) - (a > b);
}

static void sort_blocks(struct graph *graph)
{
    search(graph);
    size_t steps = 0, most = (size_t)graph->edge_count * LOOP_STEPS_PER_BLOCK;
    for (uint32_t i = 0; i < graph->reached && steps <= most; i++)
        steps += mark_loop(graph, graph->postorder[i]);
    for (const struct basic_block *block = graph->blocks; block < graph->blocks + graph->count;
         block++)
        qsort_r(graph->edges + block->first_edge, block->edge_count, sizeof *graph->edges,
                compare_successors, graph->blocks);
    search(graph);
}

/* Appends a block to `out`, given the one that will follow it. */
static struct node *copy_block(const struct graph *graph, uint32_t number, uint32_t follower,
                               struct node *out)
{
    const struct basic_block *block = &graph->blocks[number];
    *out++ = (struct node){.flags = NODE_LABEL, .label = number};
    for (uint32_t i = block->first; i < block->end; i++)
        if (!(graph->b->nodes[i].flags & NODE_PROLOGUE))
            *out++ = graph->b->nodes[i];
    struct node *last = out - 1;
    uint32_t next = block->next;
    if (last->run == op_branch && last->label == follower) {
        last->label = next;
        last->mode.bits ^= ALL_LANES;
    } else if (next != NO_BLOCK && next != follower) {
        *out++ =
            (struct node){.run = op_jump, .flags = NODE_ENDS, .label = next, .site = last->site};
    }
    return out;
}

static void rewrite(const struct graph *graph, struct node *nodes)
{
    struct builder *b = graph->b;
    struct node *out = nodes;
    /* A constant serves the whole function, even if the code that first needed it is dropped. */
    for (size_t i = 0; i < b->node_count; i++)
        if (b->nodes[i].flags & NODE_PROLOGUE)
            *out++ = b->nodes[i];
    for (uint32_t i = graph->reached; i--;)
        out = copy_block(graph, graph->postorder[i], i ? graph->postorder[i - 1] : NO_BLOCK, out);
    free(b->nodes);
    b->nodes = nodes;
    b->node_count = b->node_capacity = out - nodes;
    b->label_count = graph->count;
}

void order_blocks(struct builder *b)
{
    size_t blocks = 1;
    for (size_t i = 0; i < b->node_count; i++)
        blocks += b->nodes[i].flags & (NODE_LABEL | NODE_ENDS) || b->nodes[i].run == op_branch;
    size_t edges = 2 * blocks + b->table_count;
    struct stash stash = {0};
    struct graph graph = {
        .b = b,
        .blocks = stash_alloc(&stash, blocks * sizeof *graph.blocks),
        .label_blocks = stash_alloc(&stash, b->label_count * sizeof(uint32_t)),
        .edges = stash_alloc(&stash, edges * sizeof(uint32_t)),
        .stack = stash_alloc(&stash, blocks * sizeof(uint32_t)),
        .postorder = stash_alloc(&stash, blocks * sizeof(uint32_t)),
        .incoming = stash_alloc(&stash, edges * sizeof *graph.incoming),
    };
    struct node *nodes = malloc((b->node_count + 2 * blocks) * sizeof *nodes);
    if (nodes && graph.blocks && graph.label_blocks && graph.edges && graph.stack &&
        graph.postorder && graph.incoming) {
        find_blocks(&graph);
        find_edges(&graph);
        sort_blocks(&graph);
        rewrite(&graph, nodes);
    } else {
        free(nodes);
        no_memory(b);
    }
    stash_clear(&stash);
}
